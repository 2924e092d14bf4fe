"""Geom-GCN's latent plane: classical multidimensional scaling of hop distances, and the closest pairs in it.

Distances between components are undefined, so each component is embedded separately and no pair spans two.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import eigsh

from lvngsl.errors import require_memory
from lvngsl.jit import jit

_MAX_DENSE_NODES = 200
_RESOLUTION = 1e-3
"""Coordinates are rounded to this many hops, so that float error does not separate coincident nodes."""
_BYTES_PER_PAIR = 300


def compute_isomap(adjacency: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's 2D coordinates and component index. ``adjacency`` must be symmetric."""
    _, components = csgraph.connected_components(adjacency, directed=False)
    points = np.zeros((len(components), 2))
    for nodes in np.split(components.argsort(kind="stable"), np.bincount(components).cumsum()[:-1]):
        if len(nodes) > 1:
            points[nodes] = _embed_component(adjacency[nodes][:, nodes])
    return (points / _RESOLUTION).round() * _RESOLUTION, components


def find_closest_pairs(points: np.ndarray, components: np.ndarray, count: int) -> np.ndarray:
    """Return the ``[pairs, 2]`` node pairs within the smallest radius that contains ``count`` pairs."""
    from sklearn.neighbors import KDTree  # SciPy's can crash while denormals are flushed, as they are in training.

    low, high = 0.0, 2 * np.ptp(points) + _RESOLUTION
    coordinates = np.column_stack([points, components * 2 * high])
    tree = KDTree(coordinates)

    def count_pairs(radius: float) -> int:
        return int(tree.query_radius(coordinates, radius, count_only=True).sum() - len(points)) // 2

    while high - low > _RESOLUTION * 1e-4:
        middle = (low + high) / 2
        low, high = (middle, high) if count_pairs(middle) < count else (low, middle)
    operation = "Joining the nodes that share a point in Geom-GCN's plane"
    require_memory(_BYTES_PER_PAIR * count_pairs(high), operation, "Choose another model.")
    neighbours = tree.query_radius(coordinates, high)
    pairs = np.column_stack([np.arange(len(neighbours)).repeat(list(map(len, neighbours))), np.concatenate(neighbours)])
    return pairs[pairs[:, 0] < pairs[:, 1]]


def _embed_component(adjacency: sparse.csr_array) -> np.ndarray:
    size = adjacency.shape[0]
    require_memory(4 * size**2, f"Geom-GCN's Isomap of {size:,} nodes", "Choose a smaller graph or another model.")
    gram = _compute_squared_hops(adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int32))
    means = gram.mean(axis=1, dtype=np.float64)
    gram -= means.astype(np.float32)
    gram -= (means - means.mean()).astype(np.float32)[:, None]
    gram *= -0.5
    if size <= _MAX_DENSE_NODES:
        # The full decomposition, because computing a subset fails on repeated eigenvalues.
        values, vectors = (array[..., -2:] for array in np.linalg.eigh(gram))
    else:
        values, vectors = eigsh(gram, 2, which="LA", v0=np.random.default_rng(0).random(size, np.float32))
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), [0, 1]])
    return (vectors * signs * np.sqrt(values.clip(min=0)))[:, ::-1]


@jit
def _compute_squared_hops(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return all squared distances. SciPy uses a heap and float64: several times slower, and twice the memory."""
    size = len(indptr) - 1
    squares, queue, hops = np.empty((size, size), np.float32), np.empty(size, np.int32), np.empty(size, np.int32)
    for source in range(size):
        for node in range(size):
            hops[node] = -1
        queue[0], hops[source], tail = source, 0, 1
        for head in range(size):
            node = queue[head]
            squares[source, node] = hops[node] * hops[node]
            for arc in range(indptr[node], indptr[node + 1]):
                if hops[indices[arc]] < 0:
                    queue[tail], hops[indices[arc]] = indices[arc], hops[node] + 1
                    tail += 1
    return squares
