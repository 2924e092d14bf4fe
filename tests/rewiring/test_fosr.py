import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from lvngsl.graph import Graph
from lvngsl.rewiring.fosr import FoSR
from tests.graphs import (
    from_networkx,
    graphs,
    load_reference_graph,
    parametrize_degenerate_graphs,
    parametrize_references,
    to_arc_set,
)


def run_dense_fosr(graph, x, num_edges, power_steps):
    adjacency, added = graph.adjacency.toarray(), []

    def apply_power_step(x):
        roots = np.sqrt(adjacency.sum(axis=1))
        inverse = np.divide(1, roots, out=np.zeros(len(x)), where=roots > 0)
        x = x - roots * (roots @ x) / adjacency.sum()
        x = x + inverse * (adjacency @ (inverse * x))
        return x / np.linalg.norm(x)

    for round_index in range(num_edges if graph.num_edges else 0):
        pairs = np.argwhere(np.triu(1 - adjacency, 1))
        if not len(pairs):
            break
        for _ in range(1 if round_index else power_steps):
            x = apply_power_step(x)
        scores = (x / np.sqrt(1 + adjacency.sum(axis=1)))[pairs].prod(axis=1)
        u, v = pairs[np.argmax(scores <= scores.min() + 1e-9 * abs(scores.min()))]
        adjacency[u, v] = adjacency[v, u] = 1
        added.append([u, v])
    return added


@parametrize_references
def test_fosr_matches_reference(reference):
    expected = reference["fosr"]
    method = FoSR(expected["iterations"], expected["power_steps"])
    added, vector = method.choose_edges(load_reference_graph(reference), np.array(expected["start"]))
    assert added.T.tolist() == expected["added"]
    assert_allclose(vector, expected["final_vector"], atol=1e-8)


@given(graphs(max_nodes=16), st.integers(0, 12), st.integers(0, 5))
def test_fosr_matches_dense_search(graph, num_edges, power_steps):
    start = graph.rng(0).uniform(-1, 1, graph.num_nodes)
    added, _ = FoSR(num_edges, power_steps).choose_edges(graph, start)
    assert added.T.tolist() == run_dense_fosr(graph, start, num_edges, power_steps)


def test_fosr_breaks_ties_by_first_pair():
    graph = Graph.from_arcs([[0, 2], [1, 3]], 4)
    added, _ = FoSR(1).choose_edges(graph, np.array([0.3, 0.9, -0.2, -0.7]))
    assert added.T.tolist() == [[0, 2]]


@parametrize_degenerate_graphs
def test_fosr_with_large_budget_completes_graph_unless_edgeless(graph):
    arcs, n = FoSR(num_edges=10**12).rewire(graph).arcs, graph.num_nodes
    expected = {(u, v) for u in range(n) for v in range(n) if u != v and graph.num_edges}
    assert to_arc_set(arcs) == expected
    assert arcs.shape[1] == len(expected)


def test_fosr_preserves_self_loops_and_is_determined_by_seed():
    graph = from_networkx(nx.cycle_graph(30)).edited(add=[[3], [3]])
    first, again, other = (to_arc_set(FoSR(seed=seed).rewire(graph).arcs) for seed in (1, 1, 2))
    assert first == again != other
    assert first > to_arc_set(graph.arcs) | {(3, 3)}
