from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from pydantic import NonNegativeInt

from lvngsl.attacks.partitions import detect_communities
from lvngsl.component import Task, component
from lvngsl.errors import UserError
from lvngsl.graph import Graph
from lvngsl.rewiring.base import Rewired
from lvngsl.rewiring.with_features import FeatureRewiring

if TYPE_CHECKING:
    from torch_geometric.data import Data

MAX_NODE_COUNT = 100_000
_DEFAULT_NUM_ADD = {"graph": 30, "node": 500}
_CHUNK_ENTRIES = 2**21
_DECIMALS = 9
"""Similarities are rounded, so that float error decides neither a tie nor a comparison with the mean."""


@component
class ComFy(FeatureRewiring):
    """ComFy (Rubio-Madrigal, Jamadandi and Burkholz, 2025): raise the feature similarity of edges across the graph.

    Each pair of Louvain communities i ≤ j forms a block, which gets a share of ``num_add`` and ``num_remove`` in
    proportion to |C_i| |C_j|, rounded down. A block that has an edge gains its most similar non-edges and loses its
    least similar edges. The cosine similarity of an added edge must be above the mean over the block's edges, and that
    of a deleted edge below it.

    The published code adds self-loops, and lets a block whose share is 0 take all of its candidates.

    Args:
        num_add: The maximum number of edges added to each graph. ``None`` means 500 in training on a node task, and
            otherwise 30.
        num_remove: The maximum number of edges deleted from each graph.
    """

    num_add: NonNegativeInt | None = None
    num_remove: NonNegativeInt = 0

    replaces_features: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return "comfy"

    def for_task(self, task: Task) -> Self:
        return self.fill_defaults(num_add=_DEFAULT_NUM_ADD[task])

    def rewire_with(self, graph: Graph, features: np.ndarray, weights: np.ndarray | None) -> Rewired:
        if graph.num_nodes > MAX_NODE_COUNT:
            raise UserError(
                f"rewiring=comfy compares pairs of nodes, so it is limited to {MAX_NODE_COUNT:,} nodes per graph. "
                f"This graph has {graph.num_nodes:,}. Choose another method, such as rewiring=fosr."
            )
        num_add = _DEFAULT_NUM_ADD["graph"] if self.num_add is None else self.num_add
        labels, norms = detect_communities(graph), np.linalg.norm(features.astype(np.float64), axis=1, keepdims=True)
        sizes, unit_features = np.bincount(labels).tolist(), features / np.where(norms > 0, norms, 1)
        total_area = (graph.num_nodes**2 + sum(size**2 for size in sizes)) // 2
        edge_blocks = np.sort(labels[graph.edges], axis=0)
        added, removed = [graph.edges[:, :0]], [graph.edges[:, :0]]
        for i, j in np.unique(edge_blocks, axis=1).T:
            area = sizes[i] * sizes[j]
            add_count, remove_count = num_add * area // total_area, self.num_remove * area // total_area
            if not (add_count or remove_count):
                continue
            edges = graph.edges[:, (edge_blocks[0] == i) & (edge_blocks[1] == j)]
            similarities = _compute_edge_similarities(edges, unit_features)
            mean, similarities = similarities.mean().round(_DECIMALS), similarities.round(_DECIMALS)
            least_similar = np.argsort(similarities, kind="stable")[:remove_count]
            removed.append(edges[:, least_similar[similarities[least_similar] < mean]])
            if add_count:
                members = np.flatnonzero(labels == i), np.flatnonzero(labels == j)
                added.append(_find_similar_non_edges(graph, unit_features, *members, mean, add_count))
        return Rewired.of(graph.edited(np.hstack(added), np.hstack(removed)))

    def __call__(self, data: Data) -> Data:
        from lvngsl.rewiring.to_pyg import build_rewired_data

        graph = Graph.from_data(data)
        if data.x is None:
            raise UserError("ComFy compares node features, but data.x is None. Set data.x.")
        features = data.x.to_dense().numpy(force=True).reshape(graph.num_nodes, -1)
        return build_rewired_data(data, self.rewire_with(graph, features, None))


def _compute_edge_similarities(edges: np.ndarray, unit_features: np.ndarray) -> np.ndarray:
    chunks = np.array_split(edges, 1 + edges.shape[1] * unit_features.shape[1] // _CHUNK_ENTRIES, axis=1)
    return np.concatenate([np.vecdot(*unit_features[chunk]) for chunk in chunks])


def _find_similar_non_edges(
    graph: Graph, unit_features: np.ndarray, rows: np.ndarray, columns: np.ndarray, threshold: float, count: int
) -> np.ndarray:
    """Return the ``count`` most similar non-edges between ``rows`` and ``columns`` that exceed ``threshold``."""
    pairs, scores, column_features = np.empty((2, 0), np.int64), np.empty(0), unit_features[columns]
    for chunk in np.array_split(rows, 1 + len(rows) * len(columns) // _CHUNK_ENTRIES):
        similarities = (unit_features[chunk] @ column_features.T).round(_DECIMALS)
        is_candidate = similarities > (scores[-1] if len(scores) == count else threshold)
        is_candidate[graph.adjacency[chunk][:, columns].nonzero()] = False
        if rows[0] == columns[0]:  # within one community
            is_candidate &= chunk[:, None] < columns
        row_indices, column_indices = is_candidate.nonzero()
        pairs = np.hstack([pairs, [chunk[row_indices], columns[column_indices]]])
        scores = np.append(scores, similarities[is_candidate])
        best = np.argsort(-scores, kind="stable")[:count]
        pairs, scores = pairs[:, best], scores[best]
    return pairs
