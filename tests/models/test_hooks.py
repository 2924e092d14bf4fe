"""Users' trainable methods: the hooks, and networks that cannot be stacked. The examples come from the manual."""

import copy
import dataclasses
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch_geometric.nn import GCNConv

from lvngsl.component import component
from lvngsl.data import KFold, RandomSplit
from lvngsl.errors import UserError
from lvngsl.launch.dispatch import run_experiment
from lvngsl.models import GCN, hooks
from lvngsl.models.gcn import GCNConvolution
from lvngsl.plugins import PyGModule
from lvngsl.rewiring.base import Rewiring
from lvngsl.store.results import GRAPH_SUFFIX, find_results
from lvngsl.training.loop import run_epochs
from lvngsl.training.settings import Training
from lvngsl.training.single_replica import SingleReplicaStack
from scripts.check_docs import parse_blocks
from tests.experiments import create_small_plan, get_outcomes, open_experiment, run_cli
from tests.networks import compute_stock_logits, create_graph_task, create_node_task
from tests.wandb_runs import read_offline_runs


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """Write the files of the manual's examples, and make them importable."""
    root = tmp_path_factory.mktemp("manual")
    for block in parse_blocks(Path(__file__).parents[2] / "docs" / "extending.md"):
        if block.marker.startswith("file: "):
            path = root / block.marker.removeprefix("file: ")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block.code, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root / "mine")
        yield root / "mine"
    for name in "edge_gates", "signed":
        sys.modules.pop(name, None)


class PenalizedConvolution(GCNConvolution):
    def forward(self, x, batch):
        hooks.add_loss("norm", self.weight.square().sum((1, 2)), 0.1)
        return super().forward(x, batch)


def create_stack(task, splits, output_directory, first_layer=PenalizedConvolution, data=None, **components):
    plan = create_small_plan(task, data, **{"model": GCN(8, 2, dropout=0), **components})
    stack = open_experiment(plan, output_directory).build_initial_stack(splits)
    stack.network.layers[0].__class__ = first_layer
    return stack


def test_added_loss_trains_like_a_stock_pyg_loop(tmp_path):
    data = create_node_task()
    stack = create_stack("node", [0, 1], tmp_path, data=data, train=Training("sgd", 0.1))
    network, items = copy.deepcopy(stack.select_replicas([1]).network), stack.replicas[1].train.items
    optimizer, expected = torch.optim.SGD(network.parameters(), 0.1), []
    for _ in range(3):
        run_epochs(stack)
        loss = functional.cross_entropy(compute_stock_logits(network, [data], "node")[items], data.y[items])
        norm = network.layers[0].weight.square().sum()
        expected.append([loss.item(), norm.item()])
        optimizer.zero_grad()
        (loss + 0.1 * norm).backward()
        optimizer.step()
    curves = stack.replicas[1].history.curves
    np.testing.assert_allclose(np.transpose([curves["train_loss"], curves["norm"]]), expected, rtol=1e-5)


def test_curves_average_each_replicas_own_batches(tmp_path):
    class CountingConvolution(GCNConvolution):
        def forward(self, x, batch):
            hooks.log_scalar("graph_count", torch.tensor((batch.nodes.ids >= 0).sum(1)))
            return super().forward(x, batch)

    parts = {"data": create_graph_task(29), "split": KFold(5, folds=5), "train": Training(batch_size=17, lr=1e-9)}
    stack = create_stack("graph", range(5), tmp_path, CountingConvolution, **parts)
    run_epochs(stack)
    sizes = [len(replica.train.items) for replica in stack.replicas]
    assert set(sizes) == {17, 18}
    for replica, size in zip(stack.replicas, sizes, strict=True):
        assert replica.history.curves["graph_count"] == [{17: 17, 18: 9}[size]]
        # An untrained network's loss is near log(3), whatever the number of batches.
        assert replica.history.curves["train_loss"] == pytest.approx([np.log(3)], rel=0.3)


def test_scalar_is_nan_in_epochs_that_do_not_log_it(tmp_path):
    class IntermittentConvolution(GCNConvolution):
        def forward(self, x, batch):
            if epoch % 2:
                hooks.log_scalar("odd", epoch)
            return super().forward(x, batch)

    stack = create_stack("node", [0, 1], tmp_path, IntermittentConvolution, train=Training(max_epochs=5))
    for epoch in range(5):
        if epoch == 2:  # a smaller stack has a new training state
            stack = stack.select_replicas([0])
        run_epochs(stack)
    np.testing.assert_array_equal(stack.replicas[0].history.curves["odd"], [np.nan, 1, np.nan, 3, np.nan])


@pytest.mark.parametrize(("name", "message"), [("norm", "each of the 2 split"), ("val_loss", "reserved")])
def test_invalid_loss_raises_user_error(name, message, tmp_path):
    class MixingConvolution(GCNConvolution):
        def forward(self, x, batch):
            hooks.add_loss(name, self.weight.sum())
            return super().forward(x, batch)

    with pytest.raises(UserError, match=message):
        run_epochs(create_stack("node", [0, 1], tmp_path, MixingConvolution))


@component
class ExtraModule(Rewiring):
    name_in_torch: str

    def adapt(self, network):
        network.extra = nn.Linear(1, 1) if self.name_in_torch == "Linear" else nn.Dropout()


@pytest.mark.parametrize("name", ["Linear", "Dropout"])
def test_torch_layer_makes_a_network_unstackable(name, tmp_path):
    experiment = open_experiment(create_small_plan("node", rewiring=ExtraModule(name)), tmp_path)
    assert isinstance(experiment.build_initial_stack([0]), SingleReplicaStack)


@pytest.mark.parametrize("task", ["graph", "node"])
def test_manuals_edge_gates_train_each_split_alone_and_export_their_graph(task, examples, tmp_path):
    from edge_gates import EdgeGates

    data = create_graph_task() if task == "graph" else create_node_task()
    plan = create_small_plan(task, data, rewiring=EdgeGates(penalty=5))
    experiment = open_experiment(plan, tmp_path / "together", keep_graph=True, stack_size=3)
    results = run_experiment(experiment)
    assert get_outcomes(results) == get_outcomes(run_experiment(open_experiment(plan, tmp_path, stack_size=1)))
    assert all(result.curves["sparsity"][-1] < result.curves["sparsity"][0] for result in results)

    edges = pd.read_csv(experiment.directory.get_path(2, GRAPH_SUFFIX))
    graphs = data if task == "graph" else [data]
    for graph, (_, rows) in zip(graphs, edges.groupby("graph" if task == "graph" else "layer"), strict=True):
        adjacency, learned = np.eye(graph.num_nodes), np.zeros((graph.num_nodes,) * 2)
        adjacency[*graph.edge_index], learned[rows["target"], rows["source"]] = 1, rows["weight"]
        gates = learned * np.sqrt(np.outer(adjacency.sum(1), adjacency.sum(1)))
        assert np.array_equal(gates > 0, adjacency > 0) and gates.max() < 0.99


def test_method_that_names_both_torch_and_ops_can_be_sent_to_a_worker(examples):
    from edge_gates import EdgeGates

    method = EdgeGates(penalty=2)
    assert method.code_digest  # registers the module for pickling by value
    assert cloudpickle.loads(cloudpickle.dumps(method)).penalty == 2


@pytest.mark.slow
def test_manuals_edge_gates_log_their_penalty_to_wandb(examples, monkeypatch, tmp_path):
    assert len((examples / "edge_gates.py").read_text().splitlines()) < 40
    settings = "dataset=karate rewiring=edge_gates split.count=3 train.max_epochs=3 workers=1 logger.mode=offline"
    run_cli(monkeypatch, "--config-dir", examples, *settings.split(), f"output_dir={tmp_path}")
    (run,) = read_offline_runs(tmp_path)
    logged = [row["curve/sparsity"] for row in run.history if "curve/sparsity" in row]
    assert logged == [value for result in find_results(tmp_path) for value in result.curves["sparsity"]]


def test_manuals_convolution_is_stacked_and_equals_single_splits(examples, tmp_path):
    from signed import Signed

    experiment = open_experiment(create_small_plan("graph", model=Signed(8, 2)), tmp_path)
    stacked, alone = experiment.build_initial_stack([0, 1, 2]), experiment.build_initial_stack([2])
    assert not isinstance(stacked, SingleReplicaStack)
    for stack in [stacked, alone] * 2:
        run_epochs(stack)
    assert len(alone.replicas[0].history.curves["mean_sign"]) == 2
    torch.testing.assert_close(
        stacked.replicas[2].history.curves, alone.replicas[0].history.curves, rtol=1e-4, atol=1e-6
    )


class ForwardEdgesOnly(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.convolution = GCNConv(in_channels, out_channels)

    def forward(self, x, edge_index):
        edge_index = edge_index[:, edge_index[0] < edge_index[1]]
        hooks.record_graph(edge_index, edge_index[1] - edge_index[0] + 0.5)
        hooks.add_loss("bias", self.convolution.bias.square().sum())
        return self.convolution(x, edge_index)


def test_pyg_module_uses_the_hooks_and_also_runs_outside_lvngsl(tmp_path):
    graphs = create_graph_task()
    plan = create_small_plan("graph", graphs, model=PyGModule(module=ForwardEdgesOnly))
    experiment = open_experiment(dataclasses.replace(plan, split=RandomSplit(1)), tmp_path, keep_graph=True)
    (result,) = run_experiment(experiment)
    assert len(result.curves["bias"]) == result.epochs
    edges = pd.read_csv(experiment.directory.get_path(0, GRAPH_SUFFIX))[["graph", "source", "target", "weight"]]
    expected = {
        (i, u, v, v - u + 0.5) for i, graph in enumerate(graphs) for u, v in graph.edge_index.T.tolist() if u < v
    }
    assert set(edges.itertuples(index=False)) == expected
    assert ForwardEdgesOnly(5, 3)(graphs[0].x, graphs[0].edge_index).shape == (graphs[0].num_nodes, 3)
