"""VN-GSL's support: the sparsity pattern of a batch, extended by the edges that a layer discovers."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.activation import RandomSite
from lvngsl.ops.backend import Primitive
from lvngsl.ops.layout import BatchLayout, Matrix, Operator
from lvngsl.ops.numba.hashing import compute_site_keys
from lvngsl.ops.numba.vngsl.discovery import discover_edges
from lvngsl.ops.numba.vngsl.insertion import merge_entries

MAX_DEVICE_NODE_COUNT = (1024 - 16) * 128
"""A row of this many nodes has 1024 arrivals, which fill a tile of the Triton kernels."""


def has_fixed_shape(node_count: int, threshold: float) -> bool:
    """Return whether the Triton kernels apply. They find at most one edge per row."""
    return threshold >= 0.5 and node_count <= MAX_DEVICE_NODE_COUNT


@Primitive
def add_discovered_edges(
    operator: Operator, left: Tensor, right: Tensor, threshold: float, temperature: float, site: RandomSite | None
) -> tuple[Operator, Tensor]:
    """Extend ``operator`` by each replica's ``discover_edges``. The new entries have a stored value of 0.

    Return the extended operator, and its stored values plus the discovered values.
    """
    seeds = (compute_site_keys(site) @ [1 << 31, 1]).tolist() if site else [None] * len(left)
    edges = [
        discover_edges(*factors, threshold, temperature, seed)
        for factors, seed in zip(zip(left, right, strict=True), seeds, strict=True)
    ]
    rows, columns, values = zip(*edges, strict=True)
    if not any(map(len, rows)):
        return operator, operator.stored_values
    support, positions = _insert_entries(operator, rows, columns)
    extended_values = support.stored_values.flatten().index_add(0, positions, torch.cat(values))
    return support, extended_values.view_as(support.stored_values)


def _insert_entries(
    operator: Operator, rows: Sequence[np.ndarray], columns: Sequence[np.ndarray]
) -> tuple[Operator, Tensor]:
    """Insert the sorted ``rows`` and ``columns`` as zeros where new. Each replica must hold one graph of equal size.

    Return the extended operator, and the index of each given entry in its flattened values.
    """
    matrix, backend, size, replica_count = operator.matrix, operator.rows.backend, operator.rows.size, len(rows)
    counts = list(map(len, rows))
    replica = np.repeat(np.arange(replica_count), counts)
    indptr, indices, values, positions = merge_entries(
        (matrix.indptr, matrix.indices, matrix.values),
        matrix.row_offsets[operator.rows.ids[:, 0]],
        size,
        np.concatenate(rows) + replica * size,
        np.concatenate(columns),
        int(operator.entries.counts.sum()) + sum(counts),
    )
    offsets = np.arange(replica_count + 1) * size
    nodes = BatchLayout(backend, np.arange(replica_count)[:, None].copy(), offsets)
    extended = Operator(Matrix(backend, indptr, indices, values, offsets, offsets), nodes, nodes)
    return extended, backend.tensor(positions - indptr[offsets[replica]] + replica * extended.entries.size)
