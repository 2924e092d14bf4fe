import itertools

import numpy as np
import pytest
import torch
from torch.nn import functional

from lvngsl.launch.dispatch import run_experiment
from lvngsl.models import GCN, LDS
from lvngsl.models.baselines import random_graph
from lvngsl.rewiring import LVN
from lvngsl.training.loop import run_epochs
from tests.experiments import build_initial_stack, create_small_plan, open_experiment
from tests.models.baselines.common import (
    apply_dense_gcn,
    create_labeled_batch,
    get_float64_weights,
    normalize_adjacency,
    to_dense_adjacency,
)
from tests.networks import build_network, create_batch, create_inputs, create_node_task, parametrize_backends


@parametrize_backends
def test_lds_hypergradient_matches_finite_difference_through_torch_adam(backend, monkeypatch):
    """With probabilities of 0 and 1 every sample equals the input graph, which the reference can then perturb."""
    data, train, val = create_node_task(16, density=0.2), torch.arange(8), torch.arange(8, 16)
    inputs = create_inputs(backend, "node", [data])
    network, batch = build_network(LDS(5, 2, dropout=0, input_layer=False, unroll=3), inputs), create_batch(inputs)
    start = get_float64_weights(network)

    def compute_outer_loss(adjacency):
        weights = {name: value.detach().clone().requires_grad_() for name, value in start.items()}
        adam = torch.optim.Adam(weights.values(), lr=0.05, weight_decay=0.01)

        def loss(nodes):
            return functional.cross_entropy(
                apply_dense_gcn(normalize_adjacency(adjacency), data.x, weights)[1][nodes], data.y[nodes]
            )

        for _ in range(3):
            adam.zero_grad()
            loss(train).backward()
            adam.step()
        return loss(val).item()

    _, loss, tape = network.unroll(
        create_labeled_batch(batch, data, train), create_labeled_batch(batch, data, val), 0.05, 0.01
    )
    assert loss.item() == pytest.approx(compute_outer_loss(to_dense_adjacency(data)), rel=1e-5)
    monkeypatch.setattr(random_graph, "_ROW_CHUNK_SIZE", 5)
    halves = torch.full((16, 16), 0.5, device=backend.device).triu(1)
    updated = halves.clone()
    tape.update_probabilities(updated, 0.5)
    assert not updated.tril().any()
    for i, j in [(0, 1), (2, 9), (10, 12), (3, 15), *data.edge_index.T[:3].sort().values.tolist()]:
        perturbation = torch.zeros(16, 16, dtype=torch.float64)
        perturbation[i, j] = perturbation[j, i] = 1e-6
        gradient = (
            compute_outer_loss(to_dense_adjacency(data) + perturbation)
            - compute_outer_loss(to_dense_adjacency(data) - perturbation)
        ) / 2e-6
        assert (halves - updated)[i, j].item() / 0.5 == pytest.approx(gradient, rel=1e-3, abs=1e-6)
    tape.update_probabilities(updated, 1e6)
    assert (updated.min(), updated.max()) == (0, 1)


@parametrize_backends
def test_sample_graphs_samples_pairs_independently_with_given_probabilities(backend):
    torch.manual_seed(0)
    levels, trials = torch.tensor([0, 0.01, 0.1, 0.19, 0.3, 0.9, 1]), 500
    probabilities = levels[torch.randint(7, (60, 60))].triu(1)
    on_device = probabilities.to(backend.device)
    likely = random_graph.find_likely_pairs(on_device)
    assert 0 < len(likely) < probabilities.count_nonzero()
    graphs = itertools.islice(random_graph.sample_graphs(on_device, likely), trials)
    samples = np.array([graph.toarray() for graph in graphs])
    assert (samples == samples.transpose(0, 2, 1)).all() and (samples.diagonal(axis1=1, axis2=2) == 1).all()
    for level in levels.tolist():
        drawn = samples[:, (probabilities == level).triu(1).numpy()].astype(np.float64)
        assert abs(drawn.mean() - level) <= 4 * np.sqrt(level * (1 - level) / drawn.size)
        assert drawn.sum(1).var() == pytest.approx(drawn.shape[1] * level * (1 - level), rel=0.25)


@parametrize_backends
@pytest.mark.parametrize(("outputs", "rewiring"), [(1, None), (3, LVN(3, 2))])
def test_lds_on_deterministic_graph_matches_gcn(backend, outputs, rewiring):
    data = create_node_task(20)
    inputs = create_inputs(backend, "node", [rewiring(data) if rewiring else data], [data])
    lds, gcn = (build_network(model(8, 3), inputs, outputs, rewiring) for model in (LDS, GCN))
    lds.load_state_dict(gcn.state_dict(), strict=False)
    expected = gcn(create_batch(inputs))
    torch.testing.assert_close(lds(create_batch(inputs)), expected if outputs == 1 else expected.log_softmax(2))


def test_lds_trains_on_one_validation_half_and_scores_on_the_other(tmp_path):
    experiment = open_experiment(create_small_plan("node", model=LDS(8, 2, samples=2)), tmp_path)
    learned = []
    for changed in None, "validation_batches", "extra_train_batches":
        stack = build_initial_stack(experiment, [0])
        subsets = stack.validation_batches, stack.extra_train_batches
        halves = [(batches[0].targets[0] >= 0).nonzero()[:, 0] for batches in subsets]
        assert [len(half) for half in halves] == [6, 6]
        assert sorted(torch.cat(halves).tolist()) == sorted(experiment.draw_split(0).val)
        if changed:
            targets = getattr(stack, changed)[0].targets
            targets[targets >= 0] = (targets[targets >= 0] + 1) % 3
        stack.train_epoch()
        learned.append(stack.network.chances)
    assert [torch.equal(learned[0], probabilities) for probabilities in learned[1:]] == [True, False]
    assert "validation labels" in run_experiment(experiment)[0].measured["note"]


def test_lds_reinitializes_gcn_after_inner_steps(tmp_path):
    stack = build_initial_stack(
        open_experiment(create_small_plan("node", model=LDS(8, 2, unroll=2, inner_steps=4)), tmp_path), [0]
    )
    steps, weights = [], []
    for _ in range(3):
        stack.train_epoch()
        steps.append(int(stack.network.steps))
        weights.append(stack.network.last_layer.weight.detach().clone())
    assert steps == [2, 4, 2]
    assert (weights[1] - weights[0]).abs().max() < 0.05 < (weights[2] - weights[1]).abs().max()


def test_lds_ignores_learning_rate_schedule(tmp_path):
    experiment = open_experiment(create_small_plan("node", model=LDS(8, 2, unroll=2, samples=1)), tmp_path)
    weights = []
    for factor in 1, 1e-6:
        stack = build_initial_stack(experiment, [0])
        run_epochs(stack)
        stack.training_state.lr.mul_(factor)
        run_epochs(stack)
        weights.append(stack.network.last_layer.weight)
    assert torch.equal(*weights)
