"""Balanced Forman curvature (Topping et al., 2022, Definition 1), as exact fractions.

For an edge ij whose endpoints have degrees M ≥ μ and t common neighbours,

    Ric = 2/M + 2/μ − 2 + 2t/M + t/μ + q/(gamma M),  or 0 if μ = 1.

The last term counts 4-cycles with no diagonal. A *link* is an edge between an exclusive neighbour of i and one of j;
q is the number of nodes with a link, and gamma the maximum number of links at one node. The published kernels
compute other values: they omit the case μ = 1 and count 4-cycles differently.
"""

import numpy as np

from lvngsl.graph import Graph
from lvngsl.jit import jit
from lvngsl.measures.twins import compute_twin_classes, select_representative_arcs

# Which endpoints of the edge ij a node is adjacent to. The endpoints themselves count as BOTH.
ONLY_I, ONLY_J, BOTH = 1, 2, 3


def compute_edge_curvature(graph: Graph) -> np.ndarray:
    """Return the balanced Forman curvature of each column of ``graph.edges``."""
    _, _, numerators, denominators = build_edge_table(graph).T
    return numerators / denominators


def build_edge_table(graph: Graph) -> np.ndarray:
    """Return an edge table: per column of ``graph.edges``, a row of lower node, higher node, numerator, denominator."""
    classes = compute_twin_classes((graph.indptr, graph.indices))
    edges, representative_indices = select_representative_arcs(graph.edges, classes, directed=False)
    table = np.empty((edges.shape[1], 4), np.int64)
    table[:, :2] = edges.T
    fill_edge_table(graph.indptr, graph.indices, table, np.arange(len(table)))
    table = table.take(representative_indices, axis=0)
    table[:, :2] = graph.edges.T
    return table


@jit
def fill_edge_table(indptr: np.ndarray, indices: np.ndarray, table: np.ndarray, rows: np.ndarray) -> None:
    """Write the numerator and denominator of the curvature into ``rows`` of the edge table."""
    side, links = np.zeros((2, len(indptr) - 1), np.int32)
    for row in rows:
        i, j = table[row, 0], table[row, 1]
        if indptr[i + 1] - indptr[i] > indptr[j + 1] - indptr[j]:
            i, j = j, i  # Links are searched from i, so make it the endpoint of lower degree.
        neighbours_i, neighbours_j = indices[indptr[i] : indptr[i + 1]], indices[indptr[j] : indptr[j + 1]]
        t = q = gamma = 0
        if len(neighbours_i) > 1:
            t, q, gamma = _count_cycles(indptr, indices, i, j, side, links)
            for neighbours in (neighbours_i, neighbours_j):
                for node in neighbours:
                    side[node] = links[node] = 0
        table[row, 2], table[row, 3] = _compute_fraction(len(neighbours_i), len(neighbours_j), t, q, gamma)


@jit
def compute_curvature_after_additions(indptr: np.ndarray, indices: np.ndarray, i: int, j: int) -> np.ndarray:
    """Return an edge table of the non-edges between the closed neighbourhoods of ``i`` and ``j``.

    Each row holds the curvature that ij would have with that one edge added.
    """
    side, links, adjacent_to = np.zeros((3, len(indptr) - 1), np.int32)
    adjacent_to[:] = -1
    t, q, gamma = _count_cycles(indptr, indices, i, j, side, links)
    neighbours_i, neighbours_j = indices[indptr[i] : indptr[i + 1]], indices[indptr[j] : indptr[j + 1]]
    degree_i, degree_j = len(neighbours_i), len(neighbours_j)
    histogram = np.zeros(max(degree_i, degree_j) + 1, np.int32)  # The number of nodes per link count.
    for neighbours in (neighbours_i, neighbours_j):
        for node in neighbours:
            histogram[links[node]] += 1

    table, count = np.empty((degree_i * degree_j + degree_i + degree_j, 4), np.int64), 0
    for end, neighbours in (i, neighbours_j), (j, neighbours_i):  # The added edge closes a triangle.
        for node in neighbours:
            if side[node] != BOTH:
                adjacent = indices[indptr[node] : indptr[node + 1]]
                new_q, new_gamma = _discount_links(adjacent, node, side, links, histogram, q, gamma)
                value = _compute_fraction(degree_i + (end == i), degree_j + (end == j), t + 1, new_q, new_gamma)
                count = _append_row(table, count, end, node, value)

    unchanged = _compute_fraction(degree_i, degree_j, t, q, gamma)
    for u in neighbours_i:
        if u == j:
            continue
        for node in indices[indptr[u] : indptr[u + 1]]:
            adjacent_to[node] = u
        for v in neighbours_j:
            if adjacent_to[v] == u or (side[u] == side[v] == BOTH and v <= u):
                continue
            value = unchanged
            if side[u] == ONLY_I and side[v] == ONLY_J:  # The added edge is a link.
                new_q = q + (links[u] == 0) + (links[v] == 0)
                new_gamma = max(gamma, int(links[u] + 1), int(links[v] + 1))
                value = _compute_fraction(degree_i, degree_j, t, new_q, new_gamma)
            count = _append_row(table, count, u, v, value)
    return table[:count]


@jit
def _append_row(table: np.ndarray, count: int, u: int, v: int, value: tuple[int, int]) -> int:
    table[count, 0], table[count, 1] = min(u, v), max(u, v)
    table[count, 2], table[count, 3] = value
    return count + 1


@jit
def _compute_fraction(degree_i: int, degree_j: int, t: int, q: int, gamma: int) -> tuple[int, int]:
    min_degree, max_degree, gamma = min(degree_i, degree_j), max(degree_i, degree_j), max(gamma, 1)
    if min_degree == 1:
        return 0, 1
    triangle_terms = 2 * (min_degree + max_degree - min_degree * max_degree) + t * (2 * min_degree + max_degree)
    return triangle_terms * gamma + q * min_degree, min_degree * max_degree * gamma


@jit
def _count_cycles(
    indptr: np.ndarray, indices: np.ndarray, i: int, j: int, side: np.ndarray, links: np.ndarray
) -> tuple[int, int, int]:
    """Write each neighbour's side and link count into the zeroed ``side`` and ``links``. Return t, q and gamma."""
    t = q = gamma = 0
    for node in indices[indptr[i] : indptr[i + 1]]:
        side[node] = ONLY_I
    for node in indices[indptr[j] : indptr[j + 1]]:
        t += side[node]
        side[node] += ONLY_J
    side[i] = side[j] = BOTH
    for u in indices[indptr[i] : indptr[i + 1]]:
        if side[u] == ONLY_I:
            for v in indices[indptr[u] : indptr[u + 1]]:
                if side[v] == ONLY_J:
                    q += (links[u] == 0) + (links[v] == 0)
                    links[u] += 1
                    links[v] += 1
                    gamma = max(gamma, links[u], links[v])
    return t, q, gamma


@jit
def _discount_links(
    neighbours: np.ndarray, node: int, side: np.ndarray, links: np.ndarray, histogram: np.ndarray, q: int, gamma: int
) -> tuple[int, int]:
    """Return q and gamma after ``node`` becomes a common neighbour and so loses its links."""
    if not links[node]:
        return q, gamma
    histogram = histogram[: gamma + 1].copy()
    histogram[0] = 0
    histogram[links[node]] -= 1
    for other in neighbours:
        if side[other] == BOTH - side[node]:
            histogram[links[other]] -= 1
            histogram[links[other] - 1] += 1
    while gamma and not histogram[gamma]:
        gamma -= 1
    return q - 1 - histogram[0], gamma
