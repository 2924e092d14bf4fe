"""The matrices that layers aggregate with. Entry (v, u) weighs the message from u to v."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lvngsl.data.graphs import Graphs
from lvngsl.models.inputs import MatrixBuilder


def add_self_loops(graphs: Graphs) -> sparse.csr_array:
    """Nodes without a self-loop get one of weight 1."""
    adjacency = graphs.adjacency
    return adjacency + sparse.diags_array((adjacency.diagonal() == 0).astype(np.float32), format="csr")


def build_gcn_matrix(graphs: Graphs) -> sparse.csr_array:
    return _normalize(add_self_loops(graphs), 0.5, 0.5)


def build_mean_matrix(graphs: Graphs) -> sparse.csr_array:
    return _normalize(add_self_loops(graphs), 1, 0)


def build_neighbour_mean_matrix(graphs: Graphs) -> sparse.csr_array:
    return _normalize(graphs.adjacency, 1, 0)


def build_sum_matrix(graphs: Graphs) -> sparse.csr_array:
    return graphs.adjacency + sparse.eye_array(graphs.num_nodes, dtype=np.float32, format="csr")


def build_scaled_laplacian(graphs: Graphs) -> sparse.csr_array:
    """The normalised Laplacian minus the identity, whose spectrum lies in [-1, 1]. Self-loops do not count."""
    return -_normalize(graphs.filter_arcs(graphs.sources != graphs.targets).adjacency, 0.5, 0.5)


def build_log_weight_matrix(graphs: Graphs) -> sparse.csr_array:
    """Added to attention scores, these multiply each arc's unnormalised attention by its weight."""
    matrix = add_self_loops(graphs)
    matrix.data = np.log(matrix.data)
    return matrix


@dataclass(frozen=True)
class Scaled:
    """A matrix builder times ``factor``. Equal instances share one cached matrix."""

    build_matrix: MatrixBuilder
    factor: float

    def __call__(self, graphs: Graphs) -> sparse.sparray:
        return self.build_matrix(graphs) * self.factor


@dataclass(frozen=True)
class OfRelation:
    """A matrix builder applied to the arcs that a rewiring added, or to the other arcs."""

    build_matrix: MatrixBuilder
    is_added: bool

    def __call__(self, graphs: Graphs) -> sparse.sparray:
        is_added = np.zeros(len(graphs.sources), bool) if graphs.is_added is None else graphs.is_added
        return self.build_matrix(graphs.filter_arcs(is_added == self.is_added))


def _normalize(matrix: sparse.csr_array, row_power: float, column_power: float) -> sparse.csr_array:
    """Divide each entry by powers of its two ends' weighted in-degrees."""
    degrees = matrix.sum(axis=1, dtype=np.float64)
    inverse = np.divide(1, degrees, out=np.zeros_like(degrees), where=degrees > 0)
    values = (
        matrix.data * (inverse**column_power)[matrix.indices] * np.repeat(inverse**row_power, np.diff(matrix.indptr))
    )
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


ON_COMPLETE_GRAPH: dict[MatrixBuilder, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]] = {
    build_gcn_matrix: lambda n: (1 / n, 1 / n),
    build_mean_matrix: lambda n: (1 / n, 1 / n),
    build_neighbour_mean_matrix: lambda n: (1 / np.maximum(n - 1, 1), 0 * n),
    build_sum_matrix: lambda n: (n / n, n / n),
    build_scaled_laplacian: lambda n: (-1 / np.maximum(n - 1, 1), 0 * n),
}
"""A matrix's entries off and on the diagonal for complete graphs of n nodes, which then need not be built."""
