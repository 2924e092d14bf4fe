"""The layout of a batch on the device. Kernels read the dataset's arrays through it, so nothing is collated."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from lvngsl.ops.backend import Backend
from lvngsl.ops.layout import BatchLayout, DenseFeatureStore, get_row_counts, select_rows
from lvngsl.ops.triton.launch import count_blocks, launch, round_block


class Layout(NamedTuple):
    """All tensors are int32. A block is one graph of one replica."""

    counts: Tensor
    """``[replicas]``: the number of real rows."""
    sources: Tensor
    """``[replicas, size]``: each row's index in the dataset. It is undefined for padding, as is ``blocks``."""
    blocks: Tensor
    """``[replicas, size]``: each row's index into ``shifts``."""
    shifts: Tensor
    """Per block, a row's index in its replica minus its index in the dataset."""


class DeviceCache[V]:
    """Decorator that caches results for the lifetime of the first argument. The other arguments must be hashable."""

    def __init__(self, compute: Callable[..., V]) -> None:
        self._compute = compute
        self._values: dict[tuple[Any, ...], V] = {}

    def __call__(self, key: object, *arguments: Any) -> V:
        if (id(key), *arguments) not in self._values:
            self.store(key, self._compute(key, *arguments), *arguments)
        return self._values[id(key), *arguments]

    def store(self, key: object, value: V, *arguments: Any) -> None:
        self._values[id(key), *arguments] = value
        weakref.finalize(key, self._values.pop, (id(key), *arguments))


@functools.cache
def get_constant(backend: Backend, value: float, replica_count: int, dtype: torch.dtype) -> Tensor:
    """The cache is unbounded, because CUDA graphs hold the addresses."""
    return torch.full((replica_count,), value, dtype=dtype, device=backend.device)


@get_row_counts.override("triton")
def get_counts(rows: BatchLayout) -> Tensor:
    if rows.is_full:
        return get_constant(rows.backend, rows.size, len(rows.ids), torch.int32)
    return get_layout(rows).counts


@DeviceCache
def get_layout(rows: BatchLayout) -> Layout:
    ids = rows.backend.tensor(rows.ids) if rows.buffer is None else rows.buffer.ids
    return compute_layout(ids, _get_offsets(rows.offsets, rows.backend), rows.size)


def compute_layout(ids: Tensor, offsets: Tensor, size: int) -> Layout:
    replica_count, graph_count = ids.shape
    shapes = (replica_count,), (replica_count, size), (replica_count, size), (replica_count * graph_count,)
    layout = Layout(*(ids.new_empty(shape, dtype=torch.int32) for shape in shapes))
    launch(_layout_kernel, (graph_count, replica_count), ids.contiguous(), offsets, *layout, size)
    return layout


@select_rows.override("triton")
def _select_rows(rows: BatchLayout, store: DenseFeatureStore) -> Tensor:
    return gather(rows, store.tensor.contiguous())


def gather(rows: BatchLayout, x: Tensor, indices: Tensor | None = None, x_rows: BatchLayout | None = None) -> Tensor:
    """Return a row of ``x`` for each of ``rows``.

    By default ``x`` has the rows of the dataset. Otherwise it is a batch tensor with the layout of ``x_rows``,
    and ``indices`` maps dataset indices of ``rows`` to those of ``x_rows``.
    """
    layout, replica_count, width = get_layout(rows), len(rows.ids), x.shape[-1]
    out, block_width = x.new_empty(replica_count, rows.size, width), round_block(width, maximum=128)
    block_rows, shifts = min(2048 // block_width, 512), None if x_rows is None else get_layout(x_rows).shifts
    grid = count_blocks(rows.size, block_rows), count_blocks(width, block_width), replica_count
    arguments = x, out, layout.counts, layout.sources, layout.blocks, indices, shifts, rows.size, x.shape[-2]
    launch(_gather_kernel, grid, *arguments, WIDTH=width, BLOCK_ROWS=block_rows, BLOCK_WIDTH=block_width)
    return out


@DeviceCache
def _get_offsets(offsets: np.ndarray, backend: Backend) -> Tensor:
    return backend.tensor(offsets.astype(np.int32))


@triton.jit(do_not_specialize=["size"])
def _layout_kernel(ids, offsets, counts, sources, blocks, shifts, size):
    """One program per block."""
    graph_index, graph_count, replica = tl.program_id(0), tl.num_programs(0), tl.program_id(1)
    lanes, block = tl.arange(0, 128), replica * graph_count + graph_index
    earlier_sizes = tl.zeros((128,), tl.int32)
    for start in range(0, graph_index, 128):
        graphs = tl.load(ids + replica * graph_count + start + lanes, start + lanes < graph_index, -1)
        earlier_sizes += tl.load(offsets + graphs + 1, graphs >= 0, 0) - tl.load(offsets + graphs, graphs >= 0, 0)
    graph, first_row = tl.load(ids + block), tl.sum(earlier_sizes)
    first_source = tl.load(offsets + graph, graph >= 0, 0)
    end_row = first_row + tl.load(offsets + graph + 1, graph >= 0, 0) - first_source
    tl.store(shifts + block, first_row - first_source)
    tl.store(counts + replica, end_row, graph_index == graph_count - 1)
    for start in range(first_row, end_row, 128):
        rows = start + lanes
        tl.store(sources + replica.to(tl.int64) * size + rows, rows - first_row + first_source, rows < end_row)
        tl.store(blocks + replica.to(tl.int64) * size + rows, block, rows < end_row)


@triton.jit(do_not_specialize=["size", "x_size"])
def _gather_kernel(
    x, out, counts, sources, blocks, indices, shifts, size, x_size,
    WIDTH: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr,
):  # fmt: skip
    replica = tl.program_id(2).to(tl.int64)
    rows = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    columns = tl.program_id(1) * BLOCK_WIDTH + tl.arange(0, BLOCK_WIDTH)[None, :]
    is_real, positions = rows < tl.load(counts + replica), replica * size + rows
    x_rows = tl.load(sources + positions, is_real, 0).to(tl.int64)
    if indices is not None:
        shift = tl.load(shifts + tl.load(blocks + positions, is_real, 0))
        x_rows = replica * x_size + tl.load(indices + x_rows, is_real, 0) + shift
    values = tl.load(x + x_rows * WIDTH + columns, is_real & (columns < WIDTH), 0.0)
    tl.store(out + positions * WIDTH + columns, values, (rows < size) & (columns < WIDTH))
