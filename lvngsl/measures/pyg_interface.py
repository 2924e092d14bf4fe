"""The measures as functions of a PyG ``Data``. Values per node, arc or pair are float64 tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from lvngsl.errors import UserError, format_suggestion
from lvngsl.graph import Graph, find_arcs, list_arcs
from lvngsl.measures import centrality, forman, homophily, ollivier, resistance, spectral

if TYPE_CHECKING:
    from torch import Tensor
    from torch_geometric.data import Data

CENTRALITIES = ("degree", "pagerank", "label_propagation", "tree", "betweenness", "closeness", "load")


def node_centrality(data: Data, kind: str, **options: Any) -> Tensor:
    """Return the centrality ``kind`` per node. ``tree`` takes a ``depth``, and ``label_propagation`` a ``seed``."""
    if kind not in CENTRALITIES:
        raise UserError(f"There is no centrality '{kind}'. {format_suggestion(kind, CENTRALITIES)}")
    return _to_tensor(getattr(centrality, kind)(Graph.from_data(data), **options))


def balanced_forman(data: Data) -> Tensor:
    """Return the balanced Forman curvature per column of ``edge_index``; NaN for a self-loop."""
    return _compute_per_arc(data, forman.compute_edge_curvature)


def ollivier_ricci(data: Data) -> Tensor:
    """Return the Ollivier-Ricci curvature, with idleness 0, per column of ``edge_index``; NaN for a self-loop."""
    return _compute_per_arc(data, ollivier.compute_edge_curvature)


def effective_resistance(data: Data) -> Tensor:
    """Return the ``[n, n]`` effective resistances between nodes; infinite between components."""
    return _to_tensor(resistance.effective_resistance(Graph.from_data(data)))


def total_resistance(data: Data) -> float:
    """Return the sum of the effective resistances over the node pairs within each component."""
    return resistance.total_resistance(Graph.from_data(data))


def spectral_gap(data: Data) -> float:
    """Return the second smallest eigenvalue of the normalised Laplacian; 0 if the graph is disconnected."""
    return spectral.spectral_gap(Graph.from_data(data))


def edge_homophily(data: Data) -> float:
    """Return the fraction of edges whose endpoints have the same label ``y``."""
    return homophily.edge_homophily(Graph.from_data(data), _get_node_labels(data))


def node_homophily(data: Data) -> float:
    """Return the mean, over nodes, of the fraction of neighbours with the node's label ``y``."""
    return homophily.node_homophily(Graph.from_data(data), _get_node_labels(data))


def _compute_per_arc(data: Data, edge_measure: Callable[[Graph], np.ndarray]) -> Tensor:
    graph = Graph.from_data(data)
    return _to_tensor(np.append(edge_measure(graph), np.nan)[find_arcs(graph.edges, list_arcs(data), graph.num_nodes)])


def _get_node_labels(data: Data) -> np.ndarray:
    if data.y is None or data.y.numel() != data.num_nodes:
        raise UserError("Homophily needs one label per node in data.y.")
    return data.y.numpy(force=True).ravel()


def _to_tensor(values: np.ndarray) -> Tensor:
    import torch  # Imported lazily, so that lvngsl.measures loads without torch.

    return torch.from_numpy(values)
