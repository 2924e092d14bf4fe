import os
import signal
import threading
import time

import psutil
import pytest
import torch

from lvngsl.cli.sweep import Sweep
from lvngsl.errors import SettingError
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.runtime import Runtime
from lvngsl.models import GCN
from lvngsl.parallel.workers import Workers
from lvngsl.report.build import build_report
from lvngsl.store.results import find_results
from lvngsl.training.settings import Training
from scripts import check_kills
from tests.experiments import QUICK_OVERRIDES, requires_fork, run_cli

FAILURES_BY_SEED = {1: lambda: 1 / 0, 2: lambda: os.kill(os.getpid(), signal.SIGKILL), 3: lambda: bytearray(1 << 60)}


def inject_failures(monkeypatch):
    fit = Experiment.fit
    monkeypatch.setattr(
        Experiment, "fit", lambda self, splits: FAILURES_BY_SEED.get(self.plan.seed, lambda: fit(self, splits))()
    )


def read_statuses(output_directory):
    return {result.settings["seed"]: result.status for result in find_results(output_directory)}


@requires_fork
def test_sweep_failures_are_stored_listed_and_retried(monkeypatch, tmp_path, capsys):
    command = [
        "-m",
        *QUICK_OVERRIDES,
        f"output_dir={tmp_path}",
        "seed=range(5)",
        "rewiring=none,last_layer_fa",
        "workers=2",
    ]
    with monkeypatch.context() as patch:
        inject_failures(patch)
        with pytest.raises(SystemExit, match=r"3 configuration\(s\) failed") as exit_info:
            run_cli(patch, *command)
    assert read_statuses(tmp_path) == {0: "ok", 1: "error", 2: "killed", 3: "out_of_memory", 4: "ok"}
    assert "seed=2: A worker process ended with SIGKILL" in str(exit_info.value)
    stderr = capsys.readouterr().err
    assert "FAILED karate gcn seed=1: ZeroDivisionError" in stderr
    assert "Skipped 5: rewiring=last_layer_fa cannot classify nodes" in stderr
    assert "out_of_memory" in build_report([tmp_path])

    run_cli(monkeypatch, *command, "dry_run=true", "split.count=3")
    status = capsys.readouterr().out
    assert "15 splits: 4 done, 2 error, 2 killed, 5 missing, 2 out_of_memory" in status
    assert "11 split(s) would be trained" in status
    run_cli(monkeypatch, *command)
    assert set(read_statuses(tmp_path).values()) == {"ok"}


@requires_fork
def test_sweep_with_fail_fast_stops_at_first_failure(monkeypatch, tmp_path):
    inject_failures(monkeypatch)
    with pytest.raises(SystemExit, match="ZeroDivisionError"):
        run_cli(monkeypatch, "-m", *QUICK_OVERRIDES, f"output_dir={tmp_path}", "seed=0,1,4", "fail_fast=true")
    assert read_statuses(tmp_path) == {0: "ok", 1: "error"}


def test_diverged_split_fails_sweep_and_is_not_retried(monkeypatch, tmp_path):
    stored = []
    for _ in range(2):
        with pytest.raises(SystemExit, match=r"1 configuration.*\n.*diverged"):
            run_cli(
                monkeypatch,
                "-m",
                *QUICK_OVERRIDES,
                f"output_dir={tmp_path}",
                "train.optimizer=sgd",
                "train.lr=1e30,0.1",
            )
        stored.append([(result.status, result.seconds) for result in find_results(tmp_path)])
    assert stored[0] == stored[1]
    assert len(stored[0]) == 4


@requires_fork
@pytest.mark.slow
def test_sweep_killed_at_random_times_gives_same_results(tmp_path):
    sweep = ["dataset=karate", "seed=0,1", "train.max_epochs=50", "split.count=2", "logger=none"]
    check_kills.check_sweep([*sweep, "checkpoint_minutes=0.0005"], tmp_path, kills=3)


@requires_fork
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGHUP])
def test_sweep_on_signal_stops_all_workers(signal_number, tmp_path):
    no_stopping = ["train.max_epochs=1000000000", "train.patience=1000000000", "checkpoint_minutes=0.001"]
    sweep = check_kills.start_sweep(["dataset=karate", "logger=none", f"output_dir={tmp_path}", *no_stopping])
    while not list(tmp_path.rglob("*.checkpoint.npz")):
        assert sweep.is_alive()
        time.sleep(0.05)
    workers = psutil.Process(sweep.pid).children(recursive=True)
    os.killpg(sweep.pid, signal_number)
    sweep.join()
    assert (sweep.exitcode, len(workers)) == (128 + signal_number, 2)
    assert not any(worker.is_running() for worker in workers)
    assert not list(find_results(tmp_path))


def test_unwritable_output_directory_is_reported_before_training(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setattr(Experiment, "fit", lambda *_: pytest.fail("Training started."))
    with pytest.raises(SystemExit, match=r"Cannot write .*Not a directory"):
        run_cli(monkeypatch, *QUICK_OVERRIDES, f"output_dir={tmp_path}/file/outputs", f"cache_dir={tmp_path}")


def test_failed_torch_allocation_is_stored_as_out_of_memory(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(Experiment, "fit", lambda *_: torch.empty(1 << 58))
    with pytest.raises(SystemExit, match="Memory ran out"):
        run_cli(monkeypatch, *QUICK_OVERRIDES, f"output_dir={tmp_path}")
    assert read_statuses(tmp_path) == {0: "out_of_memory"}
    assert "Traceback" not in capsys.readouterr().err


def test_numeric_output_directory_keeps_its_spelling(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    run_cli(monkeypatch, *QUICK_OVERRIDES, "rewiring=lvn", "output_dir=2024_01", "cache_dir=0.10")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.10", "2024_01"]
    assert Runtime(output_dir=2024).output_dir == tmp_path / "2024"


@pytest.mark.parametrize("count", [1e20, 10**20])
def test_count_beyond_64_bits_raises_a_setting_error(count):
    for create in lambda: Training(max_epochs=count), lambda: GCN(count), lambda: Runtime(workers=count):
        with pytest.raises(SettingError, match=r"max_epochs|width|workers"):
            create()


def test_pool_assigns_one_visible_gpu_to_each_worker(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "3,GPU-ab")
        patch.setattr(torch.cuda, "device_count", lambda: 2)
        pool = Runtime("cuda", workers=8).create_pool()
        assert Runtime("cuda:1", workers=8).create_pool() == Workers(8, False, (None,))
    assert list(pool.map(os.getenv, [["CUDA_VISIBLE_DEVICES"]] * 2, 2)) == ["3", "GPU-ab"]


@pytest.mark.slow
def test_pool_without_fork_runs_local_functions(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert list(Workers(2).map(lambda n: n * n, zip(range(5)), 5)) == [0, 1, 4, 9, 16]


@requires_fork
def test_worker_uses_one_thread_after_parent_ran_parallel_operator():
    torch.set_num_threads(2)
    try:
        torch.ones(1 << 20).sum()
        assert list(Workers(2).map(lambda _: torch.get_num_threads(), zip(range(2)), 2)) == [1, 1]
    finally:
        torch.set_num_threads(1)


@requires_fork
def test_pool_with_progress_bar_forks_without_threads(monkeypatch):
    before, threads_at_fork, fork = set(threading.enumerate()), [], os.fork
    monkeypatch.setattr(os, "fork", lambda: threads_at_fork.append(set(threading.enumerate()) - before) or fork())
    workers = Workers(3, quiet=False)
    with workers.create_progress_bar("counting", 3, "worker"):
        assert list(workers.map(threading.active_count, [()] * 3, 3)) == [1, 1, 1]
    assert threads_at_fork == [set()] * 3


@requires_fork
def test_unpicklable_worker_exception_keeps_message_and_traceback():
    class UnpicklableError(Exception):
        def __init__(self, node, reason):
            super().__init__(f"node {node} {reason}")

    def fail():
        raise UnpicklableError(7, "is odd")

    with pytest.raises(RuntimeError, match=r"(?s)UnpicklableError: node 7 is odd.*in fail"):
        list(Workers(2).map(fail, [()] * 2, 2))


def test_external_launcher_receives_only_valid_jobs(monkeypatch, tmp_path):
    # Hydra's BasicLauncher then takes the role of a third-party launcher.
    monkeypatch.setattr(Sweep, "_launch_jobs", Sweep._run_with_external_launcher)
    run_cli(monkeypatch, "-m", *QUICK_OVERRIDES, f"output_dir={tmp_path}", "rewiring=none,last_layer_fa", "seed=0,1")
    assert read_statuses(tmp_path) == {0: "ok", 1: "ok"}
