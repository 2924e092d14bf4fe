"""Exact optimal transport for integer masses and small integer costs.

This is the primal-dual method. Dinic's maximum flow moves mass only along arcs whose cost equals the difference of
their endpoints' potentials. When no mass can move, the potentials of the reachable nodes increase by one.
Sources and sinks share one index range, sources first.
"""

import numpy as np

from lvngsl.jit import jit


@jit
def solve_transport(supply: np.ndarray, demand: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Return the mass that each source (row) sends to each sink (column). Total supply must equal total demand."""
    source_count, sink_count = cost.shape
    flow = np.zeros((sink_count, source_count), np.int64)  # Transposed, because the searches read it sink by sink.
    excess, potential, level, queue, cursor = np.zeros((5, source_count + sink_count), np.int64)
    unsent = 0
    for source in range(source_count):
        excess[source] = supply[source]
        unsent += supply[source]
    for sink in range(sink_count):
        excess[source_count + sink] = -demand[sink]

    while unsent:
        if _find_levels(cost, flow, excess, potential, level, queue):
            unsent -= _push_blocking_flow(cost, flow, excess, potential, level, queue, cursor)
        else:
            for node in range(len(potential)):
                potential[node] += level[node] >= 0
    return flow.T


@jit
def _find_levels(
    cost: np.ndarray, flow: np.ndarray, excess: np.ndarray, potential: np.ndarray, level: np.ndarray, queue: np.ndarray
) -> bool:
    """Set ``level`` by breadth-first search from excess supply (-1: unreachable). Return whether demand is reached."""
    source_count, head, tail, found = len(cost), 0, 0, False
    for node in range(len(level)):
        level[node] = -1
        if excess[node] > 0:
            level[node], queue[tail] = 0, node
            tail += 1
    while head < tail < len(level):
        node = queue[head]
        head += 1
        for other in range(source_count, len(level)) if node < source_count else range(source_count):
            if level[other] < 0 and (
                cost[node, other - source_count] == potential[node] - potential[other]
                if node < source_count
                else flow[node - source_count, other] > 0
            ):
                level[other], queue[tail] = level[node] + 1, other
                tail += 1
                found |= excess[other] < 0
    return found


@jit
def _push_blocking_flow(
    cost: np.ndarray,
    flow: np.ndarray,
    excess: np.ndarray,
    potential: np.ndarray,
    level: np.ndarray,
    path: np.ndarray,
    cursor: np.ndarray,
) -> int:
    """Saturate every path of increasing levels that ends at unmet demand. Return the mass delivered."""
    source_count, delivered = len(cost), 0
    cursor[:source_count], cursor[source_count:] = source_count, 0  # Per node, the next neighbour to try.
    for root in range(source_count):
        depth, path[0] = 0, root
        while depth >= 0 and excess[root] > 0:
            node = path[depth]
            if excess[node] < 0:
                mass = min(excess[root], -excess[node])
                for step in range(1, depth, 2):
                    mass = min(mass, flow[path[step] - source_count, path[step + 1]])
                for step in range(1, depth + 1, 2):
                    flow[path[step] - source_count, path[step - 1]] += mass
                    if step < depth:
                        flow[path[step] - source_count, path[step + 1]] -= mass
                excess[root] -= mass
                excess[node] += mass
                delivered += mass
                depth = 0
                continue
            for other in range(cursor[node], len(level) if node < source_count else source_count):
                if level[other] == depth + 1 and (
                    cost[node, other - source_count] == potential[node] - potential[other]
                    if node < source_count
                    else flow[node - source_count, other] > 0
                ):
                    depth += 1
                    cursor[node] = path[depth] = other
                    break
            else:
                level[node] = -1  # No augmenting path passes through this node.
                depth -= 1
    return delivered
