"""Scores, softmax and noise on the entries of a sparse matrix."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.activation import DropoutKeys
from lvngsl.ops.affine import propagate
from lvngsl.ops.entries import LEAKY_SLOPE, additive_scores, dot_scores, gumbel, softmax
from lvngsl.ops.layout import BatchLayout, Operator
from lvngsl.ops.numba import hashing, simd
from lvngsl.ops.numba.aggregation import backpropagate_weighted
from lvngsl.ops.numba.buffers import EMPTY_ARRAY, allocate_buffer, to_numpy
from lvngsl.ops.numba.compilation import kernel
from lvngsl.ops.numba.layout import Blocks, compute_row_spans

_ZERO, _ONE, _SLOPE = np.float32(0), np.float32(1), np.float32(LEAKY_SLOPE)


@additive_scores.override("numba")
def _additive_scores(operator: Operator, at_rows: Tensor, at_columns: Tensor, vector: Tensor) -> Tensor:
    return _AdditiveScores.apply(at_rows, at_columns, vector, operator)


@dot_scores.override("numba")
def _dot_scores(operator: Operator, at_rows: Tensor, at_columns: Tensor) -> Tensor:
    return _DotScores.apply(at_rows, at_columns, operator)


@softmax.override("numba")
def _softmax(operator: Operator, scores: Tensor) -> Tensor:
    return _Softmax.apply(scores, operator)


@gumbel.override("numba")
def _gumbel(rows: BatchLayout, keys: DropoutKeys) -> Tensor:
    return torch.from_numpy(_sample_gumbel(hashing.compute_site_keys(keys.allocate_site()), rows.counts, rows.size))


def _get_pattern(operator: Operator) -> tuple[Any, np.ndarray]:
    return operator.matrix.blocks, operator.rows.ids


class _AdditiveScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, at_rows: Tensor, at_columns: Tensor, vector: Tensor, operator: Operator) -> Tensor:
        ctx.operator, ctx.arrays = operator, (to_numpy(at_rows), to_numpy(at_columns), to_numpy(vector))
        out, scores = allocate_buffer(len(vector), operator.entries.size, vector.shape[1])
        _compute_additive_scores(*_get_pattern(operator), *ctx.arrays, scores)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        tensors, arrays = zip(*(allocate_buffer(*values.shape) for values in ctx.arrays), strict=True)
        _backpropagate_additive_scores(*_get_pattern(ctx.operator), *ctx.arrays, to_numpy(grad), *arrays)
        return *tensors, None


class _DotScores(torch.autograd.Function):
    """Reuses the kernels of a weighted aggregation, because the scores equal the gradient of its weights."""

    @staticmethod
    def forward(ctx: Any, at_rows: Tensor, at_columns: Tensor, operator: Operator) -> Tensor:
        ctx.operator, ctx.arrays = operator, (to_numpy(at_rows), to_numpy(at_columns))
        out, scores = allocate_buffer(len(at_rows), operator.entries.size, 1)
        backpropagate_weighted(*_get_pattern(operator), EMPTY_ARRAY, *ctx.arrays[::-1], EMPTY_ARRAY, scores)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        (at_rows, at_columns), pattern = ctx.arrays, _get_pattern(ctx.operator)
        grad_rows = propagate(ctx.operator.with_values(grad), torch.from_numpy(at_columns))
        grad_columns, columns = allocate_buffer(*at_columns.shape)
        backpropagate_weighted(*pattern, to_numpy(grad), at_columns, at_rows, columns, EMPTY_ARRAY)
        return grad_rows, grad_columns, None


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, operator: Operator) -> Tensor:
        out, weights = allocate_buffer(*scores.shape)
        _compute_softmax(*_get_pattern(operator), to_numpy(scores), weights)
        ctx.operator = operator
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        grad_scores, out = allocate_buffer(*grad.shape)
        _backpropagate_softmax(*_get_pattern(ctx.operator), to_numpy(ctx.saved_tensors[0]), to_numpy(grad), out)
        return grad_scores, None


@kernel
def _compute_additive_scores(
    blocks: Blocks, ids: np.ndarray, at_rows: np.ndarray, at_columns: np.ndarray, vector: np.ndarray, out: np.ndarray
) -> None:
    indices, (_, heads, head_width), width = blocks[1], vector.shape, at_rows.shape[2]
    tail_start = head_width - head_width % 8
    out[:] = 0
    for replica in range(len(ids)):
        spans = compute_row_spans(blocks, ids[replica])
        for row in range(len(spans)):
            first, end, column_shift, entry_shift = spans[row]
            for entry in range(first, end):
                column = indices[entry] + column_shift
                left = (replica * at_rows.shape[1] + row) * width
                right = (replica * at_columns.shape[1] + column) * width
                for head in range(heads):
                    start, lanes = head * head_width, simd.zeros(8)
                    for i in range(start, start + tail_start, 8):
                        at_row = simd.load(lanes, at_rows, left + i)
                        summed = simd.multiply_add(_ONE, at_row, simd.load(lanes, at_columns, right + i))
                        leaky = simd.maximum(summed, simd.multiply_add(_SLOPE, summed, simd.zeros(8)))
                        lanes = simd.multiply_add(leaky, simd.load(lanes, vector, replica * width + i), lanes)
                    total = simd.sum_lanes(lanes) if tail_start else _ZERO
                    for i in range(tail_start, head_width):
                        value = at_rows[replica, row, start + i] + at_columns[replica, column, start + i]
                        total += max(value, _SLOPE * value) * vector[replica, head, i]
                    out[replica, entry + entry_shift, head] = total


@kernel
def _backpropagate_additive_scores(
    blocks: Blocks, ids: np.ndarray, at_rows: np.ndarray, at_columns: np.ndarray, vector: np.ndarray, grad: np.ndarray,
    grad_rows: np.ndarray, grad_columns: np.ndarray, grad_vector: np.ndarray,
) -> None:  # fmt: skip
    indices, (_, heads, head_width), width = blocks[1], vector.shape, at_rows.shape[2]
    grad_rows[:], grad_columns[:], grad_vector[:] = 0, 0, 0
    grad_hidden = np.empty(width, np.float32)
    for replica in range(len(ids)):
        spans = compute_row_spans(blocks, ids[replica])
        weights, sums = vector[replica].ravel(), grad_vector[replica].ravel()
        for row in range(len(spans)):
            first, end, column_shift, entry_shift = spans[row]
            for entry in range(first, end):
                column = np.uintp(indices[entry] + column_shift)
                for head in range(heads):
                    grad_score = grad[replica, entry + entry_shift, head]
                    for i in range(np.uintp(head * head_width), np.uintp((head + 1) * head_width)):
                        grad_hidden[i] = grad_score
                # LLVM vectorises only short loops with one store each.
                for i in range(width):
                    value = at_rows[replica, row, i] + at_columns[replica, column, i]
                    grad_hidden[i] *= _ONE if value > 0 else _SLOPE
                    sums[i] += grad_hidden[i] * value
                for i in range(width):
                    grad_rows[replica, row, i] += grad_hidden[i] * weights[i]
                for i in range(width):
                    grad_columns[replica, column, i] += grad_hidden[i] * weights[i]


@kernel
def _compute_softmax(blocks: Blocks, ids: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0
    for replica in range(len(ids)):
        spans = compute_row_spans(blocks, ids[replica])
        for row in range(len(spans)):
            first, end = np.uintp(spans[row, 0] + spans[row, 3]), np.uintp(spans[row, 1] + spans[row, 3])
            for head in range(scores.shape[2]):
                maximum, total = np.float32(-np.inf), _ZERO
                for entry in range(first, end):
                    maximum = max(maximum, scores[replica, entry, head])
                for entry in range(first, end):
                    out[replica, entry, head] = math.exp(scores[replica, entry, head] - maximum)
                    total += out[replica, entry, head]
                inverse = _ONE / total
                for entry in range(first, end):
                    out[replica, entry, head] *= inverse


@kernel
def _backpropagate_softmax(
    blocks: Blocks, ids: np.ndarray, weights: np.ndarray, grad: np.ndarray, out: np.ndarray
) -> None:
    out[:] = 0
    for replica in range(len(ids)):
        spans = compute_row_spans(blocks, ids[replica])
        for row in range(len(spans)):
            first, end = np.uintp(spans[row, 0] + spans[row, 3]), np.uintp(spans[row, 1] + spans[row, 3])
            for head in range(weights.shape[2]):
                mean = _ZERO
                for entry in range(first, end):
                    mean += weights[replica, entry, head] * grad[replica, entry, head]
                for entry in range(first, end):
                    out[replica, entry, head] = weights[replica, entry, head] * (grad[replica, entry, head] - mean)


@kernel
def _sample_gumbel(keys: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    out = np.zeros((len(keys), size, 1), np.float32)
    for replica, count in enumerate(counts):
        for i in range(count):
            uniform = hashing.to_open_uniform(hashing.generate_random_bits(i, keys[replica, 0], keys[replica, 1]))
            out[replica, i, 0] = -math.log(np.float32(-math.log(uniform)))
    return out
