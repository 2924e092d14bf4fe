"""The layout of a batch's rows. A batch is only a table of graph ids: no data is collated."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from lvngsl.jit import jit
from lvngsl.ops.backend import Backend, Primitive
from lvngsl.ops.tensors import set_tensor_metadata


@dataclass(frozen=True)
class GraphIdBuffer:
    """The preallocated tensor from which a captured training step reads each batch's graph ids."""

    ids: Tensor
    offsets: dict[int, np.ndarray] = field(default_factory=dict)
    """Every ``BatchLayout.offsets`` that a step has used, by ``id``. They determine the shapes of its tensors."""

    def compute_capacities(self, ids: np.ndarray) -> tuple[int, ...]:
        """Return the sizes of a step on ``ids``. Batches with equal sizes can replay the same CUDA graph."""
        return tuple(_round_capacity(_count_rows(ids, offsets)[1], ids.shape[1]) for offsets in self.offsets.values())


class RowIndices(NamedTuple):
    """One entry per real row of a batch, on the device."""

    block: Tensor
    """The index of the row's graph in the flattened ``ids``."""
    source: Tensor
    """The row's index in the dataset."""
    position: Tensor
    """The row's index in the flattened ``[replicas, size]`` batch."""


class BatchLayout:
    """The nodes (or graphs, or arcs) of a batch. Replica r has ``counts[r]`` of them, then padding."""

    def __init__(
        self, backend: Backend, ids: np.ndarray, offsets: np.ndarray, buffer: GraphIdBuffer | None = None
    ) -> None:
        """Replica r holds the graphs ``ids[r]`` (-1: none); graph g's rows start at ``offsets[g]``.

        With a ``buffer``, which holds ``ids`` on the device, ``size`` is rounded up to one of a few capacities.
        """
        self.backend, self.ids, self.offsets, self.buffer = backend, ids, offsets, buffer
        self.counts, self.size = _count_rows(ids, offsets)
        if buffer is not None:
            buffer.offsets[id(offsets)] = offsets
            self.size = _round_capacity(self.size, ids.shape[1])

    @property
    def is_full(self) -> bool:
        """Whether no replica has padding. It is False with a ``buffer``, as a replayed step reads other batches."""
        return self.buffer is None and self.counts.min() == self.size

    def with_offsets(self, offsets: np.ndarray) -> BatchLayout:
        """Return the layout of another kind of rows, such as arcs, for the same graphs."""
        return BatchLayout(self.backend, self.ids, offsets, self.buffer)

    def with_uniform_size(self, size: int) -> BatchLayout:
        """Return a layout with ``size`` rows in every replica, as a parameter has."""
        return BatchLayout(self.backend, np.zeros((len(self.ids), 1), np.int64), np.array([0, size]))

    @cached_property
    def _block_sizes(self) -> np.ndarray:
        return np.where(self.ids >= 0, self.offsets[self.ids + 1] - self.offsets[self.ids], 0)

    @cached_property
    def shifts(self) -> Tensor:
        """Per block, a row's index in the flattened batch minus its index in the dataset."""
        starts = self._block_sizes.cumsum(1) - self._block_sizes + self.size * np.arange(len(self.ids))[:, None]
        return self.backend.tensor((starts - self.offsets[self.ids]).ravel())

    @cached_property
    def items(self) -> RowIndices:
        sizes, total = self._block_sizes.ravel(), int(self.counts.sum())
        block = torch.repeat_interleave(self.backend.tensor(sizes), output_size=total)
        to_source = self.backend.tensor(self.offsets[self.ids].ravel() - (sizes.cumsum() - sizes))
        source = torch.arange(total, device=self.backend.device) + to_source[block]
        return RowIndices(block, source, source + self.shifts[block])

    def pad(self, values: Tensor) -> Tensor:
        """Convert ``[real rows, width]`` to ``[replicas, size, width]``."""
        padded = values.new_zeros(len(self.ids) * self.size, values.shape[1])
        return padded.index_copy(0, self.items.position, values).unflatten(0, (len(self.ids), self.size))

    def unpad(self, values: Tensor) -> Tensor:
        return values.flatten(0, 1).index_select(0, self.items.position)


def _count_rows(ids: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, int]:
    """Return each replica's row count, and the maximum."""
    counts = np.zeros(len(ids), np.int64)
    return counts, _add_row_counts(ids, offsets, counts)


@jit
def _add_row_counts(ids: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> int:
    """Add each replica's row count to ``counts``, and return the maximum. Every backend calls it for each batch."""
    size = 0
    for replica in range(len(ids)):
        for index in range(ids.shape[1]):
            graph = ids[replica, index]
            if graph >= 0:
                counts[replica] += offsets[graph + 1] - offsets[graph]
        size = max(size, counts[replica])
    return size


def _round_capacity(row_count: int, graph_count: int) -> int:
    """Round up to one of four capacities per power of two. One row per graph stays exact, to match the targets."""
    if row_count <= graph_count:
        return graph_count
    unit = 1 << max(row_count.bit_length() - 3, 4)
    return -(-row_count // unit) * unit


@Primitive
def get_row_counts(rows: BatchLayout) -> Tensor:
    """Return ``rows.counts`` on the device."""
    return rows.backend.tensor(rows.counts)


@dataclass(frozen=True, eq=False)
class DenseFeatureStore:
    """Dense float32 values for every row of a dataset."""

    backend: Backend
    values: np.ndarray
    _aggregated: WeakKeyDictionary[Matrix, DenseFeatureStore] = field(default_factory=WeakKeyDictionary)

    @cached_property
    def contiguous_values(self) -> np.ndarray:
        return np.ascontiguousarray(self.values, np.float32)

    @cached_property
    def tensor(self) -> Tensor:
        return self.backend.tensor(self.values)

    def select(self, rows: BatchLayout) -> Tensor:
        """Return the values of ``rows``, with this store as metadata for ``propagate``."""
        return set_tensor_metadata(select_rows(rows, self), "feature_store", self)

    def get_aggregated(self, matrix: Matrix) -> DenseFeatureStore:
        if matrix not in self._aggregated:
            self._aggregated[matrix] = DenseFeatureStore(self.backend, matrix.to_scipy() @ self.values)
        return self._aggregated[matrix]


@Primitive
def select_rows(rows: BatchLayout, store: DenseFeatureStore) -> Tensor:
    return rows.pad(store.tensor[rows.items.source])


@dataclass(frozen=True, eq=False)
class Matrix:
    """A sparse matrix over a dataset, with one diagonal block per graph."""

    backend: Backend
    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    row_offsets: np.ndarray
    column_offsets: np.ndarray
    is_temporary: bool = False
    """Whether it is used in one training step only, so that preprocessing it would cost more than it saves."""

    @classmethod
    def from_scipy(
        cls, backend: Backend, matrix: sparse.sparray, row_offsets: np.ndarray, column_offsets: np.ndarray,
        *, is_temporary: bool = False,
    ) -> Matrix:  # fmt: skip
        csr = matrix.tocsr()
        csr.sum_duplicates()
        indices, values = csr.indices.astype(np.int32, copy=False), csr.data.astype(np.float32, copy=False)
        return cls(backend, csr.indptr.astype(np.int64), indices, values, row_offsets, column_offsets, is_temporary)

    @cached_property
    def blocks(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.indptr, self.indices, self.row_offsets, self.column_offsets

    @cached_property
    def value_store(self) -> DenseFeatureStore:
        return DenseFeatureStore(self.backend, self.values[:, None])

    @cached_property
    def entry_offsets(self) -> np.ndarray:
        return self.indptr[self.row_offsets]

    def to_scipy(self) -> sparse.csr_array:
        shape = (self.row_offsets[-1], self.column_offsets[-1])
        # An int64 indptr would make SciPy widen the indices too.
        return sparse.csr_array((self.values, self.indices, self.indptr.astype(np.int32)), shape=shape)

    @cached_property
    def transposed(self) -> Matrix:
        offsets = self.column_offsets, self.row_offsets
        return Matrix.from_scipy(self.backend, self.to_scipy().T, *offsets, is_temporary=self.is_temporary)

    @cached_property
    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        tensor = self.backend.tensor
        return tensor(self.indptr), tensor(self.indices), tensor(self.values)


@dataclass(frozen=True, eq=False)
class Operator:
    """The blocks of a matrix that a batch selects: a linear map from its columns to its rows."""

    matrix: Matrix
    rows: BatchLayout
    columns: BatchLayout
    values: Tensor | None = field(default=None, kw_only=True)
    """``[replicas, entries, heads]``, which replace ``matrix.values``. Each head weights a slice of the width."""

    @property
    def backend(self) -> Backend:
        return self.rows.backend

    @property
    def is_plain_square(self) -> bool:
        """Whether it has the matrix's own values, and the same nodes as rows and as columns."""
        return self.values is None and self.rows.offsets is self.columns.offsets

    def with_values(self, values: Tensor) -> Operator:
        operator = object.__new__(type(self))
        operator.__dict__.update(self.__dict__, values=values)  # keeps the cached properties
        return operator

    @cached_property
    def entries(self) -> BatchLayout:
        return self.rows.with_offsets(self.matrix.entry_offsets)

    @cached_property
    def stored_values(self) -> Tensor:
        return self.matrix.value_store.select(self.entries)

    @cached_property
    def transposed(self) -> Operator:
        return Operator(self.matrix.transposed, self.columns, self.rows)

    @cached_property
    def endpoints(self) -> tuple[Tensor, Tensor]:
        """The row and the column of each real entry, as indices into the flattened batch."""
        indptr, indices, _ = self.matrix.tensors
        block, entry, _ = self.entries.items
        row = torch.searchsorted(indptr, entry, right=True) - 1
        return row + self.rows.shifts[block], indices[entry] + self.columns.shifts[block]

    @cached_property
    def csr(self) -> Tensor:
        """All replicas as one block-diagonal torch matrix."""
        replica_count, (row, column) = len(self.rows.ids), self.endpoints
        shape = (replica_count * self.rows.size, replica_count * self.columns.size)
        indptr = torch.searchsorted(row, torch.arange(shape[0] + 1, device=row.device))
        values = self.matrix.tensors[2][self.entries.items.source]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR support is in beta"
            return torch.sparse_csr_tensor(indptr, column, values, shape, check_invariants=False)
