"""PANDA's ranked aggregation against a reference that sorts each entry with Python's ``sorted``."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from lvngsl import ops
from lvngsl.ops.numba.panda import sorting
from tests.graphs import build_block_diagonal
from tests.networks import KERNELS, parametrize_backends

BITS_OF_ONE = np.float32(1).view(np.int32)
SCORE_GENERATORS = {
    "normal": lambda rng, width: np.maximum(rng.normal(size=width), 0).astype(np.float32).view(np.int32),
    "tied": lambda rng, width: rng.choice(np.array([0, 0.5, 2, np.inf], np.float32), width).view(np.int32),
    "a few bits apart": lambda rng, width: BITS_OF_ONE + rng.integers(-600, 600, width, np.int32),
    "denormal": lambda rng, width: rng.integers(0, 3, width, np.int32),
}


def argsort_reference(scores):
    return sorted(range(len(scores)), key=lambda column: -max(scores[column], 0))


@pytest.mark.parametrize("kind", SCORE_GENERATORS)
@given(width=st.integers(1, 130) | st.sampled_from([64, 128, 256, 257, 600]), seed=st.integers(0, 999))
def test_argsort_descending_matches_stable_sort(kind, width, seed):
    bits, order = SCORE_GENERATORS[kind](np.random.default_rng(seed), width), sorting.allocate_sort_buffer(width)
    sorting.argsort_descending(bits, order)
    assert order[:width].tolist() == argsort_reference(bits.view(np.float32).tolist())


@parametrize_backends
@pytest.mark.parametrize(("count", "width"), [(1, 1), (3, 3), (5, 9), (64, 80), (64, 128), (20, 300)])
def test_propagate_ranked_matches_reference_output_and_gradient(backend, count, width):
    rng, ids = np.random.default_rng(width), np.array([[2, 0, 1], [3, -1, -1]])
    shapes = [(4, 2), (3, 0), (190, 3), (5, 1)]  # the second has no entries, and the third exceeds one chunk
    blocks = [rng.normal(size=shape) * (rng.random(shape) < 0.5) for shape in shapes]
    offsets = np.vstack([[0, 0], np.cumsum(shapes, axis=0)]).T.copy()
    rows, columns = (ops.BatchLayout(backend, ids, values) for values in offsets)
    operator = ops.Operator(ops.Matrix.from_scipy(backend, build_block_diagonal(blocks), *offsets), rows, columns)
    # Integer values make ties frequent, and keep rounding from changing the order.
    x, narrow, weight, at_columns, grad_output = (
        torch.tensor(rng.integers(-4, 5, (2, *shape)), dtype=torch.float32, requires_grad=True)
        for shape in [
            (columns.size, width),
            (rows.size, count),
            (count, width),
            (columns.size, width),
            (rows.size, count),
        ]
    )
    actual = ops.propagate_ranked(
        operator, *(values.to(backend.device) for values in (x, narrow, weight, at_columns))
    ).cpu()

    expected = torch.zeros_like(actual)
    for replica, graphs in enumerate(ids):
        matrix = build_block_diagonal([blocks[graph] for graph in graphs if graph >= 0])
        for row, column, value in zip(*sparse.find(matrix), strict=True):
            scores = narrow[replica, row] @ weight[replica] + at_columns[replica, column]
            expected[replica, row] += value * x[replica, column, argsort_reference(scores.tolist())[:count]]
    torch.testing.assert_close(actual, expected)
    gradients = (
        torch.autograd.grad(out, (x, narrow, weight, at_columns), grad_output, allow_unused=True)
        for out in (actual, expected)
    )
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-5)


def test_propagate_ranked_with_too_narrow_input_raises():
    offsets = np.array([0, 1])
    rows = ops.BatchLayout(KERNELS, np.array([[0]]), offsets)
    operator = ops.Operator(ops.Matrix.from_scipy(KERNELS, sparse.eye_array(1), offsets, offsets), rows, rows)
    x, narrow = torch.ones(1, 1, 2), torch.ones(1, 1, 3)
    with pytest.raises(TypeError, match="3 coordinates of 2"):
        ops.propagate_ranked(operator, x, narrow, torch.ones(1, 3, 2), x)
