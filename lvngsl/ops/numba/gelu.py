"""GELU and dropout as a separate pass, which saves their derivative for the gradient."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.activation import Activation, apply_gelu
from lvngsl.ops.layout import BatchLayout
from lvngsl.ops.numba.activation import EncodedActivation, apply_activation, encode_activation
from lvngsl.ops.numba.buffers import EMPTY_ARRAY, allocate_buffer, to_numpy
from lvngsl.ops.numba.compilation import kernel
from lvngsl.ops.numba.exponential import compute_exp
from lvngsl.ops.numba.pointers import to_pointer

_CHUNK_SIZE = 2048
"""The number of elements that stay in the L1 cache between the passes."""
_ZERO, _HALF, _ONE, _DENSITY_AT_ZERO = map(np.float32, (0, 0.5, 1, 1 / math.sqrt(2 * math.pi)))
# Formula 26.2.17 of Abramowitz and Stegun for the normal CDF, whose error is below 7.5e-8. math.erf does not vectorise.
_P, _B1, _B2, _B3, _B4, _B5 = map(
    np.float32, (0.2316419, 0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429)
)


@apply_gelu.override("numba")
def _apply_gelu(rows: BatchLayout, x: Tensor, activation: Activation) -> Tensor:
    return _Gelu.apply(x, rows.counts, encode_activation(activation._replace(nonlinearity="none")))


class _Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, counts: np.ndarray, dropout: EncodedActivation) -> Tensor:
        (out, result), ctx.counts = allocate_buffer(*x.shape), counts
        ctx.derivatives = allocate_buffer(*x.shape)[1] if ctx.needs_input_grad[0] else EMPTY_ARRAY
        _compute_gelu(counts, dropout, to_numpy(x), result, ctx.derivatives)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        grad_x, result = allocate_buffer(*grad.shape)
        _multiply_elements(ctx.counts, to_numpy(grad), ctx.derivatives, result)
        return grad_x, None, None


@kernel
def _compute_gelu(
    counts: np.ndarray, dropout: EncodedActivation, x: np.ndarray, out: np.ndarray, derivatives: np.ndarray
) -> None:
    """An empty ``derivatives`` is skipped."""
    scales, scratch = np.empty(_CHUNK_SIZE, np.float32), np.empty(_CHUNK_SIZE, np.float32)
    for replica, count in enumerate(counts):
        for start in range(0, count * x.shape[2], _CHUNK_SIZE):
            end = min(start + _CHUNK_SIZE, count * x.shape[2])
            values, result = x[replica].ravel()[start:end], out[replica].ravel()[start:end]
            slopes = derivatives[replica].ravel()[start:end] if len(derivatives) else scratch
            scales[:] = 1
            apply_activation(to_pointer(scales), len(values), start, dropout, replica)
            for i in range(len(values)):
                value, scale = values[i], scales[i]
                density, t = _DENSITY_AT_ZERO * compute_exp(-_HALF * value * value), _ONE / (_ONE + _P * abs(value))
                tail = density * t * (_B1 + t * (_B2 + t * (_B3 + t * (_B4 + t * _B5))))
                cumulative = tail if value < 0 else _ONE - tail
                result[i] = scale * (value if scale else _ZERO) * cumulative
                slopes[i] = scale * (cumulative + value * density)
        out[replica, count:].ravel()[:] = 0


@kernel
def _multiply_elements(counts: np.ndarray, left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    for replica, count in enumerate(counts):
        first, second, result = left[replica].ravel(), right[replica].ravel(), out[replica, :count].ravel()
        for i in range(len(result)):
            result[i] = first[i] * second[i]
        out[replica, count:].ravel()[:] = 0
