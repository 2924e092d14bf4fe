"""VN-GSL's pattern with its discovered entries, built on the device with capacity for one new entry per row."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lvngsl.ops.activation import RandomSite
from lvngsl.ops.layout import BatchLayout, Operator
from lvngsl.ops.support import add_discovered_edges, has_fixed_shape
from lvngsl.ops.triton.layout import DeviceCache, compute_layout, gather, get_layout
from lvngsl.ops.triton.pattern import DeviceOperator, Pattern
from lvngsl.ops.triton.vngsl.discovery import discover_single_edges


class _BatchMatrix(NamedTuple):
    """All replicas' blocks as one matrix, whose rows and columns are ``nodes``."""

    nodes: BatchLayout
    indptr: Tensor
    rows: Tensor
    columns: Tensor
    values: Tensor
    keys: Tensor
    """``row * node count + column`` in ascending order, followed by a sentinel above all keys."""


class _DeviceEntries(BatchLayout):
    """Entries whose number is known only on the device."""

    is_full = False

    def __init__(self, nodes: BatchLayout, offsets: Tensor, size: int) -> None:
        self.backend, self.ids, self.size = nodes.backend, nodes.ids, size
        ids = torch.arange(len(nodes.ids), device=offsets.device)[:, None]
        get_layout.store(self, compute_layout(ids, offsets.contiguous(), size))

    @cached_property
    def counts(self) -> np.ndarray:  # type: ignore[override]
        return get_layout(self).counts.numpy(force=True)


@dataclass(frozen=True, eq=False)
class _Support(DeviceOperator):
    capacity: int

    @cached_property
    def entries(self) -> BatchLayout:
        return _DeviceEntries(self.rows, self.pattern.indptr[:: self.rows.size], self.capacity)

    @cached_property
    def stored_values(self) -> Tensor:
        assert self.pattern.values is not None
        return gather(self.entries, self.pattern.values[:, None])

    @cached_property
    def endpoints(self) -> tuple[Tensor, Tensor]:
        assert self.pattern.indices is not None
        count = int(self.entries.counts.sum())
        return self.pattern.entry_rows[:count].long(), self.pattern.indices[:count].long()


@add_discovered_edges.override("triton")
def _add_discovered_edges(
    operator: Operator, left: Tensor, right: Tensor, threshold: float, temperature: float, site: RandomSite | None
) -> tuple[Operator, Tensor]:
    size = operator.rows.size
    if not has_fixed_shape(size, threshold):
        return add_discovered_edges.portable_form(operator, left, right, threshold, temperature, site)
    columns, values = discover_single_edges(left, right, threshold, temperature, site)
    matrix = _get_batch_matrix(operator)
    pattern, positions = _insert_entries(matrix, columns)
    support = _Support(operator.matrix, matrix.nodes, matrix.nodes, pattern, operator.entries.size + size)
    positions = positions.view_as(columns) - pattern.indptr[:-1:size, None]
    # Each row has a distinct position, so no two additions race.
    return support, support.stored_values.scatter_add(1, positions[:, :, None], values[:, :, None])


@DeviceCache
def _get_batch_matrix(operator: Operator) -> _BatchMatrix:
    replica_count, size, (rows, columns) = len(operator.rows.ids), operator.rows.size, operator.endpoints
    nodes = BatchLayout(operator.backend, np.arange(replica_count)[:, None].copy(), np.arange(replica_count + 1) * size)
    node_count = replica_count * size
    indptr = torch.searchsorted(rows, torch.arange(node_count + 1, device=rows.device))
    keys = functional.pad(rows * node_count + columns, (0, 1), value=node_count**2)
    return _BatchMatrix(nodes, indptr, rows, columns.int(), operator.entries.unpad(operator.stored_values)[:, 0], keys)


def _insert_entries(matrix: _BatchMatrix, columns: Tensor) -> tuple[Pattern, Tensor]:
    """Insert a zero in each row's column of ``columns`` (-1: none) unless it has that entry. No row may be empty.

    Also return each row's position of that entry, or of its first entry if it was given no column.
    """
    node_count, entry_count, device = columns.numel(), len(matrix.rows), columns.device
    nodes = torch.arange(node_count, device=device)
    new_columns = (columns.clamp(min=0) + nodes.view_as(columns)[:, :1]).flatten()
    new_keys = new_columns.add(nodes, alpha=node_count)
    ranks = torch.searchsorted(matrix.keys, new_keys)
    is_new = (columns.flatten() >= 0) & (matrix.keys[ranks] != new_keys)
    inserted_before = functional.pad(is_new.cumsum(0), (1, 0))

    old_entries, new_positions = torch.arange(entry_count, device=device), ranks + inserted_before[:-1]
    is_after_new = old_entries >= ranks.where(is_new, entry_count)[matrix.rows]
    old_positions = old_entries + inserted_before[matrix.rows] + is_after_new
    # A row without a new entry writes to the position of an old one, which then overwrites it.
    indices = matrix.columns.new_full((entry_count + node_count,), node_count)
    indices.scatter_(0, new_positions, new_columns.int()).scatter_(0, old_positions, matrix.columns)
    values = matrix.values.new_zeros(len(indices)).scatter_(0, old_positions, matrix.values)
    return Pattern((matrix.indptr + inserted_before).int(), indices, values, node_count, len(indices)), new_positions
