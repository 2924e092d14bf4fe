import signal
from unittest.mock import Mock

import pytest
import torch

from lvngsl.attacks import UniformNoise
from lvngsl.errors import UserError
from lvngsl.launch.dispatch import run_experiment
from lvngsl.models import GCN
from lvngsl.plugins import PyGModule
from lvngsl.rewiring import LVN
from lvngsl.store.results import CHECKPOINT_SUFFIX
from lvngsl.training import checkpoints, loop
from tests.experiments import create_small_plan, get_outcomes, open_experiment

PLANS = {
    "graphs": lambda: create_small_plan("graph", rewiring=LVN(2, 2)),
    "noisy nodes": lambda: create_small_plan("node", attack=UniformNoise("add")),
    "stock module": lambda: create_small_plan(
        "node", model=PyGModule(module="torch_geometric.nn.GCN", width=8, depth=2)
    ),
}


def interrupt(experiment, indices, epoch, monkeypatch, signal_number=signal.SIGUSR2):
    """Send a signal during ``epoch``. Slurm sends SIGUSR2 before a preemption."""
    run_epochs = loop.run_epochs

    def run_with_signal(stack, count):
        if stack.replicas[0].history.epochs == epoch - 1:
            signal.raise_signal(signal_number)
        run_epochs(stack, count)

    before = signal.signal(signal_number, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(loop, "run_epochs", run_with_signal)
        experiment.fit(indices)
    signal.signal(signal_number, before)


@pytest.mark.parametrize("kind", PLANS)
def test_resumed_training_equals_uninterrupted_training(kind, tmp_path, monkeypatch):
    expected = run_experiment(open_experiment(PLANS[kind](), tmp_path / "a"))
    experiment = open_experiment(PLANS[kind](), tmp_path / "b")
    interrupt(experiment, [0], 1, monkeypatch)
    interrupt(experiment, [2], 3, monkeypatch)
    resumed = run_experiment(experiment)
    assert get_outcomes(resumed) == get_outcomes(expected)
    assert [result.provenance["resumed_at"] for result in resumed] == [[1], [], [3]]
    assert not list(tmp_path.rglob(f"*{CHECKPOINT_SUFFIX}"))


def test_damaged_checkpoint_restarts_only_its_split(tmp_path, monkeypatch):
    experiment = open_experiment(create_small_plan("node"), tmp_path / "b")
    interrupt(experiment, [0, 1, 2], 2, monkeypatch)
    path = experiment.directory.get_path(1, CHECKPOINT_SUFFIX)
    path.write_bytes(path.read_bytes()[:-100])
    resumed = run_experiment(experiment)
    assert get_outcomes(resumed) == get_outcomes(
        run_experiment(open_experiment(create_small_plan("node"), tmp_path / "a"))
    )
    assert [result.provenance["resumed_at"] for result in resumed] == [[2], [], [2]]


def test_out_of_memory_halves_the_stack(tmp_path, monkeypatch):
    expected = run_experiment(open_experiment(create_small_plan("node"), tmp_path / "a"))
    run_epochs, max_replica_count = loop.run_epochs, 1

    def run_with_memory_limit(stack, count):
        if len(stack.replicas) > max_replica_count and stack.replicas[0].history.epochs == 2:
            raise torch.OutOfMemoryError
        run_epochs(stack, count)

    monkeypatch.setattr(loop, "run_epochs", run_with_memory_limit)
    assert get_outcomes(
        run_experiment(open_experiment(create_small_plan("node"), tmp_path / "b", deterministic=True))
    ) == get_outcomes(expected)
    assert not torch.are_deterministic_algorithms_enabled()
    max_replica_count = 0
    with pytest.raises(torch.OutOfMemoryError):
        run_experiment(open_experiment(create_small_plan("node", model=GCN(8, 2)), tmp_path))


def test_sighup_writes_a_checkpoint(tmp_path, monkeypatch):
    experiment = open_experiment(create_small_plan("node"), tmp_path)
    interrupt(experiment, [1], 2, monkeypatch, signal.SIGHUP)
    assert [result.provenance["resumed_at"] for result in run_experiment(experiment)] == [[], [2], []]


def test_failed_checkpoint_write_warns_once_and_training_continues(tmp_path, monkeypatch, capsys):
    write_arrays = Mock(side_effect=UserError("No space left on device."))
    monkeypatch.setattr(checkpoints, "write_arrays", write_arrays)
    results = run_experiment(open_experiment(create_small_plan("node"), tmp_path, checkpoint_minutes=0))
    assert [(result.status, result.epochs) for result in results] == [("ok", 4)] * 3
    assert write_arrays.call_count == 3
    assert capsys.readouterr().err.count("No space left on device") == 1
