"""Find the items of a dataset that are copies of each other."""

from collections.abc import Iterable

import numpy as np
import xxhash
from scipy import sparse

from lvngsl.data.graphs import Graphs


def find_identical_graphs(graphs: Graphs, features: sparse.csr_array) -> np.ndarray:
    """Return for each graph the index of the first with the same nodes, features, arcs and arc data, in one order."""
    per_arc = [values for values in (graphs.weights, graphs.arc_features) if values is not None]
    degrees, feature_counts = np.diff(graphs.indptr), np.diff(features.indptr)

    def compute_graph_digest(start: int, stop: int) -> bytes:
        arcs = slice(graphs.indptr[start], graphs.indptr[stop])
        entries = slice(features.indptr[start], features.indptr[stop])
        parts = [degrees[start:stop], graphs.sources[arcs] - start, *(values[arcs] for values in per_arc)]
        parts += [feature_counts[start:stop], features.indices[entries], features.data[entries]]
        return xxhash.xxh3_128_digest(b"".join(part.tobytes() for part in parts), seed=stop - start)

    offsets = graphs.offsets.tolist()
    return _find_first_equal(map(compute_graph_digest, offsets[:-1], offsets[1:]))


def find_twin_nodes(graphs: Graphs) -> np.ndarray:
    """Return for each node the index of the first with the same non-empty set of neighbours.

    This is how Platonov et al. (2023) found the duplicates of Chameleon and Squirrel.
    """
    node_keys = np.random.default_rng(0).integers(2**64, size=graphs.num_nodes, dtype=np.uint64)
    has_edges = np.diff(graphs.indptr) > 0
    nodes = np.flatnonzero(has_edges)
    neighbour_sums = np.add.reduceat(node_keys[graphs.sources], graphs.indptr[nodes])
    _, first_indices, inverse = np.unique(neighbour_sums, return_index=True, return_inverse=True)
    originals = np.arange(graphs.num_nodes)
    originals[nodes] = nodes[first_indices[inverse]]
    return originals


def _find_first_equal(keys: Iterable[bytes]) -> np.ndarray:
    first_indices: dict[bytes, int] = {}
    return np.array([first_indices.setdefault(key, index) for index, key in enumerate(keys)])
