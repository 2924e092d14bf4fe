import itertools

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.graph import Graph
from lvngsl.rewiring import LVN
from tests.graphs import (
    from_networkx,
    graphs,
    parametrize_degenerate_graphs,
    parametrize_references,
    to_arc_set,
    to_data,
)

CENTRALITIES = ["degree", "pagerank", "label_propagation", "tree"]


def build_expected_arcs(graph, central, size, directed):
    """Return the arcs between (node, copy index) pairs."""
    copies = {v: [(v, s) for s in range(size)] if v in central else [(v, -1)] for v in range(graph.num_nodes)}
    arcs = set()
    for u in range(graph.num_nodes):
        for neighbour_index, v in enumerate(graph.neighbours(u).tolist()):
            from_one_copy = directed and u in central and v not in central
            arcs |= set(itertools.product([(u, neighbour_index % size)] if from_one_copy else copies[u], copies[v]))
    return arcs


@given(graphs(), st.integers(0, 5), st.integers(1, 4), st.booleans(), st.sampled_from(CENTRALITIES))
def test_lvn_matches_definition(graph, count, size, directed, centrality):
    result = LVN(count, size, centrality, directed).rewire(graph)
    node_keys = list(zip(result.origin.tolist(), result.node_kind.tolist(), strict=True))
    central = {node for node, copy_index in node_keys if copy_index >= 0}
    expected = build_expected_arcs(graph, central, size, directed)
    assert len(central) == min(count, graph.num_nodes)
    assert len(set(node_keys)) == result.num_nodes == graph.num_nodes + len(central) * (size - 1)
    assert {(node_keys[u], node_keys[v]) for u, v in to_arc_set(result.arcs)} == expected
    assert result.arcs.shape[1] == len(expected)


@parametrize_references
@pytest.mark.parametrize("published", [False, True])
def test_lvn_matches_reference(reference, published):
    for case in reference["lvn"]:
        edges = reference["edges"] + [[node, node] for node in case["input_self_loops"]]
        graph = Graph.from_arcs(np.transpose(edges), reference["num_nodes"])
        method = LVN(group_size=case["n_c"], directed=case["directed"], published=published)
        result = method.expand_nodes(graph, np.array(case["central"]))
        expected = case["official_arcs" if published and not case["official_agrees"] else "expected_arcs"]
        assert sorted(result.arcs.T.tolist()) == sorted(expected)
        assert (result.origin.tolist(), result.node_kind.tolist()) == (case["origin"], case["slot"])


def test_lvn_published_joins_adjacent_central_nodes_as_reference_code():
    edge = from_networkx(nx.path_graph(2))  # groups 0, 1, 2 and 3, 4, 5
    assert not to_arc_set(LVN(2, 3, published=True).rewire(edge).arcs)
    pairs = {(0, 3), (0, 4), (0, 5), (1, 3), (2, 3)}
    assert to_arc_set(LVN(2, 3, directed=True, published=True).rewire(edge).arcs) == pairs | {(v, u) for u, v in pairs}


def test_lvn_transform_on_path_gives_expected_data():
    result = LVN(1, 2, "degree", True)(to_data(from_networkx(nx.path_graph(3)), x=torch.tensor([[1.0], [2.0], [3.0]])))
    assert to_arc_set(result.edge_index) == {(0, 2), (0, 3), (1, 2), (1, 3), (2, 0), (3, 1)}
    assert result.x.flatten().tolist() == [1, 3, 2, 2]
    assert (result.origin.tolist(), result.node_kind.tolist()) == ([0, 2, 1, 1], [-1, -1, 0, 1])


@parametrize_degenerate_graphs
@pytest.mark.parametrize("centrality", CENTRALITIES)
def test_lvn_with_groups_collapsed_equals_input(graph, centrality):
    result = LVN(3, 2, centrality, directed=True).rewire(graph)
    assert to_arc_set(result.origin[result.arcs]) == to_arc_set(graph.arcs)


def test_lvn_exceeding_memory_raises():
    with pytest.raises(UserError, match="group_size"):
        LVN(300, 1024).rewire(from_networkx(nx.complete_graph(300)))


@component
class LeafLVN(LVN):
    def compute_centrality(self, graph):
        return -graph.degrees


def test_lvn_subclass_expands_nodes_of_its_own_centrality_under_its_own_name():
    method = LeafLVN(num_central=2, group_size=2)
    assert method.rewire(Graph.from_arcs([[0, 1, 2], [1, 2, 3]], 4)).origin.tolist() == [1, 2, 0, 0, 3, 3]
    assert method.name == "leaf_lvn"


@pytest.mark.parametrize("scores", [[1.0], [1.0, float("nan")]])
def test_lvn_with_invalid_centrality_raises(scores, monkeypatch):
    monkeypatch.setattr(LeafLVN, "compute_centrality", lambda *_: scores)
    with pytest.raises(UserError, match="one finite score for each of the 2 nodes"):
        LeafLVN().rewire(Graph.from_arcs([[0], [1]], 2))
