"""Compare the closed-form resistance and walk counts with those of the graphs that LVN builds."""

import dataclasses
import itertools
from decimal import Decimal

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvngsl.analysis import per_graph
from lvngsl.analysis.resistance import Resistance, compute_total_resistances
from lvngsl.analysis.walks import Walks, count_walks
from lvngsl.graph import Graph
from lvngsl.rewiring.lvn import LVN
from tests.analysis.helpers import create_runtime, draw_axes
from tests.experiments import create_small_plan
from tests.graphs import from_networkx, graphs
from tests.networks import create_graph_task

VARIANTS = [LVN(group_size=3, centrality="pagerank"), LVN(directed=True), LVN(group_size=2, published=True)]
COUNTS = [0, 1, 3]
DATA = create_graph_task(12)


def iterate_expansions(graph, lvn):
    """Yield, for each count, LVN's adjacency matrix and the indices of the nodes that are never central."""
    built = [dataclasses.replace(lvn, num_central=count).rewire(graph) for count in COUNTS]
    for expanded in built:
        adjacency = np.zeros((expanded.num_nodes, expanded.num_nodes), int)
        adjacency[*expanded.arcs] = 1
        yield adjacency, np.flatnonzero(np.isin(expanded.origin, built[-1].origin[built[-1].node_kind < 0]))


def compute_expected_totals(graph, lvn):
    tables = []
    for adjacency, kept in iterate_expansions(graph, lvn):
        nx_graph, table = nx.from_numpy_array(adjacency), np.full((len(adjacency),) * 2, np.inf)
        for nodes in (nodes for nodes in nx.connected_components(nx_graph) if len(nodes) > 1):
            distances = nx.resistance_distance(nx_graph.subgraph(nodes))
            for u, v in itertools.combinations(sorted(nodes), 2):
                table[u, v] = distances[u][v]
        tables.append(table[np.ix_(kept, kept)])
    return [table[np.isfinite(tables).all(axis=0)].sum() for table in tables]


def compute_actual_totals(graph, lvn):
    return compute_total_resistances(graph, Resistance((1, 3)).select_central_nodes(lvn, graph), COUNTS, lvn)


@given(graphs(), st.sampled_from(VARIANTS))
def test_resistance_matches_networkx(graph, lvn):
    assert compute_actual_totals(graph, lvn) == pytest.approx(compute_expected_totals(graph, lvn))


@pytest.mark.parametrize("lvn", VARIANTS[::2])
def test_resistance_matches_networkx_on_a_large_sparse_graph(lvn):
    graph = from_networkx(nx.disjoint_union(nx.barabasi_albert_graph(110, 1, seed=0), nx.cycle_graph(9)))
    assert compute_actual_totals(graph, lvn) == pytest.approx(compute_expected_totals(graph, lvn))


def test_resistance_matches_hand_computation():
    """Two leaves of a star are 2 apart, and 2/4 through four copies of its centre. The isolated node adds nothing."""
    star = Graph.from_arcs([[0, 0, 0], [1, 2, 3]], 5)
    assert compute_total_resistances(star, np.array([0]), [0, 1], LVN(group_size=4)) == pytest.approx(
        [3 * 2, 3 * 2 / 4]
    )


def test_resistance_is_the_mean_over_graphs(tmp_path):
    findings = Resistance((3, 1)).run(create_small_plan("graph", DATA, rewiring=LVN()), create_runtime(tmp_path))
    expected = np.mean([compute_expected_totals(Graph.from_data(data), LVN()) for data in DATA], axis=0)
    assert findings.data["resistance"].tolist() == pytest.approx(expected)
    assert list(draw_axes(findings)[0].lines[0].get_ydata()) == pytest.approx(expected[1:])


@pytest.mark.parametrize("lvn", VARIANTS)
def test_walks_match_matrix_powers(lvn, tmp_path, monkeypatch):
    monkeypatch.setattr(per_graph, "_ARCS_PER_SLICE", 30)
    actual = Walks((1, 3), 6).run(create_small_plan("graph", DATA, rewiring=lvn), create_runtime(tmp_path)).data
    walks = [
        [
            [np.linalg.matrix_power(matrix, r)[np.ix_(kept, kept)].sum() for r in range(1, 7)]
            for matrix, kept in expansions
        ]
        for expansions in (iterate_expansions(Graph.from_data(data), lvn) for data in DATA)
    ]
    before, *after = np.mean(walks, axis=0)
    assert actual["walks_after"].astype(float).tolist() == pytest.approx(np.ravel(after), rel=1e-13)
    assert actual["change"].astype(float).tolist() == pytest.approx(np.ravel(after - before), rel=1e-13)


def test_walk_counts_can_exceed_float_range():
    complete = from_networkx(nx.complete_graph(12))
    counts = count_walks(complete.adjacency, np.ones(12, bool), 1000)
    assert counts[:14] == [12 * 11**length for length in range(1, 15)]
    assert abs(counts[-1] / Decimal(12 * 11**1000) - 1) < 1e-12


def test_walk_counts_beyond_float_range_are_drawn(tmp_path):
    findings = Walks((3,), 600).run(create_small_plan("graph", DATA, rewiring=LVN()), create_runtime(tmp_path))
    assert (
        308
        < draw_axes(findings)[0].lines[0].get_ydata()[-1]
        == pytest.approx(float(findings.data["change"].max().log10()))
    )
