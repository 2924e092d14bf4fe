import numpy as np

from lvngsl.graph import Graph
from lvngsl.jit import jit


def count_triangles(graph: Graph) -> np.ndarray:
    """Return the number of triangles at each node, in O(m) memory and O(m^1.5) time for m edges."""
    # Directing each edge to its end of higher degree bounds every out-degree by √(2m).
    ranks = np.argsort(np.argsort(graph.degrees, kind="stable"))
    sources, targets = graph.arcs[:, ranks[graph.arcs[0]] < ranks[graph.arcs[1]]]
    return _count_directed_triangles(np.searchsorted(sources, np.arange(graph.num_nodes + 1)), targets.copy())


@jit
def _count_directed_triangles(indptr: np.ndarray, targets: np.ndarray) -> np.ndarray:
    node_count = len(indptr) - 1
    counts, marked_by = np.zeros(node_count, np.int64), np.full(node_count, -1)
    for u in range(node_count):
        successors = targets[indptr[u] : indptr[u + 1]]
        for v in successors:
            marked_by[v] = u
        for v in successors:
            for w in targets[indptr[v] : indptr[v + 1]]:
                if marked_by[w] == u:
                    counts[u], counts[v], counts[w] = counts[u] + 1, counts[v] + 1, counts[w] + 1
    return counts
