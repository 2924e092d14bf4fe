"""Node partitions into communities and structural roles. They depend only on the graph."""

import functools
import warnings
from collections.abc import Callable

import numpy as np

from lvngsl.graph import Graph
from lvngsl.measures.triangles import count_triangles

NUM_ROLES = 6

Partition = Callable[[Graph], np.ndarray]


def _memoize(partition: Partition) -> Partition:
    """Cache by graph digest: every split, ratio and operation needs the same partition of the clean graph."""
    cache: dict[str, np.ndarray] = {}

    @functools.wraps(partition)
    def get_partition(graph: Graph) -> np.ndarray:
        if graph.digest not in cache:
            cache[graph.digest] = partition(graph)
            cache[graph.digest].flags.writeable = False
        return cache[graph.digest]

    return get_partition


@_memoize
def detect_communities(graph: Graph) -> np.ndarray:
    """Return each node's Louvain community at resolution 1, numbered consecutively from 0."""
    import networkx as nx

    network = nx.empty_graph(graph.num_nodes)
    network.add_edges_from(graph.edges.T.tolist())
    labels = np.empty(graph.num_nodes, np.int64)
    for label, members in enumerate(nx.community.louvain_communities(network, seed=0)):
        labels[list(members)] = label
    return labels


@_memoize
def assign_roles(graph: Graph) -> np.ndarray:
    """Return each node's RolX role (Henderson et al., KDD 2012): its largest loading in a rank-6 NMF.

    The feature set is fixed, whereas RolX grows and prunes it. A role may be empty.
    """
    from sklearn.decomposition import non_negative_factorization
    from sklearn.exceptions import ConvergenceWarning

    features = np.log1p(compute_structural_features(graph))
    features /= np.where(features.any(axis=0), features.max(axis=0), 1)
    # Cora converges in 550 iterations. Roles that have not converged at max_iter are still valid groups.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        loadings, basis, _ = non_negative_factorization(
            features, n_components=min(NUM_ROLES, graph.num_nodes), init="nndsvda", max_iter=1000, random_state=0
        )
    return (loadings * np.linalg.norm(basis, axis=1)).argmax(axis=1)


def compute_structural_features(graph: Graph) -> np.ndarray:
    """Return ``[n, 21]``: degree, internal and outgoing egonet edges, then two rounds of neighbour sums and means."""
    adjacency, degrees = graph.adjacency, graph.degrees
    internal = degrees + count_triangles(graph)
    outgoing = degrees + adjacency @ degrees - 2 * internal
    rounds = [np.column_stack([degrees, internal, outgoing])]
    for _ in range(2):
        sums = adjacency @ rounds[-1]
        rounds.append(np.hstack([sums, sums / np.maximum(degrees, 1)[:, None]]))
    return np.hstack(rounds)
