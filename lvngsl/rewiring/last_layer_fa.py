from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Self

from lvngsl.component import Task, component
from lvngsl.errors import PairingError
from lvngsl.rewiring.base import Rewiring

if TYPE_CHECKING:
    from lvngsl.models.network import Network


@component
class LastLayerFA(Rewiring):
    """Run the last layer on the complete graph (Alon and Yahav, 2021), which is materialised only for attention."""

    acts_on_layers: ClassVar[bool] = True

    def for_task(self, task: Task) -> Self:
        if task == "node":
            raise PairingError(
                "rewiring=last_layer_fa cannot classify nodes: averaging over a complete graph gives them all "
                "the same logits. Choose a graph dataset, or rewiring=virtual_node."
            )
        return self

    def adapt(self, network: Network) -> None:
        from lvngsl.models.layer_graphs import FullyAdjacent

        network.layers[-1] = FullyAdjacent(network.last_layer)
