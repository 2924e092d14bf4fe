"""The network behind the published scores of LASER (Barbero et al., 2024)."""

from typing import ClassVar, Literal, cast

from torch import Tensor, nn

from lvngsl import ops
from lvngsl.component import DropoutRate, component
from lvngsl.models import parameters
from lvngsl.models.backbone import Depth
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution, evaluate_output
from lvngsl.models.inputs import Inputs
from lvngsl.models.matrices import build_gcn_matrix
from lvngsl.models.network import Network
from lvngsl.models.norms import BatchNorm
from lvngsl.models.objective import Classification, OneVersusRest
from lvngsl.ops import normalization


class UnbiasedConvolution(Convolution):
    """GCN's layer without the bias, which batch norm would cancel."""

    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__(in_width, out_width)
        self.weight = parameters.glorot(in_width, out_width)

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        return Affine(x, self.weight, None, batch.operator(build_gcn_matrix))


class LaserNetwork(Network):
    def __init__(self, body: Network, inputs: Inputs, num_outputs: int) -> None:
        layers = cast(list[Convolution], list(body.layers))
        super().__init__(body.model, inputs, body.encoder, layers)
        self.norms = nn.ModuleList(BatchNorm(layer.out_width) for layer in layers)
        self.head_weight, self.head_bias = parameters.affine(layers[-1].out_width, num_outputs)

    def forward(self, batch: Batch, first_output: object = None) -> Tensor:
        x, rate = self.encode(batch), self.model.get_dropout_rate(batch)
        for layer, norm in zip(self.layers, cast(list[BatchNorm], self.norms), strict=True):
            x = evaluate_output(batch.nodes, layer(x, batch))
            x = normalization.unit_relu(
                batch.nodes, x, *norm.compute_scale_and_shift(batch.nodes, x, batch.is_training)
            )
            x = ops.dropout(batch.nodes, x, batch.activation("none", rate))
        # The head is affine, so it commutes with the mean.
        return self.readout(ops.linear(batch.nodes, x, self.head_weight, self.head_bias), batch)


@component
class LaserGCN(Model):
    """The network behind the published scores of LASER (Barbero et al., 2024).

    It has ``depth`` GCN layers, each followed by batch norm, ReLU and scaling to unit length, and then mean pooling and
    a linear head. The published code has six outputs whatever the dataset. This has one per class, and one for two
    classes.
    """

    depth: Depth | None = 4
    dropout: DropoutRate = 0.0
    input_layer: bool = False
    activation: Literal["relu"] = "relu"

    supports_block_options: ClassVar[bool] = False
    objective_type: ClassVar[type[Classification]] = OneVersusRest

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        return UnbiasedConvolution(in_width, out_width)

    def build(self, inputs: Inputs, num_outputs: int) -> Network:
        assert self.width
        return LaserNetwork(super().build(inputs, self.width), inputs, num_outputs)
