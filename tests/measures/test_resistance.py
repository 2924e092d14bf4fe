import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from lvngsl.errors import UserError
from lvngsl.graph import Graph
from lvngsl.measures.resistance import effective_resistance, total_resistance
from tests.graphs import from_networkx, graphs, parametrize_degenerate_graphs, to_networkx


def assert_matches_networkx(graph):
    network, expected = to_networkx(graph), np.full((graph.num_nodes,) * 2, np.inf)
    for nodes in nx.connected_components(network):
        for u, row in nx.resistance_distance(network.subgraph(nodes)).items():
            expected[u, list(row)] = list(row.values())
    assert_allclose(effective_resistance(graph), expected, atol=1e-9)
    assert total_resistance(graph) == pytest.approx(expected[np.isfinite(expected)].sum() / 2)


@given(graphs())
def test_resistance_on_random_graphs_matches_networkx(graph):
    assert_matches_networkx(graph)


@parametrize_degenerate_graphs
def test_resistance_on_degenerate_graphs_matches_networkx(graph):
    assert_matches_networkx(graph)


def test_resistance_on_large_sparse_graph_matches_networkx():
    assert_matches_networkx(from_networkx(nx.gnm_random_graph(150, 190, seed=0)))


@pytest.mark.parametrize("measure", [effective_resistance, total_resistance])
def test_resistance_exceeding_memory_raises(measure):
    with pytest.raises(UserError, match=r"2,000,000 nodes needs about .* GB"):
        measure(Graph.from_arcs([[0], [1]], 2_000_000))
