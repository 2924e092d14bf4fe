import pytest
import torch
from torch.nn import functional

from lvngsl.models import ProGNN
from lvngsl.models.baselines.prognn import apply_proximal_step, shrink_singular_values
from tests.experiments import build_initial_stack, create_small_plan, open_experiment
from tests.models.baselines.common import (
    apply_dense_gcn,
    create_labeled_batch,
    get_float64_weights,
    normalize_adjacency,
    to_dense_adjacency,
)
from tests.networks import build_network, create_batch, create_inputs, create_node_task, parametrize_backends


def shrink_by_svd(matrix, amount):
    left, values, right = torch.linalg.svd(matrix.double())
    return left * (values - amount).relu() @ right


@parametrize_backends
@pytest.mark.parametrize(("shift", "amount"), [(0, 0.015), (0, 3), (0, 100), (100, 1), (-100, 1)])
def test_shrink_singular_values_matches_svd(backend, shift, amount):
    half = torch.randn(40, 40, generator=torch.Generator().manual_seed(0))
    matrix = half + half.T + shift * torch.eye(40)
    shrunk = shrink_singular_values(matrix.to(backend.device), amount)
    torch.testing.assert_close(shrunk.cpu().double(), shrink_by_svd(matrix, amount), rtol=0, atol=2e-4)


@pytest.mark.parametrize("nuclear", [0, 0.4])
def test_proximal_step_matches_svd_then_softshrink(nuclear):
    half = torch.randn(20, 20, generator=torch.Generator().manual_seed(0))
    expected = functional.softshrink(shrink_by_svd(half + half.T, nuclear), 0.1).clamp(0, 1)
    torch.testing.assert_close(apply_proximal_step(half + half.T, nuclear, 0.1), expected.float())


@parametrize_backends
def test_prognn_smooth_gradient_matches_autograd(backend):
    data, nodes = create_node_task(20), torch.arange(8)
    inputs = create_inputs(backend, "node", [data])
    network = build_network(ProGNN(8, 2, input_layer=False, task_weight=1.5, smoothness=0.2), inputs)
    half = torch.rand(20, 20) / 2
    network.graph = (half + half.T).to(backend.device)

    unconstrained = (half + half.T).double().requires_grad_()
    graph, x = (unconstrained + unconstrained.T) / 2, data.x.double()
    scale = torch.diag((graph.sum(1) + 1e-3) ** -0.5)
    _, logits = apply_dense_gcn(normalize_adjacency(graph), x, get_float64_weights(network))
    objective = (
        (graph - to_dense_adjacency(data)).square().sum()
        + 1.5 * functional.cross_entropy(logits[nodes], data.y[nodes])
        + 0.2 * torch.trace(x.T @ scale @ (torch.diag(graph.sum(1)) - graph) @ scale @ x)
    )
    actual = network.compute_smooth_gradient(create_labeled_batch(create_batch(inputs), data, nodes), None)
    torch.testing.assert_close(actual.cpu(), torch.autograd.grad(objective, unconstrained)[0].float())


@pytest.mark.parametrize("momentum", [0, 0.9])
def test_prognn_graph_converges_to_objective_minimum(momentum, tmp_path):
    """For disjoint edges of weight w, each costs 2 (1 - w)^2 + 2 alpha w + 2 beta w."""
    data = create_node_task(20)
    data.edge_index = torch.stack([torch.arange(20), torch.arange(20) ^ 1])
    settings = {"sparsity": 0.2, "low_rank": 1, "task_weight": 0, "smoothness": 0, "gcn_steps": 1}
    model = ProGNN(4, 1, graph_lr=0.1, graph_momentum=momentum, **settings)
    stack = build_initial_stack(open_experiment(create_small_plan("node", data, model=model), tmp_path), [0])
    for _ in range(150):
        stack.train_epoch()
    torch.testing.assert_close(stack.network.graph, 0.4 * to_dense_adjacency(data).float(), rtol=0, atol=1e-3)
