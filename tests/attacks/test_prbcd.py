import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse

from lvngsl.attacks import PRBCD, AttackInputs
from lvngsl.errors import UserError
from tests.attacks.common import compute_edits
from tests.graphs import DEGENERATE_GRAPHS, from_networkx, parametrize_degenerate_graphs

TWO_BLOCKS = from_networkx(nx.planted_partition_graph(2, 20, 0.3, 0.01, seed=0))
CLASSES = np.repeat([0, 1], 20)
TRAIN_LABELS = np.where(np.arange(40) % 5 == 0, CLASSES, -1)


def create_two_label_inputs(graph):
    labels = np.r_[0, 1, np.full(graph.num_nodes, -1)][: graph.num_nodes]
    return AttackInputs(np.eye(graph.num_nodes), labels, 2)


@pytest.mark.parametrize("array_type", [np.asarray, sparse.csr_array])
def test_prbcd_flips_are_within_budget_and_reduce_homophily(array_type):
    inputs = AttackInputs(array_type(np.eye(40)), TRAIN_LABELS, 2)
    added, removed = compute_edits(PRBCD(0.2, steps=20), TWO_BLOCKS, inputs=inputs)
    harmful = sum(CLASSES[u] != CLASSES[v] for u, v in added) + sum(CLASSES[u] == CLASSES[v] for u, v in removed)
    budget = TWO_BLOCKS.num_edges // 5
    assert 0.8 * budget <= harmful <= len(added | removed) <= budget


def test_prbcd_uses_given_rng_and_preserves_global_rng_state():
    def run_attack(seed, global_seed):
        state = torch.manual_seed(global_seed).get_state()
        with torch.no_grad():
            result = compute_edits(PRBCD(steps=3), TWO_BLOCKS, seed, AttackInputs(np.eye(40), TRAIN_LABELS, 2))
        assert torch.equal(torch.get_rng_state(), state)
        return result

    assert run_attack(0, 0) == run_attack(0, 1) != run_attack(1, 0)


@parametrize_degenerate_graphs
def test_prbcd_on_degenerate_graphs_stays_within_budget(graph):
    added, removed = compute_edits(PRBCD(1, steps=5), graph, inputs=create_two_label_inputs(graph))
    assert len(added | removed) <= graph.num_edges


@pytest.mark.parametrize(("labels", "num_classes"), [(CLASSES, 2), (np.minimum(TRAIN_LABELS, 0), 1)])
def test_prbcd_without_target_nodes_or_second_class_changes_nothing(labels, num_classes):
    assert compute_edits(PRBCD(), TWO_BLOCKS, inputs=AttackInputs(np.eye(40), labels, num_classes)) == (set(), set())


@pytest.mark.parametrize("inputs", [None, AttackInputs(np.eye(6), np.full(6, -1), 2)])
def test_prbcd_without_training_labels_raises(inputs):
    with pytest.raises(UserError, match="training labels"):
        compute_edits(PRBCD(), DEGENERATE_GRAPHS["star"], inputs=inputs)


def test_prbcd_with_block_too_small_for_budget_raises():
    with pytest.raises(UserError, match="block_size to 20 or more"):
        compute_edits(
            PRBCD(1, block_size=10),
            DEGENERATE_GRAPHS["star"],
            inputs=create_two_label_inputs(DEGENERATE_GRAPHS["star"]),
        )
