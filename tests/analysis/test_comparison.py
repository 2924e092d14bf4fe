"""The analyses ``sensitivity`` and ``smoothing``, against stock PyG layers, NetworkX and dense matrices."""

import dataclasses

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch.autograd.functional import jacobian
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx, to_networkx

from lvngsl.analysis.comparison import TrainedSplit
from lvngsl.analysis.output import Panel, join_comparisons
from lvngsl.analysis.sensitivity import Sensitivity
from lvngsl.analysis.smoothing import Smoothing, compute_dirichlet_energies
from lvngsl.data import RandomSplit
from lvngsl.data.graphs import Graphs
from lvngsl.errors import PairingError
from lvngsl.models import GCN, IDGL
from lvngsl.rewiring import LVN, PANDA, VirtualNode
from lvngsl.rewiring.base import NoRewiring
from tests.analysis.helpers import create_runtime, draw_axes, get_row_texts
from tests.experiments import create_small_plan, open_experiment
from tests.networks import StockLayerAdapter, create_graph_task, create_node_task


def create_path_task(size=12):
    data = from_networkx(nx.path_graph(size))
    return Data(
        torch.randn(size, 3, generator=torch.Generator().manual_seed(0)), data.edge_index, y=torch.arange(size) % 3
    )


def build_split(plan, output_directory):
    """The weights are the initial ones, which the formulas do not depend on."""
    experiment = open_experiment(plan, output_directory)
    stack = experiment.build_initial_stack([0])
    return TrainedSplit(experiment, 0, stack.network, stack.inputs)


def compute_stock_states(trained, graph_id, x):
    """Return the encoder's and each layer's output for the original nodes, from stock PyG layers."""
    network, graph = trained.network, trained.inputs.graphs.slice_graphs(graph_id, graph_id + 1)
    model, rewiring = network.model, trained.experiment.plan.rewiring
    origin = torch.tensor(graph.build_origin_matrix(np.array([0, len(x)])).toarray())
    columns = [origin @ x, torch.ones(len(origin), int(model.input_layer))]
    if graph.node_kind is not None:
        count, replaces_features = rewiring.get_embedding_settings()
        kinds = torch.tensor(graph.node_kind)[:, None]
        columns = [part * (kinds < 0) if replaces_features else part for part in columns]
        columns.append(kinds == torch.arange(count))
    states = [torch.cat(columns, dim=1) @ network.encoder.weight[0] if model.input_layer else torch.cat(columns, dim=1)]
    for layer in network.layers:
        hidden = StockLayerAdapter(layer, model)(
            states[-1], torch.tensor(np.stack([graph.sources, graph.targets])).long()
        )
        is_logits = layer is network.last_layer and not model.has_head
        residual = states[-1] if model.residual == "identity" else 0
        states.append(hidden if is_logits else hidden.relu() + residual)
    return [origin.T @ state / origin.sum(0)[:, None] for state in states]


BLOCK = {"residual": "identity", "head": "linear"}
CASES = {
    "nodes, with skipped zeros": ("node", GCN(64, 2), NoRewiring()),
    "nodes, with blocks and added embeddings": ("node", GCN(8, 2, **BLOCK), LVN(2, 2, mode="add")),
    "nodes, without an input layer": ("node", GCN(8, 2, input_layer=False), LVN(2, 2)),
    "graphs, with blocks and replaced features": ("graph", GCN(4, 2, **BLOCK), LVN(1, 2)),
    "graphs, with a virtual node": ("graph", GCN(8, 2), VirtualNode()),
}


@pytest.fixture(params=CASES.values(), ids=CASES)
def case(request, tmp_path):
    task, model, rewiring = request.param
    data = create_graph_task() if task == "graph" else create_node_task(20, density=0.15)
    trained = build_split(create_small_plan(task, data, model=model, rewiring=rewiring), tmp_path)
    return trained, {index: data[index] for index in trained.test_items} if task == "graph" else {0: data}


def test_sensitivity_matches_jacobian_of_stock_pyg_layers(case):
    (trained, graphs), hop_sums, graph_ranges = case, np.zeros(21), []
    is_node_task, head = trained.inputs.task == "node", trained.network.head
    for graph_id, data in graphs.items():

        def compute_outputs(x, graph_id=graph_id):
            states = compute_stock_states(trained, graph_id, x)[-1]
            return states @ head.output.weight[0] if head and is_node_task else states

        norms, ranges = jacobian(compute_outputs, data.x, vectorize=True).abs().sum((1, 3)).numpy(), []
        for node in trained.test_items if is_node_task else range(data.num_nodes):
            distances = nx.single_source_shortest_path_length(to_networkx(data), node)
            weights = norms[node, list(distances)]
            np.add.at(hop_sums, list(distances.values()), weights)
            ranges.append(np.average(list(distances.values()), weights=weights) if weights.any() else 0)
        graph_ranges.append(np.mean(ranges))
    actual = Sensitivity(max_hops=20).measure_split(trained)
    assert hop_sums[:3].all()
    np.testing.assert_allclose(actual["sensitivity"], hop_sums / hop_sums[0], rtol=1e-4)
    np.testing.assert_allclose(actual["range"], np.mean(graph_ranges), rtol=1e-4)


def test_smoothing_matches_stock_pyg_layers(case):
    (trained, graphs), expected = case, []
    for graph_id, data in graphs.items():
        states = [state.detach().numpy() for state in compute_stock_states(trained, graph_id, data.x)]
        expected.append([compute_dense_energy(to_networkx(data, to_undirected=True), state) for state in states])
    np.testing.assert_allclose(Smoothing().measure_split(trained)["energy"], np.mean(expected, axis=0), rtol=1e-4)


def compute_dense_energy(graph, states):
    laplacian = nx.normalized_laplacian_matrix(graph).toarray()
    np.fill_diagonal(laplacian, 1)  # NetworkX gives an isolated node 0
    return np.trace(states.T @ laplacian @ states) / np.sum(states**2)


@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.integers(0, 1000), st.floats(1e-3, 1e3))
def test_dirichlet_energy_matches_networkx_at_any_scale(sizes, seed, scale):
    graphs = [nx.gnp_random_graph(size, 0.4, seed) for size in sizes]
    states = [np.random.default_rng(seed).normal(size=(size, 3)) for size in sizes]
    joined = Graphs.join(Graphs.from_arcs(len(graph), np.array(nx.to_numpy_array(graph).nonzero())) for graph in graphs)
    expected = list(map(compute_dense_energy, graphs, states))
    np.testing.assert_allclose(compute_dirichlet_energies(joined, scale * np.vstack(states)), expected, atol=1e-9)


def test_sensitivity_beyond_depth_is_zero_without_a_virtual_node(tmp_path):
    plans = (create_small_plan("node", create_path_task(), rewiring=method) for method in (NoRewiring(), VirtualNode()))
    plain, virtual = (Sensitivity(max_hops=6).measure_split(build_split(plan, tmp_path)) for plan in plans)
    assert (plain["sensitivity"] > 0).tolist() == [True] * 4 + [False] * 3  # the depth is 3
    assert (virtual["sensitivity"] > 0).all()


def test_node_sample_covers_the_test_graphs_evenly(tmp_path):
    trained = build_split(create_small_plan("graph"), tmp_path)
    graph_ids, nodes = Sensitivity(max_nodes=2 * len(trained.test_items)).draw_nodes(trained)
    assert sorted(graph_ids) == sorted(2 * list(trained.test_items))
    assert len(set(zip(graph_ids, nodes, strict=True))) == len(nodes)


@pytest.mark.parametrize(("analysis", "column"), [(Sensitivity(2), "range"), (Smoothing(2), "energy")])
def test_sweep_joins_only_the_methods_on_the_same_splits(analysis, column, tmp_path):
    plan = create_small_plan("node", create_path_task(), split=RandomSplit(9))
    variants = {
        "rewiring=none, seed=0": plan,
        "rewiring=virtual_node, seed=0": dataclasses.replace(plan, rewiring=VirtualNode()),
        "rewiring=none, seed=1": dataclasses.replace(plan, seed=1),
    }
    panels = [Panel(analysis.run(plan, create_runtime(tmp_path)), "path", name) for name, plan in variants.items()]
    joined, other = join_comparisons(panels)
    assert (joined.variant, other) == ("seed=0", panels[2])
    first, second = (panel.findings.data.groupby("split")[column].last() for panel in panels[:2])
    _, row = get_row_texts(joined.findings.tables[0])
    assert (row["method"], row["splits"]) == ("gcn + virtual_node", "2")
    low, high = stats.ttest_rel(second, first).confidence_interval()
    actual = float(row["difference"]), float(row["difference ci95"])
    assert actual == pytest.approx(((low + high) / 2, (high - low) / 2), rel=0.01)
    axes = draw_axes(joined.findings)[0]
    assert [line.get_label().strip() for line in axes.lines] == ["gcn", "gcn + virtual_node"]
    assert not any("$" in label.get_text() for label in axes.get_yticklabels(which="both"))


def test_unsupported_networks_raise_pairing_errors(tmp_path):
    with pytest.raises(PairingError, match="model=idgl"):
        Sensitivity().run(create_small_plan("node", model=IDGL()), create_runtime(tmp_path))
    with pytest.raises(PairingError, match="two widths"):
        Smoothing().measure_split(build_split(create_small_plan("node", rewiring=PANDA(2)), tmp_path))
