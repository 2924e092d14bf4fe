"""The base class of all models."""

from abc import ABC
from typing import ClassVar

from lvngsl.component import component
from lvngsl.models.backbone import Backbone
from lvngsl.models.encoders import InputLayer, RawFeatures
from lvngsl.models.inputs import Inputs
from lvngsl.models.network import ManualOptimizationNetwork, Network
from lvngsl.models.objective import Classification
from lvngsl.models.readout import Head


@component
class Model(Backbone, ABC):
    """Base class of models. A subclass adds its own settings as fields, and implements ``create_convolution``."""

    reads_graph: ClassVar[bool] = True
    """False for a model that passes no messages."""
    supports_per_layer_graph: ClassVar[bool] = True
    """Whether each layer passes messages over any graph that it is given, so that a rewiring may give it its own."""
    learns_graph: ClassVar[bool] = False
    network_type: ClassVar[type[Network]] = Network
    objective_type: ClassVar[type[Classification]] = Classification

    @property
    def supports_class_weight(self) -> bool:
        return self.objective_type is Classification and not issubclass(self.network_type, ManualOptimizationNetwork)

    @property
    def supports_numeric_targets(self) -> bool:
        """Whether it supports regression and multi-label classification. A network that runs its own loss does not."""
        return not issubclass(self.network_type, ManualOptimizationNetwork)

    def validate_early_stopping(self, patience: int) -> None:
        """Raise if ``train.patience`` could end training before the method has acted."""

    def estimate_extra_bytes(self, num_nodes: int) -> float:
        """Return the memory that one split needs beyond that of an ordinary network."""
        return 0

    def count_edge_activations(self) -> int:
        """Return the number of float32 values per edge that each layer holds on a GPU during training."""
        return 0

    def build(self, inputs: Inputs, num_outputs: int) -> Network:
        """Return the network of one split. Its weights come from torch's generator, which the trainer seeds."""
        assert self.width and self.depth, "call for_task() first"
        feature_count = inputs.features.shape[1]
        in_width, out_width = (
            self.width if self.input_layer else feature_count,
            self.width if self.has_head else num_outputs,
        )
        encoder = InputLayer.from_sizes(feature_count, self.width) if self.input_layer else RawFeatures()
        layers = self.create_convolutions([in_width, *[self.width] * (self.depth - 1), out_width])
        network = self.network_type(self, inputs, encoder, layers)
        if self.has_head:
            network.head = Head(self, out_width, num_outputs)
        return network
