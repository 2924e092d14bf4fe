import numpy as np
from pydantic import NonNegativeInt

from lvngsl.component import component
from lvngsl.graph import Graph
from lvngsl.jit import jit
from lvngsl.measures.centrality import TIE_TOLERANCE
from lvngsl.rewiring.base import Rewiring
from lvngsl.rewiring.rewired import Rewired, append_edges


@component
class FoSR(Rewiring):
    """First-order spectral rewiring (Karhadkar, Banerjee and Montúfar, ICLR 2023): increase the spectral gap.

    Power iteration moves a random vector x towards the Fiedler vector. Each round then joins the non-adjacent pair with
    the lowest x_u x_v / √((1 + d_u)(1 + d_v)) and takes one more step. It stops at a complete graph and leaves an
    edgeless graph unchanged.

    The published code makes x NaN at an isolated node and adds self-loops to a complete graph; this does neither. Added
    edges have weights of their own only under R-GCN and R-GIN.

    Args:
        num_edges: The number of edges added to each graph.
        power_steps: The number of steps of power iteration before the first edge is added.
        seed: The seed of the start vector. Five steps do not converge, so it affects the result.
    """

    num_edges: NonNegativeInt = 10
    power_steps: NonNegativeInt = 5
    seed: int = 0

    @property
    def name(self) -> str:
        return "fosr"

    def rewire(self, graph: Graph) -> Rewired:
        start = graph.rng(self.seed).uniform(-1, 1, graph.num_nodes)
        return append_edges(graph, self.choose_edges(graph, start)[0])

    def choose_edges(self, graph: Graph, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ``[2, k]`` edges in the order of addition, and the final x."""
        if graph.num_edges == 0:
            return np.empty((2, 0), np.int64), start
        non_edge_count = graph.num_nodes * (graph.num_nodes - 1) // 2 - graph.num_edges
        added = np.empty((2, min(self.num_edges, non_edge_count)), np.int64)
        indices = np.concatenate([graph.indices, np.empty(added.size, np.int32)])
        return added, _add_edges(graph.indptr.copy(), indices, start, self.power_steps, added)


@jit
def _add_edges(
    indptr: np.ndarray, indices: np.ndarray, x: np.ndarray, power_steps: int, added: np.ndarray
) -> np.ndarray:
    for _ in range(power_steps):
        x = _apply_power_step(indptr, indices, x)
    for k in range(added.shape[1]):
        u, v = _find_min_pair(indptr, indices, x / np.sqrt(1 + indptr[1:] - indptr[:-1]))
        added[0, k], added[1, k] = u, v
        _insert_arc(indptr, indices, u, v)
        _insert_arc(indptr, indices, v, u)
        x = _apply_power_step(indptr, indices, x)
    return x


@jit(fastmath=True)
def _apply_power_step(indptr: np.ndarray, indices: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Project out the top eigenvector √d, apply I + D^(-1/2) A D^(-1/2), and scale to unit length."""
    roots = np.sqrt(indptr[1:] - indptr[:-1])
    x = x - roots * ((roots * x).sum() / indptr[-1])
    sent = x / np.maximum(roots, 1.0)
    for v in range(len(x)):
        received = 0.0
        for u in indices[indptr[v] : indptr[v + 1]]:
            received += sent[np.uint32(u)]
        x[v] += received / max(roots[v], 1.0)
    length = np.sqrt((x * x).sum())
    return x / length if length > 0 else x


@jit
def _find_min_pair(indptr: np.ndarray, indices: np.ndarray, y: np.ndarray) -> tuple[int, int]:
    """Return the first non-adjacent pair with the lowest y_u y_v. A node's best partner is at an end of sorted y."""
    n, ascending = len(y), np.argsort(y)
    best, excluded_for, minimum = np.full(n, np.inf), np.full(n, -1), np.inf
    for u in ascending:
        partners = ascending[:: 1 if y[u] > 0 else -1]
        if y[u] * y[partners[0]] <= minimum + TIE_TOLERANCE * abs(minimum):
            _exclude_neighbours(indptr, indices, u, excluded_for)
            for v in partners:
                if excluded_for[v] != u:
                    best[u], minimum = y[u] * y[v], min(minimum, y[u] * y[v])
                    break
    limit, u, v = minimum + TIE_TOLERANCE * abs(minimum), 0, 0
    while best[u] > limit:
        u += 1
    _exclude_neighbours(indptr, indices, u, excluded_for)
    while excluded_for[v] == u or y[u] * y[v] > limit:
        v += 1
    return u, v


@jit
def _exclude_neighbours(indptr: np.ndarray, indices: np.ndarray, u: int, excluded_for: np.ndarray) -> None:
    excluded_for[u] = u
    for v in indices[indptr[u] : indptr[u + 1]]:
        excluded_for[v] = u


@jit
def _insert_arc(indptr: np.ndarray, indices: np.ndarray, u: int, v: int) -> None:
    """Insert u→v. Neighbour lists may be unsorted here, so each later list shifts by moving its first entry last."""
    for w in range(len(indptr) - 2, u, -1):
        indices[indptr[w + 1]] = indices[indptr[w]]
        indptr[w + 1] += 1
    indices[indptr[u + 1]] = v
    indptr[u + 1] += 1
