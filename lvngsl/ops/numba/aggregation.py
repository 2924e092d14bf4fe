"""The product of a batch's sparse matrix with dense rows."""

from typing import Any, NamedTuple

import numpy as np

from lvngsl.ops.numba import simd
from lvngsl.ops.numba.chunks import Chunk
from lvngsl.ops.numba.compilation import kernel, subroutine
from lvngsl.ops.numba.layout import Blocks, compute_row_spans
from lvngsl.ops.numba.pointers import Pointer, reinterpret, to_pointer

SparseArguments = tuple[Blocks, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""The pattern, its values, its ``is_delta`` mask, the batch's graph ids, and the batch's values, which may be empty.

Empty ids mean that there is no matrix.
"""

_L2_CACHE_ELEMENTS = 1 << 16
_PREFETCH_DISTANCE = 8
"""If ``x`` exceeds the L2 cache, its rows are prefetched this many entries ahead."""


class _Rows(NamedTuple):
    """Consecutive rows of one graph. Their entries index ``values`` and ``x`` as in the dataset."""

    indptr: Pointer
    is_delta: Pointer
    row_count: int
    indices: Pointer
    values: Pointer
    heads: int
    prefetch_end: int
    """The entry at which prefetching stops."""


@subroutine
def _aggregate_tile(zero: Any, rows: _Rows, x: Pointer, width: int, bias: Pointer, out: Pointer) -> None:
    """Aggregate as many columns as ``zero`` has lanes."""
    indptr, is_delta, row_count, indices, values, heads, prefetch_end = rows
    initial = simd.load(zero, bias, 0) if bias else zero
    for row in range(row_count):
        total, entry = initial, indptr[row]
        if is_delta and is_delta[row]:
            reference = simd.multiply_add(np.float32(-1), initial, simd.load(zero, out, (row - indices[entry]) * width))
            total, entry = simd.multiply_add(values[entry], reference, initial), entry + 1
        value_index, end = entry * heads, indptr[row + 1] * heads
        # With this variable step, LLVM does not unroll the loop. Unrolling adds branches that are hard to predict.
        while value_index < end:
            if entry < prefetch_end:
                simd.prefetch(zero, x, indices[entry + _PREFETCH_DISTANCE] * width)
            total = simd.multiply_add(values[value_index], simd.load(zero, x, indices[entry] * width), total)
            entry, value_index = entry + 1, value_index + heads
        simd.store(total, out, row * width)


@subroutine
def aggregate(
    matrix: SparseArguments, replica: int, chunk: Chunk, first_row: int, row_count: int, x: Pointer, width: int,
    bias: Pointer, out: Pointer,
) -> None:  # fmt: skip
    """Compute ``out = matrix @ x + bias`` for some rows of ``chunk``. ``x`` starts at the chunk's first column."""
    (indptr, indices, row_offsets, column_offsets), stored_values, is_delta, ids, batch_values = matrix
    heads = batch_values.shape[2] if len(batch_values) else 1
    head_width, exceeds_cache = width // heads, (chunk.end_column - chunk.column) * width > _L2_CACHE_ELEMENTS
    delta_flags = reinterpret(to_pointer(is_delta), np.uint8)
    row, entry = chunk.row, replica * batch_values.shape[1] + chunk.entry
    for index in range(chunk.graph, chunk.end_graph):
        graph = ids[replica, index]
        if graph < 0:
            continue
        first, end, skipped = row_offsets[graph], row_offsets[graph + 1], max(first_row - row, 0)
        count = min(end - first, first_row + row_count - row) - skipped
        values = to_pointer(stored_values)
        if len(batch_values):
            values = to_pointer(batch_values) + (entry - indptr[first]) * heads
        source, target = x + -column_offsets[graph] * width, out + (row + skipped - first_row) * width
        for head in range(heads):
            rows = _Rows(
                to_pointer(indptr) + (first + skipped), delta_flags + (first + skipped), count,
                to_pointer(indices), values + head, heads, (indptr[end] - _PREFETCH_DISTANCE) * exceeds_cache,
            )  # fmt: skip
            _aggregate_head(rows, source, width, head * head_width, (head + 1) * head_width, bias, target)
        x = x + (column_offsets[graph + 1] - column_offsets[graph]) * width
        row, entry = row + end - first, entry + indptr[end] - indptr[first]


@subroutine
def _aggregate_head(rows: _Rows, x: Pointer, width: int, start: int, end: int, bias: Pointer, out: Pointer) -> None:
    """Use the widest tiles that fit. The last may overlap the one before, which is cheaper than narrow passes."""
    column = start
    while column < end:
        lanes = 1
        if end - start >= 64 and end - column > 16:
            lanes = 64
        elif end - start >= 16 and end - column > 4:
            lanes = 16
        elif end - start >= 4:
            lanes = 4
        column = min(column, end - lanes)
        source, shift, target = x + column, bias + column, out + column
        if lanes == 64:
            _aggregate_tile(simd.zeros(64), rows, source, width, shift, target)
        elif lanes == 16:
            _aggregate_tile(simd.zeros(16), rows, source, width, shift, target)
        elif lanes == 4:
            _aggregate_tile(simd.zeros(4), rows, source, width, shift, target)
        else:
            _aggregate_tile(simd.zeros(1), rows, source, width, shift, target)
        column += lanes


@kernel
def _backpropagate_tile(lanes: Any, arrays: tuple, spans: np.ndarray, column: int, head: int, heads: int) -> None:
    """Run ``backpropagate_weighted`` on as many columns as ``lanes`` has."""
    indices, values, x, grad, grad_x, grad_values = arrays
    width = x.shape[1]
    for row in range(len(spans)):
        grad_row = simd.load(lanes, grad, row * width + column)
        x_base, value_base = spans[row, 2] * width + column, spans[row, 3] * heads + head
        for entry in range(spans[row, 0], spans[row, 1]):
            source, index = x_base + indices[np.uintp(entry)] * width, np.uintp(value_base + entry * heads)
            if len(grad_x):
                simd.store(simd.multiply_add(values[index], grad_row, simd.load(lanes, grad_x, source)), grad_x, source)
            if len(grad_values):
                grad_values[index] += simd.dot(grad_row, simd.load(lanes, x, source))


@kernel
def backpropagate_weighted(
    blocks: Blocks, ids: np.ndarray, values: np.ndarray, x: np.ndarray, grad: np.ndarray, grad_x: np.ndarray,
    grad_values: np.ndarray,
) -> None:  # fmt: skip
    """Compute the gradients of a product with per-batch ``values``. An empty output array is skipped."""
    heads, width, empty = max(values.shape[2], grad_values.shape[2]), x.shape[2], x[0, :0]
    grad_x.ravel()[:], grad_values.ravel()[:] = 0, 0
    for replica in range(len(ids)):
        spans = compute_row_spans(blocks, ids[replica])
        replica_values = (values[replica] if len(values) else empty).ravel()
        replica_grad_x = grad_x[replica] if len(grad_x) else empty
        replica_grad_values = (grad_values[replica] if len(grad_values) else empty).ravel()
        arrays = blocks[1], replica_values, x[replica], grad[replica], replica_grad_x, replica_grad_values
        for head in range(heads):
            column, end = head * width // heads, (head + 1) * width // heads
            while column < end:
                if end - column >= 64:
                    _backpropagate_tile(simd.zeros(64), arrays, spans, column, head, heads)
                    column += 64
                elif end - column >= 8:
                    _backpropagate_tile(simd.zeros(8), arrays, spans, column, head, heads)
                    column += 8
                elif end - column >= 4:
                    _backpropagate_tile(simd.zeros(4), arrays, spans, column, head, heads)
                    column += 4
                else:
                    _backpropagate_tile(simd.zeros(1), arrays, spans, column, head, heads)
                    column += 1
