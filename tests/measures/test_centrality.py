from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from lvngsl.measures import centrality
from lvngsl.measures.centrality import propagate_labels
from tests.graphs import (
    from_networkx,
    graphs,
    load_reference_graph,
    parametrize_degenerate_graphs,
    parametrize_references,
    to_networkx,
)

ORACLES = {
    centrality.degree: nx.degree_centrality,
    centrality.pagerank: nx.pagerank,
    centrality.betweenness: nx.betweenness_centrality,
    centrality.closeness: nx.closeness_centrality,
    centrality.load: nx.load_centrality,
}


def assert_matches_networkx(graph):
    for measure, oracle in ORACLES.items():
        scores, expected = measure(graph), oracle(to_networkx(graph))
        assert scores.dtype == np.float64
        assert_allclose(scores, [expected[v] for v in range(graph.num_nodes)], atol=1e-12)


@given(graphs(max_nodes=20))
def test_centralities_on_random_graphs_match_networkx(graph):
    assert_matches_networkx(graph)


@parametrize_degenerate_graphs
def test_centralities_on_degenerate_graphs_match_networkx(graph):
    assert_matches_networkx(graph)


@parametrize_references
def test_centralities_match_reference(reference):
    graph, expected = load_reference_graph(reference), reference["centrality"]
    for measure in ORACLES:
        assert_allclose(measure(graph), expected[measure.__name__], atol=1e-6)
    communities = np.full(graph.num_nodes, -1)
    for label, members in enumerate(expected["label_propagation"]["communities"]):
        communities[members] = label
    assert centrality.compute_gateway_scores(graph, communities).tolist() == expected["label_propagation"]["expected"]


@given(graphs())
def test_tree_centrality_equals_row_sums_of_matrix_power(graph):
    step = graph.adjacency.toarray() + np.eye(graph.num_nodes)
    assert_allclose(centrality.tree(graph, 4), np.linalg.matrix_power(step, 4).sum(axis=1))


@given(graphs(max_nodes=30))
def test_propagate_labels_assigns_most_frequent_neighbour_label(graph):
    labels = propagate_labels(graph, np.random.default_rng(0))
    for v in range(graph.num_nodes):
        label_counts = Counter(labels[graph.neighbours(v)])
        assert label_counts[labels[v]] == max(label_counts.values()) if label_counts else labels[v] == v


def test_label_propagation_on_barbell_scores_bridge_endpoints():
    scores = centrality.label_propagation(from_networkx(nx.barbell_graph(8, 0)), seed=0)
    assert scores.tolist() == [0] * 7 + [1, 1] + [0] * 7


def test_label_propagation_is_determined_by_seed():
    graph = from_networkx(nx.cycle_graph(40))
    first, again, other = (centrality.label_propagation(graph, seed).tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("scores", "count", "expected"),
    [
        ([1, 3, 2, 3], 3, [1, 3, 2]),
        ([1, 1 + 1e-12, 1 + 1e-6], 2, [2, 0]),
        ([1e-12, 2e-12], 1, [1]),
        ([0, 0, 0], 5, [0, 1, 2]),
        ([], 2, []),
    ],
)
def test_select_most_central_breaks_ties_by_lowest_index(scores, count, expected):
    assert centrality.select_most_central(np.array(scores, float), count).tolist() == expected
