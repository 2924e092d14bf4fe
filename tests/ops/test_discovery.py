import tracemalloc

import numpy as np
import pytest
import torch
from scipy import stats

from lvngsl.errors import UserError
from lvngsl.ops.numba.vngsl import gumbel_rows
from lvngsl.ops.numba.vngsl.discovery import discover_edges

# Standard deviation of the logits, threshold, temperature.
SETTINGS = [
    (0, 0.98, 1),
    (0.1, 0.85, 1),
    (0.1, 0.7, 1.3),
    (0, 0.5, 1),
    (1, 0.9, 0.5),
    (1, 0.5, 1.3),
    (2, 0.85, 1),
    (3, 0.98, 0.8),
]
SEVERAL_PER_ROW = [(0, 0.1, 1), (1, 0.02, 1.3), (3, 0.3, 0.5)]
parametrize_settings = pytest.mark.parametrize(
    ("logit_deviation", "threshold", "temperature"), SETTINGS + SEVERAL_PER_ROW
)


def create_factors(size, logit_deviation, rank=4):
    """The right factor has a nonzero mean, so that the code under test cannot rely on a zero mean."""
    left, right = torch.randn(2, size, rank, generator=torch.Generator().manual_seed(size))
    return (left * logit_deviation / rank**0.5).requires_grad_(), (right + 0.5).requires_grad_()


def replay_exponentials(size, seed):
    draws = np.empty((size, size), np.float32)
    for row in range(size):
        gumbel_rows.fill_exponentials(draws[row], np.uint64(gumbel_rows.compute_row_key(seed, row)))
    return draws.astype(np.float64)


def compute_dense_edges(left, right, threshold, temperature, exponentials):
    """The definition, in float64. Exponentials of 1 mean no noise."""
    logits = left.double() @ right.double().T - torch.as_tensor(np.log(exponentials))
    softmax = torch.softmax(logits / temperature, dim=1)
    rows, columns = torch.nonzero(softmax > threshold, as_tuple=True)
    return rows.numpy(), columns.numpy(), softmax[rows, columns]


def compute_gradients(edges, left, right):
    rows, columns, values = edges
    loss = values @ torch.as_tensor(1 + np.cos(rows + 2 * columns), dtype=values.dtype)
    return torch.autograd.grad(loss, (left, right))


@parametrize_settings
@pytest.mark.parametrize("size", [1, 2, 5, 37, 400])
def test_discover_edges_with_same_noise_matches_dense_definition(size, logit_deviation, threshold, temperature):
    """This also shows that screening skips no row that has an edge."""
    left, right = create_factors(size, logit_deviation)
    for seed in [None, *range(4 if size == 400 else 15)]:
        noise = 1.0 if seed is None else replay_exponentials(size, seed)
        if seed is None and logit_deviation == 0 and threshold * size == 1:
            continue  # every entry ties with the threshold
        expected = compute_dense_edges(left, right, threshold, temperature, noise)
        actual = discover_edges(left, right, threshold, temperature, seed)
        np.testing.assert_array_equal(actual[:2], expected[:2])
        torch.testing.assert_close(actual[2], expected[2].float(), rtol=2e-5, atol=0)
        torch.testing.assert_close(
            compute_gradients(actual, left, right), compute_gradients(expected, left, right), rtol=1e-4, atol=5e-5
        )


@parametrize_settings
def test_discover_edges_distribution_matches_independent_gumbel_noise(logit_deviation, threshold, temperature):
    size, repeat_count, rng = 100, 200, np.random.default_rng(0)
    left, right = create_factors(size, logit_deviation)
    logits = (left @ right.T).detach().numpy()

    def summarize_samples(samples):
        counts, edge_logits, values, projections = [], [], [], []
        for edges in samples:
            counts.append(len(edges[0]))
            edge_logits.extend(logits[edges[0], edges[1]])
            values.extend(edges[2].tolist())
            grad_left, grad_right = compute_gradients(edges, left, right)
            projections.append([(grad_left * right).sum().item(), (grad_right * right).sum().item()])
        return counts, edge_logits, values, np.array(projections)

    fast = summarize_samples(discover_edges(left, right, threshold, temperature, seed) for seed in range(repeat_count))
    dense = summarize_samples(
        compute_dense_edges(left, right, threshold, temperature, rng.exponential(size=(size, size)))
        for _ in range(repeat_count)
    )
    p_values = [
        stats.ttest_ind(fast[0], dense[0]).pvalue,
        stats.ks_2samp(fast[1], dense[1]).pvalue,
        stats.ks_2samp(fast[2], dense[2]).pvalue,
        *stats.ttest_ind(fast[3], dense[3]).pvalue[
            : 2 if logit_deviation else 1
        ],  # a zero left factor gives right no gradient
    ]
    assert min(p_values) > 1e-3


def test_fill_exponentials_draws_are_exponential_and_uncorrelated():
    draws, other_seed = replay_exponentials(500, 0), replay_exponentials(500, 1)
    assert stats.kstest(draws.ravel(), "expon").pvalue > 0.01
    assert stats.kstest(500 * draws.min(axis=1), "expon").pvalue > 0.01
    for other in (np.roll(draws, 1, axis=0), np.roll(draws, 1, axis=1), other_seed):
        assert stats.pearsonr(draws.ravel(), other.ravel()).pvalue > 0.001


@pytest.mark.parametrize(
    ("threshold", "temperature", "expected"),
    [(0.5, 1, 289), (0.7, 1, 125), (0.8, 1, 74), (0.85, 1, 52), (0.9, 1, 33), (0.5, 0.9, 475), (0.9, 0.9, 64)],
)
def test_discover_edges_with_zero_logits_finds_expected_count(threshold, temperature, expected):
    """The graph has Cora's size. The expected counts are means of dense simulations, accurate to a few percent."""
    flat = torch.zeros(2708, 7)
    counts = [len(discover_edges(flat, flat, threshold, temperature, seed)[0]) for seed in range(40)]
    assert np.mean(counts) == pytest.approx(expected, abs=expected**0.5 * 0.75)


@pytest.mark.parametrize("logit_deviation", [0, 0.01, 0.3, 1, 6])
@pytest.mark.parametrize("threshold", [0, 0.03, 0.5, 0.98])
def test_discover_edges_without_autograd_matches_dense_definition(logit_deviation, threshold):
    left, right = create_factors(60, logit_deviation)
    with torch.no_grad():
        actual = discover_edges(left, right, threshold, 1, None)
        expected = compute_dense_edges(left, right, threshold, 1, 1.0)
    np.testing.assert_array_equal(actual[:2], expected[:2])
    assert (actual[0].dtype, actual[1].dtype, actual[2].dtype) == (np.int64, np.int64, torch.float32)


@pytest.mark.parametrize(("logit_deviation", "threshold", "seed"), [(50, 1, 0), (50, 1, None), (0.1, 0.9, None)])
def test_discover_edges_without_edges_has_zero_gradients(logit_deviation, threshold, seed):
    left, right = create_factors(50, logit_deviation)
    rows, _, values = discover_edges(left, right, threshold, 1, seed)
    values.sum().backward()
    assert len(rows) == 0
    assert torch.equal(left.grad, torch.zeros(50, 4))
    assert torch.equal(right.grad, torch.zeros(50, 4))


def test_discover_edges_with_same_seed_is_independent_of_memory_layout():
    left, right = create_factors(301, 1)

    def run_discovery(right, seed):
        edges = discover_edges(left, right, 0.6, 1, seed)
        return [tensor.tolist() for tensor in (*edges, *compute_gradients(edges, left, right))]

    assert (
        run_discovery(right, 2**63 - 1) == run_discovery(right.T.contiguous().T, 2**63 - 1) != run_discovery(right, 1)
    )


@pytest.mark.parametrize("seed", [None, 0])
def test_discover_edges_with_huge_logits_selects_row_argmax(seed):
    left, right = create_factors(50, 1e6)
    rows, columns, values = discover_edges(left, right, 0.98, 1, seed)
    assert rows.tolist() == list(range(50))
    assert columns.tolist() == (left @ right.T).argmax(dim=1).tolist()
    assert values.tolist() == [1] * 50


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("invalid_value", [np.nan, np.inf, -np.inf])
def test_discover_edges_with_non_finite_logits_skips_rows(invalid_value, seed):
    left, right = (tensor.detach() for tensor in create_factors(50, 5))
    non_finite = left.clone()
    non_finite[:25, 1] = invalid_value
    rows = discover_edges(left, right, 0.5, 1, seed)[0]
    assert discover_edges(non_finite, right, 0.5, 1, seed)[0].tolist() == rows[rows >= 25].tolist()
    assert len(discover_edges(left, non_finite, 0.5, 1, seed)[0]) == 0


def test_discover_edges_with_low_threshold_allocates_no_square_array():
    left, right = create_factors(2000, 1)
    compute_gradients(discover_edges(left, right, 0.1, 1, 0), left, right)  # compiles outside the trace
    tracemalloc.start()
    compute_gradients(discover_edges(left, right, 0.1, 1, 0), left, right)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000**2 / 2


def test_discover_edges_beyond_available_memory_raises():
    flat = torch.zeros(10**6, 1)
    with pytest.raises(UserError, match="Raise the discovery threshold"):
        discover_edges(flat, flat, 0, 1, None)
