"""The fused Numba kernel matches plain torch for every combination of matrix, weight and activation."""

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from lvngsl import ops
from lvngsl.ops.numba.fused_affine import count_workspace_elements
from tests.graphs import build_block_diagonal
from tests.networks import KERNELS, PORTABLE, create_dropout_keys


def create_operator(sizes, ids, rng):
    blocks = [rng.normal(size=(size, size)) * (rng.random((size, size)) < 4 / max(size, 1)) for size in sizes]
    offsets = np.append(0, np.cumsum(sizes))
    rows = ops.BatchLayout(KERNELS, np.array(ids), offsets)
    return ops.Operator(
        ops.Matrix.from_scipy(KERNELS, build_block_diagonal(blocks), offsets, offsets), rows, rows
    ), blocks


def assert_matches_torch(sizes, ids, width, has_matrix, has_weight, nonlinearity, seed):
    rng = np.random.default_rng(seed)
    operator, blocks = create_operator(sizes, ids, rng)
    rows, activation = operator.rows, ops.Activation(nonlinearity)
    shapes = [(rows.size, width), (rows.size, width), (width, width), (rows.size, width)]
    x, bias, weight, grad_output = (
        torch.tensor(rng.normal(size=(len(ids), *shape)), dtype=torch.float32) for shape in shapes
    )
    leaves = [x.requires_grad_(), bias.requires_grad_(), weight.requires_grad_()][: 2 + has_weight]
    if has_matrix:
        actual = ops.propagate(operator, x, weight if has_weight else None, ops.RowwiseBias(bias), activation)
    else:
        actual = (
            ops.linear(rows, x, weight, ops.RowwiseBias(bias), activation)
            if has_weight
            else ops.activate(rows, x, ops.RowwiseBias(bias), activation)
        )

    expected = torch.zeros_like(actual)
    for replica, (graphs, count) in enumerate(zip(ids, rows.counts, strict=True)):
        hidden = x[replica, :count] @ weight[replica] if has_weight else x[replica, :count]
        if has_matrix:
            hidden = torch.block_diag(*(torch.tensor(blocks[graph]).float() for graph in graphs if graph >= 0)) @ hidden
        expected[replica, :count] = activation.apply_portable(hidden + bias[replica, :count])
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(out, leaves, grad_output) for out in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


@given(st.integers(1, 140), st.booleans(), st.booleans(), st.sampled_from(["none", "elu"]), st.integers(0, 1000))
def test_affine_with_rowwise_bias_matches_torch(width, has_matrix, has_weight, nonlinearity, seed):
    assert_matches_torch([5, 1, 9], [[2, 0], [1, -1]], width, has_matrix, has_weight, nonlinearity, seed)


LAYERS = {
    "linear": lambda operator, x, weight, root, bias, activation: ops.linear(
        operator.rows, x, weight, bias, activation
    ),
    "propagate": lambda operator, x, weight, root, bias, activation: ops.propagate(
        operator, x, weight, bias, activation
    ),
    "root": lambda operator, x, weight, root, bias, activation: ops.propagate(
        operator, x, weight, ops.RootTerm(root, bias), activation
    ),
    "residual": lambda operator, x, weight, root, bias, activation: ops.propagate_residual(
        operator, x, weight, bias, activation
    ),
}
WIDTHS = st.sampled_from([1, 7, 33, 63, 64, 65, 95, 128, 150])


@pytest.mark.parametrize("layer", LAYERS)
@given(WIDTHS, WIDTHS, st.sampled_from([0.05, 0.3, 1.0]), st.booleans(), st.sampled_from(["none", "relu"]))
@example(95, 150, 0.1, True, "none")
@example(150, 95, 1.0, False, "relu")
def test_layer_matches_torch_with_each_product_method(layer, depth, width, density, has_relu_input, nonlinearity):
    """The first graph spans several chunks. Integers keep every sum exact, so no ReLU depends on rounding."""
    rng, sizes, ids = np.random.default_rng(depth * width), [300, 70, 0, 200, 3], [[0, 2, 1, 3], [4, 3, -1, -1]]
    width, offsets = depth if layer == "residual" else width, np.cumsum([0, *sizes])
    blocks = [rng.integers(-2, 3, (size, size)) * (rng.random((size, size)) < 0.02) for size in sizes]
    shapes = [(570, depth), (depth, width), (depth, width), (1, width), (570, width)]
    *arrays, grad = (rng.integers(-2, 3, (2, *shape)).astype(np.float32) for shape in shapes)
    arrays[0] *= rng.random(arrays[0].shape) < density
    results = []
    for backend in KERNELS, PORTABLE:
        rows = ops.BatchLayout(backend, np.array(ids), offsets)
        operator = ops.Operator(
            ops.Matrix.from_scipy(backend, build_block_diagonal(blocks), offsets, offsets), rows, rows
        )
        x, *parameters = leaves = [torch.tensor(array, requires_grad=True) for array in arrays]
        hidden = ops.activate(rows, x, None, ops.Activation("relu")) if has_relu_input else x
        activation = ops.Activation.from_keys(nonlinearity, 0.5, create_dropout_keys(backend, [0, 1], [3, 3]))
        out = rows.unpad(LAYERS[layer](operator, hidden, *parameters, activation))
        with ops.read_only_parameter_gradients():
            results.append(
                [out, *torch.autograd.grad(out, leaves, rows.unpad(torch.tensor(grad)), materialize_grads=True)]
            )
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_workspace_without_a_weight_is_linear_in_the_width():
    narrow, wide = (count_workspace_elements((9, width, 9, width), False)[0] for width in (1000, 100_000))
    assert wide <= 100 * narrow


@pytest.mark.parametrize("size", [0, 1, 1100], ids=["no rows", "one row", "exceeds L2 cache"])
def test_propagate_at_boundary_sizes_matches_torch(size):
    assert_matches_torch([size], [[0]], 64, True, False, "relu", 0)


def test_propagate_of_one_row_is_bitwise_equal_alone_and_stacked():
    x, term = torch.randn(2, 2, 9, 64, generator=torch.Generator().manual_seed(0))
    alone, stacked = (create_operator([1, 9], ids, np.random.default_rng(0))[0] for ids in ([[0]], [[0], [1]]))
    expected = ops.propagate(stacked, x, None, ops.RowwiseBias(term))[:1, :1]
    assert torch.equal(ops.propagate(alone, x[:1, :1], None, ops.RowwiseBias(term[:1, :1])), expected)


@pytest.mark.parametrize("has_matrix", [False, True])
@pytest.mark.parametrize("reader", ["autograd.grad", "frozen weight", "hook", "retain_grad"])
def test_gradient_at_zeros_of_a_relu_output_matches_torch(reader, has_matrix):
    operator, (block,) = create_operator([9], [[0]], np.random.default_rng(0))
    x, weight, grad_output = (
        torch.randn(1, rows, 64, generator=torch.Generator().manual_seed(rows)) for rows in (9, 64, 9)
    )
    hidden = ops.activate(operator.rows, x.requires_grad_(), None, ops.Activation("relu"))
    weight.requires_grad_(reader != "frozen weight")
    out = ops.propagate(operator, hidden, weight) if has_matrix else ops.linear(operator.rows, hidden, weight)
    with ops.read_only_parameter_gradients():
        (fast_grad_x,) = torch.autograd.grad(out, x, grad_output, retain_graph=True)
    if reader in ("hook", "retain_grad"):
        gradients = []
        hidden.register_hook(gradients.append) if reader == "hook" else hidden.retain_grad()
        with ops.read_only_parameter_gradients():
            out.backward(grad_output)
        actual, grad_x = gradients[0] if gradients else hidden.grad, x.grad
    else:
        actual, grad_x = torch.autograd.grad(out, [hidden, x], grad_output)
    matrix = torch.tensor(block).float() if has_matrix else torch.eye(9)
    torch.testing.assert_close(actual, matrix.T @ grad_output @ weight.mT, atol=1e-4, rtol=1e-4)
    assert (hidden == 0).any() and (reader == "frozen weight" or torch.equal(grad_x, fast_grad_x))
