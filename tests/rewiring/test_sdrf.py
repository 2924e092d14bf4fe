import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import chisquare

from lvngsl.errors import UserError
from lvngsl.graph import Graph
from lvngsl.rewiring.sdrf import HIGHEST, LOWEST, SDRF, _find_extreme_row
from tests.curvature_oracles import balanced_forman, graphs_with_twins, list_sorted_edges
from tests.graphs import (
    from_networkx,
    load_reference_graph,
    parametrize_degenerate_graphs,
    parametrize_references,
    to_arc_set,
    to_networkx,
)

parametrize_remove_edges = pytest.mark.parametrize("remove_edges", [False, True])


def evaluate_candidates(graph, i, j):
    """Return the curvature of ij after adding each candidate, sorted by pair."""
    values = {}
    pairs = {(min(u, v), max(u, v)) for u in [i, *graph[i]] for v in [j, *graph[j]] if u != v}
    for pair in sorted(pairs - set(list_sorted_edges(graph))):
        graph.add_edge(*pair)
        values[pair] = balanced_forman(graph, i, j)
        graph.remove_edge(*pair)
    return values


def assert_matches_definition(graph, method):
    oracle = to_networkx(graph)
    for _ in range(method.num_steps if graph.num_edges else 0):
        values = {edge: balanced_forman(oracle, *edge) for edge in list_sorted_edges(oracle)}
        if candidates := evaluate_candidates(oracle, *min(values, key=values.get)):
            oracle.add_edge(*max(candidates, key=candidates.get))
        if method.remove_edges and max(values.values()) > method.removal_bound:
            oracle.remove_edge(*max(values, key=values.get))

    rewired = method.rewire(graph)
    assert rewired.num_nodes == graph.num_nodes
    assert sorted(map(tuple, rewired.arcs.T.tolist())) == list_sorted_edges(oracle.to_directed())


@parametrize_remove_edges
@given(graphs_with_twins(), st.sampled_from([0, 0.5, 1.25]))
def test_sdrf_greedy_on_random_graphs_matches_definition(remove_edges, graph, bound):
    assert_matches_definition(graph, SDRF(12, math.inf, remove_edges, bound))


@parametrize_remove_edges
@parametrize_degenerate_graphs
def test_sdrf_greedy_on_degenerate_graphs_matches_definition(graph, remove_edges):
    assert_matches_definition(graph, SDRF(12, math.inf, remove_edges))


@pytest.mark.parametrize("temperature", [0, 3])
def test_sdrf_samples_from_softmax_of_curvature_gains(temperature):
    graph = from_networkx(nx.grid_2d_graph(3, 4))
    values = evaluate_candidates(to_networkx(graph), 1, 2)  # the first of the least curved edges
    counts = Counter(
        min(to_arc_set(SDRF(1, temperature, seed=seed).rewire(graph).arcs) - to_arc_set(graph.arcs))
        for seed in range(1000)
    )
    expected = 1000 * softmax(temperature * np.array(list(values.values()), float))
    assert chisquare([counts[pair] for pair in values], expected).pvalue > 0.001


def test_sdrf_with_large_temperature_does_not_overflow():
    graph = from_networkx(nx.barbell_graph(4, 2))
    assert to_arc_set(SDRF(1, 1e6).rewire(graph).arcs) - to_arc_set(graph.arcs) == {(3, 5), (5, 3)}


def test_sdrf_is_determined_by_seed():
    graph = from_networkx(nx.karate_club_graph())
    first, again, other = (to_arc_set(SDRF(seed=seed).rewire(graph).arcs) for seed in (0, 0, 1))
    assert first == again != other


def test_find_extreme_row_distinguishes_fractions_with_equal_floats():
    size = 10**12
    table = np.array([[0, 1, size, size + 1], [0, 2, size - 1, size], [0, 3, size + 1, size + 2]])
    assert len(set(table[:, 2] / table[:, 3])) == 1
    assert (_find_extreme_row(table, LOWEST), _find_extreme_row(table, HIGHEST)) == (1, 2)


def test_sdrf_preserves_and_ignores_self_loops():
    plain, method = from_networkx(nx.barbell_graph(4, 1)), SDRF(remove_edges=True)
    looped = Graph(plain.indptr, plain.indices, np.array([3]))
    assert to_arc_set(method.rewire(looped).arcs) == to_arc_set(method.rewire(plain).arcs) | {(3, 3)}


@pytest.mark.parametrize("temperature", [-1, math.nan])
def test_sdrf_invalid_temperature_raises(temperature):
    with pytest.raises(UserError, match="temperature"):
        SDRF(5, temperature)


@parametrize_remove_edges
@parametrize_references
def test_sdrf_matches_reference(reference, remove_edges):
    graph, record = load_reference_graph(reference), reference["sdrf"]
    steps, expected = record["greedy_with_removal" if remove_edges else "greedy_add_only"], graph
    for count in range(1, 6):
        for step in steps[count - 1 : count]:
            expected = expected.edited(step["added"] or (), step["removed"] or ())
        method = SDRF(count, math.inf, remove_edges, record["removal_bound"])
        assert to_arc_set(method.rewire(graph).arcs) == to_arc_set(expected.arcs)
