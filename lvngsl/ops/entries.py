"""The primitives of attention, which compute values ``[replicas, entries, heads]`` on the entries of an operator."""

import torch
from torch import Tensor
from torch.nn import functional

from lvngsl.ops.activation import DropoutKeys
from lvngsl.ops.backend import Primitive
from lvngsl.ops.endpoints import gather_columns, gather_rows, max_by_row, sum_by_row
from lvngsl.ops.hashing import to_open_uniform
from lvngsl.ops.layout import BatchLayout, Operator
from lvngsl.ops.tensors import check_shape

LEAKY_SLOPE = 0.2


@Primitive
def additive_scores(operator: Operator, at_rows: Tensor, at_columns: Tensor, vector: Tensor) -> Tensor:
    """Return ``vector . LeakyReLU(at_rows[row] + at_columns[column])``. ``vector`` is ``[replicas, heads, width]``."""
    hidden = functional.leaky_relu(gather_rows(operator, at_rows) + gather_columns(operator, at_columns), LEAKY_SLOPE)
    return (hidden.unflatten(2, vector.shape[1:]) * vector[:, None]).sum(3)


@Primitive
def dot_scores(operator: Operator, at_rows: Tensor, at_columns: Tensor) -> Tensor:
    """Return ``at_rows[row] . at_columns[column]``, as one head."""
    return (gather_rows(operator, at_rows) * gather_columns(operator, at_columns)).sum(2, keepdim=True)


@Primitive
def softmax(operator: Operator, scores: Tensor) -> Tensor:
    """Normalise ``scores`` over the entries of each row."""
    weights = (scores - gather_rows(operator, max_by_row(operator, scores.detach()))).exp()
    totals = sum_by_row(operator, weights)
    return weights * gather_rows(operator, (totals + (totals == 0)).reciprocal())  # an empty row sums to 0


@Primitive
def gumbel(rows: BatchLayout, keys: DropoutKeys) -> Tensor:
    """Return one standard Gumbel sample per row."""
    bits = keys.allocate_site().generate_bits(torch.empty(len(rows.ids), rows.size, 1, device=rows.backend.device))
    return -(-to_open_uniform(bits.double()).log()).log().float()


@additive_scores.register_check
def _check_additive_scores(operator: Operator, at_rows: Tensor, at_columns: Tensor, vector: Tensor) -> None:
    _check_endpoints(operator, at_rows, at_columns, vector[0].numel())


@dot_scores.register_check
def _check_dot_scores(operator: Operator, at_rows: Tensor, at_columns: Tensor) -> None:
    _check_endpoints(operator, at_rows, at_columns, at_rows.shape[2])


@softmax.register_check
def _check_softmax(operator: Operator, scores: Tensor) -> None:
    check_shape(scores, len(operator.rows.ids), operator.entries.size)


def _check_endpoints(operator: Operator, at_rows: Tensor, at_columns: Tensor, width: int) -> None:
    check_shape(at_rows, len(operator.rows.ids), operator.rows.size, width)
    check_shape(at_columns, len(operator.rows.ids), operator.columns.size, width)
