"""Matrix products that skip the zeros of one factor, such as those that ReLU and dropout leave.

The other factor is packed into tiles of 64 columns, so that a row of sums stays in registers, and 64 rows of a tile
stay in the L1 cache. It needs at least 64 columns. If their number is no multiple of 64, the first tile has the
remainder and is padded with zeros. Its output then overlaps that of the second tile, which is written after it.

The products take up to 64 rows at a time, with the bit masks that ``find_nonzeros`` writes for them.
"""

from lvngsl.ops.numba import simd
from lvngsl.ops.numba.compilation import subroutine
from lvngsl.ops.numba.pointers import Pointer, copy_elements, fill_zeros
from lvngsl.ops.numba.prefetching import prefetch_step

Shape = tuple[int, int, int]
"""The row count, the depth, which is the width of the sparse matrix, and the width of the tiled one."""

TILE = 64
_SAMPLE_SIZE = 16


@subroutine
def find_nonzeros(x: Pointer, row_count: int, row_stride: int, depth: int, masks: Pointer) -> None:
    """Write the bit masks of up to 64 rows. ``masks[start + row]`` covers the 64 columns from ``start``."""
    for start in range(0, depth, TILE):
        for row in range(row_count):
            segment = simd.load_first(simd.zeros(TILE), x, row * row_stride + start, depth - start)
            masks[start + row] = simd.find_nonzero_lanes(segment)


@subroutine
def estimate_density(x: Pointer, row_count: int, depth: int, masks: Pointer) -> float:
    """Return the fraction of nonzero elements in a few evenly spaced rows. ``masks`` is scratch memory."""
    sample_size, nonzero_count = min(row_count, _SAMPLE_SIZE), 0
    find_nonzeros(x, sample_size, row_count // sample_size * depth, depth, masks)
    for start in range(0, depth, TILE):
        for row in range(sample_size):
            nonzero_count += simd.count_set_bits(masks[start + row])
    return nonzero_count / (sample_size * depth)


@subroutine
def _pack_tile(matrix: Pointer, row_count: int, width: int, end_column: int, tile: Pointer) -> None:
    start = max(end_column - TILE, 0)
    for row in range(row_count):
        simd.store(simd.load_first(simd.zeros(TILE), matrix, row * width + start, end_column - start), tile, row * TILE)


@subroutine
def pack_tiles(matrix: Pointer, row_count: int, width: int, tiles: Pointer) -> None:
    for end in range((width - 1) % TILE + 1, width + 1, TILE):
        _pack_tile(matrix, row_count, width, end, tiles + (end - 1) // TILE * row_count * TILE)


@subroutine
def unpack_tiles(tiles: Pointer, row_count: int, width: int, matrix: Pointer) -> None:
    for end in range((width - 1) % TILE + 1, width + 1, TILE):
        tile, start = tiles + (end - 1) // TILE * row_count * TILE, max(end - TILE, 0)
        for row in range(row_count):
            copy_elements(tile + row * TILE, TILE, matrix + (row * width + start))


@subroutine
def _multiply_tile(
    masks: Pointer, row_count: int, left: Pointer, strides: tuple[int, int], tile: Pointer, initial: Pointer,
    initial_stride: int, out: Pointer, out_stride: int, queue: Pointer,
) -> None:  # fmt: skip
    """Compute ``out = initial + left @ tile`` from the elements of ``left`` that ``masks`` selects."""
    zero = simd.zeros(TILE)
    for row in range(row_count):
        prefetch_step(queue)
        bits, factors = masks[row], left + row * strides[0]
        total = simd.load(zero, initial, row * initial_stride) if initial else zero
        while bits:
            index, bits = simd.count_trailing_zeros(bits), bits & (bits - 1)
            total = simd.multiply_add(factors[index * strides[1]], simd.load(zero, tile, index * TILE), total)
        simd.store(total, out, row * out_stride)


@subroutine
def multiply(
    x: Pointer, masks: Pointer, tiles: Pointer, shape: Shape, initial: Pointer, initial_stride: int, out: Pointer,
    queue: Pointer,
) -> None:  # fmt: skip
    """Compute ``out = initial + x @ tiles``. ``initial`` may be ``out`` or null."""
    row_count, depth, width = shape
    for end in range((width - 1) % TILE + 1, width + 1, TILE):
        tile, column = tiles + (end - 1) // TILE * depth * TILE, max(end - TILE, 0)
        for start in range(0, depth, TILE):
            _multiply_tile(
                masks + start, row_count, x + start, (depth, 1), tile + start * TILE,
                (out if start else initial) + column, width if start else initial_stride, out + column, width, queue,
            )  # fmt: skip


@subroutine
def _transpose_bits(masks: Pointer) -> None:
    """Transpose a 64 x 64 bit matrix in place, by swapping ever smaller off-diagonal blocks."""
    size, low_bits = 32, 0xFFFFFFFF
    while size:
        row = 0
        while row < 64:
            difference = ((masks[row] >> size) ^ masks[row + size]) & low_bits
            masks[row] ^= difference << size
            masks[row + size] ^= difference
            row = (row + size + 1) & ~size
        size >>= 1
        low_bits ^= low_bits << size


@subroutine
def add_transposed_product(
    x: Pointer, masks: Pointer, right: Pointer, shape: Shape, tiles: Pointer, scratch: Pointer, queue: Pointer
) -> None:
    """Compute ``tiles += x.T @ right``, and overwrite ``masks``. ``scratch`` holds 64 rows of a tile."""
    row_count, depth, width = shape
    for start in range(0, depth, TILE):
        fill_zeros(masks + (start + row_count), TILE - row_count)
        _transpose_bits(masks + start)
    for end in range((width - 1) % TILE + 1, width + 1, TILE):
        if width > TILE:
            _pack_tile(right, row_count, width, end, scratch)
        factor = scratch if width > TILE else right
        for start in range(0, depth, TILE):
            sums, sum_count = tiles + ((end - 1) // TILE * depth + start) * TILE, min(depth - start, TILE)
            _multiply_tile(masks + start, sum_count, x + start, (1, depth), factor, sums, TILE, sums, TILE, queue)


@subroutine
def add_sampled_product(
    left: Pointer, tiles: Pointer, shape: Shape, masks: Pointer, out: Pointer, queue: Pointer
) -> None:
    """Compute ``out += left @ tiles.T`` only at the elements that ``masks`` selects."""
    (row_count, depth, width), zero = shape, simd.zeros(TILE)
    for end in range((width - 1) % TILE + 1, width + 1, TILE):
        for start in range(0, depth, TILE):
            tile = tiles + ((end - 1) // TILE * depth + start) * TILE
            for row in range(row_count):
                prefetch_step(queue)
                bits, sums = masks[start + row], out + (row * depth + start)
                factors = simd.load(zero, left, row * width + max(end - TILE, 0))
                while bits:
                    index, bits = simd.count_trailing_zeros(bits), bits & (bits - 1)
                    sums[index] += simd.dot(factors, simd.load(zero, tile, index * TILE))
