"""Index tables that map the dataset's rows, columns and entries to those of a batch."""

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.layout import BatchLayout, DenseFeatureStore, select_rows
from lvngsl.ops.numba.compilation import kernel
from lvngsl.ops.numba.pointers import copy_elements, fill_zeros, to_pointer

Blocks = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""A block-diagonal CSR pattern: indptr, indices, and each block's first row and first column."""


@select_rows.override("numba")
def _select_rows(rows: BatchLayout, store: DenseFeatureStore) -> Tensor:
    out = np.empty((len(rows.ids), rows.size, store.values.shape[1]), np.float32)
    _copy_rows(store.contiguous_values, rows.ids, rows.offsets, out)
    return torch.from_numpy(out)


@kernel
def _copy_rows(values: np.ndarray, ids: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    _, size, width = out.shape
    for replica in range(len(ids)):
        out_row = 0
        for index in range(ids.shape[1]):
            graph = ids[replica, index]
            if graph >= 0:
                source, count = to_pointer(values) + offsets[graph] * width, offsets[graph + 1] - offsets[graph]
                copy_elements(source, count * width, to_pointer(out) + (replica * size + out_row) * width)
                out_row += count
        fill_zeros(to_pointer(out) + (replica * size + out_row) * width, (size - out_row) * width)


@kernel
def compute_row_spans(blocks: Blocks, graphs: np.ndarray) -> np.ndarray:
    """Return ``[rows, 4]`` for one replica: each row's first entry, end entry, and shifts of columns and entries.

    Adding a shift converts an index in the dataset to one in the replica that holds ``graphs``.
    """
    (indptr, _, row_offsets, column_offsets), row_count = blocks, 0
    for graph in graphs:
        if graph >= 0:
            row_count += row_offsets[graph + 1] - row_offsets[graph]
    spans = np.empty((row_count, 4), np.int64)
    row = column = entry = 0
    for graph in graphs:
        if graph >= 0:
            first, end = row_offsets[graph], row_offsets[graph + 1]
            for dataset_row in range(first, end):
                spans[row, 0], spans[row, 1] = indptr[dataset_row], indptr[dataset_row + 1]
                spans[row, 2], spans[row, 3] = column - column_offsets[graph], entry - indptr[first]
                row += 1
            column += column_offsets[graph + 1] - column_offsets[graph]
            entry += indptr[end] - indptr[first]
    return spans
