"""``unit_relu`` and ``standardize_rows``, which normalise each row, and their gradients."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.layout import BatchLayout
from lvngsl.ops.normalization import MIN_NORM, standardize_rows, unit_relu
from lvngsl.ops.numba.buffers import allocate_buffer, to_numpy
from lvngsl.ops.numba.compilation import kernel, subroutine
from lvngsl.ops.numba.pointers import Pointer, fill_zeros, to_pointer

_ZERO = np.float32(0)


@unit_relu.override("numba")
def _unit_relu(rows: BatchLayout, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return _UnitRelu.apply(x, scale, shift, rows.counts)


@standardize_rows.override("numba")
def _standardize_rows(rows: BatchLayout, x: Tensor, epsilon: float) -> Tensor:
    return _StandardizeRows.apply(x, rows.counts, float(epsilon))


class _UnitRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, counts: np.ndarray) -> Tensor:
        (out, result), (factors, inverse_norms) = allocate_buffer(*x.shape), allocate_buffer(*x.shape[:2], 1)
        _compute_unit_relu(counts, to_numpy(x), to_numpy(scale), to_numpy(shift), result, inverse_norms)
        ctx.counts = counts
        ctx.save_for_backward(x, scale, out, factors)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
        x, scale, *_ = saved = tuple(map(to_numpy, ctx.saved_tensors))
        grads, results = zip(*(allocate_buffer(*like.shape) for like in (x, scale, scale)), strict=True)
        _backpropagate_unit_relu(ctx.counts, saved, to_numpy(grad), results)
        return *grads, None


class _StandardizeRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, counts: np.ndarray, epsilon: float) -> Tensor:
        (out, result), ctx.counts, ctx.factors = allocate_buffer(*x.shape), counts, np.empty(x.shape[:2], np.float32)
        _compute_standardized_rows(counts, to_numpy(x), epsilon, result, ctx.factors)
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        out, (grad_x, result) = to_numpy(ctx.saved_tensors[0]), allocate_buffer(*grad.shape)
        _backpropagate_standardized_rows(ctx.counts, out, ctx.factors, to_numpy(grad), result)
        return grad_x, None, None


@subroutine(reorders_sums=True)
def _compute_sum(x: Pointer, count: int) -> np.float32:
    total = _ZERO
    for i in range(count):
        total += x[i]
    return total


@subroutine(reorders_sums=True)
def _compute_dot(left: Pointer, right: Pointer, count: int) -> np.float32:
    total = _ZERO
    for i in range(count):
        total += left[i] * right[i]
    return total


@kernel
def _compute_unit_relu(
    counts: np.ndarray, x: np.ndarray, scale: np.ndarray, shift: np.ndarray, out: np.ndarray, factors: np.ndarray
) -> None:
    """``factors`` receives the reciprocal of each row's norm."""
    _, size, width = x.shape
    for replica, count in enumerate(counts):
        scales, shifts = to_pointer(scale) + replica * width, to_pointer(shift) + replica * width
        for row in range(count):
            start = (replica * size + row) * width
            values, result = to_pointer(x) + start, to_pointer(out) + start
            for i in range(width):
                value = values[i] * scales[i] + shifts[i]
                result[i] = _ZERO if value < 0 else value
            norm = math.sqrt(_compute_dot(result, result, width))
            factors[replica, row, 0] = factor = np.float32(1 / max(norm, MIN_NORM))
            for i in range(width):
                result[i] *= factor
        fill_zeros(to_pointer(out) + (replica * size + count) * width, (size - count) * width)


@kernel
def _backpropagate_unit_relu(
    counts: np.ndarray, saved: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray], grad: np.ndarray,
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:  # fmt: skip
    (x, scale, out, factors), (grad_x, grad_scale, grad_shift) = saved, results
    _, size, width = x.shape
    for replica, count in enumerate(counts):
        scales, scale_sums, shift_sums = to_pointer(scale) + replica * width, np.zeros(width), np.zeros(width)
        for row in range(count):
            start = (replica * size + row) * width
            values, outputs = to_pointer(x) + start, to_pointer(out) + start
            grads, result = to_pointer(grad) + start, to_pointer(grad_x) + start
            projection, factor = _compute_dot(grads, outputs, width), factors[replica, row, 0]
            for i in range(width):
                result[i] = factor * (grads[i] - projection * outputs[i]) * np.float32(outputs[i] > 0)
            for i in range(width):
                scale_sums[i] += np.float64(result[i]) * values[i]
                shift_sums[i] += result[i]
            for i in range(width):
                result[i] *= scales[i]
        for i in range(width):
            grad_scale[replica, 0, i], grad_shift[replica, 0, i] = scale_sums[i], shift_sums[i]
        fill_zeros(to_pointer(grad_x) + (replica * size + count) * width, (size - count) * width)


@kernel
def _compute_standardized_rows(
    counts: np.ndarray, x: np.ndarray, epsilon: float, out: np.ndarray, factors: np.ndarray
) -> None:
    """``factors`` receives the reciprocal of each row's standard deviation."""
    _, size, width = x.shape
    for replica, count in enumerate(counts):
        for row in range(count):
            start = (replica * size + row) * width
            values, result = to_pointer(x) + start, to_pointer(out) + start
            mean = _compute_sum(values, width) / np.float32(width)
            for i in range(width):
                result[i] = values[i] - mean
            variance = _compute_dot(result, result, width) / np.float32(width)
            factors[replica, row] = factor = np.float32(1) / np.sqrt(variance + np.float32(epsilon))
            for i in range(width):
                result[i] *= factor
        fill_zeros(to_pointer(out) + (replica * size + count) * width, (size - count) * width)


@kernel
def _backpropagate_standardized_rows(
    counts: np.ndarray, out: np.ndarray, factors: np.ndarray, grad: np.ndarray, grad_x: np.ndarray
) -> None:
    _, size, width = out.shape
    for replica, count in enumerate(counts):
        for row in range(count):
            start, factor = (replica * size + row) * width, factors[replica, row]
            outputs, grads, result = to_pointer(out) + start, to_pointer(grad) + start, to_pointer(grad_x) + start
            mean = _compute_sum(grads, width) / np.float32(width)
            projection = _compute_dot(grads, outputs, width) / np.float32(width)
            for i in range(width):
                result[i] = factor * (grads[i] - mean - projection * outputs[i])
        fill_zeros(to_pointer(grad_x) + (replica * size + count) * width, (size - count) * width)
