"""Replicas share a loop and nothing else."""

import copy

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from lvngsl.attacks import UniformNoise
from lvngsl.data import KFold
from lvngsl.experiment.runtime import Runtime
from lvngsl.models import APPNP, GAT, GCN, GIN, MLP, SAGE, SGC, VNGSL, Cheb, GATv2
from lvngsl.models.network import Network
from lvngsl.ops import Backend, affine
from lvngsl.rewiring import DIGL, LASER, LVN, PANDA, LastLayerFA
from lvngsl.seeding import create_stream
from lvngsl.training.loop import fit, run_epochs
from lvngsl.training.settings import Training
from lvngsl.training.weights import get_state_tensors
from tests.experiments import build_initial_stack, create_small_plan, open_experiment
from tests.networks import compute_stock_logits, create_graph_task, parametrize_backends

SIZE = {"width": 16, "depth": 3}
ON_BOTH_TASKS = {
    "gcn": {},
    "whole tiles": {"model": GCN(128, 3)},
    "input dropout": {"model": GCN(**SIZE, input_dropout=0.3, input_layer=False)},
    "lvn": {"rewiring": LVN(3, 3, directed=True)},
    "panda": {"rewiring": PANDA(3, 1.5)},
    "laser": {"rewiring": LASER()},
    "attacked": {"attack": UniformNoise("flip", 0.3), "rewiring": LVN(2, 2)},
    "some graphs with twins": {
        "attack": UniformNoise("add", 0.3),
        "rewiring": LVN(4, 5),
        "model": GCN(**SIZE, input_layer=False),
    },
    "gat": {"model": GAT(**SIZE, heads=2, output_heads=2, attention_dropout=0.3, activation="elu"), "rewiring": DIGL()},
    **{kind.__name__: {"model": kind(**SIZE)} for kind in (MLP, GIN, SAGE, GATv2, SGC, APPNP, Cheb)},
}
CASES = {f"{name} on {task}s": (task, parts) for name, parts in ON_BOTH_TASKS.items() for task in ("graph", "node")}
CASES["last layer"] = "graph", {"rewiring": LastLayerFA()}
CASES["sgd"] = "node", {"train": Training("sgd", 0.1, momentum=0.9, weight_decay=0.01)}
# Training sets of 17 and 18 graphs: some replicas have no second batch.
CASES["uneven folds"] = (
    "graph",
    {"split": KFold(5, folds=5), "data": create_graph_task(29), "train": Training(batch_size=17)},
)
LEARNERS = {
    "vngsl": ("node", {"model": VNGSL(**SIZE, discover_threshold=0.5)}),
    "vngsl, attacked": (
        "node",
        {"model": VNGSL(**SIZE, discover_threshold=0.5), "attack": UniformNoise("add"), "rewiring": LVN(2, 2)},
    ),
}


def train_stack(experiment, indices, epochs=3):
    stack = build_initial_stack(experiment, indices)
    for _ in range(epochs):
        run_epochs(stack)
    return stack


@parametrize_backends
@pytest.mark.parametrize(("task", "parts"), (CASES | LEARNERS).values(), ids=CASES | LEARNERS)
def test_stacked_splits_equal_splits_trained_alone(backend, task, parts, tmp_path):
    """To the bit on the kernel path."""
    experiment = open_experiment(
        create_small_plan(task, **parts), tmp_path, device=backend.device.type, kernels=backend.kernels
    )
    tolerance = {"rtol": 0, "atol": 0} if backend.name == "numba" else {"rtol": 1e-5, "atol": 2e-5}
    stacked = train_stack(experiment, [0, 4, 1])
    for replica_index, index in (0, 0), (1, 4):
        alone, within = train_stack(experiment, [index]), stacked.select_replicas([replica_index])
        torch.testing.assert_close(within.replicas[0].history.curves, alone.replicas[0].history.curves, **tolerance)
        torch.testing.assert_close(
            [get_state_tensors(within.network), within.best_weights],
            [get_state_tensors(alone.network), alone.best_weights],
            **tolerance,
        )


@pytest.mark.parametrize(("task", "parts"), (CASES | LEARNERS).values(), ids=CASES | LEARNERS)
def test_numba_and_portable_losses_match(task, parts, tmp_path):
    stacks = [
        train_stack(open_experiment(create_small_plan(task, **parts), tmp_path, kernels=kernels), [0, 4])
        for kernels in (True, False)
    ]
    losses = [[replica.history.curves["train_loss"] for replica in stack.replicas] for stack in stacks]
    np.testing.assert_allclose(*losses, rtol=2e-4)


@pytest.mark.parametrize(("task", "parts"), CASES.values(), ids=CASES)
@pytest.mark.slow
def test_portable_backend_runs_on_meta_device(task, parts, tmp_path, monkeypatch):
    """A meta tensor has no values to read, and does not mix with CPU tensors."""

    def shape_only_product(operator, x):
        assert {end.device.type for end in (*operator.endpoints, x)} == {"meta"}
        assert len(x) == len(operator.columns.ids) * operator.columns.size
        return x.new_empty(len(operator.rows.ids) * operator.rows.size, x.shape[1])

    monkeypatch.setattr(affine, "multiply_csr", shape_only_product)
    monkeypatch.setattr(Runtime, "create_backend", lambda _: Backend(torch.device("meta")))
    stack = build_initial_stack(open_experiment(create_small_plan(task, **parts), tmp_path), [0, 1, 4])
    stack.train_epoch()
    stack.finish_epoch()
    assert (stack.training_state.active.device.type, stack.training_state.active.shape) == ("meta", (3,))
    (single := stack.select_replicas([1])).train_epoch()
    assert single.training_state.train_loss.shape == (1,)


@parametrize_backends
def test_sharing_first_output_does_not_change_weights(backend, tmp_path, monkeypatch):
    experiment = open_experiment(
        create_small_plan("node"), tmp_path, device=backend.device.type, kernels=backend.kernels
    )
    sharing = train_stack(experiment, [0, 1])
    assert sharing.network.compute_first_output(sharing.validation_batches[0].batch) is not None
    monkeypatch.setattr(Network, "compute_first_output", lambda *_: None)
    torch.testing.assert_close(
        get_state_tensors(sharing.network), get_state_tensors(train_stack(experiment, [0, 1]).network)
    )


@pytest.mark.parametrize("task", ["graph", "node"])
def test_fifty_splits_dispatch_as_many_operators_as_one(task, tmp_path):
    class Counter(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            self.count += 1
            return function(*args, **kwargs or {})

    experiment, counts = open_experiment(create_small_plan(task, rewiring=LVN(2, 2)), tmp_path, kernels=False), []
    for indices in range(1), range(50):
        stack = train_stack(experiment, indices, epochs=1)
        with Counter() as counter:
            stack.train_epoch(), stack.finish_epoch()
        counts.append(counter.count)
    assert 100 < counts[1] < 1.05 * counts[0]


@parametrize_backends
def test_training_equals_a_stock_pyg_loop(backend, tmp_path):
    graphs, training = create_graph_task(), Training(lr=0.01, weight_decay=0.01, batch_size=10)
    plan = create_small_plan("graph", graphs, model=GCN(**SIZE, dropout=0), train=training)
    experiment = open_experiment(plan, tmp_path, device=backend.device.type, kernels=backend.kernels)
    network = copy.deepcopy(build_initial_stack(experiment, [2]).network)
    optimizer, items, losses = (
        torch.optim.Adam(network.parameters(), 0.01, weight_decay=0.01),
        experiment.draw_split(2).train,
        [],
    )
    for epoch in range(3):
        order = items[create_stream(0, "batches", f"2/{epoch}").permutation(len(items))]
        losses.append(0)
        for start in range(0, len(order), 10):
            batch = [graphs[item] for item in order[start : start + 10]]
            loss = functional.cross_entropy(
                compute_stock_logits(network, batch, "graph"), torch.cat([graph.y for graph in batch])
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses[-1] += loss.item() / 3  # 24 training graphs make three batches
    ours = train_stack(experiment, [2])
    assert ours.replicas[0].history.curves["train_loss"] == pytest.approx(losses, rel=1e-5)
    torch.testing.assert_close(get_state_tensors(ours.network), get_state_tensors(network), rtol=1e-3, atol=1e-4)


@parametrize_backends
@pytest.mark.parametrize("task", ["graph", "node"])
def test_nan_in_one_replica_does_not_affect_other_replicas(backend, task, tmp_path):
    experiment = open_experiment(create_small_plan(task), tmp_path, device=backend.device.type, kernels=backend.kernels)
    stack = build_initial_stack(experiment, [0, 1])
    stack.network.encoder.weight.data[0] = torch.nan
    first, second = (finished.replicas[0].history for finished in fit(stack))
    assert (first.diverged, first.epochs, second.diverged) == (True, 1, False)
    assert second.curves["train_loss"] == pytest.approx(
        train_stack(experiment, [1], 4).replicas[0].history.curves["train_loss"]
    )


def test_best_weights_come_from_first_best_epoch(tmp_path):
    experiment = open_experiment(
        create_small_plan("node", train=Training(lr=0.02, max_epochs=30, patience=8)), tmp_path
    )
    finished = list(fit(build_initial_stack(experiment, [0, 1, 2])))
    assert len({stack.replicas[0].history.epochs for stack in finished}) > 1
    for stack in finished:
        history = stack.replicas[0].history
        assert history.best_epoch == np.argmax(history.curves["val_acc"]) + 1 < history.epochs
        torch.testing.assert_close(
            stack.best_weights,
            get_state_tensors(train_stack(experiment, [history.split], history.best_epoch).network),
            rtol=0,
            atol=0,
        )
