from typing import Annotated

import numpy as np
from pydantic import Field

from lvngsl.component import component
from lvngsl.graph import Graph
from lvngsl.rewiring.base import Rewired
from lvngsl.rewiring.virtual_embeddings import VirtualNodeRewiring


@component
class VirtualNode(VirtualNodeRewiring):
    """Append global virtual nodes with learned embeddings, each adjacent to all nodes. It is a control for LVN.

    Args:
        count: The number of virtual nodes in each graph.
    """

    count: Annotated[int, Field(ge=1, le=1024)] = 1

    def get_embedding_settings(self) -> tuple[int, bool]:
        return self.count, True

    def rewire(self, graph: Graph) -> Rewired:
        size = graph.num_nodes
        new_arcs = np.indices((size, self.count)).reshape(2, -1) + np.array([[0], [size]])
        return Rewired(
            size + self.count,
            np.hstack([Rewired.of(graph).arcs, new_arcs, new_arcs[::-1]]),
            origin=np.append(np.arange(size), np.full(self.count, -1)),
            node_kind=np.append(np.full(size, -1), np.arange(self.count)),
        )
