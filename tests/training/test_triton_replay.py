"""Replayed training equals eager training: with CUDA graphs on a GPU, and with recordings on the CPU."""

import dataclasses

import numpy as np
import pytest
import torch

from lvngsl.attacks import UniformNoise
from lvngsl.data import KFold
from lvngsl.experiment.runtime import Runtime
from lvngsl.models import APPNP, GAT, GCN, GIN, MLP, SAGE, SGC, VNGSL, Cheb, GATv2, GeomGCN, LaserGCN
from lvngsl.models.gcn import GCNConvolution
from lvngsl.ops import Backend
from lvngsl.plugins import PyGModule
from lvngsl.rewiring import LASER, LVN, PANDA, LastLayerFA
from lvngsl.training import loop
from lvngsl.training.settings import Training
from tests.experiments import create_small_plan, open_experiment
from tests.networks import PORTABLE, create_graph_task, create_node_task
from tests.triton_backends import TRITON, Recording, RecordingBackend

HAS_GPU = torch.cuda.is_available()
REPLAYING = TRITON if HAS_GPU else RecordingBackend(TRITON.device)
# The interpreter takes seconds per step, so on the CPU each model runs one task, and one replica of depth 2.
SIZE, SPLITS = ({"width": 12, "depth": 3}, [0, 4, 1]) if HAS_GPU else ({"width": 6, "depth": 2}, [0])
MODELS = {
    "gcn": ("graph", {"model": GCN(**SIZE, input_dropout=0.2), "rewiring": LVN(2, 2)}),
    "gin": ("node", {"model": GIN(**SIZE)}),
    "mlp": ("node", {"model": MLP(**SIZE)}),
    "sage": ("node", {"model": SAGE(**SIZE)}),
    "sgc": ("node", {"model": SGC(**SIZE)}),
    "cheb": ("node", {"model": Cheb(**SIZE)}),
    "appnp": ("node", {"model": APPNP(**SIZE, hops=2)}),
    "gat": ("graph", {"model": GAT(SIZE["width"], 1, output_heads=2, attention_dropout=0.3)}),
    "gatv2": ("node", {"model": GATv2(SIZE["width"], 1)}),
    "laser_gcn": ("graph", {"model": LaserGCN(SIZE["width"], 1, dropout=0.2), "rewiring": LASER(2)}),
    "panda": ("graph", {"model": GCN(SIZE["width"], SIZE["depth"] - 1), "rewiring": PANDA(2, 1.5)}),
}
CASES = {
    f"{name} on {task}s": (task, parts)
    for name, (cpu_task, parts) in MODELS.items()
    for task in (["graph", "node"] if HAS_GPU else [cpu_task])
} | {
    "last_layer_fa": ("graph", {"model": GCN(SIZE["width"], 1), "rewiring": LastLayerFA()}),
    "vngsl": ("node", {"model": VNGSL(SIZE["width"], SIZE["depth"] - 1, discover_threshold=0.7)}),
    "geom_gcn": ("node", {"model": GeomGCN(**SIZE)}),
    # A bias before batch norm has a gradient of pure rounding error, which Adam would scale up to full steps.
    "default block on graphs": (
        "graph",
        {
            "model": GCN(**SIZE, residual="linear", norm="batch", head="linear"),
            "train": {"optimizer": "sgd", "lr": 0.1},
        },
    ),
    "other block options on nodes": (
        "node",
        {
            "model": GCN(**SIZE, residual="identity", norm="layer", feed_forward=True, head="mlp", activation="gelu"),
            "train": {"optimizer": "adamw", "schedule": "cosine", "warmup_epochs": 2, "clip_norm": 0.1}
            | {"class_weight": "balanced", "tie_break": "val_loss"},
        },
    ),
}
if HAS_GPU:
    CASES["attacked"] = "node", {"model": VNGSL(**SIZE, discover_threshold=0.5), "attack": UniformNoise("add")}
    CASES["uneven folds"] = (
        "graph",
        {"split": KFold(5, folds=5), "data": create_graph_task(29), "train": {"batch_size": 17}},
    )
    CASES["sgd"] = "node", {"train": {"optimizer": "sgd", "momentum": 0.9, "metric": "roc_auc"}}


def create_stack(backend, task, parts, splits, output_directory):
    parts = {"data": create_graph_task(15) if task == "graph" else create_node_task(24, density=0.15), **parts}
    settings = {"lr": 0.01, "weight_decay": 0.01, "batch_size": 3 if task == "graph" else None}
    plan = create_small_plan(task, **parts | {"train": Training(**settings | parts.get("train", {}))})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Runtime, "create_backend", lambda _: backend)
        return open_experiment(plan, output_directory).build_initial_stack(splits)


def assert_same_training(stack, expected):
    for replica, other in zip(stack.replicas, expected.replicas, strict=True):
        torch.testing.assert_close(replica.history.curves, other.history.curves, rtol=3e-4, atol=1e-6)
        assert (replica.history.steps, replica.history.best_epoch) == (other.history.steps, other.history.best_epoch)
    torch.testing.assert_close(stack.best_weights, expected.best_weights, rtol=1e-3, atol=3e-4, check_device=False)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "parts"), CASES.values(), ids=CASES)
def test_triton_replay_equals_eager_training(task, parts, tmp_path):
    stack, expected = (create_stack(backend, task, parts, SPLITS, tmp_path) for backend in (REPLAYING, PORTABLE))
    for epoch_count in [4, 4, 1] if HAS_GPU else [4 if task == "node" else 2]:
        loop.run_epochs(stack, epoch_count)
        for _ in range(epoch_count):
            loop.run_epochs(expected)
    assert_same_training(stack, expected)
    assert HAS_GPU or stack.replay.cuda_graphs.replayed_keys - {"finish"}


def test_triton_replicas_stop_inside_a_window_and_keep_their_own_settings(tmp_path):
    train = {"max_epochs": 7, "patience": 2, "plateau_patience": 0, "plateau_on": "val_loss", "metric": "macro_f1"}
    parts = {"model": MLP(6, 1, input_dropout=0.5, input_layer=False), "train": train}
    results = []
    for backend in REPLAYING, PORTABLE:
        stack = create_stack(backend, "node", parts, [0, 1, 2], tmp_path)
        replicas = [
            dataclasses.replace(replica, weight_decay=0.1 * index, dropout_rates={"input_dropout": 0.1 + 0.2 * index})
            for index, replica in enumerate(stack.replicas)
        ]
        stack = dataclasses.replace(stack, replicas=replicas)
        vars(stack)["window_length"] = min(stack.window_length, 4)
        results.append({stopped.replicas[0].history.split: stopped for stopped in loop.fit(stack)})
    assert len({stopped.replicas[0].history.epochs for stopped in results[0].values()}) > 1
    for split in range(3):
        assert_same_training(results[0][split], results[1][split])


@pytest.mark.parametrize("task", ["graph", "node"])
def test_triton_step_of_the_papers_gcn_makes_at_most_80_launches(task, tmp_path):
    """On the meta device kernels are counted but not run. The count includes torch's operators."""
    backend = RecordingBackend(torch.device("meta"))
    data = create_graph_task(200) if task == "graph" else create_node_task(2000, density=0.002)
    parts = {"model": GCN(), "data": data, "train": {"batch_size": 64} if task == "graph" else {}}
    stack = create_stack(backend, task, parts, range(3), tmp_path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("triton.runtime.jit.KernelInterface.__getitem__", lambda *_: lambda *_, **__: None)
        if task == "graph":
            ids = next(stack.shuffle_batch_ids())
            for _ in range(3):
                stack.replay.run_batch(stack.train_batch, stack.train_loader, ids)
            *_, recording = stack.replay.cuda_graphs.recordings.values()
        else:
            stack.train_epoch()
            recording = Recording(stack.train_epoch)
    assert 20 < len(recording.launches) <= 80


class NoisyLayer(GCNConvolution):
    def forward(self, x, batch):
        return super().forward(x * np.random.default_rng().random(), batch)


def test_triton_does_not_capture_host_code(tmp_path):
    def is_replayed(model, change=lambda network: None):
        stack = create_stack(REPLAYING, "node", {"model": model}, [0], tmp_path)
        change(stack.network)
        return stack.replay is not None

    assert is_replayed(GCN())
    assert not is_replayed(GCN(), lambda network: network.layers.append(NoisyLayer(3, 3)))
    assert not is_replayed(GCN(), lambda network: network.encoder.register_forward_hook(lambda *_: None))
    assert not is_replayed(PyGModule(module="torch_geometric.nn.GCN"))
    assert not is_replayed(VNGSL(discover_threshold=0.1))


@pytest.mark.skipif(not HAS_GPU, reason="it needs a GPU")
@pytest.mark.parametrize("backend", [TRITON, Backend(TRITON.device)], ids=["kernels", "portable"])
@pytest.mark.parametrize("name", ["gcn on graphs", "sgd", "vngsl"])
def test_triton_and_portable_backends_repeat_in_deterministic_mode(name, backend, tmp_path):
    stacks = [create_stack(backend, *CASES[name], SPLITS, tmp_path) for _ in range(2)]
    with Runtime(deterministic=True).configure_determinism():
        for stack in stacks * 3:
            loop.run_epochs(stack, min(stack.window_length, 4))
    torch.testing.assert_close(stacks[0].best_weights, stacks[1].best_weights, rtol=0, atol=0)


@pytest.mark.skipif(not HAS_GPU, reason="it needs a GPU")
@pytest.mark.parametrize("name", ["gcn on graphs", "gat on graphs", "gin on nodes", "vngsl"])
def test_triton_replay_repeats_exactly_and_never_synchronises(name, tmp_path, monkeypatch):
    stacks = [create_stack(TRITON, *CASES[name], SPLITS, tmp_path) for _ in range(2)]
    for stack in stacks * 3:
        loop.run_epochs(stack, 4)
    torch.testing.assert_close(stacks[0].best_weights, stacks[1].best_weights, rtol=0, atol=0)
    assert stacks[0].replicas[0].history.curves == stacks[1].replicas[0].history.curves
    monkeypatch.setattr(stacks[0].training_state, "write_histories", lambda _: None)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loop.run_epochs(stacks[0], 4)
    finally:
        torch.cuda.set_sync_debug_mode("default")
