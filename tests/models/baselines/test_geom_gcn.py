import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import Isomap

from lvngsl.models import GeomGCN
from lvngsl.models.baselines.geom_gcn import build_relation_matrix
from lvngsl.models.baselines.isomap import compute_isomap, find_closest_pairs
from tests.models.baselines.common import get_float64_weights, to_dense_adjacency
from tests.networks import (
    assert_same_logits_and_gradients,
    build_network,
    create_batch,
    create_inputs,
    create_node_task,
    parametrize_backends,
)


def test_relation_matrix_of_star_matches_manual_values():
    points = np.array([[0, 0], [1, 1], [-1, 1], [1, -1], [-1, -1], [0, 0]])
    star = nx.to_scipy_sparse_array(nx.disjoint_union(nx.star_graph(4), nx.empty_graph(1)), dtype=np.float32)
    matrix = build_relation_matrix(star, points, np.array([[0, 4], [0, 5]])).toarray().reshape(6, 9, 6, 9)
    expected = np.zeros((6, 9, 6, 9))
    degrees = [6, 2, 2, 2, 2, 2]
    graph = [(0, 1, 0), (0, 2, 1), (0, 3, 2), (0, 4, 3), (1, 0, 3), (2, 0, 2), (3, 0, 1), (4, 0, 0)]
    latent = [(0, 4, 7), (4, 0, 4), (0, 5, 4), (5, 0, 4)]
    for node, neighbour, relation in graph + latent + [(node, node, 8) for node in range(6)]:
        expected[node, relation, neighbour, relation] = (degrees[node] * degrees[neighbour]) ** -0.5
    np.testing.assert_allclose(matrix, expected)


def test_isomap_per_component_matches_scikit_learn():
    parts = [nx.connected_watts_strogatz_graph(size, 4, 0.1, seed=0) for size in (30, 220)]
    points, components = compute_isomap(nx.to_scipy_sparse_array(nx.disjoint_union_all([*parts, nx.empty_graph(1)])))
    assert np.bincount(components).tolist() == [30, 220, 1]
    for index, part in enumerate(parts):
        hops = nx.floyd_warshall_numpy(part)
        expected = Isomap(n_neighbors=len(part) - 1, metric="precomputed", eigen_solver="dense").fit_transform(hops)
        np.testing.assert_allclose(abs(points[components == index]), abs(expected), atol=2e-3)


@pytest.mark.parametrize("count", [1, 40])
def test_find_closest_pairs_stays_within_components(count):
    points, components = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2
    distances = np.where(np.triu(components == components[:, None], 1), squareform(pdist(points)), np.inf)
    expected = np.argwhere(distances <= np.sort(distances.ravel())[count - 1])
    assert sorted(find_closest_pairs(points, components, count).tolist()) == expected.tolist()


@parametrize_backends
def test_geom_gcn_concatenates_hidden_relations_and_averages_last(backend):
    data = create_node_task(30)
    inputs, adjacency = create_inputs(backend, "node", [data]), sparse.csr_array(to_dense_adjacency(data).numpy())
    network, (points, components) = build_network(GeomGCN(4, 2, input_layer=False), inputs), compute_isomap(adjacency)
    matrix = build_relation_matrix(
        adjacency, points, find_closest_pairs(points, components, adjacency.nnz // 2)
    ).toarray()
    relations, weights = [torch.tensor(matrix[r::9, r::9]) for r in range(9)], get_float64_weights(network)

    def aggregate_relations(x, weight):
        return [relation @ x @ part for relation, part in zip(relations, weight.chunk(9, dim=1), strict=True)]

    hidden = torch.cat(aggregate_relations(data.x.double(), weights["layers.0.weight"]), dim=1).relu()
    expected = sum(aggregate_relations(hidden, weights["layers.1.weight"])) / 9
    assert_same_logits_and_gradients(network, network(create_batch(inputs)), expected.float())
