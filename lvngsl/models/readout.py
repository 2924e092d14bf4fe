"""Turns node outputs into logits for each item: a graph on a graph task, and an input node on a node task."""

import functools

import torch
from torch import Tensor, nn

from lvngsl import ops
from lvngsl.models.backbone import Backbone
from lvngsl.models.batch import Batch
from lvngsl.models.block import Linear
from lvngsl.models.convolution import Affine, Output, evaluate_output


class Head(nn.Module):
    """A linear map to the logits, after ``model.head_depth - 1`` hidden layers if ``model.head=mlp``."""

    def __init__(self, backbone: Backbone, width: int, output_width: int) -> None:
        super().__init__()
        hidden_count = backbone.head_depth - 1 if backbone.head == "mlp" else 0
        self.backbone, self.hidden = backbone, nn.ModuleList(Linear(width, width) for _ in range(hidden_count))
        self.output = Linear(width, output_width)

    def forward(self, x: Tensor, rows: ops.BatchLayout, batch: Batch) -> Tensor:
        if self.hidden and batch.inputs.task == "graph":  # pooling has averaged out the last block's dropout
            x = ops.dense(rows, ops.dropout(rows, x, batch.activation("none", self.backbone.get_dropout_rate(batch))))
        for layer in self.hidden:
            x = evaluate_output(rows, layer(x), self.backbone.create_activation(batch))
        return evaluate_output(rows, self.output(x))


class Pooling(nn.Module):
    """``pool_nodes`` as a module, so that a forward hook can read the node outputs."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind

    def forward(self, output: Output, batch: Batch) -> Tensor:
        return pool_nodes(output, batch, self.kind)


def get_item_layout(batch: Batch) -> ops.BatchLayout:
    """Return the layout of the rows that ``pool_nodes`` returns."""
    return batch.select(batch.inputs.pooling).rows if batch.inputs.has_pooling else batch.nodes


def pool_nodes(output: Output, batch: Batch, pooling: str) -> Tensor:
    inputs = batch.inputs
    if not inputs.has_pooling:
        return evaluate_output(batch.nodes, output)
    if pooling == "max":
        return ops.propagate_max(batch.select(inputs.membership), evaluate_output(batch.nodes, output))
    if pooling == "sum":
        return ops.propagate(batch.select(inputs.membership), evaluate_output(batch.nodes, output))
    if inputs.task == "graph":
        match output:
            case list():
                return functools.reduce(torch.add, (pool_nodes(term, batch, pooling) for term in output))
            # The mean commutes with the weight and the bias, so they can be applied to one row per graph.
            case Affine(x, Tensor() as weight, Tensor() as bias, ops.Operator(values=None) as operator):
                pooled = batch.select(inputs.get_pooled_matrix(operator.matrix))
                return ops.linear(pooled.rows, ops.propagate(pooled, x), weight, bias)
    return ops.propagate(batch.select(inputs.pooling), evaluate_output(batch.nodes, output))
