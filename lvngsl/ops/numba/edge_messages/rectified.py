"""GINE's aggregation. Bonds have few distinct feature rows, so it encodes each of those once, as an edge type."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.edge_messages import sum_rectified_messages
from lvngsl.ops.layout import DenseFeatureStore, Operator
from lvngsl.ops.numba.buffers import allocate_buffer, to_numpy
from lvngsl.ops.numba.chunks import BEFORE_FIRST_CHUNK, find_next_chunk
from lvngsl.ops.numba.compilation import kernel, subroutine
from lvngsl.ops.numba.edge_messages.pattern import Pattern, get_pattern, list_entries
from lvngsl.ops.numba.pointers import Pointer, copy_elements, fill_zeros, to_pointer

EdgeTypes = tuple[np.ndarray, np.ndarray]
"""The type of each entry of the dataset, and the features of each type."""
Scratch = tuple[np.ndarray, np.ndarray]
"""Memory for the encoding of each type and its gradient, and for ``list_entries``."""

_MAX_TYPE_COUNT = 256
_ZERO = np.float32(0)
_edge_types: WeakKeyDictionary[DenseFeatureStore, EdgeTypes] = WeakKeyDictionary()


@sum_rectified_messages.override("numba")
def _sum_rectified_messages(operator: Operator, x: Tensor, features: DenseFeatureStore, edge_weight: Tensor) -> Tensor:
    if features not in _edge_types:
        _edge_types[features] = _find_edge_types(features.values)
    if len(_edge_types[features][1]) > _MAX_TYPE_COUNT:  # continuous features
        return sum_rectified_messages.portable_form(operator, x, features, edge_weight)
    return _RectifiedMessages.apply(x, edge_weight, get_pattern(operator), _edge_types[features])


def _find_edge_types(features: np.ndarray) -> EdgeTypes:
    """The types are in lexicographic order. ``np.unique(axis=0)`` gives the same, but compares rows far more slowly."""
    order = np.lexsort(features.T)
    is_first = np.diff(features[order], axis=0, prepend=np.float32(np.nan)).any(axis=1)
    types = np.empty(len(features), np.int32)
    types[order] = is_first.cumsum() - 1
    return types, features[order[is_first]]


class _RectifiedMessages(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, edge_weight: Tensor, pattern: Pattern, edge_types: EdgeTypes) -> Tensor:
        tables = np.empty((2, len(edge_types[1]), x.shape[2]), np.float32)
        scratch = tables, np.empty(x.shape[1] + 2 * pattern[2].shape[1] + 1, np.int64)
        ctx.arguments = pattern, edge_types, to_numpy(x), to_numpy(edge_weight), scratch
        out, result = allocate_buffer(*x.shape)
        _compute_sums(*ctx.arguments, result)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grads, results = zip(*(allocate_buffer(*values.shape) for values in ctx.arguments[2:4]), strict=True)
        _backpropagate_sums(*ctx.arguments, to_numpy(grad), *results)
        return *grads, None, None


@subroutine
def _encode_types(type_features: np.ndarray, weight: Pointer, width: int, table: Pointer) -> None:
    """Unlike with BLAS, the rounding does not depend on the types that only other replicas have."""
    fill_zeros(table, len(type_features) * width)
    for edge_type in range(len(type_features)):
        for feature in range(type_features.shape[1]):
            factor = type_features[edge_type, feature]
            for i in range(width if factor else 0):
                table[edge_type * width + i] += factor * weight[feature * width + i]


@kernel
def _compute_sums(
    pattern: Pattern, edge_types: EdgeTypes, x: np.ndarray, edge_weight: np.ndarray, scratch: Scratch, out: np.ndarray
) -> None:
    (blocks, ids, _), (types, type_features), (_, size, width), table = (
        pattern,
        edge_types,
        x.shape,
        to_pointer(scratch[0]),
    )
    for replica in range(len(ids)):
        _encode_types(type_features, to_pointer(edge_weight) + replica * edge_weight.shape[1] * width, width, table)
        chunk = find_next_chunk(blocks, ids, replica, 0, BEFORE_FIRST_CHUNK)
        while chunk.graph < chunk.end_graph:
            indptr, columns, sources, weights = list_entries(pattern, replica, chunk, to_pointer(scratch[1]))
            start, row_count = (replica * size + chunk.row) * width, chunk.end_row - chunk.row
            nodes, result = to_pointer(x) + start, to_pointer(out) + start
            copy_elements(nodes, row_count * width, result)
            for row in range(row_count):
                for entry in range(indptr[row], indptr[row + 1]):
                    source, edge = nodes + columns[entry] * width, table + types[sources[entry]] * width
                    weight = weights[entry]
                    for i in range(width):
                        value = source[i] + edge[i]
                        result[row * width + i] += weight * (_ZERO if value <= 0 else value)
            chunk = find_next_chunk(blocks, ids, replica, 0, chunk)
        fill_zeros(to_pointer(out) + (replica * size + chunk.row) * width, (size - chunk.row) * width)


@kernel
def _backpropagate_sums(
    pattern: Pattern, edge_types: EdgeTypes, x: np.ndarray, edge_weight: np.ndarray, scratch: Scratch, grad: np.ndarray,
    grad_x: np.ndarray, grad_edge_weight: np.ndarray,
) -> None:  # fmt: skip
    (blocks, ids, _), (types, type_features), (_, size, width), table = (
        pattern,
        edge_types,
        x.shape,
        to_pointer(scratch[0]),
    )
    (type_count, feature_count), grad_table = type_features.shape, table + len(type_features) * width
    for replica in range(len(ids)):
        _encode_types(type_features, to_pointer(edge_weight) + replica * feature_count * width, width, table)
        fill_zeros(grad_table, type_count * width)
        chunk = find_next_chunk(blocks, ids, replica, 0, BEFORE_FIRST_CHUNK)
        while chunk.graph < chunk.end_graph:
            indptr, columns, sources, weights = list_entries(pattern, replica, chunk, to_pointer(scratch[1]))
            start, row_count = (replica * size + chunk.row) * width, chunk.end_row - chunk.row
            nodes, grad_out, grad_nodes = to_pointer(x) + start, to_pointer(grad) + start, to_pointer(grad_x) + start
            copy_elements(grad_out, row_count * width, grad_nodes)
            for row in range(row_count):
                for entry in range(indptr[row], indptr[row + 1]):
                    source, edge, weight = columns[entry] * width, types[sources[entry]] * width, weights[entry]
                    for i in range(width):
                        value = grad_out[row * width + i] * (
                            weight if nodes[source + i] + table[edge + i] > 0 else _ZERO
                        )
                        grad_table[edge + i] += value
                        grad_nodes[source + i] += value
            chunk = find_next_chunk(blocks, ids, replica, 0, chunk)
        fill_zeros(to_pointer(grad_x) + (replica * size + chunk.row) * width, (size - chunk.row) * width)

        sums = to_pointer(grad_edge_weight) + replica * feature_count * width
        fill_zeros(sums, feature_count * width)
        for edge_type in range(type_count):
            for feature in range(feature_count):
                factor = type_features[edge_type, feature]
                for i in range(width if factor else 0):
                    sums[feature * width + i] += factor * grad_table[edge_type * width + i]
