from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, NoReturn

from lvngsl.component import Component, component
from lvngsl.errors import PairingError
from lvngsl.graph import Graph
from lvngsl.rewiring.rewired import Rewired

if TYPE_CHECKING:
    from scipy import sparse
    from torch_geometric.data import Data

    from lvngsl.data.graphs import Graphs
    from lvngsl.models.base import Model
    from lvngsl.models.network import Network


@component
class Rewiring(Component):
    """Base class of rewiring methods: pure functions of a graph, which may also modify the network."""

    acts_through_arcs: ClassVar[bool] = True
    """Whether the method has no effect on a model without message passing."""
    acts_on_layers: ClassVar[bool] = False
    """Whether ``adapt`` replaces layers, for example to give them a graph of their own."""
    replaces_features: ClassVar[bool] = False
    """Whether ``Rewired.features`` replace the node features instead of being appended to them."""

    def list_steps(self) -> list[Rewiring]:
        """Return the methods to apply in order. Only a chain has several."""
        return [self]

    def rewire(self, graph: Graph) -> Rewired:
        return Rewired.of(graph)

    def adapt_features(self, features: sparse.csr_array, graphs: Graphs, model: Model) -> sparse.csr_array:
        """Return the model's input features for the rewired nodes."""
        return features

    def adapt(self, network: Network) -> None:
        """Replace modules of a newly built network. Import torch here, so that the method loads without it."""

    def count_edge_activations(self, width: int) -> int:
        """Return the number of float32 values per edge that ``adapt`` adds to a layer of ``width`` on a GPU."""
        return 0

    def validate_model(self, model: Model) -> None:
        """Raise a ``PairingError`` if this method does not support ``model``."""
        if self.acts_through_arcs and not model.reads_graph:
            self.raise_pairing_error(model, "the model does not read the graph")
        if self.acts_on_layers and not model.supports_per_layer_graph:
            self.raise_pairing_error(model, "the model's layers do not support a separate graph per layer")

    def raise_pairing_error(self, model: Model, reason: str) -> NoReturn:
        raise PairingError(f"rewiring={self.name} cannot run with model={model.name}: {reason}. Change one of them.")

    def __call__(self, data: Data) -> Data:
        """Apply the method as a PyG transform."""
        from lvngsl.rewiring.to_pyg import build_rewired_data  # Imported lazily, because it imports torch.

        graph = Graph.from_data(data)
        return build_rewired_data(data, self.rewire(graph).validate(graph))


@component
class NoRewiring(Rewiring):
    """Leave the graph unchanged."""

    acts_through_arcs: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return "none"
