"""Ollivier-Ricci curvature (Ollivier, 2009), in the form that BORF uses.

The curvature of the arc u→v is 1 − W, where W is the minimum cost, in hops, of transporting the uniform distribution
on the predecessors of u to that on the successors of v. If either set is empty, the node itself replaces it.

Masses are scaled to integers and divided once at the end. So equal curvatures are equal floats, and
unequal ones are unequal floats for all degrees below 8,192.
"""

from __future__ import annotations

import numpy as np

from lvngsl.errors import require_memory
from lvngsl.graph import Graph
from lvngsl.jit import jit
from lvngsl.measures.transport import solve_transport
from lvngsl.measures.twins import CSR, compute_twin_classes, select_representative_arcs


def compute_edge_curvature(graph: Graph) -> np.ndarray:
    """Return the exact Ollivier-Ricci curvature of each column of ``graph.edges``, with idleness 0."""
    return OllivierCurvature.from_graph(graph).compute_values()


class OllivierCurvature:
    """The Ollivier-Ricci curvatures of ``arcs``, stored as bounds and solved exactly only where a query requires it."""

    def __init__(self, arcs: np.ndarray, successors: CSR, predecessors: CSR, is_asymmetric: np.ndarray) -> None:
        """``is_asymmetric`` marks the nodes whose successors differ from their predecessors."""
        out_degrees, in_degrees = np.diff(successors[0]), np.diff(predecessors[0])
        directed = bool(is_asymmetric.any())
        self.arcs = arcs
        self._neighbour_lists = successors, predecessors
        self._classes = compute_twin_classes(successors, predecessors) if directed else compute_twin_classes(successors)
        self._representatives, self._representative_indices = select_representative_arcs(arcs, self._classes, directed)
        self._lower, self._upper = _compute_bounds(*successors, is_asymmetric, self._representatives)
        require_memory(
            10 * (in_degrees[self._representatives[0]] * out_degrees[self._representatives[1]]).max(initial=0),
            "Ollivier-Ricci curvature between the largest adjacent hubs",
            "Remove one of those hubs, or use a method that needs no transport plan.",
        )

    @classmethod
    def from_graph(cls, graph: Graph) -> OllivierCurvature:

        neighbours = graph.indptr, graph.indices
        return cls(graph.edges, neighbours, neighbours, np.zeros(graph.num_nodes, bool))

    @classmethod
    def from_arcs(cls, arcs: np.ndarray, num_nodes: int) -> OllivierCurvature:
        """Create the curvatures of a directed graph's sorted int64 ``[2, m]`` arcs, without loops or duplicates."""
        forward, backward = arcs[0] * num_nodes + arcs[1], np.sort(arcs[1] * num_nodes + arcs[0])
        successors, predecessors = (
            (np.searchsorted(keys, np.arange(num_nodes + 1) * num_nodes), (keys % num_nodes).astype(np.int32))
            for keys in (forward, backward)
        )
        is_asymmetric = np.zeros(num_nodes, bool)
        is_asymmetric[np.setxor1d(forward, backward, assume_unique=True) // num_nodes] = True
        return cls(arcs, successors, predecessors, is_asymmetric)

    def compute_values(self) -> np.ndarray:
        self._solve(np.flatnonzero(self._lower < self._upper))
        return self._lower[self._representative_indices]

    def find_lowest(self, count: int) -> np.ndarray:
        """Return the indices in ``arcs`` of the ``count`` lowest curvatures, ascending. The lowest index wins a tie."""
        return self._find_extremes(count, 1, self._lower, self._upper)

    def find_highest(self, count: int) -> np.ndarray:
        """Return the indices in ``arcs`` of the ``count`` highest curvatures, descending."""
        return self._find_extremes(count, -1, self._upper, self._lower)

    def compute_plan(self, u: int, v: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return an optimal plan for u→v: sources, sinks, and the matrices of integer masses moved and of hops.

        Mass that both distributions put on the same node does not move and is omitted.
        """
        scratch = np.zeros((3, len(self._classes)), np.int64)
        return _transport_mass(*self._neighbour_lists, np.arange(len(self._classes)), u, v, scratch)[:4]

    def _find_extremes(self, count: int, sign: int, optimistic: np.ndarray, pessimistic: np.ndarray) -> np.ndarray:
        """Solve arcs, best bound first, until no unsolved arc can be in the top ``count``. Solving sets both bounds."""
        if not (count and len(optimistic)):
            return np.empty(0, np.int64)
        rank, chunk_size = min(count, len(optimistic)) - 1, max(count, 16)
        while True:
            is_candidate = sign * optimistic <= np.partition(sign * pessimistic, rank)[rank]
            unsolved = np.flatnonzero(is_candidate & (optimistic != pessimistic))
            if not len(unsolved):
                break
            self._solve(unsolved[np.argsort(sign * optimistic[unsolved])[:chunk_size]])
            chunk_size *= 2
        candidates = np.flatnonzero(is_candidate[self._representative_indices])
        keys = sign * optimistic[self._representative_indices[candidates]]
        return candidates[np.argsort(keys, kind="stable")[:count]]

    def _solve(self, indices: np.ndarray) -> None:
        arcs = self._representatives.take(indices, axis=1)
        self._lower[indices] = self._upper[indices] = _compute_curvatures(*self._neighbour_lists, self._classes, arcs)


@jit
def _compute_bounds(indptr: np.ndarray, indices: np.ndarray, is_asymmetric: np.ndarray, arcs: np.ndarray) -> np.ndarray:
    """Return Jost and Liu's (2014) bounds from degrees and triangles. They are tight on leaves and within cliques."""
    bounds = np.empty((2, arcs.shape[1]))
    seen_from, marked = np.full(len(is_asymmetric), -1), -1
    for arc in range(arcs.shape[1]):
        u, v = arcs[0, arc], arcs[1, arc]
        if is_asymmetric[u] or is_asymmetric[v]:
            bounds[0, arc], bounds[1, arc] = -2, 1
            continue
        degree_u, degree_v = indptr[u + 1] - indptr[u], indptr[v + 1] - indptr[v]
        min_degree, max_degree, triangles = min(degree_u, degree_v), max(degree_u, degree_v), 0
        if min_degree > 1:
            if marked != u:
                marked = u
                for node in indices[indptr[u] : indptr[u + 1]]:
                    seen_from[node] = u
            for node in indices[indptr[v] : indptr[v + 1]]:
                triangles += seen_from[node] == u
        shared, rest = triangles * min_degree, min_degree * max_degree - min_degree - max_degree
        lower = shared - max(rest - shared, 0) - max(rest - triangles * max_degree, 0)
        bounds[0, arc], bounds[1, arc] = lower / (min_degree * max_degree), shared / (min_degree * max_degree)
    return bounds


@jit
def _compute_curvatures(successors: CSR, predecessors: CSR, classes: np.ndarray, arcs: np.ndarray) -> np.ndarray:
    compute_values, scratch = np.empty(arcs.shape[1]), np.zeros((3, len(classes)), np.int64)
    for arc in range(len(compute_values)):
        u, v = arcs[0, arc], arcs[1, arc]
        _, _, moved, hops, total = _transport_mass(successors, predecessors, classes, u, v, scratch)
        cost = 0
        for sink in range(hops.shape[1]):
            for source in range(hops.shape[0]):
                cost += moved[source, sink] * hops[source, sink]
        compute_values[arc] = (total - cost) / total
    return compute_values


@jit
def _transport_mass(
    successors: CSR, predecessors: CSR, classes: np.ndarray, u: int, v: int, scratch: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    """Return a plan for u→v with one node per class, and the total mass. ``scratch`` is zero on entry and on exit."""
    surplus, class_index, sink_bits = scratch[0], scratch[1], scratch[2]
    source_support, sink_support = _get_support(predecessors, u), _get_support(successors, v)
    for node in source_support:
        surplus[node] += len(sink_support)
    for node in sink_support:
        surplus[node] -= len(source_support)
    sources, supply = _collect_surplus(source_support, 1, classes, surplus, class_index)
    sinks, demand = _collect_surplus(sink_support, -1, classes, surplus, class_index)
    hops = _compute_hops(successors, predecessors, sources, sinks, sink_bits)
    return sources, sinks, solve_transport(supply, demand, hops), hops, len(source_support) * len(sink_support)


@jit
def _get_support(neighbours: CSR, node: int) -> np.ndarray:
    indptr, indices = neighbours
    if indptr[node] == indptr[node + 1]:
        return np.full(1, node, np.int32)
    return indices[indptr[node] : indptr[node + 1]]


@jit
def _collect_surplus(
    nodes: np.ndarray, sign: int, classes: np.ndarray, surplus: np.ndarray, class_index: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sum by class and reset the surpluses of ``sign``. Return one node per non-empty class, and the sums."""
    members, masses = np.zeros((2, len(nodes)), np.int64)
    count = 0
    for node in nodes:
        if sign * surplus[node] > 0:
            if not class_index[classes[node]]:
                members[count] = node
                count += 1
                class_index[classes[node]] = count
            masses[class_index[classes[node]] - 1] += sign * surplus[node]
            surplus[node] = 0
    for node in members[:count]:
        class_index[classes[node]] = 0
    return members[:count], masses[:count]


@jit
def _compute_hops(
    successors: CSR, predecessors: CSR, sources: np.ndarray, sinks: np.ndarray, sink_bits: np.ndarray
) -> np.ndarray:
    """Return the distances, at most 3 via the arc. ``sink_bits`` holds a bit per sink that a node has an arc to."""
    (out_indptr, out_indices), (in_indptr, in_indices) = successors, predecessors
    hops = np.empty((len(sources), len(sinks)), np.int8)
    for start in range(0, len(sinks), 64):
        block = sinks[start : start + 64]
        for bit, sink in enumerate(block):
            for node in in_indices[in_indptr[sink] : in_indptr[sink + 1]]:
                sink_bits[node] |= 1 << bit
        for row, source in enumerate(sources):
            within_one = within_two = sink_bits[source]
            for node in out_indices[out_indptr[source] : out_indptr[source + 1]]:
                within_two |= sink_bits[node]
            for bit in range(len(block)):
                hops[row, start + bit] = 3 - (within_two >> bit & 1) - (within_one >> bit & 1)
        for sink in block:
            for node in in_indices[in_indptr[sink] : in_indptr[sink + 1]]:
                sink_bits[node] = 0
    return hops
