import math
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from lvngsl.component import component
from lvngsl.errors import require_memory
from lvngsl.graph import Graph
from lvngsl.jit import jit
from lvngsl.measures import forman
from lvngsl.rewiring.base import Rewired, Rewiring

LOWEST, HIGHEST = 1, -1


@component
class SDRF(Rewiring):
    """Stochastic discrete Ricci flow: add edges around the least curved edge, and optionally delete the most curved.

    From Topping et al. (2022), "Understanding over-squashing and bottlenecks on graphs via curvature". Each step takes
    the edge ij of lowest balanced Forman curvature and adds one non-edge between the closed neighbourhoods of i and j,
    sampled with probability ∝ exp(temperature × the increase in that curvature). The lowest pair wins a tie, and the
    method stops after a step that changes nothing.

    The published GPU kernel departs from the definition of the curvature, and the CPU port that later papers used skips
    most edges and so edits few. Neither is reproduced, and their accuracies may differ.

    Args:
        num_steps: The maximum number of steps. Each adds at most one edge.
        temperature: A higher value makes the sampling greedier, and ``inf`` always takes the greatest increase.
        remove_edges: Whether each step also deletes the edge that was most curved before the addition. That edge is
            never a bridge.
        removal_bound: The curvature that an edge must exceed to be deleted.
        seed: The seed with which the added edges are sampled.
    """

    num_steps: NonNegativeInt = 10
    temperature: Annotated[float, Field(ge=0, allow_inf_nan=True)] = 1.0
    remove_edges: bool = False
    removal_bound: NonNegativeFloat = 0.5
    seed: int = 0

    def rewire(self, graph: Graph) -> Rewired:
        if not graph.num_edges:
            return Rewired.of(graph)
        byte_count = 48 * np.sort(graph.degrees + 1)[-2:].prod()
        hint = "Remove one of those hubs, or use rewiring=fosr."
        require_memory(byte_count, "SDRF's list of candidates between the two largest hubs", hint)
        editable, rng = _EditableGraph(graph), graph.rng(self.seed)
        for _ in range(self.num_steps):
            i, j, _, _ = editable.find_extreme_edge(LOWEST)
            candidates = forman.compute_curvature_after_additions(editable.indptr, editable.indices, i, j)
            if self.remove_edges:
                u, v, numerator, denominator = editable.find_extreme_edge(HIGHEST)
            removes = self.remove_edges and numerator / denominator > self.removal_bound
            if len(candidates):
                editable.add_edge(*candidates[self._select_candidate(candidates, rng), :2])
            if removes:
                editable.remove_edge(u, v)
            elif not len(candidates):
                break
        return Rewired.of(Graph(editable.indptr, editable.indices, graph.loops))

    def _select_candidate(self, candidates: np.ndarray, rng: np.random.Generator) -> int:
        if math.isinf(self.temperature):
            return _find_extreme_row(candidates, HIGHEST)
        return _sample_row(candidates, self.temperature, rng.random())


class _EditableGraph:
    """A mutable graph with an incrementally updated edge table of its curvatures."""

    def __init__(self, graph: Graph) -> None:
        self.indptr, self.indices, self.table = graph.indptr, graph.indices, forman.build_edge_table(graph)

    def find_extreme_edge(self, sign: int) -> list[int]:
        return self.table[_find_extreme_row(self.table, sign)].tolist()

    def add_edge(self, u: int, v: int) -> None:
        self.table = np.concatenate([self.table, [[u, v, 0, 1]]])
        self._update(u, v, 1)

    def remove_edge(self, u: int, v: int) -> None:
        self.table[((self.table[:, 0] == u) & (self.table[:, 1] == v)).argmax()] = self.table[-1]
        self.table = self.table[:-1]
        self._update(u, v, -1)

    def _update(self, u: int, v: int, change: int) -> None:
        self.indptr, self.indices = _toggle_edge(self.indptr, self.indices, u, v, change)
        stale = _find_affected_rows(self.indptr, self.indices, self.table, u, v)
        forman.fill_edge_table(self.indptr, self.indices, self.table, stale)


@jit
def _find_extreme_row(table: np.ndarray, sign: int) -> int:
    """Return the index of the row of an edge table with the lowest or highest fraction. The lowest pair wins a tie."""
    best = 0
    for row in range(1, len(table)):
        difference = table[row, 2] / table[row, 3] - table[best, 2] / table[best, 3]
        if difference == 0:
            # The cross products may overflow, but their difference is small, so it is correct modulo 2^64.
            row_product = np.uint64(table[row, 2]) * np.uint64(table[best, 3])
            best_product = np.uint64(table[best, 2]) * np.uint64(table[row, 3])
            difference = np.int64(row_product - best_product)
        if (sign * difference, table[row, 0], table[row, 1]) < (0.0, table[best, 0], table[best, 1]):
            best = row
    return best


@jit
def _sample_row(table: np.ndarray, temperature: float, uniform: float) -> int:
    """Sample a row index with probability ∝ exp(temperature × the row's fraction)."""
    maximum, total, cumulative = -np.inf, 0.0, np.empty(len(table))
    for row in range(len(table)):
        maximum = max(maximum, table[row, 2] / table[row, 3])
    for row in range(len(table)):
        total += math.exp(temperature * (table[row, 2] / table[row, 3] - maximum))
        cumulative[row] = total
    row = 0
    while cumulative[row] < (1 - uniform) * total:
        row += 1
    return row


@jit
def _toggle_edge(indptr: np.ndarray, indices: np.ndarray, u: int, v: int, change: int) -> tuple[np.ndarray, np.ndarray]:
    """Return new neighbour lists with the edge uv, u < v, added (``change`` 1) or deleted (-1)."""
    new_indptr, new_indices = indptr.copy(), np.empty(len(indices) + 2 * change, np.int32)
    read = written = 0
    for node, other in (u, v), (v, u):
        index = indptr[node]
        while index < indptr[node + 1] and indices[index] < other:
            index += 1
        for kept in indices[read:index]:
            new_indices[written] = kept
            written += 1
        if change > 0:
            new_indices[written] = other
            written += 1
        read = index + (change < 0)
        for later in range(node + 1, len(indptr)):
            new_indptr[later] += change
    for offset, kept in enumerate(indices[read:]):
        new_indices[written + offset] = kept
    return new_indptr, new_indices


@jit
def _find_affected_rows(indptr: np.ndarray, indices: np.ndarray, table: np.ndarray, u: int, v: int) -> np.ndarray:
    """Return the rows whose curvature depends on uv: the edges at u or v, and those opposite uv in a 4-cycle."""
    side, rows, count = np.zeros(len(indptr) - 1, np.int32), np.empty(len(table), np.int64), 0
    for endpoint, mark in (u, 1), (v, -1):  # A common neighbour sums to 0: its 4-cycles have a diagonal.
        for node in indices[indptr[endpoint] : indptr[endpoint + 1]]:
            side[node] += mark
    for row in range(len(table)):
        i, j = table[row, 0], table[row, 1]
        if i in (u, v) or j in (u, v) or side[i] * side[j] < 0:
            rows[count] = row
            count += 1
    return rows[:count]
