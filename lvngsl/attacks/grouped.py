from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

import numpy as np

from lvngsl.attacks.base import AttackInputs, StructuralNoise
from lvngsl.attacks.local import LocalNoise, Threshold
from lvngsl.attacks.partitions import assign_roles, detect_communities
from lvngsl.component import component
from lvngsl.graph import Graph
from lvngsl.sampling import sample_edges, sample_pairs_between, sample_pairs_within

EdgeGroup = tuple[np.ndarray, Callable[[int, np.random.Generator], np.ndarray]]
"""The clean edges of a group, and a function that samples up to ``count`` new edges for that group."""

MAX_PROPOSALS = 2**20


@component
class GroupedNoise(StructuralNoise, ABC):
    """Base class of noise that edits the same fraction of each group of edges (Zhang and Pei, arXiv:2112.06070).

    Let rho be the fraction of edges that local deletion removes at the same ``ratio`` and ``threshold``. In a group of
    m edges, floor(rho * m) are deleted, added, or both. The published code deletes in storage order and lets a full
    group resample existing edges; here deletions are uniform, and additions are limited to the non-edges.

    Args:
        threshold: The degree threshold of the local deletion from which rho is computed: the ``mean`` or the ``mode``
            of the degrees.
    """

    threshold: Threshold = "mean"

    @abstractmethod
    def iterate_groups(self, graph: Graph) -> Iterator[EdgeGroup]: ...

    def perturb(self, graph: Graph, rng: np.random.Generator, inputs: AttackInputs | None = None) -> Graph:
        trimmed = LocalNoise("delete", self.ratio, self.threshold).perturb(graph, rng)
        num_trimmed = graph.num_edges - trimmed.num_edges
        if num_trimmed == 0:
            return graph
        added, removed = [graph.edges[:, :0]], [graph.edges[:, :0]]
        for edges, sample_new_edges in self.iterate_groups(graph):
            quota = edges.shape[1] * num_trimmed // graph.num_edges
            if quota and self.adds:
                added.append(sample_new_edges(quota, rng))
            if quota and self.deletes:
                removed.append(sample_edges(edges, quota, rng))
        return graph.edited(np.hstack(added), np.hstack(removed))


@component
class CommunityNoise(GroupedNoise):
    """Edit the same fraction of the edges in each community: the community noise of Zhang and Pei (arXiv:2112.06070).

    The edges within each Louvain community form one group, and all edges between communities form another.
    """

    level = "community"

    def iterate_groups(self, graph: Graph) -> Iterator[EdgeGroup]:
        labels = detect_communities(graph)
        yield from _iterate_inner_groups(graph, labels)
        crossing = graph.edges[:, labels[graph.edges[0]] != labels[graph.edges[1]]]
        yield crossing, partial(_sample_crossing_edges, labels, crossing)


@component
class GlobalNoise(GroupedNoise):
    """Edit the same fraction of edges for all structural roles: the global noise of Zhang and Pei (arXiv:2112.06070).

    The edges of each unordered pair of roles form one group, and so do the edges within one role.
    """

    level = "global"

    def iterate_groups(self, graph: Graph) -> Iterator[EdgeGroup]:
        labels = assign_roles(graph)
        yield from _iterate_inner_groups(graph, labels)
        source_roles, target_roles = labels[graph.arcs]
        for first, second in combinations(np.unique(labels), 2):
            edges = graph.arcs[:, (source_roles == first) & (target_roles == second)]
            sources, targets = np.flatnonzero(labels == first), np.flatnonzero(labels == second)
            yield edges, partial(sample_pairs_between, sources, targets, edges)


def _iterate_inner_groups(graph: Graph, labels: np.ndarray) -> Iterator[EdgeGroup]:
    inner = graph.edges[:, labels[graph.edges[0]] == labels[graph.edges[1]]]
    edge_labels = labels[inner[0]]
    for label in np.unique(edge_labels):
        edges = inner[:, edge_labels == label]
        yield edges, partial(sample_pairs_within, np.flatnonzero(labels == label), edges)


def _sample_crossing_edges(
    labels: np.ndarray, existing: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample two distinct communities uniformly, then a uniform node of each. Resample pairs that already exist."""
    num_nodes, sizes, members = len(labels), np.bincount(labels), np.argsort(labels, kind="stable")
    starts = np.cumsum(sizes) - sizes
    pairs = existing[0] * num_nodes + existing[1]
    target_count = min(len(pairs) + count, (num_nodes**2 - int(sizes @ sizes)) // 2)
    num_proposals = count
    while len(pairs) < target_count:
        num_proposals = min(2 * num_proposals, MAX_PROPOSALS)
        chosen = rng.integers(len(sizes), size=(2, num_proposals))
        chosen = chosen[:, chosen[0] != chosen[1]]
        low, high = np.sort(members[starts[chosen] + rng.integers(sizes[chosen])], axis=0)
        pairs = np.concatenate([pairs, low * num_nodes + high])
        first_indices = np.sort(np.unique(pairs, return_index=True)[1])
        pairs = pairs[first_indices[:target_count]]
    return np.stack(np.divmod(pairs[existing.shape[1] :], num_nodes))
