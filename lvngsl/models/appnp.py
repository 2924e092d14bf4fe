"""APPNP, whose readout propagates the logits."""

from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor

from lvngsl import ops
from lvngsl.component import Fraction, component
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution, Output, evaluate_output
from lvngsl.models.matrices import Scaled, build_gcn_matrix
from lvngsl.models.mlp import DenseConvolution
from lvngsl.models.network import Network


def propagate_logits(logits: Tensor, batch: Batch, hops: int, alpha: float) -> Affine:
    operator, teleported = batch.operator(Scaled(build_gcn_matrix, 1 - alpha)), ops.RowwiseBias(logits * alpha)
    for _ in range(hops - 1):
        logits = ops.propagate(operator, logits, None, teleported)
    return Affine(logits, None, teleported, operator)


class APPNPNetwork(Network):
    model: "APPNP"

    def readout(self, output: Output, batch: Batch) -> Tensor:
        """The head acts on nodes, so that PageRank still smooths logits."""
        logits = evaluate_output(batch.nodes, output)
        if self.head is not None:
            logits = self.head(logits, batch.nodes, batch)
        return self.pooling(propagate_logits(logits, batch, self.model.hops, self.model.alpha), batch)


@component
class APPNP(Model):
    """APPNP (Gasteiger et al., 2019): the logits of an MLP are smoothed by personalised PageRank.

    Args:
        hops: The number of propagation steps.
        alpha: The teleport probability, which is the weight of the MLP's own logits in each step.
    """

    hops: PositiveInt = 10
    alpha: Fraction = 0.1

    supports_per_layer_graph: ClassVar[bool] = False
    network_type: ClassVar[type[Network]] = APPNPNetwork

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        return DenseConvolution(in_width, out_width)
