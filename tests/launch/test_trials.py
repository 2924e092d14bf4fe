import dataclasses
import signal

import pytest
import torch

from lvngsl.attacks import UniformNoise
from lvngsl.data import RandomSplit
from lvngsl.experiment.experiment import Trial
from lvngsl.launch.dispatch import run_experiment
from lvngsl.launch.trials import group_trials
from lvngsl.models import APPNP, GAT, GCN, GIN, MLP, SAGE, VNGSL, Cheb, GATv2, LaserGCN
from lvngsl.plugins import PyGModule
from lvngsl.rewiring import LASER, LVN, PANDA, LastLayerFA, Rewiring
from lvngsl.store.results import CHECKPOINT_SUFFIX, WEIGHTS_SUFFIX, find_results
from lvngsl.training import loop
from tests.experiments import (
    QUICK_OVERRIDES,
    create_small_plan,
    dispatch_experiments,
    open_experiment,
    requires_cuda,
    run_cli,
    simulate_gpus,
)


class UserModel(GCN):
    pass


class UserRewiring(Rewiring):
    pass


def vary_plan(plan, lr=0.01, weight_decay=0.01, **model_settings):
    train = dataclasses.replace(plan.train, lr=lr, weight_decay=weight_decay)
    return dataclasses.replace(plan, train=train, model=dataclasses.replace(plan.model, **model_settings))


def open_trials(plan, output_directory, **runtime):
    plans = [
        vary_plan(plan, dropout=0.5, input_dropout=0.1),
        vary_plan(plan, lr=0.003, dropout=0.2, input_dropout=0.1),
        vary_plan(plan, weight_decay=0.1, dropout=0.5, input_dropout=0.3),
    ]
    return [open_experiment(plan, output_directory, **{"kernels": False, **runtime}) for plan in plans]


def assert_results_close(experiments, reference_experiments):
    for experiment, reference in zip(experiments, reference_experiments, strict=True):
        for result, expected in zip(experiment.load_results().values(), run_experiment(reference), strict=True):
            assert (result.settings, result.split, result.status) == (expected.settings, expected.split, "ok")
            for name in "train_loss", "val_loss", "lr":
                assert result.curves[name] == pytest.approx(expected.curves[name], rel=1e-3)


@pytest.fixture
def stack_sizes(monkeypatch):
    """The number of replicas in each stack that starts training in this process."""
    sizes, fit = [], loop.fit
    monkeypatch.setattr(loop, "fit", lambda stack, *args: sizes.append(len(stack.replicas)) or fit(stack, *args))
    return sizes


@pytest.mark.parametrize(
    ("components", "changes", "group_count"),
    [
        ({}, {"lr": 0.1, "weight_decay": 0, "dropout": 0.1}, 1),
        ({}, {"dropout": 0}, 2),
        ({}, {"input_dropout": 0.1}, 2),
        ({}, {"width": 8}, 2),
        ({"model": UserModel()}, {"lr": 0.1}, 1),
        ({"model": UserModel()}, {"dropout": 0.1}, 2),
        ({"rewiring": UserRewiring()}, {"dropout": 0.1}, 2),
        ({"model": PyGModule(module="torch_geometric.nn.GCN")}, {"lr": 0.1}, 2),
    ],
)
def test_only_compatible_trials_are_grouped_and_only_on_a_gpu(components, changes, group_count, tmp_path, monkeypatch):
    plan = create_small_plan("node", **components)
    trials = [Trial(open_experiment(variant, tmp_path), [0]) for variant in (plan, vary_plan(plan, **changes))]
    assert len(group_trials(trials)) == 2
    simulate_gpus(monkeypatch)
    assert len(group_trials(trials)) == group_count


@pytest.mark.parametrize(
    ("task", "components"),
    [
        *[("graph", {"model": model_type(16, 3)}) for model_type in (GCN, GIN, SAGE, GAT, MLP, LaserGCN)],
        *[("node", {"model": model_type(16, 3)}) for model_type in (GCN, GATv2, APPNP, Cheb, VNGSL)],
        *[("graph", {"rewiring": rewiring}) for rewiring in (LVN(2, 2), PANDA(2), LASER(2), LastLayerFA())],
        *[(task, {"attack": UniformNoise("add")}) for task in ("graph", "node")],
    ],
    ids=lambda value: value if isinstance(value, str) else next(iter(value.values())).name,
)
@pytest.mark.slow
def test_shared_stack_gives_the_results_of_separate_runs(task, components, stack_sizes, tmp_path, monkeypatch):
    simulate_gpus(monkeypatch)
    plan = create_small_plan(task, **components)
    experiments = open_trials(plan, tmp_path / "shared")
    outcomes = dispatch_experiments(experiments)
    assert outcomes == [(Trial(experiment, [0, 1, 2]), None, None) for experiment in experiments]
    assert stack_sizes == [9]
    assert_results_close(experiments, open_trials(plan, tmp_path / "separate"))


def test_shared_stack_is_halved_and_skips_stored_splits(stack_sizes, tmp_path, monkeypatch):
    def run_epochs_within_memory(stack, *args):
        if len(stack.replicas) > 4:
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")
        return run_epochs(stack, *args)

    simulate_gpus(monkeypatch)
    plan, run_epochs = create_small_plan("node", attack=UniformNoise("add")), loop.run_epochs
    monkeypatch.setattr(loop, "run_epochs", run_epochs_within_memory)
    experiments = open_trials(plan, tmp_path / "shared", keep_weights=True)
    experiments[0].fit([0, 1])
    dispatch_experiments(experiments)
    assert stack_sizes == [2, 7, 3, 4]
    assert all(experiment.directory.get_path(2, WEIGHTS_SUFFIX).exists() for experiment in experiments)
    assert_results_close(experiments, open_trials(plan, tmp_path / "separate"))


def test_each_trial_resumes_from_its_own_checkpoints(tmp_path, monkeypatch):
    def run_epochs_with_signal(stack, *args):
        signal.raise_signal(signal.SIGUSR2)
        return run_epochs(stack, *args)

    simulate_gpus(monkeypatch)
    plan, run_epochs = create_small_plan("node"), loop.run_epochs
    experiments = open_trials(plan, tmp_path / "shared")
    handler = signal.signal(signal.SIGUSR2, signal.default_int_handler)
    with monkeypatch.context() as patch:
        patch.setattr(loop, "run_epochs", run_epochs_with_signal)
        with pytest.raises(KeyboardInterrupt):
            dispatch_experiments(experiments)
    signal.signal(signal.SIGUSR2, handler)
    assert [len(list(experiment.directory.path.glob(f"*{CHECKPOINT_SUFFIX}"))) for experiment in experiments] == [
        3,
        3,
        3,
    ]
    run_experiment(experiments[0])
    dispatch_experiments(experiments[::-1])
    assert [result.provenance["resumed_at"] for result in find_results(tmp_path)] == [[1]] * 9
    assert_results_close(experiments, open_trials(plan, tmp_path / "separate"))


def test_failure_of_a_shared_stack_is_stored_for_every_trial(tmp_path, monkeypatch):
    simulate_gpus(monkeypatch)
    monkeypatch.setattr(loop, "run_epochs", lambda *_: 1 / 0)
    outcomes = dispatch_experiments(open_trials(create_small_plan("node"), tmp_path))
    assert [type(outcome.error) for outcome in outcomes] == [ZeroDivisionError] * 3
    assert [result.status for result in find_results(tmp_path)] == ["error"] * 9


def test_sweep_reports_each_trial_and_isolates_divergence(tmp_path, monkeypatch, capsys):
    simulate_gpus(monkeypatch)
    sweep = ["train.optimizer=sgd", "train.lr=1e30,0.1,0.01", "kernels=false", "stack_size=3"]
    with pytest.raises(SystemExit, match=r"1 configuration.*\n.*diverged"):
        run_cli(monkeypatch, "-m", *QUICK_OVERRIDES, *sweep, f"output_dir={tmp_path}")
    statuses = sorted((result.settings["train.lr"], result.status) for result in find_results(tmp_path))
    assert statuses == [(0.01, "ok")] * 2 + [(0.1, "ok")] * 2 + [(1e30, "diverged")] * 2
    assert capsys.readouterr().out.count("2 splits") == 2


@requires_cuda
@pytest.mark.parametrize("task", ["graph", "node"])
@pytest.mark.parametrize("kernels", ["triton", True])
def test_cuda_shared_stack_gives_the_results_of_separate_runs(task, kernels, stack_sizes, tmp_path):
    plan, runtime = create_small_plan(task, split=RandomSplit(4)), {"device": "cuda:0", "kernels": kernels}
    experiments = open_trials(plan, tmp_path / "shared", **runtime)
    dispatch_experiments(experiments)
    assert stack_sizes == [12]
    assert {result.provenance["gpu"] for result in find_results(tmp_path)} == {torch.cuda.get_device_name(0)}
    assert_results_close(experiments, open_trials(plan, tmp_path / "separate", **runtime))
