"""ProxyAdd and ProxyDelete, which rank edits by the same first-order estimate of the change in the spectral gap."""

from abc import ABC, abstractmethod

import numpy as np
from pydantic import NonNegativeInt
from scipy.sparse.csgraph import connected_components

from lvngsl.component import component
from lvngsl.graph import Graph
from lvngsl.jit import jit
from lvngsl.measures.spectral import compute_fiedler_pair
from lvngsl.rewiring.base import Rewired, Rewiring


@component
class SpectralProxy(Rewiring, ABC):
    """Base class of the greedy methods of "Spectral Graph Pruning Against Over-Squashing and Over-Smoothing".

    Let λ be the spectral gap of the graph with self-loops, and f its eigenvector divided by the roots of the degrees.
    Adding the edge (u, v) raises λ by about s = (f_u − f_v)² − λ (f_u² + f_v²), and deleting it by about −s. Both are
    recomputed after every edit. A disconnected graph has a gap of 0, so only the largest component is edited.

    Args:
        num_edges: The number of edges to add to, or delete from, the largest component of each graph.
    """

    num_edges: NonNegativeInt = 10

    @abstractmethod
    def select_edge(self, graph: Graph, gap: float, vector: np.ndarray) -> np.ndarray | None:
        """Return the two nodes of the next edit to the connected ``graph``, or None if no edit is possible."""

    def rewire(self, graph: Graph) -> Rewired:
        edges = self.choose_edges(graph)
        return Rewired.of(_toggle_edges(graph, edges))

    def choose_edges(self, graph: Graph) -> np.ndarray:
        """Return the ``[2, k]`` edited pairs in order."""
        labels = connected_components(graph.adjacency)[1]
        is_member = labels == np.bincount(labels, minlength=1).argmax()
        nodes, edges = np.flatnonzero(is_member), list[np.ndarray]()
        largest = Graph.from_arcs(np.searchsorted(nodes, graph.edges[:, is_member[graph.edges[0]]]), len(nodes))
        while len(edges) < self.num_edges and len(nodes) > 2:
            gap, vector = compute_fiedler_pair(largest)
            # Rounding makes symmetric nodes tie exactly, so that the node order decides instead of float error.
            if (edge := self.select_edge(largest, gap, np.round(vector / np.abs(vector).max(), 9))) is None:
                break
            edges.append(nodes[edge])
            largest = _toggle_edges(largest, edge[:, None])
        return np.array(edges, np.int64).reshape(-1, 2).T


@component
class ProxyAdd(SpectralProxy):
    """ProxyAdd (Jamadandi, Rubio-Madrigal and Burkholz, 2024): add ``num_edges`` edges that raise the spectral gap.

    Each step adds the non-edge with the greatest score s of ``SpectralProxy``, within the largest component.
    """

    def select_edge(self, graph: Graph, gap: float, vector: np.ndarray) -> np.ndarray | None:
        orders = np.argsort([vector, -vector], kind="stable")
        partners = np.concatenate([_find_first_non_neighbours(graph.indptr, graph.indices, order) for order in orders])
        # A graph with a non-edge has λ < 1, so s is convex in f_v, and the best partner has an extreme value.
        pairs = np.stack([np.tile(np.arange(graph.num_nodes), 2), partners])[:, partners >= 0]
        return np.sort(pairs[:, _compute_scores(pairs, gap, vector).argmax()]) if pairs.size else None


@component
class ProxyDelete(SpectralProxy):
    """ProxyDelete (Jamadandi, Rubio-Madrigal and Burkholz, 2024): delete ``num_edges`` edges to raise the spectral gap.

    Each step deletes the edge of the largest component with the least score s of ``SpectralProxy``, except bridges.
    """

    def select_edge(self, graph: Graph, gap: float, vector: np.ndarray) -> np.ndarray | None:
        edges = graph.edges[:, np.argsort(_compute_scores(graph.edges, gap, vector), kind="stable")]
        index = _find_first_non_bridge(edges[0].copy(), edges[1].copy(), graph.num_nodes)
        return edges[:, index] if index >= 0 else None


def _compute_scores(pairs: np.ndarray, gap: float, vector: np.ndarray) -> np.ndarray:
    first, second = vector[pairs]
    return (first - second) ** 2 - gap * (first**2 + second**2)


def _toggle_edges(graph: Graph, pairs: np.ndarray) -> Graph:
    """Delete those of ``pairs`` that are edges, and add the others."""
    is_edge = np.array([v in graph.neighbours(u) for u, v in pairs.T], bool)
    return graph.edited(add=pairs[:, ~is_edge], remove=pairs[:, is_edge])


@jit
def _find_first_non_neighbours(indptr: np.ndarray, indices: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return for each node the first other node in ``order`` that is not its neighbour, or -1."""
    partners, excluded_by = np.full(len(order), -1), np.full(len(order), -1)
    for u in range(len(order)):
        excluded_by[u] = u
        for v in indices[indptr[u] : indptr[u + 1]]:
            excluded_by[v] = u
        for candidate in order:
            if excluded_by[candidate] != u:
                partners[u] = candidate
                break
    return partners


@jit
def _find_first_non_bridge(sources: np.ndarray, targets: np.ndarray, node_count: int) -> int:
    """Return the least index of an edge on a cycle, or -1. By union-find, later edges already join its two ends."""
    parents, first = np.arange(node_count), -1
    for index in range(len(sources) - 1, -1, -1):
        u, v = sources[index], targets[index]
        while parents[u] != u:
            parents[u] = parents[parents[u]]
            u = parents[u]
        while parents[v] != v:
            parents[v] = parents[parents[v]]
            v = parents[v]
        if u == v:
            first = index
        parents[u] = v
    return first
