import numpy as np
from pydantic import NonNegativeInt

from lvngsl.component import component
from lvngsl.graph import Graph
from lvngsl.jit import jit
from lvngsl.measures.centrality import TIE_TOLERANCE
from lvngsl.measures.resistance import compute_resistance_and_biharmonic
from lvngsl.rewiring.base import Rewiring
from lvngsl.rewiring.rewired import Rewired, append_edges


@component
class GTR(Rewiring):
    """Greedy total resistance (Black, Wan, Nayyeri and Wang, ICML 2023): add edges that reduce the resistance most.

    Each round joins the non-adjacent pair within one component with the greatest β / (1 + R), where R is their
    effective resistance and β their squared biharmonic distance. That score is the decrease in the trace of the
    Laplacian's pseudo-inverse. The method needs 17 bytes per ordered pair of nodes.

    The published code breaks ties by rounding error, and adds self-loops when no pair is left. Here the first pair wins
    a tie, and the method stops.

    Args:
        num_edges: The number of edges added to each graph.
    """

    num_edges: NonNegativeInt = 10

    def rewire(self, graph: Graph) -> Rewired:
        return append_edges(graph, self.choose_edges(graph)[0])

    def choose_edges(self, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """Return the ``[2, k]`` edges in the order of addition, and their scores."""
        resistance, biharmonic, is_candidate = compute_resistance_and_biharmonic(graph)
        is_candidate[graph.edges[0], graph.edges[1]] = False
        candidate_count = (int(np.count_nonzero(is_candidate)) - graph.num_nodes - graph.num_edges) // 2
        count = min(self.num_edges, candidate_count)
        added, scores = np.empty((2, count), np.int64), np.empty(count)
        _add_edges(resistance, biharmonic, is_candidate, added, scores)
        return added, scores


@jit(fastmath=True)
def _add_edges(
    resistance: np.ndarray, biharmonic: np.ndarray, is_candidate: np.ndarray, added: np.ndarray, scores: np.ndarray
) -> None:
    """Fill ``added`` and ``scores``. Each pass applies the previous edge (Sherman-Morrison) and finds the next."""
    n = len(resistance)
    w, z = np.zeros(n), np.zeros(n)
    for k in range(len(scores)):
        u, v, best = 0, 0, 0.0
        for i in range(n - 1):
            r, beta, row_mask = resistance[i, i + 1 :], biharmonic[i, i + 1 :], is_candidate[i, i + 1 :]
            w_i, z_i, w_later, z_later = w[i], z[i], w[i + 1 :], z[i + 1 :]
            threshold, num_better = best * (1 + TIE_TOLERANCE), 0
            for j in range(len(r)):
                delta = w_i - w_later[j]
                new_r, new_beta = r[j] - delta * delta, beta[j] - delta * (z_i - z_later[j])
                r[j], beta[j] = new_r, new_beta
                num_better += row_mask[j] & (new_beta > threshold * (1 + new_r))
            for j in range(len(r) if num_better else 0):
                if row_mask[j] and beta[j] > best * (1 + TIE_TOLERANCE) * (1 + r[j]):
                    u, v, best = i, i + 1 + j, beta[j] / (1 + r[j])
        added[0, k], added[1, k], scores[k], is_candidate[u, v] = u, v, best, False

        # With b = e_u − e_v, L⁺b and (L⁺)²b are differences of distances, up to constants that cancel.
        scale = 1 / np.sqrt(1 + resistance[u, v])
        for i in range(n):
            to_u, to_v = (min(i, u), max(i, u)), (min(i, v), max(i, v))
            w[i] = scale * (resistance[to_v] - resistance[to_u]) / 2
            z[i] = scale * (biharmonic[to_v] - biharmonic[to_u]) - best * w[i]
