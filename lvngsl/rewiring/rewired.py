from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lvngsl.errors import UserError
from lvngsl.graph import Graph


@dataclass(frozen=True, eq=False)
class Rewired:
    """The output of a rewiring method for one graph. Only ``num_nodes`` and ``arcs`` are required.

    Args:
        num_nodes: The number of nodes after the rewiring.
        arcs: Integers, ``[2, m]``: sources and targets, in any order, each arc once.
        weights: Per arc. By default an existing arc keeps its weight, and a new arc has weight 1.
        origin: Per node, the index of the input node it represents, or -1. By default the nodes are unchanged.
        node_kind: Per node, an integer type for the modules that ``Rewiring.adapt`` installs; -1 for an ordinary node.
        arc_kind: Per arc, an integer type for the same modules; 0 for an ordinary arc.
        features: ``[num_nodes, k]`` columns to append to the node features.
        is_padding: Per node, whether it is excluded from its graph's pooling.
    """

    num_nodes: int
    arcs: np.ndarray
    weights: np.ndarray | None = None
    origin: np.ndarray | None = None
    node_kind: np.ndarray | None = None
    arc_kind: np.ndarray | None = None
    features: np.ndarray | None = None
    is_padding: np.ndarray | None = None

    def __post_init__(self) -> None:
        arcs = self.arcs
        if arcs.ndim != 2 or len(arcs) != 2 or arcs.dtype.kind not in "iu":
            raise UserError(f"A rewiring must return its arcs as [2, m] integers, not {arcs.dtype} {list(arcs.shape)}.")
        if arcs.size and not 0 <= arcs.min() <= arcs.max() < self.num_nodes:
            raise UserError(f"A rewiring returned arcs outside its {self.num_nodes} nodes. Number them from 0.")
        for name, values in vars(self).items():
            size = arcs.shape[1] if name in ("weights", "arc_kind") else self.num_nodes
            if name not in ("num_nodes", "arcs") and values is not None and len(values) != size:
                raise UserError(f"A rewiring returned {len(values)} rows of {name}; expected {size}.")

    def validate(self, graph: Graph) -> Rewired:
        """Return ``self``. Raise a ``UserError`` unless ``origin`` maps the nodes to those of ``graph``."""
        origin, node_count = self.origin, graph.num_nodes
        if origin is None and self.num_nodes != node_count:
            raise UserError("A rewiring that adds or removes nodes must return their origin.")
        if origin is not None and not -1 <= origin.min(initial=0) <= origin.max(initial=-1) + 1 <= node_count:
            raise UserError(f"A rewiring returned an origin outside the input's {node_count} nodes.")
        return self

    @classmethod
    def of(cls, graph: Graph, **fields: np.ndarray) -> Rewired:
        """Create an output with the arcs of ``graph``, followed by its self-loops."""
        return cls(graph.num_nodes, np.hstack([graph.arcs, [graph.loops, graph.loops]]), **fields)


def append_edges(graph: Graph, edges: np.ndarray) -> Rewired:
    """Return ``graph`` with its self-loops and the ``[2, k]`` new ``edges``, without sorting."""
    return Rewired(graph.num_nodes, np.hstack([graph.arcs, edges, edges[::-1], [graph.loops, graph.loops]]))
