"""The parts of batch and layer normalisation that read every row."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from lvngsl.ops import normalization
from lvngsl.ops.activation import Activation
from lvngsl.ops.layout import BatchLayout
from lvngsl.ops.normalization import MIN_NORM
from lvngsl.ops.triton.activation import apply_epilogue, choose_tile, encode_activation, load_grad_hidden, sum_partials
from lvngsl.ops.triton.launch import count_blocks, launch
from lvngsl.ops.triton.layout import get_counts

_TILES_PER_CHUNK = 4


@normalization.moments.override("triton")
def _moments(rows: BatchLayout, x: Tensor) -> tuple[Tensor, Tensor]:
    return _Moments.apply(x.contiguous(), get_counts(rows))


@normalization.unit_relu.override("triton")
def _unit_relu(rows: BatchLayout, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return _UnitRelu.apply(x.contiguous(), scale.contiguous(), shift.contiguous(), get_counts(rows))


@normalization.compute_scale_shift.override("triton")
def _scale_shift(rows: BatchLayout, x: Tensor, scale: Tensor, shift: Tensor, activation: Activation) -> Tensor:
    tensors = x.contiguous(), scale.contiguous(), shift.contiguous()
    return _ScaleShift.apply(*tensors, get_counts(rows), encode_activation(rows, activation))


@normalization.standardize_rows.override("triton")
def _standardize_rows(rows: BatchLayout, x: Tensor, epsilon: float) -> Tensor:
    return _StandardizeRows.apply(x.contiguous(), get_counts(rows), float(epsilon))


class _Moments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        (mean,) = _launch_on_chunks(_average_kernel, x, counts, None, sum_count=1)
        (variance,) = _launch_on_chunks(_average_kernel, x, counts, mean, sum_count=1)
        ctx.save_for_backward(x, counts, mean)
        return mean, variance

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_mean: Tensor, grad_variance: Tensor) -> tuple[Tensor, None]:
        x, counts, mean = ctx.saved_tensors
        grad_x, gradients = torch.empty_like(x), (grad_mean.contiguous(), grad_variance.contiguous())
        _launch_on_chunks(_moments_backward_kernel, x, counts, mean, *gradients, grad_x)
        return grad_x, None


class _UnitRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, counts: Tensor) -> Tensor:
        _launch_on_chunks(_unit_relu_kernel, x, counts, scale, shift, MIN_NORM, out := torch.empty_like(x))
        ctx.save_for_backward(x, counts, scale, shift)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, counts, scale, shift = ctx.saved_tensors
        grad_x = torch.empty_like(x)
        arguments = scale, shift, MIN_NORM, grad.contiguous(), grad_x
        return grad_x, *_launch_on_chunks(_unit_relu_backward_kernel, x, counts, *arguments, sum_count=2), None


class _ScaleShift(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, counts: Tensor, activation: dict[str, Any]
    ) -> Tensor:
        _launch_on_chunks(_scale_shift_kernel, x, counts, scale, shift, out := torch.empty_like(x), **activation)
        ctx.activation = activation
        ctx.save_for_backward(x, counts, scale, None if activation["NONLINEARITY"] == "none" else out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, counts, scale, out = ctx.saved_tensors
        grad_x = torch.empty_like(x)
        arguments = x, counts, scale, out, grad.contiguous(), grad_x
        sums = _launch_on_chunks(_scale_shift_backward_kernel, *arguments, sum_count=2, **ctx.activation)
        return grad_x, *sums, None, None


class _StandardizeRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, counts: Tensor, epsilon: float) -> Tensor:
        _launch_on_chunks(_standardize_kernel, x, counts, epsilon, None, out := torch.empty_like(x))
        ctx.epsilon = epsilon
        ctx.save_for_backward(x, counts)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        x, counts = ctx.saved_tensors
        _launch_on_chunks(_standardize_kernel, x, counts, ctx.epsilon, grad.contiguous(), grad_x := torch.empty_like(x))
        return grad_x, None, None


def _launch_on_chunks(
    kernel: Any, x: Tensor, counts: Tensor, *arguments: Any, sum_count: int = 0, **options: Any
) -> list[Tensor]:
    """Run one program per chunk of whole rows, and return the kernel's ``sum_count`` sums over the rows."""
    (replica_count, size, width), tile = x.shape, choose_tile(x.shape[2], max_width=1 << 20)
    chunk_size = _TILES_PER_CHUNK * tile["BLOCK_ROWS"]
    grid = count_blocks(size, chunk_size), replica_count
    partials = [x.new_empty(replica_count, grid[0], 1, width) for _ in range(sum_count)]
    launch(kernel, grid, x, counts, *arguments, *partials, size, CHUNK_SIZE=chunk_size, **tile, **options)
    return list(map(sum_partials, partials))


@triton.jit
def _get_tile_indices(start, CHUNK_SIZE: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr):
    """Return a tile's replica, its column of row indices, and its row of column indices."""
    rows = tl.program_id(0) * CHUNK_SIZE + start + tl.arange(0, BLOCK_ROWS)[:, None]
    return tl.program_id(1).to(tl.int64), rows, tl.arange(0, BLOCK_WIDTH)[None, :]


@triton.jit
def _locate_tile(
    start, counts, size,
    WIDTH: tl.constexpr, CHUNK_SIZE: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr,
):  # fmt: skip
    """Return a tile's offsets, the mask of its real elements, and the mask that includes padding rows."""
    replica, rows, columns = _get_tile_indices(start, CHUNK_SIZE, BLOCK_ROWS, BLOCK_WIDTH)
    is_real = (rows < tl.load(counts + replica)) & (columns < WIDTH)
    return (replica * size + rows) * WIDTH + columns, is_real, (rows < size) & (columns < WIDTH)


@triton.jit
def _load_vector(vectors, WIDTH: tl.constexpr, BLOCK_WIDTH: tl.constexpr):
    columns = tl.arange(0, BLOCK_WIDTH)[None, :]
    return tl.load(vectors + tl.program_id(1) * WIDTH + columns, columns < WIDTH, 0.0)


@triton.jit
def _store_partial(partials, tile, WIDTH: tl.constexpr):
    columns, chunk = tl.arange(0, tile.shape[1]), tl.program_id(1).to(tl.int64) * tl.num_programs(0) + tl.program_id(0)
    tl.store(partials + chunk * WIDTH + columns, tl.sum(tile, 0), columns < WIDTH)


@triton.jit(do_not_specialize=["size"])
def _average_kernel(
    x, counts, means, partials, size,
    WIDTH: tl.constexpr, CHUNK_SIZE: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr,
):  # fmt: skip
    """Average ``x`` or, given ``means``, the squared deviations from them."""
    total = tl.zeros((BLOCK_ROWS, BLOCK_WIDTH), tl.float32)
    for start in range(0, CHUNK_SIZE, BLOCK_ROWS):
        elements, is_real, _ = _locate_tile(start, counts, size, WIDTH, CHUNK_SIZE, BLOCK_ROWS, BLOCK_WIDTH)
        tile = tl.load(x + elements, is_real, 0.0)
        if means is not None:
            tile -= _load_vector(means, WIDTH, BLOCK_WIDTH)
            tile = tl.where(is_real, tile * tile, 0.0)
        total += tile
    _store_partial(partials, total / tl.maximum(tl.load(counts + tl.program_id(1)), 1), WIDTH)


@triton.jit(do_not_specialize=["size"])
def _moments_backward_kernel(
    x, counts, means, grad_means, grad_variances, grad_x, size,
    WIDTH: tl.constexpr, CHUNK_SIZE: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr,
):  # fmt: skip
    mean, count = _load_vector(means, WIDTH, BLOCK_WIDTH), tl.maximum(tl.load(counts + tl.program_id(1)), 1)
    offset = _load_vector(grad_means, WIDTH, BLOCK_WIDTH) / count
    coefficient = 2 * _load_vector(grad_variances, WIDTH, BLOCK_WIDTH) / count
    for start in range(0, CHUNK_SIZE, BLOCK_ROWS):
        elements, is_real, is_stored = _locate_tile(start, counts, size, WIDTH, CHUNK_SIZE, BLOCK_ROWS, BLOCK_WIDTH)
        tile = offset + coefficient * (tl.load(x + elements, is_real, 0.0) - mean)
        tl.store(grad_x + elements, tl.where(is_real, tile, 0.0), is_stored)


@triton.jit
def _compute_unit_relu(x, is_real, scale, shift, min_norm):
    """Return the output, and the factor that scaled each row."""
    hidden = x * scale + shift
    hidden = tl.where(~is_real | (hidden <= 0), 0.0, hidden)
    factor = 1 / tl.maximum(tl.sqrt(tl.sum(hidden * hidden, 1, keep_dims=True)), min_norm)
    return hidden * factor, factor


@triton.jit(do_not_specialize=["size"])
def _unit_relu_kernel(
    x, counts, scales, shifts, min_norm, out, size,
    WIDTH: tl.constexpr, CHUNK_SIZE: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr,
):  # fmt: skip
    scale, shift = _load_vector(scales, WIDTH, BLOCK_WIDTH), _load_vector(shifts, WIDTH, BLOCK_WIDTH)
    for start in range(0, CHUNK_SIZE, BLOCK_ROWS):
        elements, is_real, is_stored = _locate_tile(start, counts, size, WIDTH, CHUNK_SIZE, BLOCK_ROWS, BLOCK_WIDTH)
        unit, _ = _compute_unit_relu(tl.load(x + elements, is_real, 0.0), is_real, scale, shift, min_norm)
        tl.store(out + elements, unit, is_stored)


@triton.jit(do_not_specialize=["size"])
def _unit_relu_backward_kernel(
    x, counts, scales, shifts, min_norm, grad, grad_x, scale_partials, shift_partials, size,
    WIDTH: tl.constexpr, CHUNK_SIZE: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr,
):  # fmt: skip
    scale, shift = _load_vector(scales, WIDTH, BLOCK_WIDTH), _load_vector(shifts, WIDTH, BLOCK_WIDTH)
    grad_scale = tl.zeros((BLOCK_ROWS, BLOCK_WIDTH), tl.float32)
    grad_shift = tl.zeros((BLOCK_ROWS, BLOCK_WIDTH), tl.float32)
    for start in range(0, CHUNK_SIZE, BLOCK_ROWS):
        elements, is_real, is_stored = _locate_tile(start, counts, size, WIDTH, CHUNK_SIZE, BLOCK_ROWS, BLOCK_WIDTH)
        tile, grad_unit = tl.load(x + elements, is_real, 0.0), tl.load(grad + elements, is_real, 0.0)
        unit, factor = _compute_unit_relu(tile, is_real, scale, shift, min_norm)
        grad_hidden = tl.where(unit > 0, (grad_unit - unit * tl.sum(grad_unit * unit, 1, keep_dims=True)) * factor, 0.0)
        tl.store(grad_x + elements, grad_hidden * scale, is_stored)
        grad_scale += grad_hidden * tile
        grad_shift += grad_hidden
    _store_partial(scale_partials, grad_scale, WIDTH)
    _store_partial(shift_partials, grad_shift, WIDTH)


@triton.jit(do_not_specialize=["size", "site"])
def _scale_shift_kernel(
    x, counts, scales, shifts, out, size, seeds, steps, rates, site, NONLINEARITY: tl.constexpr,
    WIDTH: tl.constexpr, CHUNK_SIZE: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr,
):  # fmt: skip
    scale, count = _load_vector(scales, WIDTH, BLOCK_WIDTH), tl.load(counts + tl.program_id(1))
    for start in range(0, CHUNK_SIZE, BLOCK_ROWS):
        replica, rows, columns = _get_tile_indices(start, CHUNK_SIZE, BLOCK_ROWS, BLOCK_WIDTH)
        elements, is_real, _ = _locate_tile(start, counts, size, WIDTH, CHUNK_SIZE, BLOCK_ROWS, BLOCK_WIDTH)
        apply_epilogue(
            tl.load(x + elements, is_real, 0.0) * scale, out, replica, rows, columns, count, size,
            shifts, seeds, steps, rates, site, WIDTH, False, NONLINEARITY,
        )  # fmt: skip


@triton.jit(do_not_specialize=["size", "site"])
def _scale_shift_backward_kernel(
    x, counts, scales, out, grad, grad_x, scale_partials, shift_partials, size,
    seeds, steps, rates, site, NONLINEARITY: tl.constexpr,
    WIDTH: tl.constexpr, CHUNK_SIZE: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr,
):  # fmt: skip
    scale, count = _load_vector(scales, WIDTH, BLOCK_WIDTH), tl.load(counts + tl.program_id(1))
    grad_scale = tl.zeros((BLOCK_ROWS, BLOCK_WIDTH), tl.float32)
    grad_shift = tl.zeros((BLOCK_ROWS, BLOCK_WIDTH), tl.float32)
    for start in range(0, CHUNK_SIZE, BLOCK_ROWS):
        replica, rows, columns = _get_tile_indices(start, CHUNK_SIZE, BLOCK_ROWS, BLOCK_WIDTH)
        elements, is_real, is_stored = _locate_tile(start, counts, size, WIDTH, CHUNK_SIZE, BLOCK_ROWS, BLOCK_WIDTH)
        grad_hidden = load_grad_hidden(
            grad, out, replica, rows, columns, count, size, seeds, steps, rates, site, WIDTH, NONLINEARITY
        )
        tl.store(grad_x + elements, tl.where(is_real, grad_hidden * scale, 0.0), is_stored)
        grad_scale += grad_hidden * tl.load(x + elements, is_real, 0.0)
        grad_shift += grad_hidden
    _store_partial(scale_partials, grad_scale, WIDTH)
    _store_partial(shift_partials, grad_shift, WIDTH)


@triton.jit(do_not_specialize=["size"])
def _standardize_kernel(
    x, counts, epsilon, grad, out, size,
    WIDTH: tl.constexpr, CHUNK_SIZE: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr,
):  # fmt: skip
    """Store the standardised rows or, given ``grad``, the gradient of ``x``."""
    for start in range(0, CHUNK_SIZE, BLOCK_ROWS):
        elements, is_real, is_stored = _locate_tile(start, counts, size, WIDTH, CHUNK_SIZE, BLOCK_ROWS, BLOCK_WIDTH)
        tile = tl.load(x + elements, is_real, 0.0)
        tile = tl.where(is_real, tile - tl.sum(tile, 1, keep_dims=True) / WIDTH, 0.0)
        factor = tl.rsqrt(tl.sum(tile * tile, 1, keep_dims=True) / WIDTH + epsilon)
        tile *= factor
        if grad is not None:
            grad_tile = tl.load(grad + elements, is_real, 0.0)
            projection = tile * tl.sum(grad_tile * tile, 1, keep_dims=True)
            tile = factor * (grad_tile - (tl.sum(grad_tile, 1, keep_dims=True) + projection) / WIDTH)
        tl.store(out + elements, tl.where(is_real, tile, 0.0), is_stored)
