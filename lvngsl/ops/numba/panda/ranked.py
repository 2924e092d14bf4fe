"""Aggregation of messages whose coordinates are selected and ordered per entry."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.layout import Operator
from lvngsl.ops.numba.buffers import allocate_buffer, to_numpy
from lvngsl.ops.numba.compilation import kernel
from lvngsl.ops.numba.layout import compute_row_spans
from lvngsl.ops.numba.panda.sorting import allocate_sort_buffer, argsort_descending
from lvngsl.ops.panda import aggregate_ranked

_CHUNK_SIZE = 128


@aggregate_ranked.override("numba")
def _aggregate_ranked(operator: Operator, x: Tensor, narrow: Tensor, weight: Tensor, at_columns: Tensor) -> Tensor:
    return _RankedSum.apply(x, narrow, weight, at_columns, operator)


class _RankedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, narrow: Tensor, weight: Tensor, at_columns: Tensor, operator: Operator) -> Tensor:
        ctx.matrix, ctx.shape = (operator.matrix.blocks, operator.matrix.values, operator.rows.ids), x.shape
        ctx.selected = np.empty((len(x), operator.entries.size, narrow.shape[2]), np.min_scalar_type(x.shape[2] - 1))
        out, result = allocate_buffer(*narrow.shape)
        _aggregate(ctx.matrix, *map(to_numpy, (x, narrow, weight, at_columns)), ctx.selected, result)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_x, result = allocate_buffer(*ctx.shape)
        _backpropagate(ctx.matrix, ctx.selected, to_numpy(grad), result)
        return grad_x, None, None, None, None


@kernel
def _aggregate(
    matrix: tuple, x: np.ndarray, narrow: np.ndarray, weight: np.ndarray, at_columns: np.ndarray, selected: np.ndarray,
    out: np.ndarray,
) -> None:  # fmt: skip
    """``matrix`` is (blocks, values, graph ids). ``selected`` receives each entry's coordinates."""
    (blocks, values, ids), width, count = matrix, x.shape[2], out.shape[2]
    gathered = np.empty((_CHUNK_SIZE, count), np.float32)
    at_rows = np.empty((_CHUNK_SIZE, width), np.float32)
    scores, order = np.empty(width, np.float32), allocate_sort_buffer(width)
    bits = scores.view(np.int32)
    out.ravel()[:] = 0
    for replica in range(len(ids)):
        spans = compute_row_spans(blocks, ids[replica])
        receivers = np.flatnonzero(spans[:, 0] < spans[:, 1])  # rows without entries need no scores
        for first in range(0, len(receivers), _CHUNK_SIZE):
            rows = receivers[first : first + _CHUNK_SIZE]
            for i, row in enumerate(rows):
                for column in range(count):
                    gathered[i, column] = narrow[replica, row, column]
            np.dot(gathered[: len(rows)], weight[replica], at_rows[: len(rows)])
            for i, row in enumerate(rows):
                for entry in range(spans[row, 0], spans[row, 1]):
                    source, index, value = blocks[1][entry] + spans[row, 2], entry + spans[row, 3], values[entry]
                    for column in range(width):
                        score = at_rows[i, column] + at_columns[replica, source, column]
                        scores[column] = score if score > 0 else np.float32(0)
                    argsort_descending(bits, order)
                    for rank in range(count):
                        selected[replica, index, rank] = order[rank]
                    for rank in range(count):
                        out[replica, row, rank] += value * x[replica, source, np.uint32(order[rank])]


@kernel
def _backpropagate(matrix: tuple, selected: np.ndarray, grad: np.ndarray, grad_x: np.ndarray) -> None:
    blocks, values, ids = matrix
    grad_x.ravel()[:] = 0
    for replica in range(len(ids)):
        spans = compute_row_spans(blocks, ids[replica])
        for row in range(len(spans)):
            for entry in range(spans[row, 0], spans[row, 1]):
                source, index, value = blocks[1][entry] + spans[row, 2], entry + spans[row, 3], values[entry]
                for rank in range(grad.shape[2]):
                    grad_x[replica, source, selected[replica, index, rank]] += value * grad[replica, row, rank]
