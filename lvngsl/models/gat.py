"""GAT, and the attention code that GATv2 shares."""

from typing import ClassVar, Self

import torch
from pydantic import PositiveInt
from torch import Tensor

from lvngsl import ops
from lvngsl.component import DropoutRate, Task, component
from lvngsl.errors import UserError
from lvngsl.models import parameters
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution
from lvngsl.models.matrices import build_log_weight_matrix


class AttentionConvolution(Convolution):
    """The heads' outputs are concatenated or, with ``average``, averaged."""

    def __init__(self, in_width: int, out_width: int, heads: int, dropout: float, average: bool) -> None:
        super().__init__(in_width, out_width)
        self.heads, self.dropout, self.average = heads, dropout, average and heads > 1
        self.head_width = out_width if average else out_width // heads
        self.weight, self.bias = parameters.glorot(in_width, heads * self.head_width), parameters.zeros(out_width)

    def attend(self, operator: ops.Operator, scores: Tensor, messages: Tensor, batch: Batch) -> Affine:
        if batch.inputs.graphs.weights is not None:
            scores = scores + operator.stored_values
        attention = ops.dropout(operator.entries, ops.softmax(operator, scores), batch.activation("none", self.dropout))
        weighted = operator.with_values(ops.dense(operator.entries, attention))
        if not self.average:
            return Affine(messages, None, self.bias, weighted)
        mean = torch.eye(self.out_width, device=messages.device).repeat(len(messages), self.heads, 1) / self.heads
        return Affine(ops.propagate(weighted, messages), mean, self.bias)


class GATConvolution(AttentionConvolution):
    def __init__(self, in_width: int, out_width: int, heads: int, dropout: float, average: bool) -> None:
        super().__init__(in_width, out_width, heads, dropout, average)
        self.target_vector = parameters.glorot(heads, self.head_width)
        self.source_vector = parameters.glorot(heads, self.head_width)

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        operator, messages = batch.operator(build_log_weight_matrix), ops.linear(batch.nodes, x, self.weight)
        head_mask = torch.eye(self.heads, device=messages.device)[:, None]
        per_head = [
            (vector[..., None] * head_mask).flatten(1, 2) for vector in (self.target_vector, self.source_vector)
        ]
        as_target, as_source = ops.linear(batch.nodes, messages, torch.cat(per_head, dim=2)).chunk(2, dim=2)
        scores = ops.additive_scores(operator, as_target, as_source, messages.new_ones(len(messages), self.heads, 1))
        return self.attend(operator, scores, messages, batch)


@component
class GAT(Model):
    """The graph attention network (Veličković et al., 2018). An arc's weight multiplies its unnormalised attention.

    Args:
        heads: The number of attention heads in a hidden layer. Their outputs are concatenated, so it must divide
            ``width``.
        output_heads: The number of heads that are averaged in the last layer, if ``head`` is ``none``.
        attention_dropout: The dropout rate of the attention coefficients.
    """

    heads: PositiveInt = 1
    output_heads: PositiveInt = 1
    attention_dropout: DropoutRate = 0.0

    convolution_type: ClassVar[type[AttentionConvolution]] = GATConvolution

    def for_task(self, task: Task) -> Self:
        resolved = super().for_task(task)
        assert resolved.width
        if resolved.width % self.heads:
            raise UserError(f"model.heads={self.heads} must divide model.width={resolved.width}. Change one of them.")
        return resolved

    def count_edge_activations(self) -> int:
        return 15 * self.heads

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        return self.convolution_type(in_width, out_width, self.heads, self.attention_dropout, average=False)

    def create_output_convolution(self, in_width: int, out_width: int) -> Convolution:
        return self.convolution_type(in_width, out_width, self.output_heads, self.attention_dropout, average=True)
