"""Divides a replica's graphs into chunks whose rows fit the CPU cache."""

from typing import NamedTuple

import numpy as np

from lvngsl.ops.numba.compilation import subroutine
from lvngsl.ops.numba.layout import Blocks

CHUNK_SIZE = 256


class Chunk(NamedTuple):
    """Consecutive graphs of a replica, and their ranges in the batch. Only a single graph exceeds ``CHUNK_SIZE``."""

    graph: int
    end_graph: int
    row: int
    end_row: int
    column: int
    end_column: int
    entry: int
    end_entry: int


BEFORE_FIRST_CHUNK = Chunk(0, 0, 0, 0, 0, 0, 0, 0)


@subroutine
def find_next_chunk(blocks: Blocks, ids: np.ndarray, replica: int, row_count: int, previous: Chunk) -> Chunk:
    """Return a chunk without graphs after the last one. If ``ids`` is empty, each of the rows counts as a graph."""
    _, graph, _, row, _, column, _, entry = previous
    if not len(ids):
        end = min(row + CHUNK_SIZE, row_count)
        return Chunk(row, end, row, end, row, end, row, end)
    indptr, _, row_offsets, column_offsets = blocks
    end_graph, end_row, end_column, end_entry = graph, row, column, entry
    while end_graph < ids.shape[1]:
        index = ids[replica, end_graph]
        if index >= 0:
            first, end = row_offsets[index], row_offsets[index + 1]
            next_row, next_column = (
                end_row + end - first,
                end_column + column_offsets[index + 1] - column_offsets[index],
            )
            if end_graph > graph and max(next_row - row, next_column - column) > CHUNK_SIZE:
                break
            end_row, end_column, end_entry = next_row, next_column, end_entry + indptr[end] - indptr[first]
        end_graph += 1
    return Chunk(graph, end_graph, row, end_row, column, end_column, entry, end_entry)
