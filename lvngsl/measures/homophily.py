"""Homophily: how often neighbours have the same class. Edges at a node with a negative (unknown) label are ignored."""

import numpy as np
from numpy.typing import ArrayLike

from lvngsl.errors import UserError
from lvngsl.graph import Graph


def edge_homophily(graph: Graph, labels: ArrayLike) -> float:
    """Return the fraction of edges whose endpoints have equal labels (Zhu et al., 2020), or NaN if there is no edge."""
    _, is_equal = _compare_arc_labels(graph, labels)
    return float(is_equal.mean()) if len(is_equal) else np.nan


def node_homophily(graph: Graph, labels: ArrayLike) -> float:
    """Return the mean fraction of neighbours with a node's label (Pei et al., 2020), or NaN if there is no edge.

    The mean is over nodes that have a neighbour, whereas PyG counts an isolated node as 0.
    """
    sources, is_equal = _compare_arc_labels(graph, labels)
    _, nodes, degrees = np.unique(sources, return_inverse=True, return_counts=True)
    return float(np.mean(np.bincount(nodes, is_equal) / degrees)) if len(is_equal) else np.nan


def _compare_arc_labels(graph: Graph, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the source of each arc with two known labels, and whether those labels are equal."""
    labels = np.asarray(labels)
    if labels.shape not in ((graph.num_nodes,), (graph.num_nodes, 1)):
        raise UserError(
            f"Homophily needs one label for each of the {graph.num_nodes} nodes, "
            f"but the labels have shape {labels.shape}. Pass the node classes."
        )
    endpoint_labels = labels.ravel()[graph.arcs]
    is_labeled = (endpoint_labels >= 0).all(axis=0)
    return graph.arcs[0, is_labeled], endpoint_labels[0, is_labeled] == endpoint_labels[1, is_labeled]
