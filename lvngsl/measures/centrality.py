"""Node centralities, each named as its ``centrality`` setting. Those in NetworkX follow its default definitions."""

import numpy as np

from lvngsl.graph import Graph
from lvngsl.jit import jit

TIE_TOLERANCE = 1e-9
"""Relative difference up to which two floats count as equal."""


def select_most_central(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the nodes with the ``count`` highest scores, in descending order. The lowest index wins a tie."""
    order = np.argsort(-scores)
    descending = scores[order]
    ranks = np.zeros(len(scores), np.int64)
    ranks[1:] = np.cumsum(descending[:-1] - descending[1:] > TIE_TOLERANCE * np.abs(descending[:-1]))
    return order[np.lexsort((order, ranks))[:count]]


def degree(graph: Graph) -> np.ndarray:
    """Return the fraction of the other nodes that are neighbours."""
    return graph.degrees / (graph.num_nodes - 1) if graph.num_nodes > 1 else np.ones(graph.num_nodes)


def pagerank(graph: Graph) -> np.ndarray:
    """Return PageRank with damping 0.85, iterated until the mean absolute change is below 1e-6."""
    return _iterate_pagerank(graph.indptr, graph.indices, 0.85, 1e-6) if graph.num_nodes else np.empty(0)


def label_propagation(graph: Graph, seed: int = 0) -> np.ndarray:
    """Return the gateway scores of the communities that label propagation finds."""
    return compute_gateway_scores(graph, propagate_labels(graph, graph.rng(seed)))


def propagate_labels(graph: Graph, rng: np.random.Generator) -> np.ndarray:
    """Give each node a most frequent label of its neighbours, by fast label propagation (Traag and Šubelj, 2023)."""
    return _propagate(graph.indptr, graph.indices, rng.permutation(graph.num_nodes), rng)


def compute_gateway_scores(graph: Graph, communities: np.ndarray) -> np.ndarray:
    """Score each community's node with the most edges to other communities by that count, and other nodes by 0."""
    sources, targets = graph.arcs
    external_degrees = np.bincount(sources[communities[sources] != communities[targets]], minlength=graph.num_nodes)
    order = np.argsort(-external_degrees, kind="stable")
    gateways = order[np.unique(communities[order], return_index=True)[1]]
    scores = np.zeros(graph.num_nodes)
    scores[gateways] = external_degrees[gateways]
    return scores


def tree(graph: Graph, depth: int) -> np.ndarray:
    """Return the leaf count of each node's message-passing tree: the row sums of (A + I)^depth."""
    walks = np.ones(graph.num_nodes)
    for _ in range(depth):
        walks += graph.adjacency @ walks
    return walks


def betweenness(graph: Graph) -> np.ndarray:
    """Return the mean fraction of the shortest paths between two other nodes that pass through each node."""
    return _compute_normalized_flow(graph, split_evenly=False)


def load(graph: Graph) -> np.ndarray:
    """Return betweenness with the flow split evenly at each branch instead of evenly over paths."""
    return _compute_normalized_flow(graph, split_evenly=True)


def closeness(graph: Graph) -> np.ndarray:
    """Return the inverse mean distance to the reachable nodes, times the fraction of nodes that are reachable."""
    _, reached, total_distance = _compute_path_statistics(graph.indptr, graph.indices, False)
    return reached**2 / np.maximum(total_distance * (graph.num_nodes - 1), 1)


def _compute_normalized_flow(graph: Graph, split_evenly: bool) -> np.ndarray:
    flow, _, _ = _compute_path_statistics(graph.indptr, graph.indices, split_evenly)
    return flow / max((graph.num_nodes - 1) * (graph.num_nodes - 2), 1)


@jit
def _iterate_pagerank(indptr: np.ndarray, indices: np.ndarray, damping: float, tolerance: float) -> np.ndarray:
    n = len(indptr) - 1
    rank, sent, change = np.full(n, 1 / n), np.zeros(n), np.inf
    while change >= n * tolerance:
        dangling_rank = change = 0.0
        for v in range(n):
            if indptr[v + 1] > indptr[v]:
                sent[v] = rank[v] / (indptr[v + 1] - indptr[v])
            else:
                dangling_rank += rank[v]
        for v in range(n):
            received = dangling_rank / n
            for u in indices[indptr[v] : indptr[v + 1]]:
                received += sent[int(u)]
            updated = damping * received + (1 - damping) / n
            change += abs(updated - rank[v])
            rank[v] = updated
    return rank


@jit
def _propagate(indptr: np.ndarray, indices: np.ndarray, queue: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n = len(queue)
    labels, is_queued = np.arange(n), np.ones(n, np.bool_)
    label_counts, top_labels = np.zeros(n, np.int64), np.empty(n, np.int64)
    head, tail = 0, n  # The queue is a ring buffer.
    while head < tail:
        v = queue[head % n]
        head += 1
        is_queued[v] = False
        neighbours = indices[indptr[v] : indptr[v + 1]]
        max_count = top_label_count = 0
        for u in neighbours:
            label_counts[labels[u]] += 1
            if label_counts[labels[u]] > max_count:
                max_count, top_label_count = max_count + 1, 0
            if label_counts[labels[u]] == max_count:
                top_labels[top_label_count] = labels[u]
                top_label_count += 1
        previous = labels[v]
        if top_label_count:
            labels[v] = top_labels[int(rng.random() * top_label_count)]
        for u in neighbours:
            label_counts[labels[u]] = 0
            if labels[v] != previous and labels[u] != labels[v] and not is_queued[u]:
                queue[tail % n], is_queued[u] = u, True
                tail += 1
    return labels


@jit
def _compute_path_statistics(
    indptr: np.ndarray, indices: np.ndarray, split_evenly: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return per node: the flow through it, the number of other nodes it reaches, and its total distance to them.

    Brandes' algorithm. Every ordered pair exchanges one unit of flow. At a branch, the flow splits in proportion to
    the number of shortest paths, or evenly if ``split_evenly``.
    """
    n = len(indptr) - 1
    total_flow, reached, total_distance = np.zeros(n), np.zeros(n), np.zeros(n)
    queue, distance = np.empty(n, np.int64), np.full(n, -1)
    path_counts, flow_per_path = np.zeros(n), np.zeros(n)
    for source in range(n):
        queue[0], distance[source], path_counts[source] = source, 0, 1.0
        head, tail = 0, 1
        # Once all nodes are queued, the last level needs no expansion. On ego networks that saves most of the work.
        while head < tail and (tail < n or distance[queue[head]] < distance[queue[-1]]):
            v = queue[head]
            head += 1
            for w in indices[indptr[v] : indptr[v + 1]]:
                if distance[w] < 0:
                    queue[tail], distance[w], path_counts[w] = w, distance[v] + 1, 0.0
                    tail += 1
                if distance[w] > distance[v]:
                    path_counts[w] += 1.0 if split_evenly else path_counts[v]
        for index in range(tail - 1, 0, -1):
            v, flow = queue[index], 0.0
            if index < head:
                for w in indices[indptr[v] : indptr[v + 1]]:
                    if distance[w] > distance[v]:
                        flow += flow_per_path[int(w)]
            flow *= 1.0 if split_evenly else path_counts[v]
            total_flow[v] += flow
            flow_per_path[v] = (1 + flow) / path_counts[v]
        reached[source] = tail - 1
        for v in queue[:tail]:
            total_distance[source] += distance[v]
            distance[v] = -1
    return total_flow, reached, total_distance
