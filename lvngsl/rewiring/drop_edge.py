from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.rewiring.base import Rewiring

if TYPE_CHECKING:
    from torch_geometric.data import Data

    from lvngsl.models.network import Network


@component
class DropEdge(Rewiring):
    """DropEdge (Rong et al., 2020): train each step on a random subset of the arcs, and evaluate on all of them.

    The two arcs of an edge are drawn separately. All layers share the sample, which they normalise as they would any
    other graph.

    Args:
        keep_fraction: The fraction of its batch's arcs that a training step keeps, rounded down.
    """

    keep_fraction: Annotated[float, Field(gt=0, le=1)] = 0.7

    acts_on_layers: ClassVar[bool] = True

    def adapt(self, network: Network) -> None:
        from lvngsl.models.layer_graphs import OnSampledArcs

        for index, layer in enumerate(network.layers):
            network.layers[index] = OnSampledArcs(layer, self.keep_fraction)

    def __call__(self, data: Data) -> Data:
        raise UserError(
            "DropEdge samples arcs in every training step, so it is not a PyG transform. "
            "Pass it to lvngsl.run(), or call torch_geometric.utils.dropout_edge in your training loop."
        )
