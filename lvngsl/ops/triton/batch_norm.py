"""Batch norm's arithmetic on one vector per replica, in one launch per direction."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from lvngsl.ops import normalization
from lvngsl.ops.layout import BatchLayout
from lvngsl.ops.triton.launch import count_blocks, launch
from lvngsl.ops.triton.layout import get_counts

_MOMENTUM, _EPSILON = tl.constexpr(normalization.MOMENTUM), tl.constexpr(normalization.EPSILON)
_BLOCK_SIZE = 256


@normalization.compute_coefficients.override("triton")
def _compute_coefficients(
    rows: BatchLayout, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor,
    running: tuple[Tensor, Tensor] | None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    vectors = (tensor.contiguous() for tensor in (mean, variance, weight, bias))
    return _Coefficients.apply(*vectors, (*running, get_counts(rows)) if running else (None, None, None))


class _Coefficients(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor, running: tuple[Any, ...]
    ) -> tuple[Tensor, ...]:
        ctx.save_for_backward(mean, variance, weight)
        return _launch_on_vectors(_coefficients_kernel, mean, variance, weight, bias, *running, output_count=2)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_scale: Tensor, grad_shift: Tensor) -> tuple[Tensor | None, ...]:
        arguments = *ctx.saved_tensors, grad_scale.contiguous(), grad_shift.contiguous()
        return *_launch_on_vectors(_coefficients_backward_kernel, *arguments, output_count=3), grad_shift, None


def _launch_on_vectors(kernel: Any, mean: Tensor, *arguments: Any, output_count: int) -> tuple[Tensor, ...]:
    outputs, size = tuple(torch.empty_like(mean) for _ in range(output_count)), mean.numel()
    grid = (count_blocks(size, _BLOCK_SIZE),)
    launch(kernel, grid, mean, *arguments, *outputs, size, WIDTH=mean.shape[2], BLOCK_SIZE=_BLOCK_SIZE)
    return outputs


@triton.jit
def _update_running(running, indices, value, mask):
    old = tl.load(running + indices, mask, 0.0)
    tl.store(running + indices, old + _MOMENTUM * (value - old), mask)


@triton.jit(do_not_specialize=["size"])
def _coefficients_kernel(
    means, variances, weights, biases, running_means, running_variances, counts, scales, shifts, size,
    WIDTH: tl.constexpr, BLOCK_SIZE: tl.constexpr,
):  # fmt: skip
    indices = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = indices < size
    mean, variance = tl.load(means + indices, mask, 0.0), tl.load(variances + indices, mask, 0.0)
    scale = tl.load(weights + indices, mask, 0.0) / tl.sqrt(variance + _EPSILON)
    tl.store(scales + indices, scale, mask)
    tl.store(shifts + indices, tl.load(biases + indices, mask, 0.0) - mean * scale, mask)
    if counts is not None:
        count = tl.load(counts + indices // WIDTH, mask, 0).to(tl.float32)
        _update_running(running_means, indices, mean, count > 1)
        _update_running(running_variances, indices, variance * count / tl.maximum(count - 1, 1.0), count > 1)


@triton.jit(do_not_specialize=["size"])
def _coefficients_backward_kernel(
    means, variances, weights, grad_scales, grad_shifts, grad_means, grad_variances, grad_weights, size,
    WIDTH: tl.constexpr, BLOCK_SIZE: tl.constexpr,
):  # fmt: skip
    indices = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    mask = indices < size
    factor = 1 / tl.sqrt(tl.load(variances + indices, mask, 0.0) + _EPSILON)
    scale, grad_shift = tl.load(weights + indices, mask, 0.0) * factor, tl.load(grad_shifts + indices, mask, 0.0)
    grad_scale = tl.load(grad_scales + indices, mask, 0.0) - grad_shift * tl.load(means + indices, mask, 0.0)
    tl.store(grad_means + indices, -grad_shift * scale, mask)
    tl.store(grad_variances + indices, -0.5 * grad_scale * scale * factor * factor, mask)
    tl.store(grad_weights + indices, grad_scale * factor, mask)
