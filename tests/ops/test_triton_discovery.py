"""The Triton edge discovery against the CPU's, which draws the same noise from a seed."""

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

from lvngsl.ops.activation import RandomSite
from lvngsl.ops.numba.hashing import compute_site_keys
from lvngsl.ops.numba.vngsl.discovery import discover_edges
from lvngsl.ops.triton.vngsl.discovery import discover_single_edges

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SEEDS, STEPS, SITE = np.array([7, 2**40 + 3, 11]), np.array([0, 5, 900]), 4

# The interpreter computes with NumPy, which warns about the infinities and NaN that the kernels mask.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:triton")


def create_factors(replica_count, node_count, rank, logit_deviation):
    left, right = torch.randn(2, replica_count, node_count, rank, generator=torch.Generator().manual_seed(0))
    return left * logit_deviation / rank**0.5, right + 1


def discover_with_triton(left, right, threshold, temperature, has_noise):
    random_site = torch.tensor(SEEDS, device=DEVICE), torch.tensor(STEPS, device=DEVICE), SITE
    outputs = discover_single_edges(
        left.to(DEVICE), right.to(DEVICE), threshold, temperature, random_site if has_noise else None
    )
    return [tensor.cpu() for tensor in outputs]


def discover_with_numba(left, right, threshold, temperature, has_noise):
    columns, values = torch.full(left.shape[:2], -1), torch.zeros(left.shape[:2])
    keys = compute_site_keys(RandomSite(torch.tensor(SEEDS), torch.tensor(STEPS), SITE))
    for replica, (first_key, second_key) in enumerate(keys[: len(left)].tolist()):
        seed = first_key * 2**31 + second_key if has_noise else None
        rows, row_columns, row_values = discover_edges(left[replica], right[replica], threshold, temperature, seed)
        columns[replica, rows], values[replica, rows] = torch.from_numpy(row_columns), row_values
    return columns, values


def compute_results(discover, left, right, *settings):
    factors = left.clone().requires_grad_(), right.clone().requires_grad_()
    columns, values = discover(*factors, *settings)
    grad_values = torch.randn(values.shape[::-1], generator=torch.Generator().manual_seed(1)).T  # not contiguous
    return columns, values.detach(), *torch.autograd.grad(values, factors, grad_values)


def assert_matches_cpu(left, right, *settings):
    """Compare the columns, values and both gradients, and return the columns."""
    actual = compute_results(discover_with_triton, left, right, *settings)
    expected = compute_results(discover_with_numba, left, right, *settings)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)
    return actual[0]


@pytest.mark.parametrize(
    ("shape", "logit_deviation", "threshold", "temperature", "has_noise"),
    [
        pytest.param((1, 521, 7), 0.1, 0.98, 1.0, True, id="flat-logits"),
        pytest.param((2, 9, 3), 0.5, 0.5, 1.0, True, id="low-threshold"),
        pytest.param((1, 9, 5), 4.0, 0.98, 0.6, True, id="spread-logits"),
        pytest.param((1, 35, 65), 0.5, 0.9, 0.8, True, id="high-rank"),
        pytest.param((3, 1, 1), 1.0, 0.5, 1.0, True, id="one-node"),
        pytest.param((1, 21, 3), 3.0, 0.5, 1.3, False, id="no-noise-low-threshold"),
        pytest.param((1, 19, 9), 8.0, 0.98, 1.0, False, id="no-noise-spread-logits"),
    ],
)
def test_triton_discovery_matches_cpu(shape, logit_deviation, threshold, temperature, has_noise):
    columns = assert_matches_cpu(*create_factors(*shape, logit_deviation), threshold, temperature, has_noise)
    assert (columns >= 0).any()


def test_triton_discovery_matches_cpu_across_row_and_column_blocks():
    left, right = create_factors(1, 1101, 3, 0.01)
    rows = [0, 63, 64, 1023, 1024, 1100]
    left[0, rows] *= 3000
    assert (assert_matches_cpu(left, right, 0.5, 1.0, False)[0, rows] >= 0).all()


@pytest.mark.parametrize("has_noise", [False, True])
@pytest.mark.parametrize("invalid_value", [torch.nan, torch.inf])
def test_triton_discovery_skips_non_finite_rows_and_replicas(invalid_value, has_noise):
    left, right = create_factors(2, 7, 3, 4.0)
    right[0, 4, 1] = left[1, 2, 0] = invalid_value
    columns = assert_matches_cpu(left, right, 0.5, 1.0, has_noise)
    assert (columns[0] == -1).all() and columns[1, 2] == -1 and (columns[1] >= 0).any()


@pytest.mark.parametrize(("logit_deviation", "threshold", "has_noise"), [(0.1, 0.5, False), (100.0, 1.0, True)])
def test_triton_discovery_without_edges_has_zero_gradients(logit_deviation, threshold, has_noise):
    factors = create_factors(2, 33, 3, logit_deviation)
    columns, *other_results = compute_results(discover_with_triton, *factors, threshold, 1.0, has_noise)
    assert (columns == -1).all() and not any(result.any() for result in other_results)
