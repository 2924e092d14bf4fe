import numpy as np
import pytest
import torch
from scipy import sparse

from lvngsl import ops
from tests.networks import parametrize_backends


@parametrize_backends
@pytest.mark.parametrize("width", [1, 7, 67])
def test_propagate_max_with_ties_and_padding_matches_torch(backend, width):
    """Each graph has an empty first row, and replica 2 is empty. The padding and one real element are NaN."""
    rng, ids = np.random.default_rng(0), np.array([[1, 0], [0, -1], [-1, -1]])
    blocks = [(rng.random(shape) < 0.6) & (np.arange(shape[0]) > 0)[:, None] for shape in [(3, 5), (4, 9)]]
    offsets = np.array([0, 3, 7]), np.array([0, 5, 14])
    matrix = ops.Matrix.from_scipy(backend, sparse.block_diag([sparse.csr_array(block) for block in blocks]), *offsets)
    operator = ops.Operator(matrix, *(ops.BatchLayout(backend, ids, each) for each in offsets))
    x, grad = (torch.tensor(rng.integers(-3, 2, (3, size, width)), dtype=torch.float32) for size in (14, 7))
    x[1, 5:] = x[2] = x[0, 4, 0] = torch.nan
    x[0, :, -1] -= torch.inf if width > 1 else 0
    actual = ops.propagate_max(operator, x.requires_grad_().to(backend.device)).cpu()

    expected = torch.zeros_like(grad)
    for replica, graphs in enumerate(ids[:2]):
        pattern = torch.block_diag(*(torch.tensor(blocks[graph]) for graph in graphs if graph >= 0))
        for row, is_entry in enumerate(pattern):
            if is_entry.any():
                expected[replica, row] = x[replica, : len(is_entry)][is_entry].max(0).values
    assert expected.isnan().any()
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
    torch.testing.assert_close(*(torch.autograd.grad(out, x, grad) for out in (actual, expected)), rtol=0, atol=0)
