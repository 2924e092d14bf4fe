from fractions import Fraction

import networkx as nx
import pytest
from hypothesis import given

from lvngsl.measures import forman
from tests.curvature_oracles import balanced_forman, graphs_with_twins, list_sorted_edges
from tests.graphs import (
    from_networkx,
    load_reference_graph,
    parametrize_degenerate_graphs,
    parametrize_references,
    to_networkx,
)


def assert_matches_definition(graph):
    oracle = to_networkx(graph)
    expected = [float(balanced_forman(oracle, *edge)) for edge in list_sorted_edges(oracle)]
    assert forman.compute_edge_curvature(graph).tolist() == expected


@pytest.mark.parametrize(
    ("graph", "value"),
    [(nx.cycle_graph(3), 1.5), (nx.cycle_graph(4), 1), (nx.cycle_graph(7), 0), (nx.complete_graph(6), 1.2)],
)
def test_forman_on_cycles_and_cliques_matches_closed_form(graph, value):
    assert set(forman.compute_edge_curvature(from_networkx(graph))) == {value}


@given(graphs_with_twins())
def test_forman_on_random_graphs_matches_definition(graph):
    assert_matches_definition(graph)


@parametrize_degenerate_graphs
def test_forman_on_degenerate_graphs_matches_definition(graph):
    assert_matches_definition(graph)


@given(graphs_with_twins())
def test_curvature_after_additions_equals_recomputation(graph):
    oracle = to_networkx(graph)
    for i, j in list_sorted_edges(oracle)[::3]:
        expected = {}
        for u, v in list(nx.non_edges(oracle)):
            if any(a in {i, *oracle[i]} and b in {j, *oracle[j]} for a, b in [(u, v), (v, u)]):
                oracle.add_edge(u, v)
                expected[min(u, v), max(u, v)] = balanced_forman(oracle, i, j)
                oracle.remove_edge(u, v)
        table = forman.compute_curvature_after_additions(graph.indptr, graph.indices, i, j).tolist()
        assert sorted(((u, v), Fraction(*value)) for u, v, *value in table) == sorted(expected.items())


@parametrize_references
def test_forman_matches_reference(reference):
    graph, step = load_reference_graph(reference), reference["sdrf"]["first_step"]
    values = forman.compute_edge_curvature(graph)
    assert values == pytest.approx(reference["balanced_forman"]["expected"], abs=1e-8)

    assert graph.edges[:, values.argmin()].tolist() == step["edge"]
    table = sorted(forman.compute_curvature_after_additions(graph.indptr, graph.indices, *step["edge"]).tolist())
    assert [row[:2] for row in table] == step["candidates"]
    assert [row[2] / row[3] - values.min() for row in table] == pytest.approx(step["gain"], abs=1e-8)
