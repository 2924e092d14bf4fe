"""Sparse matrices on the device."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.layout import Matrix, Operator
from lvngsl.ops.triton.layout import DeviceCache


@dataclass(frozen=True, eq=False)
class Pattern:
    """A CSR matrix with int32 indices. Entries from ``indptr[-1]`` on are padding, in column ``column_count``."""

    indptr: Tensor
    indices: Tensor | None
    """None means 0, 1, 2, ..."""
    values: Tensor | None
    """None means all ones."""
    column_count: int
    entry_count: int
    order: Tensor | None = None
    """In a transposed pattern, each entry's index in the original one."""

    @cached_property
    def entry_rows(self) -> Tensor:
        return torch.searchsorted(self.indptr[1:], self._arange(self.entry_count), right=True, out_int32=True)

    @cached_property
    def transposed(self) -> Pattern:
        assert self.indices is not None and self.values is not None
        columns, order = self.indices.sort(stable=True)
        indptr = torch.searchsorted(columns, self._arange(self.column_count + 1), out_int32=True)
        row_count = len(self.indptr) - 1
        return Pattern(indptr, self.entry_rows[order], self.values[order], row_count, self.entry_count, order.int())

    @property
    def incidence(self) -> Pattern:
        """The matrix of ones that sums the entries of each row."""
        return replace(self, indices=self.order, values=None, column_count=self.entry_count, order=None)

    def _arange(self, count: int) -> Tensor:
        return torch.arange(count, dtype=torch.int32, device=self.indptr.device)


@dataclass(frozen=True, eq=False)
class DeviceOperator(Operator):
    """An operator whose ``pattern`` was derived from ``matrix`` on the device, and replaces it."""

    pattern: Pattern


def get_pattern(operator: Operator) -> Pattern:
    return operator.pattern if isinstance(operator, DeviceOperator) else _upload_matrix(operator.matrix)


@DeviceCache
def _upload_matrix(matrix: Matrix) -> Pattern:
    arrays = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32, copy=False), matrix.values
    indptr, indices, values = map(matrix.backend.tensor, arrays)
    return Pattern(indptr, indices, values, int(matrix.column_offsets[-1]), len(indices))
