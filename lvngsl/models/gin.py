"""GIN and its convolution."""

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models import parameters
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution
from lvngsl.models.matrices import build_sum_matrix


class GINConvolution(Convolution):
    """A two-layer perceptron of the sum over a node and its neighbours."""

    is_deterministic = True

    def __init__(self, in_width: int, hidden_width: int, out_width: int) -> None:
        super().__init__(in_width, out_width)
        self.inner_weight, self.inner_bias = parameters.affine(in_width, hidden_width)
        self.weight, self.bias = parameters.affine(hidden_width, out_width)

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        operator = batch.operator(build_sum_matrix)
        hidden = ops.propagate(operator, x, self.inner_weight, self.inner_bias, ops.Activation("relu"))
        return Affine(hidden, self.weight, self.bias)


@component
class GIN(Model):
    """The graph isomorphism network of Xu et al. (2019), with epsilon 0 and no batch norm inside its perceptron."""

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        assert self.width
        return GINConvolution(in_width, self.width, out_width)
