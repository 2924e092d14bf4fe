import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from lvngsl.errors import UserError
from lvngsl.graph import Graph
from lvngsl.rewiring.gtr import GTR
from tests.graphs import (
    from_networkx,
    graphs,
    load_reference_graph,
    parametrize_degenerate_graphs,
    parametrize_references,
    to_arc_set,
    to_networkx,
)


def compute_pseudo_inverse(network):
    return np.linalg.pinv(nx.laplacian_matrix(network).toarray(), rcond=1e-10, hermitian=True)


def compute_scores_by_insertion(network, pairs):
    before = compute_pseudo_inverse(network).trace()
    return [before - compute_pseudo_inverse(nx.compose(network, nx.Graph([pair]))).trace() for pair in pairs]


def compute_scores_by_formula(network, pairs):
    inverse, (u, v) = compute_pseudo_inverse(network), np.transpose(pairs)
    return ((inverse[u] - inverse[v]) ** 2).sum(axis=1) / (1 + inverse[u, u] + inverse[v, v] - 2 * inverse[u, v])


def assert_matches_search(graph, num_edges, compute_scores):
    network, edges, scores = to_networkx(graph), [], []
    components = [network.subgraph(nodes) for nodes in nx.connected_components(network)]
    pairs = sorted(sorted(pair) for component in components for pair in nx.non_edges(component))
    while pairs and len(edges) < num_edges:
        pair_scores = np.array(compute_scores(network, pairs))
        edges.append(pairs.pop(np.argmax(pair_scores >= pair_scores.max() * (1 - 1e-9))))
        scores.append(pair_scores.max())
        network.add_edge(*edges[-1])
    added, actual_scores = GTR(num_edges).choose_edges(graph)
    assert added.T.tolist() == edges
    assert_allclose(actual_scores, scores, rtol=1e-8)


@parametrize_references
def test_gtr_matches_reference(reference):
    steps = reference["gtr"]["steps"]
    added, scores = GTR(reference["gtr"]["iterations"]).choose_edges(load_reference_graph(reference))
    assert added.T.tolist() == [step["added"] for step in steps]
    assert_allclose(scores, [step["score"] for step in steps], rtol=1e-8, atol=1e-8)


@given(graphs(max_nodes=9))
def test_gtr_matches_exhaustive_search(graph):
    assert_matches_search(graph, 4, compute_scores_by_insertion)


@parametrize_degenerate_graphs
def test_gtr_stops_when_every_component_is_complete(graph):
    assert_matches_search(graph, 10**12, compute_scores_by_insertion)


@pytest.mark.parametrize(
    "network", [nx.gnm_random_graph(120, 130, seed=0), nx.cycle_graph(120)], ids=["disconnected", "many ties"]
)
def test_gtr_incremental_updates_on_large_graph_match_recomputation(network):
    assert_matches_search(from_networkx(network), 25, compute_scores_by_formula)


def test_gtr_on_path_adds_closing_edge_and_preserves_self_loop():
    graph = Graph.from_arcs([[0, 1, 2, 1], [1, 2, 3, 1]], 4)
    assert to_arc_set(GTR(1).rewire(graph).arcs) == to_arc_set(graph.arcs) | {(0, 3), (3, 0), (1, 1)}


def test_gtr_exceeding_memory_raises():
    with pytest.raises(UserError, match="rewiring=fosr"):
        GTR().rewire(Graph.from_arcs([[0], [1]], 2_000_000))
