import numpy as np

from lvngsl.component import OpenFraction, component
from lvngsl.errors import require_memory
from lvngsl.graph import Graph
from lvngsl.jit import jit
from lvngsl.measures.centrality import TIE_TOLERANCE
from lvngsl.measures.laplacian import build_laplacian_solver
from lvngsl.rewiring.base import Rewired, Rewiring

BLOCK_ENTRIES = 2**17
"""Columns are solved in blocks of about this many entries, which fit in the CPU cache."""


@component
class DIGL(Rewiring):
    """Graph diffusion convolution (Gasteiger et al., NeurIPS 2019): replace the graph by its sparsified diffusion.

    With Â the symmetrically normalised A + I, the personalised PageRank matrix is S = alpha (I − (1 − alpha) Â)⁻¹.
    Entries below ``eps`` are dropped and each column is scaled to sum to 1. Entry (u, v) becomes the weight of the arc
    from u to v. S is exact: it is computed by factorisation, not by the approximate push algorithm.

    The code of the FoSR, BORF and PANDA papers always runs ``DIGL(alpha=0.1, eps=0.05, weighted=False)``. It also
    counts an input self-loop in addition to I, which this does not.

    Args:
        alpha: The teleport probability. A lower value diffuses farther.
        eps: The threshold on the entries of S. A lower value keeps more arcs.
        weighted: Whether the arcs carry the entries of S as weights. Otherwise every arc has weight 1.
    """

    alpha: OpenFraction = 0.1
    eps: OpenFraction = 1e-3
    weighted: bool = True

    def rewire(self, graph: Graph) -> Rewired:
        arcs, weights = self.compute_diffusion(graph, np.float32)
        return Rewired(graph.num_nodes, arcs, weights if self.weighted else np.ones_like(weights))

    def compute_diffusion(self, graph: Graph, dtype: type = np.float64) -> tuple[np.ndarray, np.ndarray]:
        """Return int32 ``[2, k]`` arcs, sorted by target and then source, and their weights."""
        # With D the degrees of A + I and c the odds of alpha, S = c √D (L + c D)⁻¹ √D.
        n, odds, roots = graph.num_nodes, self.alpha / (1 - self.alpha), np.sqrt(graph.degrees + 1)
        solve = build_laplacian_solver(graph, odds * (graph.degrees + 1))
        width, num_arcs = max(64, BLOCK_ENTRIES // max(n, 1)), 0
        arcs = [np.empty((2, 0), np.int32)]
        weights: list[np.ndarray] = [np.empty(0, dtype)]
        for first in range(0, n, width):
            block = np.zeros((n, min(width, n - first)))
            np.fill_diagonal(block[first:], odds * roots[first : first + width])
            block_arcs, block_weights = _sparsify_block(solve(block), roots, first, self.eps * (1 - TIE_TOLERANCE))
            arcs.append(block_arcs)
            weights.append(block_weights.astype(dtype, copy=False))
            num_arcs += len(block_weights)
            if num_arcs > 10**7:  # Concatenating the blocks doubles their memory.
                require_memory(16 * num_arcs, f"DIGL's output for {n:,} nodes", "Raise rewiring.eps.")
        return np.hstack(arcs), np.concatenate(weights)


@jit
def _sparsify_block(block: np.ndarray, scales: np.ndarray, first: int, eps: float) -> tuple[np.ndarray, np.ndarray]:
    """Scale the rows of ``block``, which starts at column ``first``. Return the entries >= ``eps``, normalised."""
    n, width = block.shape
    counts, totals = np.zeros(width, np.int64), np.zeros(width)
    for u in range(n):
        row, scale = block[u], scales[u]
        for j in range(width):
            value = row[j] * scale
            counts[j] += value >= eps
            totals[j] += value if value >= eps else 0.0
    arcs, weights = np.empty((2, counts.sum()), np.int32), np.empty(counts.sum())
    cursors = np.cumsum(counts) - counts
    for u in range(n):
        row, scale = block[u], scales[u]
        for j in range(width):
            if row[j] * scale >= eps:
                k = cursors[j]
                arcs[0, k], arcs[1, k], weights[k] = u, first + j, row[j] * scale / totals[j]
                cursors[j] += 1
    return arcs, weights
