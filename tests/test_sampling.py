from collections import Counter

import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lvngsl.graph import Graph
from lvngsl.sampling import sample_non_edges, sample_non_neighbours, sample_pairs_between
from tests.graphs import DEGENERATE_GRAPHS, graphs, to_arc_set, to_networkx


@given(graphs(), st.integers(0, 70))
def test_sample_non_edges_returns_at_most_count_distinct_non_edges(graph, count):
    non_edges = {tuple(sorted(pair)) for pair in nx.non_edges(to_networkx(graph))}
    sampled = sample_non_edges(graph, count, np.random.default_rng(0))
    assert to_arc_set(sampled) <= non_edges
    assert sampled.shape[1] == len(to_arc_set(sampled)) == min(count, len(non_edges))


def test_sample_non_edges_is_uniform():
    graph, rng = DEGENERATE_GRAPHS["disconnected"], np.random.default_rng(0)
    counts = Counter(pair for _ in range(1000) for pair in to_arc_set(sample_non_edges(graph, 3, rng)))
    assert len(counts) == 45 - graph.num_edges
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


def test_sample_non_edges_scales_to_million_nodes():
    low, high = sample_non_edges(Graph.from_arcs([[0], [1]], 10**6), 1000, np.random.default_rng(0))
    assert (low < high).all()
    assert 0.99e6 < high.max() < 1e6


@given(graphs())
def test_sample_non_neighbours_excludes_node_itself(graph):
    sampled = sample_non_neighbours(graph, 0, 99, np.random.default_rng(0))
    assert sorted(sampled) == sorted(nx.non_neighbors(to_networkx(graph), 0))


def test_sample_pairs_between_omits_excluded_pairs():
    excluded = np.array([[7, 1], [2, 9]])
    sampled = sample_pairs_between(np.array([1, 7]), np.array([2, 4, 9]), excluded, 99, np.random.default_rng(0))
    assert to_arc_set(sampled) == {(1, 2), (1, 4), (7, 4), (7, 9)}
