"""LASER's arc selection: from each orbit, the nodes that the fewest walks reach."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from lvngsl.errors import UserError, require_memory
from lvngsl.graph import Graph
from lvngsl.jit import jit
from lvngsl.measures.centrality import tree

WALK_LENGTH = 8
BLOCK_SIZE = 64
"""Walks are counted for this many nodes at a time."""
MAX_OPERATIONS = 2e12
"""The limit on the additions that count the walks, which corresponds to tens of minutes on one core."""
_MAX_UNCHECKED_NODES = 1000
_PROBE_COUNT = 16
_LOCAL_COST = 16
"""The cost of one arc in a local count, relative to one vectorised addition in a count over the whole graph."""


def sample_orbits(
    graph: Graph, num_snapshots: int, density: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return int32 ``[2, k]`` arcs u -> v, sorted by target, and the distance that each spans.

    The orbit of v at a distance from 2 to ``num_snapshots`` is the set of nodes at exactly that distance. From each,
    v selects the fraction ``density`` (at least one node; halves round to even) with the lowest entries of
    (A + I)⁸. Counts are compared exactly, and ties are broken uniformly at random.
    """
    n = graph.num_nodes
    # The inner rounding removes float error, so that 0.7 × 45 is exactly 31.5.
    quotas = np.maximum(np.rint(np.round(density * np.arange(n), 9)), 1).astype(np.int64)
    may_overflow = (
        int(graph.degrees.max(initial=0) + 1) ** (WALK_LENGTH - 1) >= 2**63
        and tree(graph, WALK_LENGTH - 1).max() >= 2**63
    )
    selected = [np.empty((3, 0), np.int32)]
    is_large = n > _MAX_UNCHECKED_NODES and num_snapshots > 1
    is_local = is_large and _plan_count(graph, num_snapshots, quotas, may_overflow)
    walks, seen_from = np.zeros((n if is_local else 0, BLOCK_SIZE), np.uint64), np.full((2, n), -1)
    for first in range(0, n if num_snapshots > 1 else 0, BLOCK_SIZE):
        end = min(first + BLOCK_SIZE, n)
        if is_local:
            _count_local_walks(graph.indptr, graph.indices, first, end, num_snapshots, seen_from[0], walks)
        else:
            walks = _rank_walk_counts(graph, first) if may_overflow else _count_walks(graph, first, np.uint64)
        selected.append(
            _select_arcs(graph.indptr, graph.indices, walks, first, end, num_snapshots, quotas, seen_from[1], rng)
        )
    joined = np.hstack(selected)
    return joined[:2], joined[2]


def _plan_count(graph: Graph, max_distance: int, quotas: np.ndarray, may_overflow: bool) -> bool:
    """Return whether a local count is faster than one over the whole graph. Raise if the graph is too large for both.

    The estimates come from the neighbourhoods of a few random nodes. Both counts select the same arcs.
    """
    n, radius = graph.num_nodes, _get_radius(max_distance)
    probes = graph.rng(0).integers(n, size=_PROBE_COUNT)
    distances = dijkstra(graph.adjacency, indices=probes, unweighted=True, limit=radius)
    orbit_sizes = np.array([(distances == distance).sum(axis=1) for distance in range(2, max_distance + 1)])
    arc_count = n * quotas[orbit_sizes[orbit_sizes > 0]].sum() / _PROBE_COUNT
    require_memory(48 * arc_count, f"LASER's output for {n:,} nodes", "Lower rewiring.density or num_snapshots.")

    global_cost = float(n) * (WALK_LENGTH - 1) * (n + len(graph.indices)) * (2 if may_overflow else 1)
    local_cost = np.inf if may_overflow else _LOCAL_COST * n * ((distances < radius) @ graph.degrees).mean()
    if (cost := min(local_cost, global_cost)) > MAX_OPERATIONS:
        raise UserError(
            f"rewiring=laser needs about {cost:.0e} operations to count the walks of {n:,} nodes, and its limit is "
            f"{MAX_OPERATIONS:.0e}. Use a smaller or sparser graph, or another method, such as rewiring=fosr."
        )
    return local_cost < global_cost


@jit
def _get_radius(max_distance: int) -> int:
    """Return the distance from v that contains its orbits, and all counted walks from v to them."""
    return max(max_distance, (WALK_LENGTH + max_distance) // 2)


@jit
def _count_local_walks(
    indptr: np.ndarray, indices: np.ndarray, first: int, end: int, max_distance: int, seen_from: np.ndarray,
    walks: np.ndarray,
) -> None:  # fmt: skip
    """Write the entries of ``_count_walks`` within ``max_distance`` of each target, visiting only nearby nodes."""
    radius, n = _get_radius(max_distance), len(seen_from)
    queue, level_ends = np.empty(n + 1, np.uint32), np.ones(radius + 1, np.int64)
    counts, next_counts = np.empty(n, np.uint64), np.empty(n, np.uint64)
    for v in range(first, end):
        queue[0], seen_from[v], head, tail = v, v, 0, 1
        for distance in range(1, radius + 1):
            frontier, head = queue[head:tail], tail
            for u in frontier:
                for w in indices[indptr[u] : indptr[u + 1]]:
                    queue[tail] = w
                    tail += seen_from[np.uint32(w)] != v
                    seen_from[np.uint32(w)] = v
            level_ends[distance] = tail
        for u in queue[:tail]:
            counts[u] = next_counts[u] = 0
        counts[v] = 1
        for step in range(1, WALK_LENGTH + 1):
            # Only the nodes that can still reach an orbit in the remaining steps need their counts.
            needed_distance = max_distance + WALK_LENGTH - step
            if step <= needed_distance:
                for u in queue[: level_ends[step]]:
                    next_counts[u] = counts[u]
                for u in queue[: level_ends[step - 1]]:
                    for w in indices[indptr[u] : indptr[u + 1]]:
                        next_counts[np.uint32(w)] += counts[u]
            else:
                for u in queue[: level_ends[needed_distance]]:
                    total = counts[u]
                    for w in indices[indptr[u] : indptr[u + 1]]:
                        if seen_from[np.uint32(w)] == v:
                            total += counts[np.uint32(w)]
                    next_counts[u] = total
            counts, next_counts = next_counts, counts
        for u in queue[: level_ends[max_distance]]:
            walks[u, v - first] = counts[u]


def _count_walks(graph: Graph, first: int, dtype: type) -> np.ndarray:
    """Return a block of columns of (A + I)⁸, starting at column ``first``."""
    walks: np.ndarray = np.eye(graph.num_nodes, min(BLOCK_SIZE, graph.num_nodes - first), -first, dtype)
    targets, sources = graph.arcs[:, graph.indptr[first] : graph.indptr[first + walks.shape[1]]]
    walks[sources, targets - first] = 1
    buffer = np.zeros_like(walks)
    for _ in range(WALK_LENGTH - 1):
        _extend_walks(graph.indptr, graph.indices, walks, buffer)
        walks, buffer = buffer, walks
    return walks


def _rank_walk_counts(graph: Graph, first: int) -> np.ndarray:
    """Rank counts that exceed 64 bits exactly: wrapped integers give the low word, and floats the high word."""
    low = _count_walks(graph, first, np.uint64)
    high = np.rint((_count_walks(graph, first, np.float64) - low) / 2.0**64)
    low_ranks, high_ranks = (np.unique(word, return_inverse=True)[1] for word in (low, high))
    return (high_ranks * low.size + low_ranks).astype(np.uint64)


@jit
def _extend_walks(indptr: np.ndarray, indices: np.ndarray, walks: np.ndarray, out: np.ndarray) -> None:
    """Set ``out`` to (A + I) ``walks``. Rows of isolated nodes are skipped, because they are in no orbit."""
    for v in range(len(walks)):
        for k in range(indptr[v], indptr[v + 1]):
            u = np.uint32(indices[k])
            if k == indptr[v]:
                for j in range(walks.shape[1]):
                    out[v, j] = walks[v, j] + walks[u, j]
            else:
                for j in range(walks.shape[1]):
                    out[v, j] += walks[u, j]


@jit
def _select_arcs(
    indptr: np.ndarray,
    indices: np.ndarray,
    walks: np.ndarray,
    first: int,
    end_node: int,
    max_distance: int,
    quotas: np.ndarray,
    seen_from: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return rows of sources, targets and distances for the targets of one block."""
    n = len(walks)
    selected, selected_count = np.empty((3, (end_node - first) * n), np.int32), 0
    queue, counts = np.empty(n + 1, np.uint32), np.empty(n, np.uint64)
    tied = np.empty(n, np.uint32)
    for v in range(first, end_node):
        queue[0], seen_from[v], head, tail = v, v, 0, 1
        for distance in range(1, max_distance + 1):
            frontier, head = queue[head:tail], tail
            for u in frontier:
                if tail == n:
                    break
                for w in indices[indptr[u] : indptr[u + 1]]:
                    queue[tail] = w
                    tail += seen_from[np.uint32(w)] != v
                    seen_from[np.uint32(w)] = v
            orbit = queue[head:tail]
            if len(orbit) == 0:
                break
            if distance == 1:
                continue
            for k in range(len(orbit)):
                counts[k] = walks[orbit[k], v - first]
            cutoff = _find_kth_lowest(counts[: len(orbit)], quotas[len(orbit)])
            start, end, num_tied = selected_count, selected_count + quotas[len(orbit)], 0
            for u in orbit:
                selected[0, selected_count] = tied[num_tied] = u
                selected_count += walks[u, v - first] < cutoff
                num_tied += walks[u, v - first] == cutoff
            while selected_count < end:
                drawn = int(rng.random() * num_tied)
                selected[0, selected_count], tied[drawn] = tied[drawn], tied[num_tied - 1]
                selected_count, num_tied = selected_count + 1, num_tied - 1
            selected[1, start:end], selected[2, start:end] = v, distance
    return selected[:, :selected_count].copy()


@jit
def _find_kth_lowest(values: np.ndarray, k: int) -> np.uint64:
    """Return the ``k``-th lowest value (k >= 1) by branch-free quickselect, in place. It is fast when values tie."""
    while True:
        pivot, below, equal, kept = values[len(values) // 2], 0, 0, 0
        for i in range(len(values)):
            below += values[i] < pivot
            equal += values[i] == pivot
        if below < k <= below + equal:
            return pivot
        for i in range(len(values)):
            value = values[i]
            values[kept] = value
            kept += value < pivot if k <= below else value > pivot
        values, k = values[:kept], k if k <= below else k - below - equal
