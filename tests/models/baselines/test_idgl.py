import pytest
import torch
from torch.nn import functional

from lvngsl.models import IDGL
from tests.models.baselines.common import (
    apply_dense_gcn,
    create_labeled_batch,
    get_float64_weights,
    normalize_adjacency,
    to_dense_adjacency,
)
from tests.networks import build_network, create_batch, create_inputs, create_node_task, parametrize_backends

CASES = {
    "low rank": {"tolerance": 0.0, "iterations": 3},
    "low rank, converging": {"tolerance": 1e-3, "depth": 3},
    "thresholded": {"threshold": 0.3, "heads": 1, "tolerance": 1e-3},
    "anchored": {"threshold": 0.1, "anchors": 9, "tolerance": 1e-3},
    "no refinement": {"iterations": 0},
}


def normalize_rows(matrix):
    sums = matrix.sum(1, keepdim=True)
    return matrix / torch.where(sums > 0, sums, 1)


def run_dense_reference(model, weights, data, anchors, nodes):
    """Return the loss, the last logits and the refinement count, with every graph as a dense matrix."""
    x, adjacency, columns = (
        data.x.double(),
        normalize_adjacency(to_dense_adjacency(data)),
        slice(None) if anchors is None else anchors,
    )

    def compute_similarity(vectors, heads):
        units = [functional.normalize(vectors * head) for head in heads]
        cosines = sum(unit @ unit[columns].T for unit in units) / len(heads)
        return cosines * (cosines > model.threshold)

    def to_transition_matrix(matrix):
        return normalize_rows(matrix) if anchors is None else normalize_rows(matrix) @ normalize_rows(matrix.T)

    def run_iteration(matrix, learned):
        hidden, logits = apply_dense_gcn(model.given_share * adjacency + (1 - model.given_share) * learned, x, weights)
        graph = matrix if anchors is None else matrix.T @ normalize_rows(matrix)
        energy = torch.trace(x[columns].T @ (torch.diag(graph.sum(1)) - graph) @ x[columns])
        penalty = (model.smoothness * energy + model.sparsity * graph.square().sum()) / len(graph) ** 2
        penalty -= model.connectivity * graph.sum(1).clamp(min=1e-12).log().mean()
        return hidden, logits, functional.cross_entropy(logits[nodes], data.y[nodes]) + penalty

    first = last = compute_similarity(x, weights["feature_heads"])
    (hidden, logits, loss), later = run_iteration(first, to_transition_matrix(first)), []
    for _ in range(model.iterations):
        previous, last = last, compute_similarity(hidden, weights["hidden_heads"])
        hidden, logits, step = run_iteration(
            last,
            model.refined_share * to_transition_matrix(last) + (1 - model.refined_share) * to_transition_matrix(first),
        )
        later.append(step)
        if (last - previous).square().sum() <= model.tolerance * first.square().sum():
            break
    return loss + sum(later) / max(len(later), 1), logits, len(later)


@parametrize_backends
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_idgl_loss_and_gradients_match_dense_reference(backend, case):
    data, nodes = create_node_task(30), torch.arange(12)
    data.x[0] = 0
    shared = {"given_share": 0.5, "refined_share": 0.6, "smoothness": 0.4, "connectivity": 0.1, "sparsity": 0.3}
    model = IDGL(**{"width": 8, "depth": 2, "input_layer": False} | shared | case)
    inputs = create_inputs(backend, "node", [data])
    network, batch = build_network(model, inputs), create_batch(inputs)
    anchors = None if network.anchors is None else network.anchors.cpu()
    expected, logits, refinements = run_dense_reference(model, get_float64_weights(network), data, anchors, nodes)

    loss = network.compute_loss(create_labeled_batch(batch, data, nodes), None)[0]
    assert network.collect_diagnostics(batch) == {"refinements": refinements}
    assert model.iterations < 10 or 1 < refinements < 10
    torch.testing.assert_close(network(batch)[0].cpu(), logits.float())
    torch.testing.assert_close(loss.cpu(), expected.float())
    gradients = [
        torch.autograd.grad(value, [*network.parameters()], materialize_grads=True) for value in (loss, expected)
    ]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-5)
