"""The block's options in a stack, and the trainer's options against a loop of stock torch components."""

import copy
import dataclasses

import numpy as np
import pytest
import torch
from sklearn.utils.class_weight import compute_class_weight
from torch.nn import functional
from torch.optim import lr_scheduler

from lvngsl.attacks import UniformNoise
from lvngsl.data import KFold
from lvngsl.errors import UserError
from lvngsl.models import APPNP, GAT, GCN, VNGSL
from lvngsl.rewiring import LASER, LVN, PANDA, LastLayerFA
from lvngsl.training.history import History
from lvngsl.training.loop import run_epochs
from lvngsl.training.settings import Training
from lvngsl.training.weights import get_state_tensors
from tests.experiments import create_small_plan, open_experiment
from tests.networks import compute_stock_logits, create_graph_task, parametrize_backends
from tests.training.test_state import record_epoch

BLOCK = {"width": 16, "depth": 2, "residual": "linear", "norm": "batch", "head": "linear"}
OTHER_BLOCK = BLOCK | {
    "residual": "identity",
    "norm": "layer",
    "feed_forward": True,
    "head": "mlp",
    "activation": "gelu",
}
RECIPE = Training(
    "adamw",
    0.01,
    weight_decay=0.1,
    schedule="cosine",
    warmup_epochs=2,
    clip_norm=0.3,
    class_weight="balanced",
    max_epochs=5,
)
CASES = {
    "graph": ("graph", {"model": GCN(**BLOCK)}),
    "max pooling": ("graph", {"model": GCN(**OTHER_BLOCK, pooling="max"), "train": RECIPE}),
    "node": ("node", {"model": GCN(**OTHER_BLOCK), "train": RECIPE}),
    "lvn, attacked": ("node", {"model": GAT(**BLOCK), "rewiring": LVN(2, 2), "attack": UniformNoise("flip", 0.3)}),
    "panda": ("graph", {"model": GCN(**BLOCK), "rewiring": PANDA(3, 1.5)}),
    "laser": ("graph", {"model": GCN(**BLOCK), "rewiring": LASER()}),
    "last_layer_fa": ("graph", {"model": GCN(**BLOCK), "rewiring": LastLayerFA()}),
    "appnp": ("node", {"model": APPNP(**BLOCK)}),
    "vngsl": ("node", {"model": VNGSL(**BLOCK, discover_threshold=0.5)}),
    # Training sets of 17 and 18 graphs: some replicas have no second batch.
    "uneven folds": (
        "graph",
        {
            "model": GCN(**BLOCK),
            "split": KFold(5, folds=5),
            "data": create_graph_task(29),
            "train": Training(batch_size=17),
        },
    ),
}


def train_splits(experiment, indices, epoch_count=3):
    stack = experiment.build_initial_stack(indices)
    for _ in range(epoch_count):
        run_epochs(stack)
    return stack


@pytest.mark.parametrize(("task", "parts"), CASES.values(), ids=CASES)
def test_stacked_split_with_block_options_equals_split_trained_alone(task, parts, tmp_path):
    """The comparison is exact, and includes the running statistics, so padding cannot have reached them."""
    plan = create_small_plan(task, **parts)
    experiment = open_experiment(plan, tmp_path)
    stacked = train_splits(experiment, [0, 4, 1])
    for replica_index, index in (0, 0), (1, 4):
        alone, within = train_splits(experiment, [index]), stacked.select_replicas([replica_index])
        assert within.replicas[0].history.curves == alone.replicas[0].history.curves
        torch.testing.assert_close(get_state_tensors(within.network), get_state_tensors(alone.network), rtol=0, atol=0)
    portable = train_splits(open_experiment(plan, tmp_path, kernels=False), [4])
    losses = [stack.replicas[0].history.curves["train_loss"] for stack in (alone, portable)]
    np.testing.assert_allclose(*losses, rtol=2e-3)


@parametrize_backends
def test_adamw_warmup_cosine_clipping_and_class_weights_equal_stock_loop(backend, tmp_path):
    graphs = create_graph_task(31)
    plan = create_small_plan(
        "graph", graphs, model=GCN(16, 2, dropout=0), train=dataclasses.replace(RECIPE, clip_norm=0.05)
    )
    experiment = open_experiment(plan, tmp_path, device=backend.device.type, kernels=backend.kernels)
    network = copy.deepcopy(experiment.build_initial_stack([2]).network)
    batch = [graphs[item] for item in experiment.draw_split(2).train]
    labels = torch.cat([graph.y for graph in batch])
    weights = torch.tensor(compute_class_weight("balanced", classes=np.arange(3), y=labels.numpy())).float()
    assert weights.std() > 0
    optimizer, rates = torch.optim.AdamW(network.parameters(), 0.01, weight_decay=0.1), []
    stages = [lr_scheduler.LinearLR(optimizer, 1 / 2, total_iters=1), lr_scheduler.CosineAnnealingLR(optimizer, 3)]
    scheduler = lr_scheduler.SequentialLR(optimizer, stages, [2])
    for _ in range(5):
        optimizer.zero_grad()
        functional.cross_entropy(compute_stock_logits(network, batch, "graph"), labels, weights).backward()
        assert torch.nn.utils.clip_grad_norm_(network.parameters(), 0.05) > 0.05
        rates += scheduler.get_last_lr()
        optimizer.step()
        scheduler.step()
    stack = train_splits(experiment, [2], 5)
    assert stack.replicas[0].history.curves["lr"] == pytest.approx(rates)
    torch.testing.assert_close(get_state_tensors(stack.network), get_state_tensors(network), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("tie_break", "expected_epoch"), [("first", 2), ("val_loss", 3)])
def test_tie_break_selects_among_the_epochs_with_the_best_score(tie_break, expected_epoch):
    training, history = Training(tie_break=tie_break, metric="accuracy").for_task("graph"), History(0, 1e-3)
    for accuracy, val_loss in (50, 0.1), (70, 0.6), (70, 0.4), (70, 0.5), (60, 0.2):
        record_epoch(history, 1.0, val_loss, accuracy, training)
    assert history.best_epoch == expected_epoch


def test_plateau_setting_under_another_schedule_is_refused():
    with pytest.raises(UserError, match="plateau_factor has no effect"):
        Training(schedule="cosine", plateau_factor=0.5).for_task("graph")
