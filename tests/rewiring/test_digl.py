from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from torch_geometric.transforms import GDC

from lvngsl.errors import UserError
from lvngsl.rewiring.digl import DIGL
from tests.graphs import (
    from_networkx,
    graphs,
    load_reference_graph,
    parametrize_degenerate_graphs,
    parametrize_references,
    to_data,
)


def to_dense(graph, arcs, weights):
    matrix = np.zeros((graph.num_nodes,) * 2)
    np.add.at(matrix, tuple(arcs), weights)
    return matrix


def assert_matches_power_series(graph, alpha, eps):
    looped = graph.adjacency.toarray() + np.eye(graph.num_nodes)
    step = (1 - alpha) * looped / np.sqrt(np.outer(looped.sum(axis=0), looped.sum(axis=0)))
    series = alpha * np.eye(graph.num_nodes)
    for _ in range(10):  # each pass doubles the number of terms
        series, step = series + step @ series, step @ step
    series[series < eps * (1 - 1e-9)] = 0
    expected = series / np.maximum(series.sum(axis=0), 1e-300)

    rewired = DIGL(alpha, eps).rewire(graph)
    assert rewired.arcs[::-1].T.tolist() == np.argwhere(expected.T).tolist()
    assert (rewired.arcs.dtype, rewired.weights.dtype) == (np.int32, np.float32)
    assert_allclose(to_dense(graph, rewired.arcs, rewired.weights), expected, rtol=1e-6)


@parametrize_references
def test_digl_matches_reference(reference):
    graph, expected = load_reference_graph(reference), reference["digl"]
    matrix = np.array(expected["matrix"])
    assert_allclose(to_dense(graph, *DIGL(0.1, 1e-14).compute_diffusion(graph)), matrix / matrix.sum(axis=0), atol=1e-8)
    listed = np.reshape(expected["weights_eps_0_05"], (-1, 3)).T
    weights = to_dense(graph, listed[:2].astype(int), listed[2])
    assert_allclose(to_dense(graph, *DIGL(0.1, 0.05).compute_diffusion(graph)), weights, atol=1e-8)
    for case in expected["thresholded"]:
        kept = to_dense(graph, *DIGL(case["alpha"], case["eps"]).compute_diffusion(graph)) > 0
        assert ["".join(map(str, row)) for row in kept.astype(int)] == case["rows"]


@given(graphs(), st.sampled_from([0.05, 0.15, 0.9]), st.sampled_from([1e-4, 0.05, 0.3]))
def test_digl_on_random_graphs_matches_power_series(graph, alpha, eps):
    assert_matches_power_series(graph, alpha, eps)


@parametrize_degenerate_graphs
def test_digl_on_degenerate_graphs_matches_power_series(graph):
    assert_matches_power_series(graph, 0.1, 1e-3)


@pytest.mark.parametrize("num_edges", [600, 5000], ids=["sparse", "dense"])
def test_digl_with_several_blocks_matches_power_series(num_edges):
    assert_matches_power_series(from_networkx(nx.gnm_random_graph(400, num_edges, seed=0)), 0.1, 1e-3)


def test_digl_matches_pyg():
    graph = from_networkx(nx.lollipop_graph(5, 9))
    expected = GDC(
        diffusion_kwargs={"method": "ppr", "alpha": 0.1}, sparsification_kwargs={"method": "threshold", "eps": 0.01}
    )(to_data(graph))
    assert_allclose(
        to_dense(graph, *DIGL(0.1, 0.01).compute_diffusion(graph)),
        to_dense(graph, expected.edge_index.numpy(), expected.edge_attr.numpy()),
        atol=1e-5,
    )


def test_digl_keeps_entry_equal_to_eps():
    # Off the diagonal of a complete graph, S is (1 − alpha) / n.
    assert DIGL(0.1, 0.05).rewire(from_networkx(nx.complete_graph(18))).arcs.shape[1] == 18 * 18
    assert DIGL(0.1, 0.05).rewire(from_networkx(nx.complete_graph(19))).arcs.shape[1] == 19


def test_digl_ignores_input_self_loops():
    graph = from_networkx(nx.path_graph(4))
    assert_allclose(DIGL().rewire(graph.edited(add=[[1], [1]])).weights, DIGL().rewire(graph).weights)


@pytest.mark.parametrize(
    ("network", "message"),
    [(nx.star_graph(3300), "Raise rewiring.eps"), (nx.random_regular_graph(3, 20000, seed=0), "Factorising")],
    ids=["output", "factors"],
)
@pytest.mark.slow
def test_digl_exceeding_memory_raises(monkeypatch, network, message):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**8))
    with pytest.raises(UserError, match=message):
        DIGL(eps=1e-9).rewire(from_networkx(network))


@pytest.mark.parametrize("settings", [{"alpha": 0}, {"alpha": 1}, {"eps": 0}])
def test_digl_out_of_range_settings_raise(settings):
    with pytest.raises(UserError, match=next(iter(settings))):
        DIGL(**settings)


def test_digl_unweighted_has_same_arcs():
    graph = from_networkx(nx.karate_club_graph())
    weighted, unweighted = (DIGL(eps=0.05, weighted=flag).rewire(graph) for flag in (True, False))
    assert np.array_equal(unweighted.arcs, weighted.arcs)
    assert set(unweighted.weights) == {1} != set(weighted.weights)
