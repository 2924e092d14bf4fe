"""Weighted cosines of sparse feature rows on the CPU, in time proportional to the non-zero columns that rows share."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from lvngsl import ops
from lvngsl.jit import jit
from lvngsl.models.baselines.similarity import EPSILON


def compute_sparse_cosines(features: ops.Operator, heads: Tensor, anchors: Tensor | None) -> Tensor:
    """Return ``U @ U[anchors].T`` for ``U = normalize_heads(features, heads)``, differentiable in ``heads``."""
    matrix, size = features.matrix, features.rows.size
    values = (features.stored_values if features.values is None else features.values).numpy(force=True).ravel()
    csr = sparse.csr_array((values, matrix.indices, matrix.indptr), shape=(size, heads.shape[1]), copy=True)
    csr.eliminate_zeros()

    rows = torch.from_numpy(np.repeat(np.arange(size), np.diff(csr.indptr)))
    weighted = heads.T.index_select(0, torch.from_numpy(csr.indices)) * torch.from_numpy(csr.data)[:, None]
    squares = weighted.new_zeros(size, len(heads)).index_add(0, rows, weighted.square())
    units = weighted * (len(heads) * squares).clamp(min=EPSILON**2).rsqrt().index_select(0, rows)

    entries = sparse.csr_array((np.arange(csr.nnz), csr.indices, csr.indptr), shape=csr.shape)
    csc = (entries if anchors is None else entries[anchors.numpy()]).tocsc()
    pattern = tuple(array.astype(np.uint32) for array in (csr.indptr, csr.indices, csc.indptr, csc.indices))
    anchor_units = units.index_select(0, torch.from_numpy(csc.data))
    return _SparseGram.apply(units, anchor_units.T, pattern, csc.shape[0])


class _SparseGram(torch.autograd.Function):
    """``by_row`` is ``[entries, heads]`` in CSR order; ``by_column`` is ``[heads, anchor entries]`` in CSC order."""

    @staticmethod
    def forward(ctx: Any, by_row: Tensor, by_column: Tensor, pattern: tuple, num_anchors: int) -> Tensor:
        ctx.operands = pattern, by_row.contiguous().numpy(force=True), by_column.contiguous().numpy(force=True)
        out = torch.zeros(len(pattern[0]) - 1, num_anchors)
        _compute_products(*ctx.operands, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        by_row, by_column = (torch.zeros(array.shape) for array in ctx.operands[-2:])
        _compute_gradients(*ctx.operands, grad.contiguous().numpy(), (by_row.numpy(), by_column.numpy()))
        return by_row, by_column, None, None


_vectorized = jit(fastmath={"contract", "reassoc"})


@_vectorized
def _compute_products(pattern: tuple, by_row: np.ndarray, by_column: np.ndarray, out: np.ndarray) -> None:
    indptr, indices, column_indptr, column_rows = pattern
    sums = np.zeros(out.shape[1], np.float32)
    for node in range(len(out)):
        for entry in range(indptr[node], indptr[node + 1]):
            start, end = column_indptr[indices[entry]], column_indptr[indices[entry] + 1]
            for head in range(len(by_column)):
                value, anchor_values = by_row[entry, head], by_column[head, start:end]
                for index in range(len(anchor_values)):
                    sums[index] += value * anchor_values[index]
            row, columns = out[node], column_rows[start:end]
            for index in range(len(columns)):
                row[columns[index]] += sums[index]
                sums[index] = 0


@_vectorized
def _compute_gradients(pattern: tuple, by_row: np.ndarray, by_column: np.ndarray, grad: np.ndarray, out: tuple) -> None:
    (indptr, indices, column_indptr, column_rows), (grad_by_row, grad_by_column) = pattern, out
    grad_output = np.zeros(grad.shape[1], np.float32)
    for node in range(len(grad)):
        for entry in range(indptr[node], indptr[node + 1]):
            start, end = column_indptr[indices[entry]], column_indptr[indices[entry] + 1]
            row, columns = grad[node], column_rows[start:end]
            for index in range(len(columns)):
                grad_output[index] = row[columns[index]]
            for head in range(len(by_column)):
                value, total = by_row[entry, head], np.float32(0)
                anchor_values, anchor_grads = by_column[head, start:end], grad_by_column[head, start:end]
                for index in range(len(anchor_values)):
                    total += grad_output[index] * anchor_values[index]
                    anchor_grads[index] += grad_output[index] * value
                grad_by_row[entry, head] = total
