import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.utils import homophily

from lvngsl.errors import UserError
from lvngsl.measures.homophily import edge_homophily, node_homophily
from tests.graphs import DEGENERATE_GRAPHS, from_networkx


@pytest.mark.parametrize(("measure", "method"), [(edge_homophily, "edge"), (node_homophily, "node")])
def test_homophily_matches_pyg(measure, method):
    graph = from_networkx(nx.barabasi_albert_graph(40, 2, seed=0))
    labels = torch.as_tensor(np.random.default_rng(0).integers(3, size=40))
    expected = homophily(torch.as_tensor(graph.arcs), labels, method=method)
    assert measure(graph, labels) == pytest.approx(expected)


def test_homophily_ignores_unknown_labels_and_isolated_nodes():
    graph = from_networkx(nx.disjoint_union(nx.path_graph(6), nx.empty_graph(1)))
    labels = [0, 0, 0, 1, -1, -1, 0]
    assert edge_homophily(graph, labels) == pytest.approx(2 / 3)
    assert node_homophily(graph, labels) == pytest.approx((1 + 1 + 1 / 2 + 0) / 4)


@pytest.mark.parametrize("measure", [edge_homophily, node_homophily])
def test_homophily_is_nan_without_edges_and_raises_on_graph_label(measure):
    assert np.isnan(measure(DEGENERATE_GRAPHS["edgeless"], [0, 1, 0, 1]))
    with pytest.raises(UserError, match="one label for each of the 4 nodes"):
        measure(DEGENERATE_GRAPHS["edgeless"], [1])
