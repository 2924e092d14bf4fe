"""Under the standard protocol, neither the order of the nodes nor the unit of the edge weights reaches the model."""

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given

import lvngsl
from lvngsl.attacks import LocalNoise
from lvngsl.data.graphs import Graphs
from lvngsl.experiment.graph_mapping import draw_node_order, map_graphs
from lvngsl.rewiring import DIGL, LVN, DegreeFeatures, RandomEdges, VirtualNode
from tests.graphs import from_networkx, graphs, to_data
from tests.networks import create_graph_task

RUNTIME = {"workers": 1, "quiet": True}


def create_equal_graphs(network, count=120):
    graph = from_networkx(network)
    return [to_data(graph, x=torch.randn(len(network), 2), y=torch.tensor([index % 2])) for index in range(count)]


@pytest.mark.parametrize(("protocol", "expected"), [("standard", set("012345")), ("lvn_paper", {"0"})])
def test_ties_of_rewiring_are_random_per_graph_and_export_has_input_ids(protocol, expected, tmp_path):
    rings = create_equal_graphs(nx.cycle_graph(6))
    table = lvngsl.rewired_edges(rings, LVN(1, 2), protocol=protocol, output_dir=tmp_path, **RUNTIME)
    central = table["source"][table["source"].str.endswith("#0")].str[0]
    assert set(central) == expected
    assert central.value_counts(normalize=True).max() < 2 / len(expected)
    sources, targets = (table[column].str[0].astype(int) for column in ("source", "target"))
    assert set((sources - targets) % 6) == {1, 5}


@pytest.mark.parametrize(("protocol", "expected"), [("standard", {0, 1}), ("lvn_paper", {0})])
def test_ties_of_attack_are_random_per_graph(protocol, expected, tmp_path):
    twin_hubs = create_equal_graphs(nx.complete_bipartite_graph(2, 8), 30)
    settings = {"attack": LocalNoise("delete", 0.1), "protocol": protocol, "output_dir": tmp_path}
    degrees = lvngsl.rewired_edges(twin_hubs, None, **settings, **RUNTIME).groupby(["graph", "source"]).size().unstack()
    assert set(degrees[["0", "1"]].to_numpy().argmin(axis=1)) == expected


@pytest.mark.parametrize("method", [DIGL(0.2, 0.0123), VirtualNode(2), DegreeFeatures()], ids=lambda m: m.name)
@given(graph=graphs())
def test_shuffling_does_not_change_method_without_ties(method, graph):
    weights = graph.rng(0).random(len(graph.indices))
    pair = Graphs.join([Graphs.from_arcs(graph.num_nodes, graph.arcs, weights)] * 2)
    expected = map_graphs(pair, method.rewire).arrays()
    actual = map_graphs(pair, method.rewire, draw_node_order(pair, graph.rng(1))).arrays()
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-5)


def test_unit_of_edge_weights_changes_nothing_under_standard_protocol(tmp_path):
    def compute_weights(unit, protocol):
        data = create_graph_task(12, weighted=True)
        for graph in data:
            graph.edge_weight *= unit
        return lvngsl.rewired_edges(data, RandomEdges(2), protocol=protocol, output_dir=tmp_path, **RUNTIME)["weight"]

    np.testing.assert_allclose(compute_weights(1000, "standard"), compute_weights(1, "standard"), rtol=1e-6)
    assert compute_weights(1000, "standard").median() == 1
    assert compute_weights(1000, "lvn_paper").max() > 1000
