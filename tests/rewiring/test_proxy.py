import os
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from lvngsl.data import named
from lvngsl.measures import spectral
from lvngsl.rewiring import ProxyAdd, ProxyDelete
from lvngsl.store.cache import Cache
from tests.graphs import from_networkx, graphs, requires_real_data, to_arc_set, to_networkx


def compute_reference_scores(network, is_addition):
    """Return the gain of every allowed edit, and whether the eigenvector is unique."""
    nodes = sorted(network)
    adjacency = nx.to_numpy_array(network, nodes) + np.eye(len(nodes))
    roots = np.sqrt(adjacency.sum(axis=1))
    values, vectors = np.linalg.eigh(np.eye(len(nodes)) - adjacency / np.outer(roots, roots))
    f, sign = dict(zip(nodes, vectors[:, 1] / roots, strict=True)), 1 if is_addition else -1
    bridges = set(map(frozenset, nx.bridges(network)))
    pairs = nx.non_edges(network) if is_addition else (e for e in network.edges if frozenset(e) not in bridges)
    scores = {frozenset((u, v)): sign * ((f[u] - f[v]) ** 2 - values[1] * (f[u] ** 2 + f[v] ** 2)) for u, v in pairs}
    return scores, len(nodes) < 3 or values[2] - values[1] > 1e-6


@pytest.mark.parametrize("method", [ProxyAdd(3), ProxyDelete(3)], ids=lambda method: method.name)
@given(graph=graphs())
def test_each_edit_is_best_by_brute_force(method, graph):
    network, is_addition = to_networkx(graph), isinstance(method, ProxyAdd)
    largest = network.subgraph(max(nx.connected_components(network), key=len)).copy()
    edges = method.choose_edges(graph).T.tolist()
    for edge in edges:
        scores, is_unique = compute_reference_scores(largest, is_addition)
        assert scores[frozenset(edge)] > max(scores.values()) - 1e-7 or not is_unique
        for edited in network, largest:
            (edited.add_edge if is_addition else edited.remove_edge)(*edge)
    assert len(edges) == 3 or len(largest) == 1 or not compute_reference_scores(largest, is_addition)[0]
    assert to_arc_set(method.rewire(graph).arcs) == set(network.to_directed().edges)


def test_proxy_add_closes_path_and_proxy_delete_keeps_tree():
    path = from_networkx(nx.path_graph(6))
    assert ProxyAdd(1).choose_edges(path).T.tolist() == [[0, 5]]
    assert ProxyDelete(1).choose_edges(path).size == 0


def test_proxy_add_closes_long_path_whose_eigenvalues_cluster():
    assert ProxyAdd(1).choose_edges(from_networkx(nx.path_graph(2000))).T.tolist() == [[0, 1999]]


def test_sparse_fiedler_pair_matches_dense(monkeypatch):
    graph = from_networkx(nx.connected_watts_strogatz_graph(80, 4, 0.2, seed=0))
    expected_gap, expected_vector = spectral.compute_fiedler_pair(graph)
    monkeypatch.setattr(spectral, "MAX_DENSE_NODES", 0)
    gap, vector = spectral.compute_fiedler_pair(graph)
    assert gap == pytest.approx(expected_gap, rel=1e-6)
    np.testing.assert_allclose(vector * np.sign(vector @ expected_vector), expected_vector, atol=1e-4)


@pytest.mark.slow
@requires_real_data
def test_50_edits_raise_gap_of_cora_as_published(tmp_path):
    graph, gaps = named("cora").load(Path(os.environ["LVNGSL_DATA"]), Cache(tmp_path)).graphs.as_graph(), []
    for method in ProxyAdd(0), ProxyAdd(50), ProxyDelete(50):
        network = nx.Graph(method.rewire(graph).arcs.T.tolist())
        largest = from_networkx(network.subgraph(max(nx.connected_components(network), key=len)))
        gaps.append(spectral.spectral_gap(largest))
    assert gaps[:2] == pytest.approx([0.0047, 0.024], rel=0.2)
    assert gaps[2] > 0.0059  # The published code scores edits with another normalisation of the eigenvector.
