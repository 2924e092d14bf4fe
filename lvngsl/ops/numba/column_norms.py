"""Batch norm, and its two parts on their own: the moments of each column, and ``scale_shift``."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.activation import Activation
from lvngsl.ops.layout import BatchLayout
from lvngsl.ops.normalization import EPSILON, MOMENTUM, compute_batch_norm, compute_scale_shift, moments
from lvngsl.ops.numba.activation import EncodedActivation, apply_activation, backpropagate_activation, encode_activation
from lvngsl.ops.numba.buffers import allocate_tensor, get_addresses, get_workspace
from lvngsl.ops.numba.compilation import kernel, subroutine
from lvngsl.ops.numba.pointers import Address, Pointer, fill_zeros, reinterpret, to_pointer
from lvngsl.ops.tensors import set_tensor_metadata

Shape = tuple[int, int]
"""The padded row count and the width."""

_CHUNK_SIZE = 32
"""The number of rows that stay in the L1 cache between the arithmetic and the activation."""
_ONE, _EPSILON, _MOMENTUM = map(np.float32, (1, EPSILON, MOMENTUM))


@moments.override("numba")
def _moments(rows: BatchLayout, x: Tensor) -> tuple[Tensor, Tensor]:
    return _Moments.apply(x.contiguous(), rows.counts)


@compute_scale_shift.override("numba")
def _scale_shift(rows: BatchLayout, x: Tensor, scale: Tensor, shift: Tensor, activation: Activation) -> Tensor:
    out = _ScaleShift.apply(
        x.contiguous(), scale.contiguous(), shift.contiguous(), rows.counts, encode_activation(activation)
    )
    return set_tensor_metadata(out, "is_relu_output", activation.nonlinearity == "relu")


@compute_batch_norm.override("numba")
def _batch_norm(
    rows: BatchLayout, x: Tensor, weight: Tensor, bias: Tensor, running: tuple[Tensor, Tensor], is_training: bool,
    activation: Activation,
) -> Tensor:  # fmt: skip
    if not (running[0].is_contiguous() and running[1].is_contiguous()):  # the kernel updates them in place
        return compute_batch_norm.portable_form(rows, x, weight, bias, running, is_training, activation)
    settings = rows.counts, encode_activation(activation), is_training
    out = _BatchNorm.apply(x.contiguous(), weight.contiguous(), bias.contiguous(), running, settings)
    return set_tensor_metadata(out, "is_relu_output", activation.nonlinearity == "relu")


class _Moments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, counts: np.ndarray) -> tuple[Tensor, Tensor]:
        mean, variance = (allocate_tensor(len(x), 1, x.shape[2]) for _ in range(2))
        tensors = [x, get_workspace(4 * x.shape[2]), mean, variance]
        _compute_all_moments(counts, tuple(x.shape[1:]), get_addresses(tensors))
        ctx.counts = counts
        ctx.save_for_backward(x, mean)
        return mean, variance

    @staticmethod
    def backward(ctx: Any, grad_mean: Tensor, grad_variance: Tensor) -> tuple[Tensor, None]:
        x, mean = ctx.saved_tensors
        tensors = [x, mean, grad_mean.contiguous(), grad_variance.contiguous(), torch.zeros_like(x)]
        _backpropagate_all_moments(ctx.counts, tuple(x.shape[1:]), get_addresses(tensors))
        return tensors[-1], None


class _ScaleShift(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, counts: np.ndarray, activation: EncodedActivation
    ) -> Tensor:
        out, ctx.arguments = allocate_tensor(*x.shape), (counts, activation, tuple(x.shape[1:]))
        _compute_all_scale_shifts(*ctx.arguments, get_addresses([x, scale, shift, out]))
        ctx.save_for_backward(x, scale, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
        x, scale, _ = saved = ctx.saved_tensors
        grad, results = grad.contiguous(), [allocate_tensor(*like.shape) for like in (x, scale, scale)]
        _backpropagate_all_scale_shifts(*ctx.arguments, get_addresses([*saved, grad, *results]))
        return *results, None, None


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, running: Any, settings: Any) -> Tensor:
        replica_count, size, width = x.shape
        out, statistics = allocate_tensor(replica_count, size, width), allocate_tensor(replica_count, 4, width)
        ctx.arguments, ctx.statistics = (*settings, (size, width)), statistics
        tensors = [x, weight, bias, *running, statistics, out, get_workspace(4 * width)]
        _compute_batch_norm(*ctx.arguments, get_addresses(tensors))
        ctx.save_for_backward(x, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
        (x, out), grad, (replica_count, _, width) = ctx.saved_tensors, grad.contiguous(), grad.shape
        results = [allocate_tensor(*x.shape), *(allocate_tensor(replica_count, 1, width) for _ in range(2))]
        scratch = get_workspace(2 * width)
        _backpropagate_batch_norm(*ctx.arguments, get_addresses([x, ctx.statistics, out, grad, *results, scratch]))
        return *results, None, None


@subroutine(has_disjoint_pointers=True)
def _compute_moments(x: Pointer, count: int, width: int, scratch: Pointer, mean: Pointer, variance: Pointer) -> None:
    """Sum the differences from the first row, four rows at a time. ``scratch`` holds ``4 * width`` floats."""
    sums = reinterpret(scratch, np.float64)
    fill_zeros(sums, 2 * width)
    for row in range(count, 0, -4):  # the first row, whose differences are 0, fills the last group
        first, second, third = (row - 1) * width, max(row - 2, 0) * width, max(row - 3, 0) * width
        fourth = max(row - 4, 0) * width
        for i in range(width):
            a, b, c, d = x[first + i] - x[i], x[second + i] - x[i], x[third + i] - x[i], x[fourth + i] - x[i]
            sums[i] += (a + b) + (c + d)
            sums[width + i] += a * a + b * b + c * c + d * d
    for i in range(width):
        average = sums[i] / max(count, 1)
        mean[i] = x[i] + average if count else 0
        variance[i] = max(sums[width + i] / max(count, 1) - average * average, 0.0)


@subroutine(has_disjoint_pointers=True)
def _add_moment_gradients(
    x: Pointer, count: int, width: int, mean: Pointer, grad_mean: Pointer, grad_variance: Pointer, grad_x: Pointer
) -> None:
    inverse_count = np.float32(1 / max(count, 1))
    for row in range(count - 1, -1, -1):  # the previous pass left its last rows in the cache
        for i in range(width):
            half_term = grad_variance[i] * (x[row * width + i] - mean[i])
            grad_x[row * width + i] += inverse_count * (grad_mean[i] + half_term + half_term)


@subroutine(has_disjoint_pointers=True)
def _apply_scale_shift(
    x: Pointer, count: int, shape: Shape, scale: Pointer, shift: Pointer, activation: EncodedActivation, replica: int,
    out: Pointer,
) -> None:  # fmt: skip
    size, width = shape
    for start in range(0, count, _CHUNK_SIZE):
        end = min(start + _CHUNK_SIZE, count)
        for row in range(start, end):
            for i in range(width):
                out[row * width + i] = x[row * width + i] * scale[i] + shift[i]
        apply_activation(out + start * width, (end - start) * width, start * width, activation, replica)
    fill_zeros(out + count * width, (size - count) * width)


@subroutine
def _backpropagate_scale_shift(
    saved: tuple[Pointer, Pointer, Pointer], grad: Pointer, count: int, shape: Shape, activation: EncodedActivation,
    replica: int, results: tuple[Pointer, Pointer, Pointer],
) -> None:  # fmt: skip
    (x, scale, out), (grad_x, grad_scale, grad_shift), (size, width) = saved, results, shape
    fill_zeros(grad_scale, width)
    fill_zeros(grad_shift, width)
    for start in range(0, count, _CHUNK_SIZE):
        end, first = min(start + _CHUNK_SIZE, count), start * width
        element_count = (end - start) * width
        backpropagate_activation(grad + first, out + first, element_count, first, activation, replica, grad_x + first)
        for row in range(start, end):
            for i in range(width):
                grad_hidden = grad_x[row * width + i]
                grad_scale[i] += grad_hidden * x[row * width + i]
                grad_shift[i] += grad_hidden
                grad_x[row * width + i] = grad_hidden * scale[i]
    fill_zeros(grad_x + count * width, (size - count) * width)


@kernel
def _compute_all_moments(counts: np.ndarray, shape: Shape, addresses: tuple[Address, ...]) -> None:
    (size, width), (x, scratch, mean, variance) = shape, addresses
    for replica, count in enumerate(counts):
        rows, vector = replica * size * width, replica * width
        _compute_moments(
            to_pointer(x) + rows,
            count,
            width,
            to_pointer(scratch),
            to_pointer(mean) + vector,
            to_pointer(variance) + vector,
        )


@kernel
def _backpropagate_all_moments(counts: np.ndarray, shape: Shape, addresses: tuple[Address, ...]) -> None:
    (size, width), (x, mean, grad_mean, grad_variance, grad_x) = shape, addresses
    for replica, count in enumerate(counts):
        rows, vector = replica * size * width, replica * width
        _add_moment_gradients(
            to_pointer(x) + rows, count, width, to_pointer(mean) + vector, to_pointer(grad_mean) + vector,
            to_pointer(grad_variance) + vector, to_pointer(grad_x) + rows,
        )  # fmt: skip


@kernel
def _compute_all_scale_shifts(
    counts: np.ndarray, activation: EncodedActivation, shape: Shape, addresses: tuple[Address, ...]
) -> None:
    (size, width), (x, scale, shift, out) = shape, addresses
    for replica, count in enumerate(counts):
        rows, vector = replica * size * width, replica * width
        scales, shifts = to_pointer(scale) + vector, to_pointer(shift) + vector
        _apply_scale_shift(
            to_pointer(x) + rows, count, shape, scales, shifts, activation, replica, to_pointer(out) + rows
        )


@kernel
def _backpropagate_all_scale_shifts(
    counts: np.ndarray, activation: EncodedActivation, shape: Shape, addresses: tuple[Address, ...]
) -> None:
    (size, width), (x, scale, out, grad, grad_x, grad_scale, grad_shift) = shape, addresses
    for replica, count in enumerate(counts):
        rows, vector = replica * size * width, replica * width
        saved = to_pointer(x) + rows, to_pointer(scale) + vector, to_pointer(out) + rows
        results = to_pointer(grad_x) + rows, to_pointer(grad_scale) + vector, to_pointer(grad_shift) + vector
        _backpropagate_scale_shift(saved, to_pointer(grad) + rows, count, shape, activation, replica, results)


@kernel
def _compute_batch_norm(
    counts: np.ndarray, activation: EncodedActivation, is_training: bool, shape: Shape, addresses: tuple[Address, ...]
) -> None:
    size, width = shape
    for replica in range(len(counts)):
        rows, vector, count = replica * size * width, replica * width, counts[replica]
        x, out = to_pointer(addresses[0]) + rows, to_pointer(addresses[6]) + rows
        weight, bias = to_pointer(addresses[1]) + vector, to_pointer(addresses[2]) + vector
        running_mean, running_variance = to_pointer(addresses[3]) + vector, to_pointer(addresses[4]) + vector
        mean, variance, scale, shift = _get_statistics(to_pointer(addresses[5]) + 4 * vector, width)
        if is_training:
            _compute_moments(x, count, width, to_pointer(addresses[7]), mean, variance)
        correction = np.float32(count / max(count - 1, 1))
        for i in range(width):
            if not is_training:
                mean[i], variance[i] = running_mean[i], running_variance[i]
            elif count > 1:
                running_mean[i] += _MOMENTUM * (mean[i] - running_mean[i])
                running_variance[i] += _MOMENTUM * (variance[i] * correction - running_variance[i])
            scale[i] = weight[i] / np.sqrt(variance[i] + _EPSILON)
            shift[i] = bias[i] - mean[i] * scale[i]
        _apply_scale_shift(x, count, shape, scale, shift, activation, replica, out)


@kernel
def _backpropagate_batch_norm(
    counts: np.ndarray, activation: EncodedActivation, is_training: bool, shape: Shape, addresses: tuple[Address, ...]
) -> None:
    size, width = shape
    grad_mean, grad_variance = to_pointer(addresses[7]), to_pointer(addresses[7]) + width
    for replica in range(len(counts)):
        rows, vector, count = replica * size * width, replica * width, counts[replica]
        x, out = to_pointer(addresses[0]) + rows, to_pointer(addresses[2]) + rows
        mean, variance, scale, _ = _get_statistics(to_pointer(addresses[1]) + 4 * vector, width)
        grad, grad_x = to_pointer(addresses[3]) + rows, to_pointer(addresses[4]) + rows
        grad_weight, grad_bias = to_pointer(addresses[5]) + vector, to_pointer(addresses[6]) + vector
        results = grad_x, grad_weight, grad_bias
        _backpropagate_scale_shift((x, scale, out), grad, count, shape, activation, replica, results)
        for i in range(width):
            grad_scale, inverse_variance = grad_weight[i] - mean[i] * grad_bias[i], _ONE / (variance[i] + _EPSILON)
            grad_weight[i], grad_mean[i] = grad_scale * np.sqrt(inverse_variance), -grad_bias[i] * scale[i]
            grad_variance[i] = np.float32(-0.5) * grad_scale * scale[i] * inverse_variance
        if is_training:
            _add_moment_gradients(x, count, width, mean, grad_mean, grad_variance, grad_x)


@subroutine
def _get_statistics(statistics: Pointer, width: int) -> tuple[Pointer, Pointer, Pointer, Pointer]:
    """Return the mean, variance, scale and shift that batch norm saves for one replica."""
    return statistics, statistics + width, statistics + 2 * width, statistics + 3 * width
