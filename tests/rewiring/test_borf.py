import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvngsl.errors import UserError
from lvngsl.graph import Graph
from lvngsl.measures.ollivier import OllivierCurvature
from lvngsl.rewiring.borf import BORF
from tests.curvature_oracles import graphs_with_twins, list_sorted_edges, ollivier_ricci
from tests.graphs import (
    from_networkx,
    load_reference_graph,
    parametrize_degenerate_graphs,
    parametrize_references,
    to_arc_set,
    to_networkx,
)

parametrize_one_way = pytest.mark.parametrize("one_way", [False, True])


def assert_matches_definition(graph, method):
    """Optimal plans are not unique, so they are taken from the solver, whose optimality is tested separately."""
    oracle = to_networkx(graph).to_directed() if method.one_way else to_networkx(graph)
    for _ in range(method.num_batches):
        values = {edge: ollivier_ricci(oracle, *edge) for edge in list_sorted_edges(oracle)}
        arcs = np.array(list_sorted_edges(oracle.to_directed()), int).reshape(-1, 2).T
        plans, added = OllivierCurvature.from_arcs(arcs, graph.num_nodes), []
        for edge in sorted(values, key=values.get)[: method.num_add]:
            sources, sinks, moved, _ = plans.compute_plan(*edge)
            ranked = [
                (-mass * nx.shortest_path_length(oracle, p, q), [p, q] if method.one_way else sorted([p, q]))
                for p, row in zip(sources, moved, strict=True)
                for q, mass in zip(sinks, row, strict=True)
            ]
            added += [pair for _, pair in sorted(ranked)[:1]]
        oracle.add_edges_from(added)
        oracle.remove_edges_from(sorted(values, key=lambda edge: -values[edge])[: method.num_remove])

    rewired = method.rewire(graph)
    assert rewired.num_nodes == graph.num_nodes
    assert sorted(map(tuple, rewired.arcs.T.tolist())) == list_sorted_edges(oracle.to_directed())


def test_borf_on_barbell_adds_shortcut_and_removes_triangle_edge():
    graph = from_networkx(nx.barbell_graph(3, 0))
    before, after = to_arc_set(graph.arcs), to_arc_set(BORF(1, 1, 1).rewire(graph).arcs)
    assert before - after == {(0, 1), (1, 0)}
    (near, far), _ = sorted(after - before)
    assert near in {0, 1}
    assert far in {4, 5}


@parametrize_one_way
@given(graphs_with_twins(), st.integers(1, 2), st.integers(0, 5), st.integers(0, 5))
def test_borf_on_random_graphs_matches_definition(one_way, graph, num_batches, num_add, num_remove):
    assert_matches_definition(graph, BORF(num_batches, num_add, num_remove, one_way))


@parametrize_one_way
@parametrize_degenerate_graphs
def test_borf_on_degenerate_graphs_matches_definition(graph, one_way):
    assert_matches_definition(graph, BORF(3, 3, 3, one_way))


@parametrize_one_way
def test_borf_preserves_and_ignores_self_loops(one_way):
    plain, method = from_networkx(nx.barbell_graph(4, 1)), BORF(2, one_way=one_way)
    looped = Graph(plain.indptr, plain.indices, np.array([3]))
    assert to_arc_set(method.rewire(looped).arcs) == to_arc_set(method.rewire(plain).arcs) | {(3, 3)}


def test_borf_negative_count_raises():
    with pytest.raises(UserError, match="num_remove"):
        BORF(1, 3, -1)


@parametrize_references
def test_borf_matches_reference(reference):
    graph, expected = load_reference_graph(reference), reference["borf"]
    lowest = graph.edges[:, OllivierCurvature.from_graph(graph).find_lowest(3)]
    assert lowest.T.tolist() == [entry["edge"] for entry in expected["lowest"]]

    before = to_arc_set(graph.edges)
    for count, entry in enumerate(expected["lowest"], start=1):
        after = {(u, v) for u, v in to_arc_set(BORF(1, count, 0).rewire(graph).arcs) if u < v}
        assert after - before <= {tuple(sorted(pair)) for pair in entry["admissible_pairs"]}
        before = after
    final = {(u, v) for u, v in to_arc_set(BORF().rewire(graph).arcs) if u < v}
    assert final == before - set(map(tuple, expected["removed"]))
