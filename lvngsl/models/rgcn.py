"""The relational graph convolutional network, with one relation for original arcs and one for added arcs."""

from torch import nn

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models import parameters
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution
from lvngsl.models.matrices import OfRelation, build_neighbour_mean_matrix


class RGCNConvolution(Convolution):
    is_deterministic = True

    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__(in_width, out_width)
        self.weights = nn.ParameterList(parameters.glorot(in_width, out_width) for _ in range(2))
        self.root_weight, self.bias = parameters.glorot(in_width, out_width), parameters.zeros(out_width)

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        original, added = (batch.operator(OfRelation(build_neighbour_mean_matrix, flag)) for flag in (False, True))
        total = ops.propagate(added, x, self.weights[1], ops.RootTerm(self.root_weight, self.bias))
        return Affine(x, self.weights[0], ops.RowwiseBias(total), original)


@component
class RGCN(Model):
    """R-GCN (Schlichtkrull et al., 2018) as in the FoSR paper: the arcs that a rewiring adds have their own weights.

    A layer computes ``W h_v + b + Σ_r mean(W_r h_u)``, where each mean is over the neighbours u in relation r. It
    also differs from GCN in the root weight and the mean, so its control is R-GCN without a rewiring.
    """

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        return RGCNConvolution(in_width, out_width)
