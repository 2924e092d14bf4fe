import itertools

import numpy as np
import pytest
import torch
from scipy import sparse

from lvngsl.models import GEN
from lvngsl.models.baselines import gen
from lvngsl.models.baselines.block_model import BlockModel, build_accepted_graph, build_pair_histogram
from lvngsl.models.baselines.gen import find_nearest_pairs
from tests.models.baselines.common import (
    apply_dense_gcn,
    create_labeled_batch,
    get_float64_weights,
    normalize_adjacency,
)
from tests.networks import build_network, create_batch, create_inputs, create_node_task, parametrize_backends

RNG = np.random.default_rng(0)
CLASSES = np.append(RNG.choice([0, 1, 3], 24), 4)  # Class 2 is empty, and class 4 has one node.
OBSERVATION_COUNTS = np.triu(RNG.binomial(3, 0.2, (25, 25)), 1)


def test_em_step_on_histogram_equals_step_on_all_pairs():
    prior = np.full((5, 5), 0.1) + np.diag([0.5, 0.4, 0.3, 0.2, 0.1])
    edges, blocks = [], {}
    for i, j in itertools.combinations(range(25), 2):
        counts, probability = OBSERVATION_COUNTS[i, j], prior[CLASSES[i], CLASSES[j]]
        edge, other = (
            probability * 0.7**counts * 0.3 ** (3 - counts),
            (1 - probability) * 0.2**counts * 0.8 ** (3 - counts),
        )
        edges.append((edge / (edge + other), counts))
        blocks.setdefault((min(CLASSES[[i, j]]), max(CLASSES[[i, j]])), []).append(edges[-1][0])
    posterior, counts = np.array(edges).T
    expected = np.zeros((5, 5))
    for (r, s), values in blocks.items():
        expected[r, s] = expected[s, r] = np.mean(values)

    histogram = build_pair_histogram(sparse.csr_array(OBSERVATION_COUNTS), CLASSES, 3)
    stepped = BlockModel.from_posterior(histogram, BlockModel(0.7, 0.2, prior).compute_posterior(3))
    assert stepped.tpr == pytest.approx(posterior @ counts / (3 * posterior.sum()))
    assert stepped.fpr == pytest.approx((1 - posterior) @ counts / (3 * (1 - posterior).sum()))
    np.testing.assert_allclose(stepped.prior, expected)


def test_em_recovers_planted_block_model():
    rng, classes = np.random.default_rng(1), np.arange(400) % 2
    edges = rng.random((400, 400)) < np.where(classes == classes[:, None], 0.2, 0.02)
    counts = sparse.csr_array(np.triu(rng.binomial(3, np.where(edges, 0.8, 0.05)), 1))
    fitted = BlockModel.fit(build_pair_histogram(counts, classes, 3), 1e-7)
    np.testing.assert_allclose([*fitted[:2], *fitted.prior[0]], [0.8, 0.05, 0.2, 0.02], rtol=0.15)


def test_em_at_default_tolerance_recovers_sparse_graph():
    """The rates of a sparse graph are near the tolerance, so poorly initialised EM would stop after one step."""
    rng, classes = np.random.default_rng(1), np.arange(1000) % 5
    edges = np.triu(rng.random((1000, 1000)) < np.where(classes == classes[:, None], 0.04, 0.0005), 1)
    counts = sparse.csr_array(np.triu(rng.binomial(3, np.where(edges, 0.5, 0.0005)), 1))
    fitted = BlockModel.fit(build_pair_histogram(counts, classes, 3), GEN().tolerance)
    found = np.triu(build_accepted_graph(counts, classes, fitted.compute_posterior(3) > 0.5).toarray()) > 0
    assert (found & edges).sum() > 0.8 * max(found.sum(), edges.sum())


@parametrize_backends
@pytest.mark.parametrize("complete_blocks", [False, True])
def test_gen_forward_uses_accepted_pairs(backend, complete_blocks):
    data, accepted = create_node_task(25), np.random.default_rng(2).random((5, 5, 4)) < 0.3
    accepted |= accepted.transpose(1, 0, 2)
    accepted[:, :, 0] &= complete_blocks
    graph = accepted[CLASSES[:, None], CLASSES, OBSERVATION_COUNTS + OBSERVATION_COUNTS.T] * (1 - np.eye(25))

    inputs = create_inputs(backend, "node", [data])
    network, batch = build_network(GEN(8, 2, input_layer=False), inputs), create_batch(inputs)
    network(batch)  # Caches the first graph's operator, which set_graph must invalidate.
    network.set_graph(
        build_accepted_graph(sparse.csr_array(OBSERVATION_COUNTS), CLASSES, accepted) + sparse.eye_array(25)
    )
    _, expected = apply_dense_gcn(normalize_adjacency(torch.tensor(graph)), data.x, get_float64_weights(network))
    torch.testing.assert_close(network(batch)[0].cpu(), expected.float())
    np.testing.assert_array_equal(network.get_learned_graphs(batch)[0].toarray(), graph + np.eye(25))
    assert network.collect_diagnostics(batch)["learned_arcs"] == graph.sum()


@parametrize_backends
@pytest.mark.parametrize("keep_edges", [False, True])
def test_gen_estimate_uses_training_labels_and_respects_keep_edges(backend, keep_edges, monkeypatch):
    data, classes = create_node_task(), []
    monkeypatch.setattr(
        gen, "build_pair_histogram", lambda *args: classes.extend(args[1]) or build_pair_histogram(*args)
    )
    inputs = create_inputs(backend, "node", [data])
    network, batch = build_network(GEN(8, 2, keep_edges=keep_edges, tolerance=1e-6), inputs), create_batch(inputs)
    network.set_graph(network.estimate_graph(create_labeled_batch(batch, data, torch.arange(30))))
    assert classes[:30] == data.y[:30].tolist()
    assert network.get_learned_graphs(batch)[0].toarray()[tuple(data.edge_index)].all() == keep_edges


def test_block_model_without_observations_gives_no_edges():
    counts = sparse.csr_array((25, 25), dtype=np.int8)
    posterior = BlockModel.fit(build_pair_histogram(counts, CLASSES, 3), 0.01).compute_posterior(3)
    assert build_accepted_graph(counts, CLASSES, posterior > 0.5).nnz == 0


def test_find_nearest_pairs_selects_largest_cosines():
    vectors = np.random.default_rng(3).normal(size=(30, 4)) * np.arange(30)[:, None]
    units = vectors[1:] / np.linalg.norm(vectors[1:], axis=1, keepdims=True)
    near = np.pad((-units @ units.T).argsort(axis=1).argsort(axis=1) <= 3, (1, 0))
    np.testing.assert_array_equal(find_nearest_pairs(vectors, 3).toarray(), np.triu(near | near.T, 1))
    assert find_nearest_pairs(vectors[:4], 9).nnz == 3
    assert find_nearest_pairs(0 * vectors, 3).nnz == 0
