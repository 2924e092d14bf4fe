"""Reference implementations of both curvatures from their definitions, in exact arithmetic on NetworkX graphs."""

from collections import Counter
from fractions import Fraction

import networkx as nx
import numpy as np
from hypothesis import strategies as st

from lvngsl.graph import Graph
from tests.graphs import graphs


def balanced_forman(graph, i, j):
    neighbours_i, neighbours_j = set(graph[i]), set(graph[j])
    min_degree, max_degree = sorted([len(neighbours_i), len(neighbours_j)])
    if min_degree == 1:
        return Fraction(0)
    t = len(neighbours_i & neighbours_j)
    value = Fraction(2 + t, min_degree) + Fraction(2 + 2 * t, max_degree) - 2
    squares = Counter(
        node
        for u in neighbours_i - neighbours_j - {j}
        for v in neighbours_j - neighbours_i - {i}
        if graph.has_edge(u, v)
        for node in (u, v)
    )
    return value + Fraction(len(squares), max(squares.values(), default=1) * max_degree)


def ollivier_ricci(graph, u, v):
    """Solve by network simplex, with exact distances and without cancelling shared mass."""
    graph = graph.to_directed(as_view=True)
    sources, sinks = list(graph.pred[u]) or [u], list(graph.succ[v]) or [v]
    network = nx.DiGraph()
    network.add_nodes_from((("from", node) for node in sources), demand=-len(sinks))
    network.add_nodes_from((("to", node) for node in sinks), demand=len(sources))
    for source in sources:
        hops = nx.single_source_shortest_path_length(graph, source)
        network.add_weighted_edges_from((("from", source), ("to", sink), hops[sink]) for sink in sinks)
    return 1 - Fraction(nx.min_cost_flow_cost(network), len(sources) * len(sinks))


def list_sorted_edges(graph):
    return sorted(tuple(edge if graph.is_directed() else sorted(edge)) for edge in graph.edges)


@st.composite
def graphs_with_twins(draw):
    """Draw a random graph. In half of the draws, nodes are replaced by cliques, as in an ego network."""
    if draw(st.booleans()):
        return draw(graphs())
    base = draw(graphs(max_nodes=6))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    origin = rng.integers(base.num_nodes, size=12)
    closed = base.adjacency.toarray() + np.eye(base.num_nodes)
    return Graph.from_arcs(np.nonzero(np.triu(closed[np.ix_(origin, origin)], 1)), len(origin))
