from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from lvngsl.component import Task, component
from lvngsl.errors import UserError, require_memory
from lvngsl.graph import Graph
from lvngsl.measures import centrality as centralities
from lvngsl.rewiring.base import Rewired
from lvngsl.rewiring.virtual_embeddings import VirtualNodeRewiring


@component
class LVN(VirtualNodeRewiring):
    """Local virtual nodes: replace each of the most central nodes by a group of copies.

    From "Local Virtual Nodes for Alleviating Over-Squashing in Graph Neural Networks" (Eq. 7 and 8). Every copy
    receives messages from all of the node's neighbours. Copy i of every group uses learned embedding i. On node tasks a
    group's logits are averaged.

    Args:
        num_central: The number of central nodes in each graph (n_s).
        group_size: The number of copies of each central node (n_c).
        centrality: The score that selects the central nodes. ``tree`` is the row sum of A + I to the power
            ``tree_depth``.
        directed: Whether an ordinary neighbour receives messages from one copy instead of from all of them.
        mode: Whether a copy's embedding replaces its encoded features or is added to them (Eq. 10).
        published: Whether to build the graph of the paper's tables instead of its equations. Adjacent central nodes
            then lose their edge in undirected mode, and are joined through one copy each in directed mode.
        tree_depth: The depth of the ``tree`` centrality. ``None`` means 4 in training on a node task, and otherwise 5.
        seed: The seed of the ``label_propagation`` centrality.
    """

    num_central: NonNegativeInt = 5
    group_size: Annotated[int, Field(ge=1, le=1024)] = 4
    centrality: Literal["degree", "pagerank", "label_propagation", "tree"] = "degree"
    directed: bool = False
    mode: Literal["replace", "add"] = "replace"
    published: bool = False
    tree_depth: Annotated[PositiveInt, Field(le=32)] | None = None
    seed: int = 0

    @property
    def name(self) -> str:
        return "lvn_directed" if self.directed else "lvn"

    def for_task(self, task: Task) -> Self:
        return self.fill_defaults(tree_depth=5 if task == "graph" else 4)

    def get_embedding_settings(self) -> tuple[int, bool]:
        return self.group_size, self.mode == "replace"

    def rewire(self, graph: Graph) -> Rewired:
        scores = np.asarray(self.compute_centrality(graph), np.float64)
        if scores.shape != (graph.num_nodes,) or not np.isfinite(scores).all():
            raise UserError(
                f"{type(self).__name__}.compute_centrality must return one finite score for each of the "
                f"{graph.num_nodes} nodes. It returned shape {scores.shape}, with {np.isfinite(scores).sum()} finite."
            )
        return self.expand_nodes(graph, centralities.select_most_central(scores, self.num_central))

    def expand_nodes(self, graph: Graph, central: np.ndarray) -> Rewired:
        """Replace the ``central`` nodes by groups. Ordinary nodes keep their order, and the groups follow in order."""
        copy_counts = np.ones(graph.num_nodes, np.int64)
        copy_counts[central] = self.group_size
        is_central = np.zeros(graph.num_nodes, bool)
        is_central[central] = True
        order = np.concatenate([np.flatnonzero(~is_central), central])
        first_copy = np.empty_like(copy_counts)
        first_copy[order] = copy_counts[order].cumsum() - copy_counts[order]
        origin = np.repeat(order, copy_counts[order])
        copy_index = np.where(is_central[origin], np.arange(len(origin)) - first_copy[origin], -1)

        sources, targets = graph.arcs
        if self.published:  # The published code keeps self-loops, and counts them as neighbours.
            sources, targets = np.unique(np.hstack([graph.arcs, [graph.loops, graph.loops]]), axis=1)
        both_central = is_central[sources] & is_central[targets]
        source_starts, source_counts, target_counts = first_copy[sources], copy_counts[sources], copy_counts[targets]
        if self.directed:
            from_one_copy = is_central[sources] & (self.published | ~both_central)
            neighbour_index = np.arange(len(sources)) - np.searchsorted(sources, sources)
            source_starts = source_starts + from_one_copy * (neighbour_index % self.group_size)
            source_counts = np.where(from_one_copy, 1, source_counts)
        elif self.published:
            source_counts = np.where(both_central, 0, source_counts)

        arcs = _join_ranges(source_starts, source_counts, first_copy[targets], target_counts)
        if self.directed and self.published:
            between_groups = arcs[:, (copy_index[arcs] >= 0).all(axis=0)]
            arcs = np.unique(np.hstack([arcs, between_groups[::-1]]), axis=1)
        return Rewired(len(origin), arcs, origin=origin, node_kind=copy_index)

    def compute_centrality(self, graph: Graph) -> np.ndarray:
        """Return a score per node. Override it to expand the highest-scoring nodes of another centrality."""
        if self.centrality == "tree":
            return centralities.tree(graph, self.tree_depth or 5)
        if self.centrality == "label_propagation":
            return centralities.label_propagation(graph, self.seed)
        return centralities.degree(graph) if self.centrality == "degree" else centralities.pagerank(graph)


def _join_ranges(
    source_starts: np.ndarray, source_counts: np.ndarray, target_starts: np.ndarray, target_counts: np.ndarray
) -> np.ndarray:
    """For each i, list all arcs from the range of nodes at ``source_starts[i]`` to that at ``target_starts[i]``."""
    counts = source_counts * target_counts
    require_memory(64 * counts.sum(), "LVN's graph", "Lower rewiring.group_size or rewiring.num_central.")
    pair_index = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    source, target = np.divmod(pair_index, np.repeat(target_counts, counts))
    return np.stack([np.repeat(source_starts, counts) + source, np.repeat(target_starts, counts) + target])
