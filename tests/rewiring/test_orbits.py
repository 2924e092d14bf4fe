from collections import Counter, defaultdict
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path
from scipy.stats import chisquare

from lvngsl.errors import UserError
from lvngsl.rewiring import orbits
from lvngsl.rewiring.orbits import sample_orbits
from tests.graphs import (
    from_networkx,
    graphs,
    load_reference_graph,
    parametrize_degenerate_graphs,
    parametrize_references,
)


def sample_sources(graph, num_snapshots, density, seed=0, targets=None):
    arcs, distances = sample_orbits(graph, num_snapshots, density, np.random.default_rng(seed))
    if targets:
        is_requested = np.isin(arcs[1], targets)
        arcs, distances = arcs[:, is_requested], distances[is_requested]
    sources = defaultdict(set)
    for (u, v), distance in zip(arcs.T.tolist(), distances.tolist(), strict=True):
        sources[v, distance].add(u)
    assert sum(map(len, sources.values())) == len(distances)
    return sources


def count_walks_exactly(graph, v):
    walks = np.zeros(graph.num_nodes, object)
    walks[v] = 1
    for _ in range(8):
        walks += np.array([walks[graph.neighbours(u)].sum() for u in range(len(walks))], object)
    return walks


def assert_matches_definition(graph, num_snapshots, density, targets=None):
    sources = sample_sources(graph, num_snapshots, density, targets=targets)
    assert all(2 <= distance <= num_snapshots for _, distance in sources)
    for v in targets or range(graph.num_nodes):
        walks, hops = count_walks_exactly(graph, v), shortest_path(graph.adjacency, indices=v)
        for distance in range(2, num_snapshots + 1):
            orbit, selected = set(np.flatnonzero(hops == distance)), sources[v, distance]
            count = max(1, round(Fraction(str(density)) * len(orbit)))
            assert selected <= orbit
            assert sorted(walks[list(selected)]) == sorted(walks[list(orbit)])[:count]


@parametrize_references
def test_sample_orbits_matches_reference(reference):
    for snapshot in reference["laser"]["snapshots"]:
        sources = sample_sources(load_reference_graph(reference), snapshot["distance"], snapshot["rho"])
        for v, (count, certain, tied) in enumerate(snapshot["picks"]):
            assert len(sources[v, snapshot["distance"]]) == count
            assert set(certain) <= sources[v, snapshot["distance"]] <= {*certain, *tied}


@given(graphs(max_nodes=20), st.integers(1, 4), st.sampled_from([0, 0.1, 0.5, 1]))
def test_sample_orbits_on_random_graphs_matches_definition(graph, num_snapshots, density):
    assert_matches_definition(graph, num_snapshots, density)


@parametrize_degenerate_graphs
def test_sample_orbits_on_degenerate_graphs_matches_definition(graph):
    assert_matches_definition(graph, 3, 0.5)


def test_sample_orbits_with_large_hub_matches_definition():
    network = nx.compose(nx.star_graph(3000), nx.gnm_random_graph(3100, 1500, seed=0))
    assert_matches_definition(from_networkx(network), 3, 0.1, targets=[0, 63, 64, 2999, 3099])


def test_sample_orbits_compares_counts_beyond_64_bits_exactly():
    network = nx.complete_graph(700)
    network.remove_edges_from((0, u) for u in range(1, 60))
    network.remove_edges_from((u, w) for u in range(1, 20) for w in range(100, 100 + 30 * u))
    network.add_edges_from((u, 700 + u - 20) for u in range(20, 40))
    graph = from_networkx(network)
    assert count_walks_exactly(graph, 0)[59] > 2**64
    assert_matches_definition(graph, 2, 0.2, targets=[0])


@pytest.mark.parametrize(("density", "orbit_size", "count"), [(0.1, 25, 2), (0.1, 35, 4), (0.7, 45, 32)])
def test_sample_orbits_rounds_half_quota_to_even(density, orbit_size, count):
    assert len(sample_sources(from_networkx(nx.star_graph(orbit_size + 1)), 2, density)[1, 2]) == count


def test_sample_orbits_breaks_ties_uniformly_and_is_determined_by_seed():
    graph = from_networkx(nx.star_graph(7))
    counts = Counter(frozenset(sample_sources(graph, 2, 0.3, seed)[1, 2]) for seed in range(600))
    assert len(counts) == 15
    assert chisquare(list(counts.values())).pvalue > 0.001
    assert sample_sources(graph, 2, 0.3, seed=1) == sample_sources(graph, 2, 0.3, seed=1)


@given(st.integers(0, 1000), st.integers(2, 10))
def test_local_walk_count_selects_same_arcs_as_global_count(seed, num_snapshots):
    graph, results = from_networkx(nx.gnm_random_graph(90, 70 + seed % 70, seed=seed)), []
    for is_local in True, False:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(orbits, "_MAX_UNCHECKED_NODES", 0)
            patch.setattr(orbits, "_plan_count", lambda *_, is_local=is_local: is_local)
            results.append(sample_sources(graph, num_snapshots, 0.4))
    assert results[0] == results[1]


def test_sample_orbits_on_large_grid_counts_locally_and_refuses_beyond_limit(monkeypatch):
    grid = from_networkx(nx.grid_2d_graph(40, 40))
    monkeypatch.setattr(orbits, "_count_walks", None)
    assert_matches_definition(grid, 3, 0.5, targets=[0, 820, 1599])
    monkeypatch.setattr(orbits, "MAX_OPERATIONS", 1e5)
    with pytest.raises(UserError, match="1,600 nodes, and its limit is 1e"):
        sample_sources(grid, 2, 0.1)
