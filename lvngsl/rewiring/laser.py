from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field

from lvngsl.component import Fraction, component
from lvngsl.graph import Graph
from lvngsl.rewiring.base import Rewired, Rewiring
from lvngsl.rewiring.orbits import sample_orbits

if TYPE_CHECKING:
    from lvngsl.models.network import Network


@component
class LASER(Rewiring):
    """LASER (Barbero et al., 2024): add snapshots that join each node to some nodes two or more hops away.

    Snapshot 1 is the graph; snapshot d has arcs that span distance d, with ``arc_kind`` d - 1. The last layer has
    separate weights per snapshot and sums their outputs; the other layers run on the union. Unlike the published code,
    any node may select any other, walks are counted on the input graph, and all snapshots' layers read the same input.

    Args:
        num_snapshots: The number of snapshots, including the graph itself (L).
        density: The fraction of the nodes at each distance that a node selects, which is at least one node (rho).
        seed: The seed with which ties between nodes are broken.
    """

    num_snapshots: Annotated[int, Field(ge=1, le=32)] = 2
    density: Fraction = 0.1
    seed: int = 0

    acts_on_layers: ClassVar[bool] = True

    def rewire(self, graph: Graph) -> Rewired:
        input_arcs = Rewired.of(graph).arcs.astype(np.int32)
        added, distances = sample_orbits(graph, self.num_snapshots, self.density, graph.rng(self.seed))
        kinds = np.concatenate([np.zeros(input_arcs.shape[1]), distances - 1]).astype(np.int8)
        return Rewired(graph.num_nodes, np.hstack([input_arcs, added]), arc_kind=kinds)

    def adapt(self, network: Network) -> None:
        from lvngsl.models.layer_graphs import PerArcKind

        first, create_convolution = network.last_layer, network.model.create_last_convolution
        others = [create_convolution(first.in_width, first.out_width) for _ in range(self.num_snapshots - 1)]
        network.layers[-1] = PerArcKind([first, *others])
