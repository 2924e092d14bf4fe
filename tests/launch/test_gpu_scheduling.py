import os
import shutil
import time
from collections import deque

import pytest
import torch

from lvngsl.attacks import UniformNoise
from lvngsl.cli.tracking import WandB
from lvngsl.data import RandomSplit
from lvngsl.errors import UserError
from lvngsl.experiment import runtime, transforms
from lvngsl.experiment.experiment import Experiment
from lvngsl.launch.dispatch import run_experiment
from lvngsl.launch.failures import is_out_of_gpu_memory
from lvngsl.parallel import workers
from lvngsl.parallel.workers import Workers, WorkItem
from lvngsl.plugins import PyGModule
from lvngsl.rewiring import LVN, FoSR
from lvngsl.store.results import find_results
from tests.experiments import (
    create_small_plan,
    dispatch_experiments,
    get_outcomes,
    open_experiment,
    requires_cuda,
    requires_fork,
    run_cli,
    simulate_gpus,
)

VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"
UNSTACKABLE = PyGModule(module="torch_geometric.nn.GCN", width=8, depth=2)


@pytest.fixture
def started_workers(monkeypatch):
    """The CUDA_VISIBLE_DEVICES value of each worker that this process starts."""
    started, worker_type = [], workers.Worker
    monkeypatch.setattr(workers, "Worker", lambda gpu: started.append(gpu) or worker_type(gpu))
    return started


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@requires_fork
def test_single_run_on_one_gpu_starts_no_process(started_workers, tmp_path, monkeypatch):
    simulate_gpus(monkeypatch)
    assert (
        len(run_experiment(open_experiment(create_small_plan("graph", rewiring=LVN(2, 2)), tmp_path, workers=8))) == 3
    )
    assert started_workers == []


@requires_fork
def test_attacks_run_in_cpu_workers_unless_cached(started_workers, tmp_path, monkeypatch):
    def count_edges_without_gpu(*graphs):
        assert os.environ[VISIBLE_DEVICES] == ""
        return count_changed_edges(*graphs)

    plan = create_small_plan("node", attack=UniformNoise("add"), rewiring=FoSR(3))
    expected, count_changed_edges = (
        run_experiment(open_experiment(plan, tmp_path / "cpu")),
        transforms.count_changed_edges,
    )
    simulate_gpus(monkeypatch)
    monkeypatch.setattr(transforms, "count_changed_edges", count_edges_without_gpu)
    for name in "cold", "warm":
        results = run_experiment(open_experiment(plan, tmp_path / name, workers=3, cache_dir=tmp_path / "cache"))
        assert get_outcomes(results) == get_outcomes(expected)
        assert sorted(started_workers) == ["", "", "0"]


@requires_fork
def test_gpu_trains_while_another_experiment_is_rewired(tmp_path, monkeypatch):
    def rewire_after_training(self, graph):
        wait_until(lambda: len(experiments[1].load_results()) == 3)
        return rewire(self, graph)

    simulate_gpus(monkeypatch)
    plans, rewire = [create_small_plan("node", rewiring=FoSR(3)), create_small_plan("node")], FoSR.rewire
    monkeypatch.setattr(FoSR, "rewire", rewire_after_training)
    experiments = [open_experiment(plan, tmp_path, workers=2) for plan in plans]
    finished = [(trial.experiment, error) for trial, _, error in dispatch_experiments(experiments)]
    assert finished == [(experiments[1], None), (experiments[0], None)]


@requires_fork
@pytest.mark.parametrize(("logger", "expected_workers"), [("wandb", ["0", ""]), ("none", ["0"])])
def test_each_trial_is_logged_by_a_cpu_worker(logger, expected_workers, started_workers, tmp_path, monkeypatch, capsys):
    simulate_gpus(monkeypatch)
    monkeypatch.setattr(WandB, "log", lambda self, title, *_: f"logged {title} on GPU {os.getenv(VISIBLE_DEVICES)!r}")
    sweep = ["train.lr=0.1,0.01", "kernels=false", "workers=2", f"logger={logger}", f"output_dir={tmp_path}"]
    run_cli(monkeypatch, "-m", "dataset=karate", "split.count=2", "train.max_epochs=2", *sweep)
    assert started_workers == expected_workers
    assert capsys.readouterr().err.count("on GPU ''") == (2 if logger == "wandb" else 0)


@requires_fork
def test_preprocessing_failure_is_stored_for_its_experiment_only(tmp_path, monkeypatch):
    simulate_gpus(monkeypatch)
    monkeypatch.setattr(FoSR, "rewire", lambda *_: 1 / 0)
    plans = [create_small_plan("node", rewiring=FoSR(3)), create_small_plan("node")]
    dispatch_experiments([open_experiment(plan, tmp_path, workers=2) for plan in plans])
    statuses = {(result.settings["rewiring.name"], result.status) for result in find_results(tmp_path)}
    assert statuses == {("fosr", "error"), ("none", "ok")}


@requires_fork
@pytest.mark.parametrize(
    ("components", "free_bytes", "expected_workers"),
    [({}, 80e9, "01"), ({"model": UNSTACKABLE}, 80e9, "00011"), ({"model": UNSTACKABLE}, 2e9, "01")],
)
def test_only_unstackable_models_share_a_gpu(
    components, free_bytes, expected_workers, started_workers, tmp_path, monkeypatch
):
    simulate_gpus(monkeypatch, ("0", "1"), free_bytes)
    results = run_experiment(
        open_experiment(create_small_plan("node", split=RandomSplit(6), **components), tmp_path, workers=5)
    )
    assert [result.status for result in results] == ["ok"] * 6
    assert "".join(sorted(started_workers)) == expected_workers


@requires_fork
def test_split_that_runs_out_of_shared_memory_is_retried_alone(tmp_path, monkeypatch):
    def fail_first_attempt(self, indices):
        if not (marker := tmp_path / f"attempted_{indices[0]}").exists():
            marker.touch()
            raise torch.OutOfMemoryError
        fit(self, indices)

    simulate_gpus(monkeypatch)
    fit = Experiment.fit
    monkeypatch.setattr(Experiment, "fit", fail_first_attempt)
    results = run_experiment(open_experiment(create_small_plan("node", model=UNSTACKABLE), tmp_path, workers=2))
    assert [result.status for result in results] == ["ok"] * 3


@pytest.mark.parametrize("in_process", [False, True])
@pytest.mark.parametrize(("error_type", "is_reused"), [(RuntimeError, False), (UserError, True)])
def test_gpu_process_is_not_reused_after_an_unexpected_error(in_process, error_type, is_reused):
    def fail():
        raise error_type("CUDA error: an illegal memory access was encountered")

    queue = deque([WorkItem(os.getpid), WorkItem(fail), WorkItem(os.getpid)])
    first, failed, last = Workers(1, gpus=("0",)).run(queue, in_process=in_process)
    assert type(failed.error) is error_type
    assert (first.value == os.getpid(), first.value == last.value, last.error) == (in_process, is_reused, None)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`", True),
        ("CUDA error: insufficient resources when calling `cusparseSpMM(handle)`", True),
        ("CUDA error: out of memory", True),
        ("Triton Error [CUDA]: out of memory", True),
        ("CUDA error: an illegal memory access was encountered", False),
        ("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasSgemm(handle)`", False),
    ],
)
def test_allocation_failures_are_recognized_also_when_masked(message, expected):
    masking_error = RuntimeError("CUDA error: operation failed due to a previous error during capture")
    masking_error.__context__ = RuntimeError(message)
    assert is_out_of_gpu_memory(RuntimeError(message)) == is_out_of_gpu_memory(masking_error) == expected


@pytest.mark.parametrize(("cuda_version", "cause"), [(None, "CPU-only build"), ("13.0", "driver for CUDA 13.0")])
def test_auto_device_warns_once_if_a_driver_is_unusable(cuda_version, cause, tmp_path, monkeypatch, capsys):
    def capture_warning(device="auto"):
        runtime.Runtime(device).report_unusable_gpu()
        return capsys.readouterr().err

    runtime._warn_once.cache_clear()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.version, "cuda", cuda_version)
    monkeypatch.delenv(VISIBLE_DEVICES, raising=False)
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert capture_warning() == ""
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert capture_warning("cpu") == ""
    run_experiment(open_experiment(create_small_plan("node"), tmp_path, device="auto"))
    assert cause in capsys.readouterr().err
    assert capture_warning() == ""
    with pytest.raises(UserError, match=cause):
        runtime.Runtime("cuda").create_backend()


@pytest.mark.parametrize(
    ("capability", "compiler", "cause"), [((9, 0), "gcc", None), ((7, 5), "gcc", "capability"), ((9, 0), None, "gcc")]
)
def test_gpu_without_triton_support_warns_and_uses_torch(capability, compiler, cause, monkeypatch, capsys):
    pytest.importorskip("triton")
    runtime._warn_once.cache_clear()
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(shutil, "which", lambda name: compiler)
    assert runtime.Runtime("cuda").create_backend().name == "portable"
    runtime.Runtime("cuda", kernels="triton").report_unusable_gpu()
    assert runtime.Runtime("cuda", kernels="triton").create_backend().name == ("portable" if cause else "triton")
    warning = capsys.readouterr().err
    assert cause in warning if cause else warning == ""


@requires_cuda
def test_cuda_work_item_after_a_device_side_assert_succeeds():
    def read_element(index):
        return torch.ones(1, device="cuda")[torch.tensor([index], device="cuda")].item()

    queue = deque([WorkItem(lambda: read_element(9)), WorkItem(lambda: read_element(0))])
    failed, succeeded = runtime.Runtime("cuda", workers=1).create_pool().run(queue)
    assert "CUDA error" in str(failed.error)
    assert (succeeded.value, succeeded.error) == (1, None)


@requires_cuda
@pytest.mark.parametrize(
    ("components", "gpu_worker_count", "cpu_worker_count"),
    [({"attack": UniformNoise("add")}, 1, 2), ({"model": UNSTACKABLE}, 3, 0)],
    ids=["attack", "unstackable"],
)
def test_cuda_workers_give_the_results_of_one_process(
    components, gpu_worker_count, cpu_worker_count, started_workers, tmp_path
):
    plan = create_small_plan("node", **components)
    expected, results = (
        run_experiment(open_experiment(plan, tmp_path / str(count), device="cuda:0", workers=count)) for count in (1, 3)
    )
    assert (started_workers.count(None), started_workers.count("")) == (gpu_worker_count, cpu_worker_count)
    for result, reference in zip(results, expected, strict=True):
        assert result.curves["val_loss"] == pytest.approx(reference.curves["val_loss"], rel=1e-3)
