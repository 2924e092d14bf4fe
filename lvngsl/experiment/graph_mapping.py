"""Applies a function of one simple graph to every graph of a dataset, and carries over node and arc data."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from lvngsl.data.graphs import Graphs
from lvngsl.errors import PairingError
from lvngsl.graph import find_arcs
from lvngsl.rewiring.base import Rewired

_NODE_FILL_VALUES = {"origin": -1, "node_kind": -1, "is_padding": False, "features": 0}
"""The value of each per-node field for a new node."""


def draw_node_order(graphs: Graphs, rng: np.random.Generator) -> np.ndarray:
    """Return a permutation of the nodes that shuffles each graph independently, even if two graphs are equal."""
    return np.lexsort((rng.random(graphs.num_nodes), graphs.graph_indices))


def map_graphs(
    graphs: Graphs, method: Callable[..., Rewired], order: np.ndarray | None = None, features: np.ndarray | None = None
) -> Graphs:
    """Return the outputs of ``method(graph)``, or of ``method(graph, features, weights)`` if ``features`` are given.

    ``method`` sees node ``order[i]`` as node i. The result refers to the nodes by their indices in ``graphs``.
    """
    visible = Graphs(graphs.offsets, graphs.indptr, graphs.sources, graphs.weights, features=features)
    if order is not None:
        visible = visible.permute_nodes(order)
    output = Graphs.join(_map_graph(visible.slice_graphs(index, index + 1), method) for index in range(len(graphs)))
    if order is not None:
        output = _restore_node_order(output, order, graphs.offsets)
    return _remove_reversed_arcs(output, graphs).inherit_arc_data(graphs)


def inherit_node_data(output: Graphs, input_graphs: Graphs, replaces_features: bool) -> Graphs:
    """Return ``output`` with the per-node fields that earlier steps of a chain have written to ``input_graphs``."""
    if output.node_kind is not None and input_graphs.node_kind is not None:
        raise PairingError("Two of rewiring.steps assign node kinds, as lvn, virtual_node and panda do. Remove one.")
    parents, fields = output.find_input_nodes(input_graphs.offsets), dict[str, Any]()
    for name, fill_value in _NODE_FILL_VALUES.items():
        if (values := getattr(input_graphs, name)) is not None:  # Parent -1 selects the appended row.
            fields[name] = np.insert(values, len(values), fill_value, axis=0)[parents]
    if "features" in fields and output.features is not None:
        fields["features"] = output.features if replaces_features else np.hstack([fields["features"], output.features])
    if "is_padding" in fields and output.is_padding is not None:
        fields["is_padding"] |= output.is_padding
    return dataclasses.replace(output, **fields)


def _map_graph(input_graph: Graphs, method: Callable[..., Rewired]) -> Graphs:
    graph = input_graph.as_graph()
    if input_graph.features is None:
        result = method(graph)
    else:
        symmetric = Graphs(input_graph.offsets, graph.indptr, graph.indices).inherit_arc_data(input_graph)
        result = method(graph, input_graph.features, symmetric.weights)
    return Graphs.from_arcs(**vars(result.validate(graph)))


def _restore_node_order(output: Graphs, order: np.ndarray, input_offsets: np.ndarray) -> Graphs:
    """Undo the permutation ``order``: sort each graph's nodes by their input node, and put new nodes last."""
    input_nodes, graph_indices = np.append(order, -1)[output.find_input_nodes(input_offsets)], output.graph_indices
    is_new = input_nodes < 0
    if output.origin is not None:
        output = dataclasses.replace(output, origin=np.where(is_new, -1, input_nodes - input_offsets[graph_indices]))
    return output.permute_nodes(np.lexsort((input_nodes, is_new, graph_indices)))


def _remove_reversed_arcs(output: Graphs, input_graphs: Graphs) -> Graphs:
    """Remove the arcs that only symmetrisation added, so that a one-way arc of the input stays one-way."""
    if input_graphs.is_symmetric:
        return output
    arcs = output.find_input_nodes(input_graphs.offsets)[output.arcs]
    parents = find_arcs(input_graphs.arcs, arcs, input_graphs.num_nodes)
    return output.filter_arcs((parents < 0) | (input_graphs.sources[parents] == arcs[0]))
