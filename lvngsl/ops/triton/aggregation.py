"""The product of a batch's blocks of a sparse matrix with dense rows."""

import triton
import triton.language as tl
from torch import Tensor

from lvngsl.ops.layout import BatchLayout
from lvngsl.ops.tensors import check_shape
from lvngsl.ops.triton.activation import NO_EPILOGUE, Epilogue, apply_epilogue
from lvngsl.ops.triton.launch import count_blocks, launch, round_block
from lvngsl.ops.triton.layout import get_layout
from lvngsl.ops.triton.pattern import Pattern

_TILE_SIZE, _MAX_BLOCK_WIDTH, _WARP_COUNT, _UNROLL = 1024, 128, 4, 4
_HUB_DEGREE = 32
"""A longer row is split over all lanes of its program."""
_LONG_MEAN_DEGREE = 32
"""From this mean row length, as in pooling, each row gets a separate program."""


def aggregate(
    pattern: Pattern, rows: BatchLayout, columns: BatchLayout, x: Tensor, epilogue: Epilogue = NO_EPILOGUE,
    weights: tuple[BatchLayout, Tensor] | None = None, takes_maximum: bool = False,
) -> Tensor:  # fmt: skip
    """``weights`` is the entries' layout and their ``[replicas, entries, heads]``, which replace ``pattern.values``."""
    check_shape(x, len(rows.ids), columns.size)
    layout, (replica_count, x_size, width) = get_layout(rows), x.shape
    out, block_width = x.new_empty(replica_count, rows.size, width), round_block(width, maximum=_MAX_BLOCK_WIDTH)
    lane_count = min(_TILE_SIZE // block_width, 32 * _WARP_COUNT)
    block_rows = 1 if pattern.entry_count >= _LONG_MEAN_DEGREE * (len(pattern.indptr) - 1) else lane_count
    values, order, entry_shifts, entry_size, head_count = pattern.values, None, None, 0, 1
    if weights is not None:
        (entries, values), order = weights, pattern.order
        entry_shifts, (_, entry_size, head_count) = get_layout(entries).shifts, values.shape
    launch(
        _aggregate_kernel, (count_blocks(rows.size, block_rows), count_blocks(width, block_width), replica_count),
        *(x, out, layout.counts, layout.sources, layout.blocks, get_layout(columns).shifts, entry_shifts),
        *(pattern.indptr, pattern.indices, values, order, rows.size, x_size, entry_size),
        **epilogue.get_arguments(rows),
        WIDTH=width, HEAD_COUNT=head_count, TAKES_MAXIMUM=takes_maximum, BLOCK_ROWS=block_rows, BLOCK_WIDTH=block_width,
        LANE_COUNT=lane_count, UNROLL=_UNROLL, HUB_DEGREE=_HUB_DEGREE, num_warps=_WARP_COUNT,
    )  # fmt: skip
    return out


@triton.jit
def _load_spans(rows, is_real, sources, blocks, column_shifts, entry_shifts, indptr):
    """Return each row's first entry, its end entry, and the shifts of its block's columns and entries."""
    source, block = tl.load(sources + rows, is_real, 0), tl.load(blocks + rows, is_real, 0)
    column_shift = tl.load(column_shifts + block)
    entry_shift = column_shift
    if entry_shifts is not None:
        entry_shift = tl.load(entry_shifts + block)
    return tl.load(indptr + source, is_real, 0), tl.load(indptr + source + 1, is_real, 0), column_shift, entry_shift


@triton.jit
def _reduce_entries(
    x, columns, entries, end, iteration_count, column_shift, entry_shift, indices, values, order,
    STRIDE: tl.constexpr, WIDTH: tl.constexpr, HEAD_COUNT: tl.constexpr, IS_BATCH_VALUES: tl.constexpr,
    TAKES_MAXIMUM: tl.constexpr, UNROLL: tl.constexpr,
):  # fmt: skip
    """Lane i reduces the entries from ``entries[i]`` to ``end``, in steps of ``STRIDE``."""
    total = tl.full((entries.shape[0], columns.shape[1]), -float("inf") if TAKES_MAXIMUM else 0.0, tl.float32)
    for _ in range(0, iteration_count, UNROLL):
        for _offset in tl.static_range(UNROLL):
            is_entry, x_rows = entries < end, entries
            is_element = is_entry & (columns < WIDTH)
            if indices is not None:
                x_rows = tl.load(indices + entries, is_entry, 0)
            message = tl.load(x + (x_rows + column_shift).to(tl.int64) * WIDTH + columns, is_element, 0.0)
            if IS_BATCH_VALUES:
                positions = entries
                if order is not None:
                    positions = tl.load(order + entries, is_entry, 0)
                heads = values + (positions + entry_shift).to(tl.int64) * HEAD_COUNT
                if HEAD_COUNT == 1:
                    message *= tl.load(heads, is_entry, 0.0)
                else:
                    message *= tl.load(heads + columns // (WIDTH // HEAD_COUNT), is_element, 0.0)
            elif values is not None:
                message *= tl.load(values + entries, is_entry, 0.0)
            if TAKES_MAXIMUM:
                total = tl.where(is_entry, tl.maximum(total, message), total)
            else:
                total += message
            entries += STRIDE
    return total


@triton.jit(do_not_specialize=["size", "x_size", "entry_size", "site"])
def _aggregate_kernel(
    x, out, counts, sources, blocks, column_shifts, entry_shifts, indptr, indices, values, order,
    size, x_size, entry_size, bias, seeds, steps, rates, site,
    WIDTH: tl.constexpr, HEAD_COUNT: tl.constexpr, TAKES_MAXIMUM: tl.constexpr,
    IS_PER_ROW: tl.constexpr, NONLINEARITY: tl.constexpr,
    BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr, LANE_COUNT: tl.constexpr,
    UNROLL: tl.constexpr, HUB_DEGREE: tl.constexpr,
):  # fmt: skip
    """Each short row takes one lane. Then the hubs' rows follow one by one, each split over all lanes."""
    replica, first_row = tl.program_id(2).to(tl.int64), tl.program_id(0) * BLOCK_ROWS
    rows = first_row + tl.arange(0, BLOCK_ROWS)[:, None]
    columns = tl.program_id(1) * BLOCK_WIDTH + tl.arange(0, BLOCK_WIDTH)[None, :]
    count = tl.load(counts + replica)
    x += replica * x_size * WIDTH
    sources += replica * size
    blocks += replica * size
    IS_BATCH_VALUES: tl.constexpr = entry_shifts is not None
    if IS_BATCH_VALUES:
        values += replica * entry_size * HEAD_COUNT

    if BLOCK_ROWS == 1:
        total, hubs, hub = tl.zeros((1, BLOCK_WIDTH), tl.float32), rows, first_row
    else:
        start, end, column_shift, entry_shift = _load_spans(
            rows, rows < count, sources, blocks, column_shifts, entry_shifts, indptr
        )
        hubs, hub, max_degree = tl.where(end - start > HUB_DEGREE, rows, count), count, tl.max(end - start)
        if max_degree > HUB_DEGREE:
            end = tl.where(hubs < count, start, end)
            hub, max_degree = tl.min(hubs), tl.max(end - start)
        total = _reduce_entries(
            x, columns, start, end, max_degree, column_shift, entry_shift, indices, values, order,
            1, WIDTH, HEAD_COUNT, IS_BATCH_VALUES, TAKES_MAXIMUM, UNROLL,
        )  # fmt: skip
    while hub < count:
        hub_start, hub_end, hub_column_shift, hub_entry_shift = _load_spans(
            hub, hub < count, sources, blocks, column_shifts, entry_shifts, indptr
        )
        lane_starts = hub_start + tl.arange(0, LANE_COUNT)[:, None]
        parts = _reduce_entries(
            x, columns, lane_starts, hub_end, tl.cdiv(hub_end - hub_start, LANE_COUNT),
            hub_column_shift, hub_entry_shift, indices, values, order,
            LANE_COUNT, WIDTH, HEAD_COUNT, IS_BATCH_VALUES, TAKES_MAXIMUM, UNROLL,
        )  # fmt: skip
        if TAKES_MAXIMUM:
            total = tl.where(rows == hub, tl.max(parts, 0, keep_dims=True), total)
        else:
            total = tl.where(rows == hub, tl.sum(parts, 0, keep_dims=True), total)
        hub = tl.min(tl.where(hubs > hub, hubs, count))
    apply_epilogue(
        total, out, replica, rows, columns, count, size, bias, seeds, steps, rates, site,
        WIDTH, IS_PER_ROW, NONLINEARITY,
    )  # fmt: skip
