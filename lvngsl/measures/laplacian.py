"""Linear systems in a shifted Laplacian, with many right-hand sides at once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import spilu, splu

from lvngsl.errors import UserError, require_memory
from lvngsl.graph import Graph
from lvngsl.jit import jit

MAX_DENSE_NODES = 100
"""Up to this node count, dense algebra is faster than the fixed overhead of sparse algebra."""
_MAX_UNCHECKED_NODES = 3000
"""Up to this node count, even a dense factor is small."""
_MAX_FACTOR_ENTRIES = 2**30
"""SuperLU indexes its arrays with 32-bit integers."""
_BYTES_PER_FACTOR_ENTRY = 56
"""SuperLU's two factors, their copies as SciPy matrices, and the solver's node indices."""
_SUPERLU_OPTIONS: dict[str, Any] = {
    "permc_spec": "MMD_AT_PLUS_A",
    "diag_pivot_thresh": 0,
    "relax": 1,
    "options": {"SymmetricMode": True},
}


def build_laplacian_solver(graph: Graph, shift: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that solves (D − A + diag(shift)) X = B for a float64 ``[n, k]`` B, which it may overwrite.

    ``shift`` must be non-negative, and positive for at least one node of every component.
    """
    n, diagonal = graph.num_nodes, graph.degrees + shift
    operation, hint = f"Factorising the Laplacian of {n:,} nodes", "Use a smaller graph or another method."
    if n <= MAX_DENSE_NODES or graph.num_edges > n * n / 50:
        require_memory(24 * n * n, operation, hint)
        matrix = np.diag(diagonal)
        matrix[graph.arcs[0], graph.arcs[1]] = -1
        return partial(np.matmul, linalg.inv(matrix, check_finite=False))

    laplacian = (sparse.diags_array(diagonal) - graph.adjacency).tocsc()
    if n > _MAX_UNCHECKED_NODES:
        # An incomplete factorisation that drops every entry is SciPy's only way to get the ordering alone.
        positions = spilu(laplacian, drop_tol=1, fill_factor=1, **_SUPERLU_OPTIONS).perm_c
        entry_count = count_factor_entries(graph.indptr, graph.indices, positions, _MAX_FACTOR_ENTRIES)
        if entry_count > _MAX_FACTOR_ENTRIES:
            raise UserError(f"{operation} needs over {_MAX_FACTOR_ENTRIES:,} entries. {hint}")
        require_memory(_BYTES_PER_FACTOR_ENTRY * entry_count, operation, hint)
    factors = splu(laplacian, **_SUPERLU_OPTIONS)
    lower, order = factors.L, np.argsort(factors.perm_c)
    return partial(_solve_factorized, order, lower.indptr, order[lower.indices], lower.data, factors.U.diagonal())


@jit
def count_factor_entries(indptr: np.ndarray, indices: np.ndarray, positions: np.ndarray, limit: int) -> int:
    """Count the entries of the Cholesky factor that eliminates node v at ``positions[v]``, stopping above ``limit``.

    The entries of a row are the paths in the elimination tree from its earlier neighbours up to the row itself.
    """
    n = len(positions)
    parents, visited_by, count = np.full(n, -1), np.full(n, -1), n
    for row, v in enumerate(np.argsort(positions)):
        for u in indices[indptr[v] : indptr[v + 1]]:
            column = np.int64(positions[u])
            while column < row and visited_by[column] != row:
                visited_by[column], count = row, count + 1
                if parents[column] < 0:
                    parents[column] = row
                column = parents[column]
        if count > limit:
            break
    return count


@jit(fastmath=True)
def _solve_factorized(
    order: np.ndarray, indptr: np.ndarray, nodes: np.ndarray, entries: np.ndarray, pivots: np.ndarray, block: np.ndarray
) -> np.ndarray:
    """Solve L diag(pivots) Lᵀ X = block in place. Unlike SuperLU's solver, it vectorises over columns."""
    for step in range(len(order)):
        v = order[step]
        for k in range(indptr[step], indptr[step + 1]):
            if nodes[k] != v:
                _subtract_scaled(block[nodes[k]], entries[k], block[v])
    for step in range(len(order) - 1, -1, -1):
        v, scale = order[step], 1 / pivots[step]
        for column in range(block.shape[1]):
            block[v, column] *= scale
        for k in range(indptr[step], indptr[step + 1]):
            if nodes[k] != v:
                _subtract_scaled(block[v], entries[k], block[nodes[k]])
    return block


@jit(fastmath=True)
def _subtract_scaled(row: np.ndarray, factor: float, other: np.ndarray) -> None:
    for column in range(len(row)):
        row[column] -= factor * other[column]
