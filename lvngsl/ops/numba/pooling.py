"""Max pooling and its gradient."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.layout import Operator
from lvngsl.ops.numba.buffers import allocate_buffer, to_numpy
from lvngsl.ops.numba.compilation import kernel
from lvngsl.ops.numba.layout import Blocks, compute_row_spans
from lvngsl.ops.pooling import propagate_max


@propagate_max.override("numba")
def _propagate_max(operator: Operator, x: Tensor) -> Tensor:
    return _PropagateMax.apply(x, operator)


class _PropagateMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, operator: Operator) -> Tensor:
        out, result = allocate_buffer(len(x), operator.rows.size, x.shape[2])
        ctx.shape, ctx.sources = x.shape, np.full(result.shape, -1, np.int32)
        _find_maxima(operator.matrix.blocks, operator.rows.ids, to_numpy(x), result, ctx.sources)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        grad_x, result = allocate_buffer(*ctx.shape)
        _scatter_gradients(ctx.sources, to_numpy(grad), result)
        return grad_x, None


@kernel
def _find_maxima(blocks: Blocks, ids: np.ndarray, x: np.ndarray, out: np.ndarray, sources: np.ndarray) -> None:
    """``sources`` receives the row of ``x`` that holds each maximum. It stays -1 for empty and padding rows."""
    out.ravel()[:] = 0
    for replica in range(len(ids)):
        spans = compute_row_spans(blocks, ids[replica])
        for row in range(len(spans)):
            maxima, selected = out[replica, row], sources[replica, row]
            for entry in range(spans[row, 0], spans[row, 1]):
                source = blocks[1][entry] + spans[row, 2]
                values, is_first = x[replica, source], entry == spans[row, 0]
                for column in range(len(values)):
                    value, maximum = values[column], maxima[column]
                    is_greater = is_first | ((maximum < np.inf) & (not value <= maximum))  # orders NaN as infinity
                    maxima[column] = value if is_greater else maximum
                    selected[column] += is_greater * (source - selected[column])  # avoids a branch


@kernel
def _scatter_gradients(sources: np.ndarray, grad: np.ndarray, grad_x: np.ndarray) -> None:
    grad_x.ravel()[:] = 0
    replica_count, size, width = grad.shape
    for replica in range(replica_count):
        for row in range(size):
            for column in range(width):
                source = sources[replica, row, column]
                if source >= 0:
                    grad_x[replica, source, column] += grad[replica, row, column]
