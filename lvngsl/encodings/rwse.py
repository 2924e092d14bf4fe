"""The random-walk structural encoding."""

from typing import Annotated

import numpy as np
from pydantic import Field

from lvngsl.component import component
from lvngsl.data.graphs import Graphs
from lvngsl.encodings.base import Encoding
from lvngsl.errors import UserError
from lvngsl.jit import jit

_MAX_OPERATION_COUNT = 1e13
_TILE = 64
"""The number of start nodes whose walks advance together."""


@component
class RWSE(Encoding):
    """Append the probabilities that a random walk is back at its start node after each number of steps.

    From Dwivedi et al. (2022), "Graph Neural Networks with Learnable Structural and Positional Representations". Each
    column is standardised over all nodes of the dataset, in place of the batch norm of the published code.

    Args:
        steps: The length of the longest walk. Each length from 1 to this gives one column.
    """

    steps: Annotated[int, Field(ge=1, le=256)] = 20

    def encode(self, graphs: Graphs) -> np.ndarray:
        probabilities = compute_return_probabilities(graphs, self.steps)
        probabilities -= probabilities.mean(axis=0)
        deviations = probabilities.std(axis=0)
        # The threshold keeps the rounding error of a constant column from being scaled up.
        return (probabilities / np.where(deviations > 1e-12, deviations, np.inf)).astype(np.float32)


def compute_return_probabilities(graphs: Graphs, steps: int) -> np.ndarray:
    """Return the diagonals of ``(D^-1 A)^k`` for k = 1 to ``steps``. They are 0 for an isolated node."""
    node_counts, arc_counts = np.diff(graphs.offsets), np.diff(graphs.indptr[graphs.offsets])
    operation_count = steps * (node_counts.astype(float) @ (node_counts + arc_counts))
    if operation_count > _MAX_OPERATION_COUNT:
        raise UserError(
            f"encoding=rwse needs steps x nodes x (nodes + arcs) = {operation_count:.1e} operations, and the limit is "
            f"{_MAX_OPERATION_COUNT:.0e}. Lower encoding.steps, or use encoding=degree."
        )
    adjacency = graphs.adjacency.astype(np.float64)
    transitions = adjacency.data / np.repeat(adjacency.sum(axis=1), np.diff(graphs.indptr))
    return _compute_diagonals(graphs.offsets, graphs.indptr, graphs.sources, transitions, steps)


@jit(fastmath={"contract"})
def _compute_diagonals(
    offsets: np.ndarray, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, steps: int
) -> np.ndarray:
    diagonals = np.zeros((offsets[-1], steps))
    for graph in range(len(offsets) - 1):
        first, size = offsets[graph], offsets[graph + 1] - offsets[graph]
        for start in range(0, size, _TILE):
            width = min(_TILE, size - start)
            current, following = np.zeros((size, width)), np.empty((size, width))
            for column in range(width):
                current[start + column, column] = 1
            for step in range(steps):
                following[:] = 0
                for row in range(size):
                    for entry in range(indptr[first + row], indptr[first + row + 1]):
                        source, value = np.uintp(indices[entry] - first), values[entry]
                        for column in range(width):
                            following[row, column] += value * current[source, column]
                current, following = following, current
                for column in range(width):
                    diagonals[first + start + column, step] = current[start + column, column]
    return diagonals
