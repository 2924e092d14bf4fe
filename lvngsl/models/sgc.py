"""SGC and its convolution."""

from typing import Annotated, ClassVar

from pydantic import Field

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models import parameters
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution
from lvngsl.models.matrices import build_gcn_matrix


class SGCConvolution(Convolution):
    def __init__(self, in_width: int, out_width: int, hops: int) -> None:
        super().__init__(in_width, out_width)
        self.hops = hops
        self.weight, self.bias = parameters.affine(in_width, out_width)

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        # The weight comes first: logits are narrower than features, even ones propagated ahead of time.
        operator, logits = batch.operator(build_gcn_matrix), ops.linear(batch.nodes, x, self.weight)
        for _ in range(self.hops - 1):
            logits = ops.propagate(operator, logits)
        return Affine(logits, None, self.bias, operator)


@component
class SGC(Model):
    """Simple graph convolution (Wu et al., 2019): one affine map of features that are propagated ``depth`` times.

    It has no hidden layer, so ``dropout`` must be 0, and ``width`` is the width of the input layer.
    """

    dropout: Annotated[float, Field(ge=0, le=0)] = 0.0

    supports_block_options: ClassVar[bool] = False
    supports_per_layer_graph: ClassVar[bool] = False

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        assert self.depth
        return SGCConvolution(in_width, out_width, self.depth)

    def create_convolutions(self, widths: list[int]) -> list[Convolution]:
        return [self.create_convolution(widths[0], widths[-1])]
