import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvngsl.errors import UserError
from lvngsl.graph import Graph
from lvngsl.measures.ollivier import OllivierCurvature, compute_edge_curvature
from tests.curvature_oracles import graphs_with_twins, list_sorted_edges, ollivier_ricci
from tests.graphs import (
    from_networkx,
    load_reference_graph,
    parametrize_degenerate_graphs,
    parametrize_references,
    to_networkx,
)


def compute_expected_curvatures(graph):
    return [float(ollivier_ricci(graph, *edge)) for edge in list_sorted_edges(graph)]


@pytest.mark.parametrize(
    ("graph", "value"), [(nx.cycle_graph(3), 0.5), (nx.cycle_graph(6), 0), (nx.complete_graph(6), 0.8)]
)
def test_ollivier_on_cycles_and_cliques_matches_closed_form(graph, value):
    assert set(compute_edge_curvature(from_networkx(graph))) == {value}


@given(graphs_with_twins())
def test_ollivier_on_random_graphs_matches_definition(graph):
    assert compute_edge_curvature(graph).tolist() == compute_expected_curvatures(to_networkx(graph))


@parametrize_degenerate_graphs
def test_ollivier_on_degenerate_graphs_matches_definition(graph):
    assert compute_edge_curvature(graph).tolist() == compute_expected_curvatures(to_networkx(graph))


@given(graphs_with_twins(), st.sampled_from([0.03, 0.2, 0.6]))
def test_ollivier_on_directed_graphs_matches_definition(graph, drop_fraction):
    arcs = graph.arcs[:, graph.rng(0).random(graph.arcs.shape[1]) > drop_fraction]
    compute_values = OllivierCurvature.from_arcs(arcs, graph.num_nodes).compute_values()
    assert compute_values.tolist() == compute_expected_curvatures(nx.DiGraph(arcs.T.tolist()))


def test_ollivier_with_over_64_neighbours_matches_definition():
    graph = nx.gnp_random_graph(180, 0.01, seed=0)
    graph.add_edges_from([(0, node) for node in range(1, 40)] + [(1, node) for node in range(35, 180)])
    assert compute_edge_curvature(from_networkx(graph))[0] == float(ollivier_ricci(graph, 0, 1))


@pytest.mark.parametrize("count", [0, 1, 5, 40, 10**6])
@pytest.mark.parametrize(
    "graph",
    [
        nx.gnp_random_graph(60, 0.15, seed=0),
        nx.powerlaw_cluster_graph(150, 3, 0.7, seed=0),
        nx.relaxed_caveman_graph(6, 8, 0.05, seed=0),
        nx.grid_2d_graph(8, 8),
    ],
)
def test_ollivier_pruned_extremes_match_stable_sort(graph, count):
    graph = from_networkx(graph)
    compute_values, curvature = compute_edge_curvature(graph), OllivierCurvature.from_graph(graph)
    assert curvature.find_lowest(count).tolist() == np.argsort(compute_values, kind="stable")[:count].tolist()
    assert curvature.find_highest(count).tolist() == np.argsort(-compute_values, kind="stable")[:count].tolist()


@given(graphs_with_twins())
def test_ollivier_plan_moves_surplus_at_optimal_cost(graph):
    curvature, oracle, adjacency = OllivierCurvature.from_graph(graph), to_networkx(graph), graph.adjacency.toarray()
    for u, v in graph.edges.T[::4]:
        sources, sinks, moved, hops = curvature.compute_plan(u, v)
        sent = np.zeros(graph.num_nodes)
        sent[sources], sent[sinks] = moved.sum(1), -moved.sum(0)
        assert (sent == adjacency[u] * graph.degrees[v] - adjacency[v] * graph.degrees[u]).all()
        assert hops.tolist() == [[nx.shortest_path_length(oracle, p, q) for q in sinks] for p in sources]
        assert (moved * hops).sum() == (1 - ollivier_ricci(oracle, u, v)) * len(oracle[u]) * len(oracle[v])


def test_ollivier_plan_exceeding_memory_raises():
    nodes = np.arange(1, 2_000_000)
    with pytest.raises(UserError, match="GB"):
        compute_edge_curvature(Graph.from_arcs([nodes % 2 * (nodes > 1), nodes], 2_000_000))


@parametrize_references
def test_ollivier_matches_reference(reference):
    expected = reference["ollivier_ricci"]["expected"]
    assert compute_edge_curvature(load_reference_graph(reference)) == pytest.approx(expected, abs=1e-8)
