from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

from lvngsl.graph import Graph
from lvngsl.measures.laplacian import build_laplacian_solver

MAX_DENSE_NODES = 300
_MAX_LANCZOS_RESTARTS = 100
_SHIFT = 1e-9
"""It makes the Laplacian invertible."""


def spectral_gap(graph: Graph) -> float:
    """Return the second smallest eigenvalue of the normalised Laplacian; 0 if disconnected or a single node."""
    if graph.num_nodes < 2 or connected_components(graph.adjacency)[0] > 1:
        return 0.0
    if graph.num_nodes <= MAX_DENSE_NODES:
        return float(np.linalg.eigvalsh(laplacian(graph.adjacency.toarray(), normed=True))[1])
    # Lanczos' stopping rule is relative, so solve for 2I − L, whose relevant eigenvalues are near 2 instead of 0.
    shifted = -laplacian(graph.adjacency, normed=True).tocsr()
    shifted.setdiag(1)
    start = graph.rng(0).random(graph.num_nodes)
    return float(2 - eigsh(shifted, k=2, which="LA", v0=start, ncv=40, return_eigenvectors=False).min())


def compute_fiedler_pair(graph: Graph) -> tuple[float, np.ndarray]:
    """Return the second smallest λ of L f = λ D f and its vector f, for the connected ``graph`` with self-loops."""
    size, roots = graph.num_nodes, np.sqrt(graph.degrees + 1)
    if size <= MAX_DENSE_NODES:
        adjacency = np.eye(size)
        adjacency[graph.arcs[0], graph.arcs[1]] = 1
        values, vectors = linalg.eigh(adjacency / np.outer(roots, roots), subset_by_index=[size - 2, size - 2])
        return float(1 - values[0]), vectors[:, 0] / roots

    trivial, start = roots / np.linalg.norm(roots), graph.rng(0).normal(size=size)

    def find_largest_eigenpair(multiply: Callable[[np.ndarray], np.ndarray]) -> tuple[float, np.ndarray]:
        """Run Lanczos in the orthogonal complement of the trivial eigenvector."""

        def project(x: np.ndarray) -> np.ndarray:
            return x - trivial * (trivial @ x)

        operator = LinearOperator((size, size), lambda x: project(multiply(project(x))), dtype=np.float64)
        values, vectors = eigsh(operator, k=1, which="LA", v0=start, tol=1e-7, maxiter=_MAX_LANCZOS_RESTARTS)
        return float(values[0]), vectors[:, 0] / roots

    try:
        value, vector = find_largest_eigenpair(lambda x: (graph.adjacency @ (x / roots) + x / roots) / roots)
        return 1 - value, vector
    except ArpackNoConvergence:
        # The small eigenvalues of paths and meshes cluster. Inversion separates them, and such graphs factorise well.
        solve = build_laplacian_solver(graph, _SHIFT * roots**2)
        value, vector = find_largest_eigenpair(lambda x: roots * solve((roots * x)[:, None])[:, 0])
        return 1 / value - _SHIFT, vector
