"""Batch norm, layer norm and GELU match torch's modules, and on Numba do not depend on the stack."""

import numpy as np
import pytest
import torch
from torch import nn

from lvngsl import ops
from lvngsl.ops import normalization
from lvngsl.ops.tensors import get_tensor_metadata
from tests.networks import KERNELS, PORTABLE, create_dropout_keys, parametrize_backends

COUNTS, EPSILON = [37, 75, 0], 1e-3
NONLINEARITIES = {"none": nn.Identity(), "relu": nn.ReLU(), "elu": nn.ELU(), "gelu": nn.GELU()}


def apply_batch_norm(rows, x, weight, bias, activation):
    mean, variance = normalization.moments(rows, x)
    scale = weight / (variance + EPSILON).sqrt()
    return normalization.scale_shift(rows, x, scale, bias - mean * scale, activation)


def apply_layer_norm(rows, x, weight, bias, activation):
    return normalization.layer_norm(rows, x, weight, bias, EPSILON, activation)


def apply_affine(rows, x, weight, bias, activation):
    return ops.linear(rows, x, torch.diag_embed(weight[:, 0]), bias, activation)


def create_tensors(width):
    """Return x, the weight, the bias and the gradient of the output."""
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(len(COUNTS), height, width, generator=generator) for height in (max(COUNTS), 1, 1, max(COUNTS))]


def compute_results(backend, function, width, nonlinearity, rate=0.0, replicas=(0, 1, 2)):
    """Return the output and three gradients. The padding is NaN on Numba, which must not read it."""
    replicas = list(replicas)
    rows = ops.BatchLayout(backend, np.array(replicas)[:, None], np.cumsum([0, *COUNTS]))
    x, weight, bias, grad = (tensor[replicas, : rows.size] for tensor in create_tensors(width))
    is_real = torch.arange(rows.size)[:, None] < torch.tensor(rows.counts)[:, None, None]
    x, grad = (tensor.where(is_real, torch.nan if backend is KERNELS else 0) for tensor in (x, grad))
    leaves = [tensor.requires_grad_() for tensor in (x, weight, bias)]
    activation = ops.Activation.from_keys(
        nonlinearity, rate, create_dropout_keys(backend, replicas, [3] * len(replicas))
    )
    out = function(rows, *(leaf.to(backend.device) for leaf in leaves), activation).cpu()
    return [out if backend.kernels else out.where(is_real, 0), *torch.autograd.grad(out, leaves, grad)]


@parametrize_backends
@pytest.mark.parametrize("nonlinearity", NONLINEARITIES)
@pytest.mark.parametrize("width", [1, 7, 67])
@pytest.mark.parametrize(
    ("function", "module_class"), [(apply_batch_norm, nn.BatchNorm1d), (apply_layer_norm, nn.LayerNorm)]
)
def test_norm_with_padding_matches_torch_per_replica(backend, function, module_class, width, nonlinearity):
    x, weight, bias, grad = create_tensors(width)
    leaves, expected = [tensor.requires_grad_() for tensor in (x, weight, bias)], torch.zeros_like(grad)
    for replica, count in enumerate(COUNTS[:2]):
        parameters = {"weight": weight[replica, 0], "bias": bias[replica, 0]}
        hidden = torch.func.functional_call(module_class(width, EPSILON), parameters, x[replica, :count])
        expected[replica, :count] = NONLINEARITIES[nonlinearity](hidden)
    actual = compute_results(backend, function, width, nonlinearity)
    torch.testing.assert_close(actual, [expected, *torch.autograd.grad(expected, leaves, grad)], rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize("nonlinearity", NONLINEARITIES)
@pytest.mark.parametrize("function", [apply_batch_norm, apply_layer_norm, apply_affine])
def test_dropout_on_numba_matches_portable(function, nonlinearity):
    results = [compute_results(backend, function, 19, nonlinearity, 0.3) for backend in (KERNELS, PORTABLE)]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("nonlinearity", NONLINEARITIES)
@pytest.mark.parametrize("width", [3, 67])
@pytest.mark.parametrize("function", [apply_batch_norm, apply_layer_norm])
def test_norm_on_numba_is_bitwise_equal_alone_and_stacked(function, width, nonlinearity):
    alone, stacked = (compute_results(KERNELS, function, width, nonlinearity, 0.3, ids) for ids in ([0], [1, 2, 0]))
    torch.testing.assert_close(alone, [tensor[2:, : COUNTS[0]] for tensor in stacked], rtol=0, atol=0)


@pytest.mark.parametrize("nonlinearity", NONLINEARITIES)
def test_scale_shift_marks_only_relu_output(nonlinearity):
    out = compute_results(KERNELS, apply_batch_norm, 7, nonlinearity)[0]
    assert bool(get_tensor_metadata(out, "is_relu_output")) == (nonlinearity == "relu")


def test_scale_shift_with_mismatched_scale_raises():
    x, weight, bias, _ = create_tensors(7)
    rows = ops.BatchLayout(KERNELS, np.arange(3)[:, None], np.cumsum([0, *COUNTS]))
    with pytest.raises(TypeError, match="shape"):
        normalization.scale_shift(rows, x, weight[:, :, 1:], bias)


@pytest.mark.parametrize("is_training", [True, False])
@pytest.mark.parametrize("nonlinearity", NONLINEARITIES)
def test_fused_batch_norm_matches_portable_with_its_running_statistics(nonlinearity, is_training):
    results = []
    for backend in KERNELS, PORTABLE:
        running = torch.full((3, 1, 67), 0.3), torch.full((3, 1, 67), 2.0)

        def apply(rows, x, weight, bias, activation, running=running):
            return normalization.batch_norm(rows, x + 5, weight, bias, running, is_training, activation)

        results.append([*compute_results(backend, apply, 67, nonlinearity, 0.3), *running])
    torch.testing.assert_close(*results, rtol=1e-4, atol=2e-4)


def test_gelu_on_numba_has_float32_precision():
    x = torch.cat([torch.linspace(-12, 12, 20001), torch.tensor([-1e30, -100, 100, 1e30, torch.nan])]).view(1, 1, -1)
    rows = ops.BatchLayout(KERNELS, np.zeros((1, 1), np.int64), np.array([0, 1]))
    outputs = ops.activate(rows, x.requires_grad_(), None, ops.Activation("gelu")), nn.GELU()(x.double()).float()
    results = [[out, *torch.autograd.grad(out.sum(), x)] for out in outputs]
    torch.testing.assert_close(*results, rtol=2e-7, atol=3e-7, equal_nan=True)
