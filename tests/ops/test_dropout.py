"""Masks and noise from the counter hash."""

import itertools

import numpy as np
import pytest
import torch
from scipy import stats

from lvngsl import ops
from lvngsl.seeding import derive_seed
from tests.networks import KERNELS, PORTABLE, create_dropout_keys, parametrize_backends

ROW_COUNT, WIDTH = 2000, 100
MAX_CORRELATION = 4.5 / np.sqrt(ROW_COUNT * WIDTH)
"""4.5 standard errors, which the correlation of independent masks almost never exceeds."""


def create_layout(backend, size=ROW_COUNT):
    return ops.BatchLayout(backend, np.zeros((1, 1), np.int64), np.array([0, size]))


def create_keys(backend=KERNELS, seed=0, split=0, step=1):
    return create_dropout_keys(backend, [derive_seed(seed, "dropout", split)], [step])


def compute_mask(backend=KERNELS, rate=0.5, site=0, **key):
    keys = create_keys(backend, **key)
    activation = [ops.Activation.from_keys("none", rate, keys) for _ in range(site + 1)][-1]
    return (
        ops.activate(create_layout(backend), torch.ones(1, ROW_COUNT, WIDTH, device=backend.device), None, activation)[
            0
        ]
        .cpu()
        .numpy()
    )


@parametrize_backends
@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5, 0.55, 0.9])
def test_dropout_on_each_backend_has_expected_rate_scale_and_mask(backend, rate):
    values = compute_mask(backend, rate)
    assert np.unique(values) == pytest.approx([0, 1 / (1 - rate)])
    assert stats.binomtest(int((values == 0).sum()), values.size, rate).pvalue > 1e-4
    assert np.array_equal(values > 0, compute_mask(KERNELS, rate) > 0)


def test_dropout_masks_of_different_keys_are_uncorrelated():
    keys = [{}, *({name: value} for name in ("seed", "split", "step", "site") for value in (2, 3, 4))]
    correlations = np.corrcoef([compute_mask(**key).ravel() for key in keys])
    assert np.abs(correlations - np.eye(len(keys))).max() < MAX_CORRELATION


@pytest.mark.parametrize("rate", [0.2, 0.5])
def test_dropout_mask_elements_are_independent(rate):
    values = compute_mask(rate=rate).ravel()
    for lag in [*range(1, 10), 16, 64, 100, 128, 256, 4096, 65536]:
        assert abs(np.corrcoef(values, np.roll(values, lag))[0, 1]) < MAX_CORRELATION
    patterns = np.bincount(np.packbits(values > 0), minlength=256)
    probabilities = [np.prod(bits) for bits in itertools.product([rate, 1 - rate], repeat=8)]
    is_common = np.array(probabilities) * patterns.sum() > 5
    observed, expected = (
        np.append(counts[is_common], counts[~is_common].sum() + 1e-9)
        for counts in (patterns, np.array(probabilities) * patterns.sum())
    )
    assert stats.chisquare(observed, expected).pvalue > 1e-4


def test_dropout_mask_element_is_independent_across_steps():
    ones = torch.ones(1, 1, 8)
    kept = np.array(
        [
            ops.activate(
                create_layout(KERNELS, 1), ones, None, ops.Activation.from_keys("none", 0.5, create_keys(step=step))
            )
            .numpy()
            .ravel()
            > 0
            for step in range(4000)
        ]
    )
    assert np.abs(kept.mean(0) - 0.5).max() < 4.5 * 0.5 / np.sqrt(4000)
    assert abs(np.corrcoef(kept[1:].ravel(), kept[:-1].ravel())[0, 1]) < 4.5 / np.sqrt(kept.size)


@pytest.mark.parametrize("nonlinearity", ["none", "relu", "elu"])
@pytest.mark.parametrize("rate", [0, 0.3])
def test_activate_on_numba_matches_portable_gradients(nonlinearity, rate):
    torch.manual_seed(0)
    x, bias, grad_output = (
        torch.randn(1, 300, 37, requires_grad=True),
        torch.randn(1, 1, 37, requires_grad=True),
        torch.randn(1, 300, 37),
    )
    results = []
    for backend in KERNELS, PORTABLE:
        out = ops.activate(
            create_layout(backend, 300), x, bias, ops.Activation.from_keys(nonlinearity, rate, create_keys())
        )
        results.append([out, *torch.autograd.grad(out, (x, bias), grad_output)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@parametrize_backends
def test_gumbel_on_each_backend_follows_gumbel_distribution(backend):
    draws = ops.gumbel(create_layout(backend, 50_000), create_keys(backend)).cpu().flatten()
    assert stats.kstest(draws, "gumbel_r").pvalue > 1e-3
    torch.testing.assert_close(draws, ops.gumbel(create_layout(KERNELS, 50_000), create_keys()).flatten())
