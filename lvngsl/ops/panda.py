"""PANDA's aggregation from wide nodes to narrow ones, which receive the highest-scoring coordinates of each message."""

from torch import Tensor

from lvngsl.ops.affine import linear
from lvngsl.ops.backend import Primitive
from lvngsl.ops.endpoints import gather_columns, gather_rows, sum_by_row
from lvngsl.ops.layout import Operator
from lvngsl.ops.tensors import check_shape


def propagate_ranked(operator: Operator, x: Tensor, narrow: Tensor, weight: Tensor, at_columns: Tensor) -> Tensor:
    """Aggregate the top ``narrow.shape[2]`` coordinates of ``x[column]`` in descending order of score.

    The scores are ``ReLU(narrow[row] @ weight + at_columns[column])``, and the lower index wins a tie. Only ``x``
    gets a gradient.
    """
    if narrow.shape[2] > x.shape[2]:
        raise TypeError(f"Cannot select {narrow.shape[2]} coordinates of {x.shape[2]}: narrow is wider than x.")
    return aggregate_ranked(operator, x, narrow.detach(), weight.detach(), at_columns.detach())


@Primitive
def aggregate_ranked(operator: Operator, x: Tensor, narrow: Tensor, weight: Tensor, at_columns: Tensor) -> Tensor:
    scores = gather_rows(operator, linear(operator.rows, narrow, weight)) + gather_columns(operator, at_columns)
    selected = scores.relu().sort(dim=2, descending=True, stable=True).indices[:, :, : narrow.shape[2]]
    return sum_by_row(operator, gather_columns(operator, x).gather(2, selected) * operator.stored_values)


@aggregate_ranked.register_check
def _check_aggregate_ranked(operator: Operator, x: Tensor, narrow: Tensor, weight: Tensor, at_columns: Tensor) -> None:
    replica_count, width = len(operator.rows.ids), x.shape[2]
    check_shape(narrow, replica_count, operator.rows.size)
    check_shape(weight, replica_count, narrow.shape[2], width)
    check_shape(x, replica_count, operator.columns.size, width)
    check_shape(at_columns, replica_count, operator.columns.size, width)
