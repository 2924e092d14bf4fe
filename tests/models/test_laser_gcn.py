"""LASER's network against stock PyG, and its batch statistics in a stack."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric.data import Batch as PyGBatch

from lvngsl.launch.dispatch import run_experiment
from lvngsl.models.batch import LabeledBatch
from lvngsl.models.laser_gcn import LaserGCN
from lvngsl.rewiring.laser import LASER
from lvngsl.training.loop import run_epochs
from lvngsl.training.weights import copy_network_with_state, get_state_tensors
from tests.experiments import build_initial_stack, create_small_plan, get_outcomes, open_experiment
from tests.networks import (
    assert_same_logits_and_gradients,
    build_network,
    create_batch,
    create_dropout_keys,
    create_graph_task,
    create_inputs,
    parametrize_backends,
)

MODEL, METHOD = LaserGCN(width=8, depth=3), LASER(density=0.5)


def compute_stock_logits(network, graphs, norms):
    data = PyGBatch.from_data_list(graphs)

    def convolve(layer, x, arcs):
        conv = pyg.GCNConv(layer.in_width, layer.out_width, bias=False)
        return torch.func.functional_call(conv, {"lin.weight": layer.weight[0].cpu().T}, (x, arcs))

    x = data.x
    for layer, ours, norm in zip(network.layers, network.norms, norms, strict=True):
        if layer is network.last_layer:
            x = sum(convolve(part, x, data.edge_index[:, data.edge_type == k]) for k, part in enumerate(layer.layers))
        else:
            x = convolve(layer, x, data.edge_index)
        x = torch.func.functional_call(norm, {"weight": ours.weight[0, 0].cpu(), "bias": ours.bias[0, 0].cpu()}, x)
        x = functional.normalize(x.relu())
    return pyg.global_mean_pool(x, data.batch) @ network.head_weight[0].cpu() + network.head_bias[0].cpu()


@parametrize_backends
def test_training_and_evaluation_match_pyg(backend):
    graphs = [METHOD(graph) for graph in create_graph_task(6)]
    inputs, norms = create_inputs(backend, "graph", graphs), nn.ModuleList(nn.BatchNorm1d(8) for _ in range(3))
    network = build_network(MODEL, inputs, rewiring=METHOD)
    for noise in *[create_dropout_keys(backend, [0], [0])] * 2, None:
        expected = compute_stock_logits(network, graphs, norms.train(noise is not None))
        assert_same_logits_and_gradients(network, network(create_batch(inputs).with_dropout_keys(noise)), expected)
    for ours, norm in zip(network.norms, norms, strict=True):
        torch.testing.assert_close(ours.mean[0, 0].cpu(), norm.running_mean)
        torch.testing.assert_close(ours.variance[0, 0].cpu(), norm.running_var)


@parametrize_backends
def test_batch_statistics_exclude_padding_and_empty_replicas(backend):
    inputs = create_inputs(backend, "graph", create_graph_task(6))
    alone = build_network(MODEL, inputs)
    start = {name: value.clone() for name, value in get_state_tensors(alone).items()}
    stacked = copy_network_with_state(alone, {name: value.repeat(3, 1, 1) for name, value in start.items()})
    logits = stacked(
        create_batch(inputs, [[0, 1, 2, 3], [4, 5, -1, -1], [-1] * 4]).with_dropout_keys(
            create_dropout_keys(backend, [0], [0])
        )
    )
    torch.testing.assert_close(
        logits[1, :2],
        alone(create_batch(inputs, [[4, 5]]).with_dropout_keys(create_dropout_keys(backend, [0], [0])))[0],
    )
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(logits.sum(), list(stacked.parameters())))
    for name, value in stacked.named_buffers():
        torch.testing.assert_close(value[1], alone.get_buffer(name)[0])
        assert torch.equal(value[2], start[name][0]) and not torch.equal(value[1], start[name][0])


@parametrize_backends
def test_loss_equals_binary_cross_entropy_per_class(backend):
    inputs = create_inputs(backend, "graph", create_graph_task(3))
    logits = torch.randn(1, 4, 3, generator=torch.Generator().manual_seed(0)).requires_grad_()
    targets = np.array([[2, 0, 1, -1]])
    labeled = LabeledBatch(create_batch(inputs), backend.tensor(targets))
    loss, correct_count = MODEL.objective_type(3).compute_loss(logits.to(backend.device), labeled)
    expected = functional.binary_cross_entropy_with_logits(logits[0, :3], torch.eye(3)[targets[0, :3]])
    torch.testing.assert_close(loss[0].cpu(), expected)
    torch.testing.assert_close(torch.autograd.grad(loss, logits), torch.autograd.grad(expected, logits))
    assert correct_count.item() == (logits[0].argmax(1).numpy() == targets).sum()


def test_trainer_uses_one_versus_rest_loss(tmp_path):
    stack = build_initial_stack(open_experiment(create_small_plan("graph", model=MODEL), tmp_path), [0])

    def sigmoid_loss(labeled, noise):
        logits = stack.network(labeled.batch.with_dropout_keys(noise))[0]
        return functional.binary_cross_entropy_with_logits(logits, torch.eye(3)[labeled.targets[0]]).item()

    first = next(iter(stack.get_training_batches()))
    expected = sigmoid_loss(first, stack.create_dropout_keys())
    assert stack.take_training_step(first).item() == pytest.approx(expected, rel=1e-5)
    run_epochs(stack)
    (validation,) = stack.validation_batches
    assert stack.replicas[0].history.curves["val_loss"] == pytest.approx([sigmoid_loss(validation, None)], rel=1e-5)


@pytest.mark.parametrize("task", ["graph", "node"])
def test_results_are_independent_of_stack_size(tmp_path, task):
    plan = create_small_plan(task, model=MODEL, rewiring=METHOD)
    alone, stacked = (run_experiment(open_experiment(plan, tmp_path / str(size), stack_size=size)) for size in (1, 3))
    assert get_outcomes(alone) == get_outcomes(stacked) and alone[0].status == "ok"
