"""GIN with edge features (Hu et al., 2020)."""

import copy
from typing import ClassVar

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models import parameters
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution
from lvngsl.models.edge_features import get_adjacency, get_edge_features
from lvngsl.models.inputs import Inputs
from lvngsl.models.network import Network
from lvngsl.ops.edge_messages import sum_rectified_messages


class GINEConvolution(Convolution):
    """A two-layer perceptron of ``x_v + sum(relu(x_u + e_uv))``, where ``e`` is a linear map of the edge features."""

    is_deterministic = True
    reads_edge_features = True

    def __init__(self, in_width: int, hidden_width: int, out_width: int, edge_column_count: int) -> None:
        super().__init__(in_width, out_width)
        self.edge_weight = parameters.glorot(edge_column_count, in_width)
        self.inner_weight, self.inner_bias = parameters.affine(in_width, hidden_width)
        self.weight, self.bias = parameters.affine(hidden_width, out_width)

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        operator, features = batch.operator(get_adjacency), get_edge_features(batch.inputs)
        sums = sum_rectified_messages(operator, ops.dense(batch.nodes, x), features, self.edge_weight)
        hidden = ops.linear(batch.nodes, sums, self.inner_weight, self.inner_bias, ops.Activation("relu"))
        return Affine(hidden, self.weight, self.bias)


@component
class GINE(Model):
    """GINE, from Hu et al. (2020), "Strategies for Pre-training Graph Neural Networks", with epsilon 0.

    Each layer has its own edge encoder, as PyG's ``GINEConv`` with ``edge_dim`` has. It has only the shared settings.
    """

    edge_column_count: ClassVar[int]
    """``build`` sets it on the network's copy of the model, from which a rewiring may create further layers."""

    def count_edge_activations(self) -> int:
        return 4 * (self.width or 0)

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        assert self.width
        return GINEConvolution(in_width, self.width, out_width, self.edge_column_count)

    def build(self, inputs: Inputs, num_outputs: int) -> Network:
        model = copy.copy(self)
        vars(model)["edge_column_count"] = get_edge_features(inputs).values.shape[1]
        return Model.build(model, inputs, num_outputs)
