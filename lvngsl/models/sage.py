"""GraphSAGE and its convolution."""

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models import parameters
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution
from lvngsl.models.matrices import build_neighbour_mean_matrix


class SAGEConvolution(Convolution):
    is_deterministic = True

    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__(in_width, out_width)
        self.weight, self.bias = parameters.affine(in_width, out_width)
        self.root_weight, _ = parameters.affine(in_width, out_width)

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        root = ops.RootTerm(self.root_weight, self.bias)
        return Affine(x, self.weight, root, batch.operator(build_neighbour_mean_matrix))


@component
class SAGE(Model):
    """GraphSAGE (Hamilton et al., 2017) with the mean aggregator. It uses all neighbours instead of a sample."""

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        return SAGEConvolution(in_width, out_width)
