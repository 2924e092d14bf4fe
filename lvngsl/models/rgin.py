"""The relational graph isomorphism network, with one relation for original arcs and one for added arcs."""

from torch import Tensor, nn

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models import parameters
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution, evaluate_output
from lvngsl.models.matrices import OfRelation, build_sum_matrix
from lvngsl.models.norms import BatchNorm


class RelationPerceptron(nn.Module):
    """Has no biases: batch norm would cancel the inner one, and the root term supplies the outer one."""

    def __init__(self, in_width: int, hidden_width: int, out_width: int, is_added: bool) -> None:
        super().__init__()
        self.build_matrix, self.norm = OfRelation(build_sum_matrix, is_added), BatchNorm(hidden_width)
        self.inner_weight, _ = parameters.affine(in_width, hidden_width)
        self.weight, _ = parameters.affine(hidden_width, out_width)

    def forward(self, x: ops.Features, batch: Batch, total: Tensor) -> Affine:
        """Return ``total`` plus this relation's term."""
        sums = ops.propagate(batch.operator(self.build_matrix), x, self.inner_weight)
        hidden = self.norm(batch.nodes, sums, batch.is_training, ops.Activation("relu"))
        return Affine(hidden, self.weight, ops.RowwiseBias(total))


class RGINConvolution(Convolution):
    def __init__(self, in_width: int, hidden_width: int, out_width: int) -> None:
        super().__init__(in_width, out_width)
        self.root_weight, self.bias = parameters.affine(in_width, out_width)
        self.original = RelationPerceptron(in_width, hidden_width, out_width, is_added=False)
        self.added = RelationPerceptron(in_width, hidden_width, out_width, is_added=True)

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        root = ops.linear(batch.nodes, x, self.root_weight, self.bias)
        return self.original(x, batch, evaluate_output(batch.nodes, self.added(x, batch, root)))


@component
class RGIN(Model):
    """R-GIN (Karhadkar, Banerjee and Montúfar, 2023): GIN with a perceptron of its own for a rewiring's added arcs.

    A layer computes ``W h_v + b + Σ_r MLP_r(h_v + Σ h_u)``, where the inner sum is over the neighbours u in relation
    r. Each perceptron is a linear map, batch norm, ReLU and a linear map. Both act even if no arc was added.
    """

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        assert self.width
        return RGINConvolution(in_width, self.width, out_width)
