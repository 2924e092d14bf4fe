"""A batch's entries as the kernels read them."""

from typing import NamedTuple

import numpy as np

from lvngsl.ops.edge_messages import get_entry_weights
from lvngsl.ops.layout import Operator
from lvngsl.ops.numba.buffers import to_numpy
from lvngsl.ops.numba.chunks import Chunk
from lvngsl.ops.numba.compilation import subroutine
from lvngsl.ops.numba.layout import Blocks
from lvngsl.ops.numba.pointers import Pointer, to_pointer

Pattern = tuple[Blocks, np.ndarray, np.ndarray]
"""The matrix's blocks, the batch's graph ids, and the weight of each entry of the batch."""


def get_pattern(operator: Operator) -> Pattern:
    return operator.matrix.blocks, operator.rows.ids, to_numpy(get_entry_weights(operator))


class Entries(NamedTuple):
    """The CSR pattern of a chunk, whose rows, columns and entries all count from 0."""

    indptr: Pointer
    columns: Pointer
    sources: Pointer
    """Each entry's index in the dataset."""
    weights: Pointer


@subroutine
def list_entries(pattern: Pattern, replica: int, chunk: Chunk, memory: Pointer) -> Entries:
    """``memory`` holds an int64 per row, two per entry, and one more."""
    (dataset_indptr, indices, offsets, _), ids, weights = pattern
    columns = memory + (chunk.end_row - chunk.row + 1)
    sources, row, entry = columns + (chunk.end_entry - chunk.entry), 0, 0
    memory[0] = 0
    for index in range(chunk.graph, chunk.end_graph):
        graph = ids[replica, index]
        if graph >= 0:
            first, end = offsets[graph], offsets[graph + 1]
            for dataset_row in range(first, end):
                memory[row + dataset_row - first + 1] = entry + dataset_indptr[dataset_row + 1] - dataset_indptr[first]
            for source in range(dataset_indptr[first], dataset_indptr[end]):
                columns[entry], sources[entry] = indices[source] - first + row, source
                entry += 1
            row += end - first
    return Entries(memory, columns, sources, to_pointer(weights) + (replica * weights.shape[1] + chunk.entry))
