"""Gathers and reductions between an operator's entries, ``[replicas, entries, width]``, and its rows or columns."""

from torch import Tensor

from lvngsl.ops.backend import Primitive
from lvngsl.ops.layout import Operator


@Primitive
def gather_rows(operator: Operator, x: Tensor) -> Tensor:
    """Return ``x[row]`` for each entry."""
    return operator.entries.pad(x.flatten(0, 1).index_select(0, operator.endpoints[0]))


@Primitive
def gather_columns(operator: Operator, x: Tensor) -> Tensor:
    """Return ``x[column]`` for each entry."""
    return operator.entries.pad(x.flatten(0, 1).index_select(0, operator.endpoints[1]))


@Primitive
def sum_by_row(operator: Operator, values: Tensor) -> Tensor:
    zeros = values.new_zeros(len(values), operator.rows.size, values.shape[2])
    return zeros.flatten(0, 1).index_add(0, operator.endpoints[0], operator.entries.unpad(values)).view_as(zeros)


@Primitive
def max_by_row(operator: Operator, values: Tensor) -> Tensor:
    """Return each row's maximum, which is not differentiable. It is undefined for a row without entries."""
    zeros, real = values.new_zeros(len(values), operator.rows.size, values.shape[2]), operator.entries.unpad(values)
    index = operator.endpoints[0][:, None].expand_as(real)
    return zeros.flatten(0, 1).scatter_reduce(0, index, real, "amax", include_self=False).view_as(zeros)
