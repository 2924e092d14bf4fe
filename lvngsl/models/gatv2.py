"""GATv2 and its convolution."""

from typing import ClassVar

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models import parameters
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine
from lvngsl.models.gat import GAT, AttentionConvolution
from lvngsl.models.matrices import build_log_weight_matrix


class GATv2Convolution(AttentionConvolution):
    def __init__(self, in_width: int, out_width: int, heads: int, dropout: float, average: bool) -> None:
        super().__init__(in_width, out_width, heads, dropout, average)
        width = heads * self.head_width
        self.target_weight, self.vector = parameters.glorot(in_width, width), parameters.glorot(heads, self.head_width)
        self.source_bias, self.target_bias = (parameters.affine(in_width, width)[1] for _ in range(2))

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        operator = batch.operator(build_log_weight_matrix)
        messages = ops.linear(batch.nodes, x, self.weight, self.source_bias)
        as_target = ops.linear(batch.nodes, x, self.target_weight, self.target_bias)
        scores = ops.additive_scores(operator, as_target, messages, self.vector)
        return self.attend(operator, scores, messages, batch)


@component
class GATv2(GAT):
    """GATv2 (Brody et al., 2022): graph attention in which the nonlinearity comes before the attention vector."""

    convolution_type: ClassVar[type[AttentionConvolution]] = GATv2Convolution

    def count_edge_activations(self) -> int:
        assert self.width
        return super().count_edge_activations() + 4 * self.width
