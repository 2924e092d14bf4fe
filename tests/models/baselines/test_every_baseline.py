"""Requirements of the trainer that every baseline must meet."""

import io
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
import torch

from lvngsl.attacks import UniformNoise
from lvngsl.data import PublicSplit, RandomSplit
from lvngsl.errors import PairingError, UserError
from lvngsl.launch.dispatch import run_experiment
from lvngsl.models import GEN, IDGL, LDS, FastGCN, GeomGCN, ProGNN
from lvngsl.rewiring import DIGL, LVN
from lvngsl.training.checkpoints import Checkpoints
from lvngsl.training.loop import run_epochs
from lvngsl.training.settings import Training
from lvngsl.training.weights import get_state_tensors
from tests.experiments import build_initial_stack, create_small_plan, get_outcomes, open_experiment
from tests.networks import KERNELS, create_inputs, create_node_task

MODELS = {
    "fastgcn": FastGCN(8, 2, samples=30),
    "gen": GEN(8, 2, round_epochs=2),
    "geom_gcn": GeomGCN(4, 2),
    "idgl": IDGL(8, 2, iterations=2, input_layer=False, input_dropout=0.3, graph_dropout=0.3, loop_dropout=0.3),
    "idgl with anchors": IDGL(8, 2, iterations=2, anchors=10, graph_dropout=0.3),
    "lds": LDS(8, 2, input_layer=False, input_dropout=0.3, unroll=2, inner_steps=4, samples=2),
    "prognn": ProGNN(8, 2),
}
parametrize_models = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@parametrize_models
@pytest.mark.parametrize(
    ("data", "components"),
    [
        ({"classes": 2, "sparse_features": False}, {"attack": UniformNoise(operation="flip")}),
        ({}, {"rewiring": LVN(3, 2, directed=True)}),
        ({}, {"rewiring": DIGL()}),
        ({"density": 0}, {}),
    ],
    ids=["attacked, two classes, dense features", "added nodes", "weighted arcs", "no edges"],
)
def test_baseline_trains_for_max_epochs(model, data, components, tmp_path):
    plan = create_small_plan("node", create_node_task(**data), model=model, split=RandomSplit(1), **components)
    experiment = open_experiment(plan, tmp_path, keep_graph=model.learns_graph, keep_weights=True)
    (result,) = run_experiment(experiment)
    assert (result.status, result.epochs) == ("ok", 4)
    assert len(set(result.curves["val_loss"])) == 4
    if model.learns_graph:
        graph = pd.read_csv(io.BytesIO(experiment.directory.get_path(0, ".graph.csv").read_bytes()))
        assert (graph.weight > 0).all() and (len(graph) or data == {"density": 0})


@parametrize_models
def test_baseline_resumed_from_checkpoint_matches_uninterrupted_run(model, tmp_path):
    experiment = open_experiment(create_small_plan("node", model=model), tmp_path)
    stack = build_initial_stack(experiment, [0])
    for _ in range(3):
        run_epochs(stack)
    checkpoints = Checkpoints([experiment.directory], minutes=0)
    checkpoints.save(stack)
    resumed = checkpoints.resume(build_initial_stack(experiment, [0]))
    for current_stack in [stack, resumed] * 3:
        run_epochs(current_stack)
    assert resumed.replicas[0].history.curves == stack.replicas[0].history.curves


@parametrize_models
def test_baseline_state_is_independent_of_test_labels(model, tmp_path):
    data, subset, states = create_node_task(), torch.arange(60) % 4, []
    data.train_mask, data.val_mask, data.test_mask = subset < 2, subset == 2, subset == 3
    for _ in range(2):
        stack = build_initial_stack(
            open_experiment(create_small_plan("node", data, model=model, split=PublicSplit(1)), tmp_path), [0]
        )
        for _ in range(5):
            run_epochs(stack)
        states.append(get_state_tensors(stack.network))
        data = data.clone()
        data.y[data.test_mask] = (data.y[data.test_mask] + 1) % 3
    torch.testing.assert_close(*states, rtol=0, atol=0)


@parametrize_models
def test_baseline_with_huge_lr_has_status_diverged(model, tmp_path):
    training = Training(optimizer="sgd", lr=1e30, max_epochs=6)
    plan = create_small_plan("node", model=model, split=RandomSplit(1), train=training)
    assert run_experiment(open_experiment(plan, tmp_path))[0].status == "diverged"


def test_geom_gcn_stacked_matches_unstacked_under_attack(tmp_path):
    plan = create_small_plan("node", model=MODELS["geom_gcn"], attack=UniformNoise(operation="flip"))
    unstacked, stacked = (
        run_experiment(open_experiment(plan, tmp_path / str(size), stack_size=size)) for size in (1, 3)
    )
    assert get_outcomes(unstacked) == get_outcomes(stacked)


@parametrize_models
def test_baseline_on_graph_task_raises(model):
    with pytest.raises(PairingError, match=f"model={model.name} cannot classify graphs"):
        model.for_task("graph")


@pytest.mark.parametrize("model_type", [GEN, IDGL])
def test_baseline_without_hidden_layer_raises(model_type):
    with pytest.raises(UserError, match="depth to 2"):
        model_type(depth=1).for_task("node")


@pytest.mark.parametrize(("model_type", "hint"), [(IDGL, "anchors"), (LDS, "smaller graph"), (ProGNN, "smaller graph")])
def test_baseline_with_dense_graph_exceeding_memory_raises(model_type, hint, monkeypatch):
    inputs = create_inputs(KERNELS, "node", [create_node_task(1000, density=0.002)])
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=5e6))
    with pytest.raises(UserError, match=f"1,000 nodes needs about .*{hint}"):
        model_type().for_task("node").build(inputs, 3)
