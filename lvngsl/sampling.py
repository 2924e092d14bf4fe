"""Uniform sampling without replacement, in memory linear in the graph and without rejection.

Each function returns all candidates if there are fewer than ``count``.
"""

import numpy as np

from lvngsl.graph import Graph


def sample_edges(edges: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample distinct columns of the ``[2, m]`` array ``edges``."""
    return edges[:, rng.permutation(edges.shape[1])[:count]]


def sample_non_edges(graph: Graph, count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample ``[2, count]`` distinct pairs of distinct, non-adjacent nodes, lower node first."""
    return sample_pairs_within(np.arange(graph.num_nodes), graph.edges, count, rng)


def sample_non_neighbours(graph: Graph, node: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return _sample_range(graph.num_nodes, np.append(graph.neighbours(node), node), count, rng)


def sample_pairs_within(nodes: np.ndarray, excluded: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample pairs of the sorted ``nodes``, except the distinct pairs ``excluded``, which are (lower, higher)."""
    # The pair of indices low < high has the id starts[high] + low.
    starts = np.arange(len(nodes) + 1) * np.arange(-1, len(nodes)) // 2
    low, high = np.searchsorted(nodes, excluded)
    pair_ids = _sample_range(starts[-1], starts[high] + low, count, rng)
    high = np.searchsorted(starts, pair_ids, side="right") - 1
    return nodes[np.stack([pair_ids - starts[high], high])]


def sample_pairs_between(
    sources: np.ndarray, targets: np.ndarray, excluded: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample pairs from two disjoint sorted sets, except the distinct (source, target) pairs ``excluded``."""
    excluded_ids = np.searchsorted(sources, excluded[0]) * len(targets) + np.searchsorted(targets, excluded[1])
    pair_ids = _sample_range(len(sources) * len(targets), excluded_ids, count, rng)
    return np.stack([sources[pair_ids // len(targets)], targets[pair_ids % len(targets)]])


def _sample_range(stop: int, excluded: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample from ``range(stop)`` without ``excluded``: sample ranks, then shift each past the excluded values."""
    candidate_count = stop - len(excluded)
    ranks = rng.choice(candidate_count, min(count, candidate_count), replace=False)
    return ranks + np.searchsorted(np.sort(excluded) - np.arange(len(excluded)), ranks, side="right")
