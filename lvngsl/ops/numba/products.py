"""``x @ weight`` and its gradients, each by the cheapest method for one replica's operands.

The methods are BLAS, skipping the zeros of ``x``, and skipping the zeros of the output's gradient. The choice depends
only on that replica's values, so its rounding does not depend on the stack.
"""

from typing import NamedTuple

import numpy as np

from lvngsl.ops.numba import sparse_matmul
from lvngsl.ops.numba.blas import gemm
from lvngsl.ops.numba.compilation import subroutine
from lvngsl.ops.numba.pointers import Pointer, copy_rows, fill_zeros, reinterpret, to_pointer
from lvngsl.ops.numba.prefetching import QUEUE_SIZE
from lvngsl.ops.numba.sparse_matmul import TILE, Shape

_SKIPPED, _BLAS, _SPARSE_INPUT, _SPARSE_GRADIENT = range(4)
# Costs are in units of a sparse product whose factor has no zeros.
_BLAS_COST, _SAMPLED_COST = 0.75, 1.4
_PACKING_ROWS, _TRANSPOSING_ROWS = 4, 32
"""Preparing a weight costs as much as multiplying it with this many rows."""


class Product(NamedTuple):
    """A replica's weight, prepared for the forward or the backward pass."""

    weight: Pointer
    depth: int
    width: int
    method: int
    """The method for the output or, in the backward pass, for the gradient of ``x``."""
    weight_method: int
    """The method for the gradient of the weight."""
    tiles: Pointer
    sums: Pointer
    """The gradient of the weight, in the layout of ``weight_method``."""
    queue: Pointer
    """The memory to prefetch during sparse products. Scratch memory for one tile and two sets of masks follows it."""


@subroutine(is_inlined=True)
def _count_tile_elements(depth: int, width: int) -> int:
    """Return a size that holds the tiles of a weight or of its transpose."""
    return (depth // TILE + 1) * (width // TILE + 1) * TILE * TILE


def count_memory_elements(depth: int, width: int) -> int:
    """Return the size of a ``Product``'s ``memory``, a multiple of 16. Without a weight, ``depth`` is 0."""
    tile_size = _count_tile_elements(depth, width)
    return 2 * tile_size + QUEUE_SIZE + TILE * TILE + 2 * (depth // TILE + width // TILE + 2) * TILE


@subroutine
def _divide_memory(memory: Pointer, depth: int, width: int) -> tuple[Pointer, Pointer, Pointer]:
    """Return the tiles, the sums and an empty queue."""
    tile_size = _count_tile_elements(depth, width)
    fill_zeros(memory + 2 * tile_size, QUEUE_SIZE)
    return memory, memory + tile_size, memory + 2 * tile_size


@subroutine(is_inlined=True)
def _get_masks(queue: Pointer) -> Pointer:
    return reinterpret(queue + (QUEUE_SIZE + TILE * TILE), np.int64)


@subroutine
def _estimate_cost(x: Pointer, shape: Shape, setup_rows: int, queue: Pointer) -> float:
    """Return the cost of a product that skips the zeros of ``x``, or 1e9 if ``x`` is null or the width too small."""
    row_count, depth, width = shape
    if not x or not row_count or width < TILE:
        return 1e9
    if depth <= TILE // 2:  # BLAS is slow on so few columns
        return 0.0
    padding_factor = ((width - 1) // TILE + 1) * TILE / width
    return (
        sparse_matmul.estimate_density(x, row_count, depth, _get_masks(queue)) * padding_factor + setup_rows / row_count
    )


@subroutine
def prepare_forward(x: Pointer, weight: Pointer, shape: Shape, memory: Pointer) -> Product:
    """``shape`` is (rows of ``x``, depth, width). A null ``weight`` gives a product that must not be used."""
    _, depth, width = shape
    (tiles, sums, queue), method = _divide_memory(memory, depth * bool(weight), width), _BLAS
    if weight and _estimate_cost(x, shape, _PACKING_ROWS, queue) < _BLAS_COST:
        sparse_matmul.pack_tiles(weight, depth, width, tiles)
        method = _SPARSE_INPUT
    return Product(weight, depth, width, method, _SKIPPED, tiles, sums, queue)


@subroutine
def multiply(product: Product, x: Pointer, row_count: int, initial: Pointer, initial_stride: int, out: Pointer) -> None:
    """Compute ``out = initial + x @ weight``. ``initial`` may be ``out`` or null."""
    if product.method == _SPARSE_INPUT:
        (_, depth, width, _, _, tiles, _, queue), masks = product, _get_masks(product.queue)
        for row in range(0, row_count, TILE):
            rows, count = x + row * depth, min(row_count - row, TILE)
            sparse_matmul.find_nonzeros(rows, count, depth, depth, masks)
            addend, result = initial + row * initial_stride, out + row * width
            sparse_matmul.multiply(rows, masks, tiles, (count, depth, width), addend, initial_stride, result, queue)
        return
    if initial:
        copy_rows(initial, initial_stride, row_count, product.width, out)
    gemm("NN", x, product.weight, out, (row_count, product.depth, product.width), bool(initial))


@subroutine
def _transpose(matrix: Pointer, row_count: int, width: int, out: Pointer) -> None:
    for start in range(0, row_count, 8):  # 8 rows stay in the L1 cache even if they map to one set
        for column in range(width):
            for row in range(start, min(start + 8, row_count)):
                out[column * row_count + row] = matrix[row * width + column]


@subroutine
def prepare_backward(
    x: Pointer, weight: Pointer, shape: Shape, grad_pattern: Pointer, needs_x: bool,
    may_skip_zeros: bool, grad_weight: Pointer, memory: Pointer,
) -> Product:  # fmt: skip
    """``grad_pattern`` is null, or has zeros where the output's gradient has.

    With ``may_skip_zeros``, the gradient of ``x`` may be left at 0 wherever ``x`` is 0.
    """
    row_count, depth, width = shape
    tiles, sums, queue = _divide_memory(memory, depth * bool(weight), width)
    if not weight:
        return Product(weight, depth, width, _SKIPPED, _SKIPPED, tiles, sums, queue)
    input_cost = _estimate_cost(x, shape, _PACKING_ROWS, queue)
    gradient_cost = _estimate_cost(grad_pattern, (row_count, width, depth), _TRANSPOSING_ROWS, queue)
    cost, fallback = (gradient_cost, _SPARSE_GRADIENT) if gradient_cost < _BLAS_COST else (_BLAS_COST, _BLAS)
    method = (_SPARSE_INPUT if may_skip_zeros and _SAMPLED_COST * input_cost < cost else fallback) * needs_x
    weight_method = (_SPARSE_INPUT if input_cost < cost else fallback) * bool(grad_weight)

    if method == _SPARSE_INPUT:
        sparse_matmul.pack_tiles(weight, depth, width, tiles)
    elif method == _SPARSE_GRADIENT:
        _transpose(weight, depth, width, sums)
        sparse_matmul.pack_tiles(sums, width, depth, tiles)
    if weight_method == _SPARSE_INPUT:
        fill_zeros(sums, depth * ((width - 1) // TILE + 1) * TILE)
    elif weight_method == _SPARSE_GRADIENT:
        fill_zeros(sums, width * ((depth - 1) // TILE + 1) * TILE)
    else:
        sums = grad_weight
        fill_zeros(sums, depth * width)
    return Product(weight, depth, width, method, weight_method, tiles, sums, queue)


@subroutine
def backpropagate(
    product: Product, x: Pointer, grad: Pointer, row_count: int, grad_x: Pointer, accumulates: bool
) -> None:
    """Add these rows' terms to the weight's gradient, and write ``grad_x``, or add to it if ``accumulates``."""
    weight, depth, width, method, weight_method, tiles, sums, queue = product
    if method == _BLAS:
        gemm("NT", grad, weight, grad_x, (row_count, width, depth), accumulates)
    if weight_method == _BLAS:
        gemm("TN", x, grad, sums, (depth, row_count, width), True)
    scratch, input_masks = queue + QUEUE_SIZE, _get_masks(queue)
    grad_masks = input_masks + (depth // TILE + 1) * TILE
    for row in range(0, row_count, TILE):
        count = min(row_count - row, TILE)
        inputs, grads, result = x + row * depth, grad + row * width, grad_x + row * depth
        shape, transposed_shape = (count, depth, width), (count, width, depth)
        if (method == _SPARSE_INPUT) | (weight_method == _SPARSE_INPUT):
            sparse_matmul.find_nonzeros(inputs, count, depth, depth, input_masks)
        if (method == _SPARSE_GRADIENT) | (weight_method == _SPARSE_GRADIENT):
            sparse_matmul.find_nonzeros(grads, count, width, width, grad_masks)
        if method == _SPARSE_INPUT:
            fill_zeros(result, 0 if accumulates else count * depth)
            sparse_matmul.add_sampled_product(grads, tiles, shape, input_masks, result, queue)
        elif method == _SPARSE_GRADIENT:
            addend = result if accumulates else to_pointer(0)
            sparse_matmul.multiply(grads, grad_masks, tiles, transposed_shape, addend, depth, result, queue)
        if weight_method == _SPARSE_INPUT:
            sparse_matmul.add_transposed_product(inputs, input_masks, grads, shape, sums, scratch, queue)
        elif weight_method == _SPARSE_GRADIENT:
            sparse_matmul.add_transposed_product(grads, grad_masks, inputs, transposed_shape, sums, scratch, queue)


@subroutine
def finish_backward(product: Product, grad_weight: Pointer) -> None:
    """Write the gradient that the calls of ``backpropagate`` have summed."""
    if product.weight_method == _SPARSE_INPUT:
        sparse_matmul.unpack_tiles(product.sums, product.depth, product.width, grad_weight)
    elif product.weight_method == _SPARSE_GRADIENT:
        sparse_matmul.unpack_tiles(product.sums, product.width, product.depth, product.tiles)
        _transpose(product.tiles, product.width, product.depth, grad_weight)
