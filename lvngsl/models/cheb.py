"""ChebNet and its convolution."""

from typing import Annotated

from pydantic import Field
from torch import nn

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models import parameters
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution
from lvngsl.models.matrices import build_scaled_laplacian


class ChebConvolution(Convolution):
    is_deterministic = True

    def __init__(self, in_width: int, out_width: int, terms: int) -> None:
        super().__init__(in_width, out_width)
        self.weights = nn.ParameterList(parameters.glorot(in_width, out_width) for _ in range(terms))
        self.bias = parameters.zeros(out_width)

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        """Clenshaw's recurrence sums the polynomials after the weights, so sparse features stay sparse."""
        laplacian = batch.operator(build_scaled_laplacian)
        first, *others = self.weights
        *terms, total = (ops.linear(batch.nodes, x, weight) for weight in others)
        terms.insert(0, ops.linear(batch.nodes, x, first, self.bias))
        while len(terms) > 1:
            terms[-2] = terms[-2] - total
            total = terms.pop().add(ops.propagate(laplacian, total), alpha=2)
        return Affine(total, None, ops.RowwiseBias(terms[0]), laplacian)


@component
class Cheb(Model):
    """ChebNet (Defferrard et al., 2016): a Chebyshev polynomial of the Laplacian, with 2 as its largest eigenvalue.

    Args:
        terms: The number of polynomials, of orders 0 to ``terms - 1``. One term alone would ignore the graph.
    """

    terms: Annotated[int, Field(ge=2, le=64)] = 2

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        return ChebConvolution(in_width, out_width, self.terms)
