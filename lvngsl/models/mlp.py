"""The multilayer perceptron and its layer."""

from typing import ClassVar

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models import parameters
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution


class DenseConvolution(Convolution):
    is_deterministic = True

    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__(in_width, out_width)
        self.weight, self.bias = parameters.glorot(in_width, out_width), parameters.zeros(out_width)

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        return Affine(x, self.weight, self.bias)


@component
class MLP(Model):
    """A multilayer perceptron: GCN's layers without their aggregation. It is a control that ignores the graph."""

    reads_graph: ClassVar[bool] = False

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        return DenseConvolution(in_width, out_width)
