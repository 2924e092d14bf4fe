"""The block: what one layer does around its convolution."""

from typing import Any

from torch import Tensor, nn

from lvngsl import ops
from lvngsl.models import parameters
from lvngsl.models.backbone import Backbone
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Output, evaluate_output
from lvngsl.models.norms import Norm, create_norm


class Block(nn.Module):
    """``Dropout(Activation(Norm(Convolution(x))))``, with the residual connection and the feed-forward network.

    The network owns the convolution, so that a rewiring can replace it.
    """

    def __init__(self, backbone: Backbone, in_width: int, out_width: int) -> None:
        super().__init__()
        self.backbone, self.norm = backbone, create_norm(backbone.norm, out_width)
        # An identity connection between different widths needs a projection, as in ResNet.
        has_projection = backbone.residual == "linear" or (backbone.residual == "identity" and in_width != out_width)
        self.projection = Linear(in_width, out_width) if has_projection else None
        self.feed_forward = FeedForward(backbone, out_width) if backbone.feed_forward else None

    @property
    def is_plain_residual(self) -> bool:
        """Whether the identity connection is all that it adds to the activated convolution."""
        return self.backbone.residual == "identity" and not (self.norm or self.projection or self.feed_forward)

    def forward(self, convolution: nn.Module, x: ops.Features, batch: Batch) -> Tensor:
        activation = self.backbone.create_activation(batch)  # before the convolution draws, to fix the sites' order
        shortcut, x = self._prepare_input(x, batch)
        output = convolution(x, batch)
        if self.is_plain_residual and x is shortcut and isinstance(x, Tensor):
            match output:
                case Affine(
                    inputs, Tensor() as weight, Tensor() as bias, ops.Operator(is_plain_square=True) as operator
                ) if inputs is x:
                    return ops.propagate_residual(operator, x, weight, bias, activation)
        return self.finish(shortcut, self.activate(x, output, batch.nodes, batch, activation), batch.nodes, batch)

    def start(
        self, convolution: nn.Module, x: ops.Features, batch: Batch, activation: ops.Activation
    ) -> tuple[ops.Features, Tensor]:
        """Return the block's input and the activated output of its convolution, which ``finish`` takes."""
        shortcut, x = self._prepare_input(x, batch)
        return shortcut, self.activate(x, convolution(x, batch), batch.nodes, batch, activation)

    def _prepare_input(self, x: ops.Features, batch: Batch) -> tuple[ops.Features, ops.Features]:
        """Return the input of the residual connection and that of the convolution."""
        if self.backbone.residual != "identity" or self.projection is not None:
            return x, x
        shortcut = ops.dense(batch.nodes, x)
        # Narrow input features make a cheaper product than their encoding does.
        return shortcut, x if isinstance(x, ops.Factored) and 2 * x.weight.shape[1] < x.weight.shape[2] else shortcut

    def activate(
        self, x: ops.Features, output: Output, rows: ops.BatchLayout, batch: Batch, activation: ops.Activation
    ) -> Tensor:
        if self.backbone.residual == "linear":
            assert self.projection is not None
            output = self.projection.add_to(output, x, rows)
        return apply_norm(self.norm, output, rows, batch, activation)

    def finish(self, x: Any, hidden: Tensor, rows: ops.BatchLayout, batch: Batch) -> Tensor:
        if self.backbone.residual == "identity":
            hidden = hidden + (x if self.projection is None else evaluate_output(rows, self.projection(x)))
        return hidden if self.feed_forward is None else self.feed_forward(hidden, rows, batch)


class OutputBlock(nn.Module):
    """The last block of a network without a head. The logits stay unevaluated, so that the readout can pool first."""

    def forward(self, convolution: nn.Module, x: Any, batch: Batch) -> Output:
        return convolution(x, batch)


class Linear(nn.Module):
    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__()
        self.weight, self.bias = parameters.affine(in_width, out_width)

    def forward(self, x: ops.Features) -> Affine:
        return Affine(x, self.weight, self.bias)

    def add_to(self, output: Output, x: ops.Features, rows: ops.BatchLayout) -> Output:
        """Return ``output + self(x)``. As the bias of an ``Affine``, the sum needs no pass of its own."""
        match output:
            case Affine(inputs, Tensor() as weight, Tensor() as bias, None) if inputs is x:
                return Affine(x, weight + self.weight, bias + self.bias)
            case Affine(inputs, _, ops.RootTerm(weight, bias), _) if inputs is x:
                return output._replace(bias=ops.RootTerm(weight + self.weight, bias + self.bias))
            case Affine(inputs, _, Tensor() as bias, ops.Operator()) if inputs is x:
                return output._replace(bias=ops.RootTerm(self.weight, bias + self.bias))
            case Affine(_, _, Tensor() as bias, _):
                return output._replace(bias=ops.RowwiseBias(ops.linear(rows, x, self.weight, bias + self.bias)))
        return [output, self(x)]


class FeedForward(nn.Module):
    """``Norm(h + Perceptron(h))`` with ``h = Norm(x)``, as in GNN+ (Luo et al., 2025)."""

    def __init__(self, backbone: Backbone, width: int) -> None:
        super().__init__()
        self.backbone, self.inner, self.outer = backbone, Linear(width, 2 * width), Linear(2 * width, width)
        self.input_norm, self.output_norm = create_norm(backbone.norm, width), create_norm(backbone.norm, width)

    def forward(self, x: Tensor, rows: ops.BatchLayout, batch: Batch) -> Tensor:
        x = apply_norm(self.input_norm, x, rows, batch)
        hidden = evaluate_output(rows, self.inner(x), self.backbone.create_activation(batch))
        dropout = batch.activation("none", self.backbone.get_dropout_rate(batch))
        return apply_norm(self.output_norm, x + evaluate_output(rows, self.outer(hidden), dropout), rows, batch)


def apply_norm(
    norm: Norm | None, output: Output, rows: ops.BatchLayout, batch: Batch, activation: ops.Activation = ops.IDENTITY
) -> Tensor:
    if norm is None:
        return evaluate_output(rows, output, activation)
    return norm(rows, evaluate_output(rows, output), batch.is_training, activation)
