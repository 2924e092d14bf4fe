"""Max pooling over the entries of an operator."""

import torch
from torch import Tensor

from lvngsl.ops.backend import Primitive
from lvngsl.ops.endpoints import gather_columns, gather_rows, max_by_row, sum_by_row
from lvngsl.ops.layout import Operator
from lvngsl.ops.tensors import check_shape

_MIN_NORMAL_BITS = 1 << 23
"""The bit pattern of the smallest normal float32."""


@Primitive
def propagate_max(operator: Operator, x: Tensor) -> Tensor:
    """Return the maximum of ``x[column]`` over each row's entries, or 0 for a row without entries.

    The operator's values are ignored. The first maximum receives the gradient, and NaN is ordered as infinity.
    """
    messages = gather_columns(operator, x)
    keys = messages.detach().nan_to_num(torch.inf, torch.inf, -torch.inf)
    is_maximum = keys == gather_rows(operator, max_by_row(operator, keys))
    # Positive floats are ordered as their bit patterns. A conversion would merge indices above 2^24.
    bits = _MIN_NORMAL_BITS + torch.arange(operator.entries.size, 0, -1, dtype=torch.int32, device=x.device)
    priorities = bits.view(torch.float32)[:, None]
    is_first = priorities == gather_rows(operator, max_by_row(operator, priorities.where(is_maximum, 0)))
    return sum_by_row(operator, messages.where(is_first, 0))


@propagate_max.register_check
def _check_propagate_max(operator: Operator, x: Tensor) -> None:
    check_shape(x, len(operator.rows.ids), operator.columns.size)
