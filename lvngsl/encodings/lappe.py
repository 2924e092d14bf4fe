"""The Laplacian positional encoding."""

import itertools
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse import linalg as sparse_linalg

from lvngsl.component import component
from lvngsl.data.graphs import Graphs
from lvngsl.encodings.base import Encoding

_MAX_DENSE_SIZE = 1000
_TOLERANCE = 1e-6


@component
class LapPE(Encoding):
    """Append the eigenvectors of the normalised Laplacian with the smallest positive eigenvalues.

    From Dwivedi et al. (2023), "Benchmarking Graph Neural Networks". Each connected component has its own eigenvectors,
    scaled to a mean square of 1, and zeros if it has fewer than ``count``. The paper flips their signs at random in
    training. Here the sign makes the sum of cubes positive, so that it does not depend on the node order.

    Args:
        count: The number of eigenvectors.
    """

    count: Annotated[int, Field(ge=1, le=256)] = 8

    @property
    def name(self) -> str:
        return "lappe"

    def encode(self, graphs: Graphs) -> np.ndarray:
        adjacency = graphs.adjacency.astype(np.float64)
        _, components = csgraph.connected_components(adjacency, directed=False)
        order, bounds = np.argsort(components, kind="stable"), np.append(0, np.bincount(components).cumsum())
        # Sorted by component, the matrix is block diagonal.
        laplacian = sparse.csr_array(csgraph.laplacian((adjacency + adjacency.T)[order][:, order], normed=True))
        columns = np.zeros((graphs.num_nodes, self.count), np.float32)
        for start, stop in itertools.pairwise(bounds):
            if count := min(self.count, stop - start - 1):
                vectors = _compute_eigenvectors(laplacian[start:stop, start:stop], count)
                columns[order[start:stop], :count] = _normalize_signs(vectors) * np.sqrt(stop - start)
        return columns


def _compute_eigenvectors(laplacian: sparse.csr_array, count: int) -> np.ndarray:
    """Return the eigenvectors 1 to ``count`` of a connected graph. Eigenvector 0 holds only the degrees."""
    size = laplacian.shape[0]
    if size <= _MAX_DENSE_SIZE:
        return linalg.eigh(laplacian.toarray(), subset_by_index=(1, count))[1]
    # ARPACK's default start vector is random, and a small subspace converges slowly on clustered eigenvalues.
    start_vector = np.random.default_rng(0).standard_normal(size)
    shifted = 2 * sparse.eye_array(size) - laplacian
    values, vectors = sparse_linalg.eigsh(shifted, count + 1, which="LA", v0=start_vector, ncv=2 * count + 60)
    return vectors[:, np.argsort(-values)[1:]]


def _normalize_signs(vectors: np.ndarray) -> np.ndarray:
    """If the sum of cubes is 0, as on a symmetric graph, the first nonzero entry becomes positive."""
    skewness = (vectors**3).sum(axis=0)
    first_entries = vectors[(abs(vectors) > _TOLERANCE).argmax(axis=0), np.arange(vectors.shape[1])]
    return vectors * np.sign(np.where(abs(skewness) > _TOLERANCE, skewness, first_entries))
