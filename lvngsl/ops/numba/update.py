"""Adam in one pass over a parameter, gradient norms, and copies of the best weights."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops import update
from lvngsl.ops.backend import Backend
from lvngsl.ops.numba import simd
from lvngsl.ops.numba.buffers import to_numpy
from lvngsl.ops.numba.compilation import kernel
from lvngsl.ops.update import BETA1, BETA2, EPSILON, StepSettings, TensorGroups, compute_adam_factors


@update.adam.override("numba")
def _adam(
    groups: TensorGroups, gradients: Sequence[Tensor], settings: StepSettings, is_decoupled: bool = False
) -> None:
    mask, steps, lr, decay = (setting.numpy() for setting in settings)
    decay_factors = (np.zeros_like(decay), 1 - lr * decay) if is_decoupled else (decay, np.ones_like(decay))
    factors = np.array([mask, *compute_adam_factors(lr, steps), *decay_factors], np.float32)
    for arrays, gradient in zip(groups.arrays, gradients, strict=True):
        _apply_adam(*arrays, to_numpy(gradient).reshape(len(lr), -1), factors)


@update.copy_selected.override("numba")
def _copy_selected(groups: TensorGroups, mask: Tensor) -> None:
    for replica in np.flatnonzero(mask.numpy()):
        for source, destination in groups.arrays:
            destination[replica] = source[replica]


@update.compute_total_norms.override("numba")
def _compute_total_norms(backend: Backend, matrices: Sequence[Tensor]) -> Tensor:
    totals = np.zeros(len(matrices[0]))
    for matrix in matrices:
        _add_squares(to_numpy(matrix), totals)
    return torch.from_numpy(np.sqrt(totals)).float()


@kernel
def _add_squares(x: np.ndarray, totals: np.ndarray) -> None:
    for replica in range(len(x)):
        values, sums, tail_start = x[replica], simd.zeros(64), x.shape[1] // 64 * 64
        for start in range(0, tail_start, 64):
            vector = simd.load(sums, values, start)
            sums = simd.multiply_add(vector, vector, sums)
        totals[replica] += simd.sum_lanes(sums)
        for value in values[tail_start:]:
            totals[replica] += value * value


@kernel
def _apply_adam(
    parameter: np.ndarray, exp_avg: np.ndarray, exp_avg_sq: np.ndarray, gradient: np.ndarray, factors: np.ndarray
) -> None:
    """The rows of ``factors`` are each replica's mask, step size, second-moment correction, L2 and AdamW factor."""
    for replica in range(len(parameter)):
        if not factors[0, replica]:
            continue
        step_size, correction = factors[1, replica], factors[2, replica]
        decay, retention = factors[3, replica], factors[4, replica]
        # These stay typed arrays, because a user's parameter may be float64 or strided.
        p, g, m, v = parameter[replica], gradient[replica], exp_avg[replica], exp_avg_sq[replica]
        for i in range(len(p)):
            grad = g[i] + decay * p[i]
            first = m[i] + np.float32(1 - BETA1) * (grad - m[i])
            second = v[i] + np.float32(1 - BETA2) * (grad * grad - v[i])
            p[i] = p[i] * retention - step_size * first / (np.sqrt(second) * correction + np.float32(EPSILON))
            m[i], v[i] = first, second
