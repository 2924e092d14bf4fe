import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Data
from torch_geometric.transforms import AddRandomWalkPE

from lvngsl.attacks import UniformNoise
from lvngsl.data.graphs import Graphs
from lvngsl.encodings import RWSE, Degree, LapPE, lappe, rwse
from lvngsl.errors import UserError
from lvngsl.graph import Graph
from lvngsl.parallel.workers import Workers
from lvngsl.rewiring import DegreeFeatures, VirtualNode
from tests.experiments import create_small_plan, open_experiment


def convert_networkx(*graphs):
    arc_arrays = [Graph.from_arcs(np.array(graph.edges).T, len(graph)).arcs for graph in graphs]
    return Graphs.join(Graphs.from_arcs(len(graph), arcs) for graph, arcs in zip(graphs, arc_arrays, strict=True))


@settings(max_examples=10)
@given(st.lists(st.integers(1, 80), min_size=1, max_size=3), st.integers(0, 100))
def test_return_probabilities_match_pyg(sizes, seed):
    graphs = convert_networkx(*(nx.gnp_random_graph(size, 3 / size, seed) for size in sizes))
    data = Data(edge_index=torch.tensor(np.stack([graphs.sources, graphs.targets])).long(), num_nodes=sum(sizes))
    expected = AddRandomWalkPE(7)(data).random_walk_pe.numpy()
    np.testing.assert_allclose(rwse.compute_return_probabilities(graphs, 7), expected, atol=1e-6)


def test_rwse_standardizes_columns_and_zeroes_constant_ones():
    columns = RWSE(3).encode(convert_networkx(nx.lollipop_graph(4, 3)))
    np.testing.assert_allclose(columns.mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(columns.std(axis=0), [0, 1, 1], atol=1e-6)
    assert not RWSE(9).encode(convert_networkx(nx.complete_graph(7))).any()


def test_rwse_rejects_graph_beyond_operation_limit():
    size = 10**6
    with pytest.raises(UserError, match=r"Lower encoding\.steps"):
        RWSE().encode(Graphs(np.array([0, size]), np.zeros(size + 1, np.int64), np.zeros(0, np.int32)))


@pytest.mark.parametrize("max_dense_size", [1000, 10])
def test_lappe_matches_networkx_spectrum_and_ignores_node_order(max_dense_size, monkeypatch):
    monkeypatch.setattr(lappe, "_MAX_DENSE_SIZE", max_dense_size)
    graph, order = nx.connected_watts_strogatz_graph(90, 4, 0.3, seed=1), np.random.default_rng(0).permutation(90)
    columns = LapPE(5).encode(convert_networkx(graph, nx.relabel_nodes(graph, dict(enumerate(order)))))
    laplacian, vectors = nx.normalized_laplacian_matrix(graph).toarray(), columns[:90]
    np.testing.assert_allclose(laplacian @ vectors, vectors * np.linalg.eigvalsh(laplacian)[1:6], atol=1e-5)
    np.testing.assert_allclose(vectors.T @ vectors / 90, np.eye(5), atol=1e-5)
    np.testing.assert_allclose(columns[90:][order], vectors, atol=1e-4)


def test_lappe_pads_small_components_with_zeros():
    graph = nx.empty_graph(3)
    graph.add_edge(0, 2)
    np.testing.assert_allclose(LapPE(2).encode(convert_networkx(graph)), [[1, 0], [0, 0], [-1, 0]], atol=1e-6)


def test_degree_encoding_equals_degree_rewiring(tmp_path):
    plans = create_small_plan("graph", encoding=Degree()), create_small_plan("graph", rewiring=DegreeFeatures())
    encoded, rewired = (open_experiment(plan, tmp_path).build_initial_stack([0]).inputs.features for plan in plans)
    np.testing.assert_array_equal(encoded.toarray(), rewired.toarray())


def test_encoding_sees_attack_but_not_rewiring_and_is_cached(tmp_path, monkeypatch):
    def prepare_graphs(**components):
        plan = create_small_plan("graph", encoding=RWSE(4), **components)
        return open_experiment(plan, tmp_path).prepare(0, Workers())

    attacked, expected = prepare_graphs(attack=UniformNoise("add", 0.5)), prepare_graphs().features.toarray()
    np.testing.assert_array_equal(attacked.features.toarray()[:, -4:], RWSE(4).encode(attacked.graphs))
    monkeypatch.setattr(rwse, "compute_return_probabilities", None)
    np.testing.assert_array_equal(prepare_graphs(rewiring=VirtualNode()).features.toarray(), expected)
