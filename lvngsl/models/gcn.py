"""GCN and its convolution."""

from typing import Literal

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models import parameters
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution
from lvngsl.models.inputs import MatrixBuilder
from lvngsl.models.matrices import build_gcn_matrix, build_mean_matrix


class GCNConvolution(Convolution):
    is_deterministic = True

    def __init__(self, in_width: int, out_width: int, build_matrix: MatrixBuilder = build_gcn_matrix) -> None:
        super().__init__(in_width, out_width)
        self.build_matrix = build_matrix
        self.weight, self.bias = parameters.glorot(in_width, out_width), parameters.zeros(out_width)

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        return Affine(x, self.weight, self.bias, batch.operator(self.build_matrix))


@component
class GCN(Model):
    """The graph convolutional network of Kipf and Welling (2017).

    Args:
        normalization: With ``symmetric``, each message is divided by the square root of the degrees of both nodes. With
            ``mean``, a node averages its neighbours and itself.
    """

    normalization: Literal["symmetric", "mean"] = "symmetric"

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        return GCNConvolution(
            in_width, out_width, build_gcn_matrix if self.normalization == "symmetric" else build_mean_matrix
        )
