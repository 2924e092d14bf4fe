from collections import Counter

import networkx as nx
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from lvngsl.graph import Graph
from lvngsl.rewiring.random_edges import RandomEdges
from tests.graphs import from_networkx, graphs, to_arc_set, to_networkx


@given(graphs(), st.sampled_from([0, 1, 5, 10**12]))
def test_random_edges_adds_num_edges_up_to_non_edge_count(graph, num_edges):
    arcs, missing = RandomEdges(num_edges).rewire(graph).arcs, nx.complement(to_networkx(graph))
    new = to_arc_set(arcs) - to_arc_set(graph.arcs)
    assert arcs.shape[1] == len(to_arc_set(arcs)) == 2 * graph.num_edges + len(new)
    assert len(new) == 2 * min(num_edges, missing.number_of_edges())
    assert all(missing.has_edge(u, v) and (v, u) in new for u, v in new)


def test_random_edges_samples_non_edges_uniformly():
    graph = from_networkx(nx.lollipop_graph(4, 3))
    draws = (to_arc_set(RandomEdges(2, seed).rewire(graph).arcs) - to_arc_set(graph.arcs) for seed in range(600))
    counts = Counter((u, v) for draw in draws for u, v in draw if u < v)
    assert len(counts) == 12
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_random_edges_on_large_graph_preserves_self_loop_and_is_determined_by_seed():
    graph = Graph.from_arcs([[0, 5], [1, 5]], 500_000)
    first, again, other = (to_arc_set(RandomEdges(seed=seed).rewire(graph).arcs) for seed in (1, 1, 2))
    assert first == again != other
    assert len(first) == 23
    assert (5, 5) in first
