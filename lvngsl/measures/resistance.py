"""Effective resistance, with every edge a unit resistor, and the related biharmonic distance."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import connected_components

from lvngsl.errors import require_memory
from lvngsl.graph import Graph
from lvngsl.measures.laplacian import build_laplacian_solver


def effective_resistance(graph: Graph) -> np.ndarray:
    """Return the ``[n, n]`` resistances between all nodes; infinite between components."""
    components, _, potentials = _invert_grounded_laplacian(graph, bytes_per_pair=9)
    resistance = _to_squared_distances(potentials)
    resistance[components[:, None] != components] = np.inf
    return resistance


def total_resistance(graph: Graph) -> float:
    """Return the sum of the resistances over the unordered pairs within each component."""
    components, _, potentials = _invert_grounded_laplacian(graph, bytes_per_pair=8)
    return float(np.bincount(components)[components] @ potentials.diagonal() - potentials.sum())


def compute_resistance_and_biharmonic(graph: Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return bᵀL⁺b and ‖L⁺b‖² for every b = e_u − e_v, and the ``[n, n]`` mask of pairs in the same component.

    Outside the mask the values are finite but meaningless.
    """
    components, solve, potentials = _invert_grounded_laplacian(graph, bytes_per_pair=17)
    squared = solve(potentials - potentials.sum(axis=0) / np.bincount(components)[components])
    return _to_squared_distances(potentials), _to_squared_distances(squared), components[:, None] == components


def _invert_grounded_laplacian(graph: Graph, bytes_per_pair: int) -> tuple[np.ndarray, Callable, np.ndarray]:
    """Ground one node per component, which makes the Laplacian invertible and changes no potential difference."""
    n = graph.num_nodes
    hint = "Use a smaller graph or, to rewire this one, rewiring=fosr."
    require_memory(bytes_per_pair * n * n, f"Effective resistance between all pairs of {n:,} nodes", hint)
    _, components = connected_components(graph.adjacency, connection="strong")  # "strong" avoids a transpose.
    shift = np.zeros(n)
    shift[np.unique(components, return_index=True)[1]] = 1
    solve = build_laplacian_solver(graph, shift)
    return components, solve, solve(np.eye(n))


def _to_squared_distances(gram: np.ndarray) -> np.ndarray:
    """Convert inner products to squared distances, in place."""
    norms = gram.diagonal().copy()
    gram *= -2
    gram += norms
    gram += norms[:, None]
    return gram
