from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt

from lvngsl.component import component
from lvngsl.graph import Graph
from lvngsl.measures import centrality as centralities
from lvngsl.rewiring.base import Rewired, Rewiring

if TYPE_CHECKING:
    from lvngsl.models.base import Model
    from lvngsl.models.network import Network


@component
class PANDA(Rewiring):
    """PANDA (Choi et al., 2024): widen the hidden states of the most central nodes.

    The graph is unchanged. Wide nodes get ``node_kind`` 0, and GCN's layers are replaced.

    Args:
        num_wide: The number of wide nodes in each graph (k).
        factor: The ratio of their width to ``model.width``.
        centrality: The score that selects the wide nodes.
    """

    num_wide: NonNegativeInt = 7
    factor: Annotated[float, Field(ge=1, le=16)] = 2.0
    centrality: Literal["degree", "pagerank", "betweenness", "closeness", "load"] = "degree"

    acts_on_layers: ClassVar[bool] = True

    def validate_model(self, model: Model) -> None:
        from lvngsl.models.gcn import GCN

        if type(model) is not GCN or model.normalization != "symmetric":
            self.raise_pairing_error(model, "the method requires model=gcn with model.normalization=symmetric")

    def rewire(self, graph: Graph) -> Rewired:
        kinds = np.full(graph.num_nodes, -1)
        kinds[centralities.select_most_central(getattr(centralities, self.centrality)(graph), self.num_wide)] = 0
        return Rewired.of(graph, node_kind=kinds)

    def count_edge_activations(self, width: int) -> int:
        return 4 * width

    def adapt(self, network: Network) -> None:
        from lvngsl.models.panda_layer import widen_layers

        widen_layers(network, self.factor)
