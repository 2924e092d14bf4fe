"""Aggregations whose messages depend on a vector per entry: those of GINE and GatedGCN.

The operator is square, and its values weight the messages as constants.
"""

from torch import Tensor

from lvngsl.ops.affine import linear
from lvngsl.ops.backend import Primitive
from lvngsl.ops.endpoints import gather_columns, gather_rows, sum_by_row
from lvngsl.ops.layout import DenseFeatureStore, Operator
from lvngsl.ops.tensors import check_shape

GATE_EPSILON = 1e-6


def get_entry_weights(operator: Operator) -> Tensor:
    return operator.stored_values if operator.values is None else operator.values.detach()


@Primitive
def sum_rectified_messages(operator: Operator, x: Tensor, features: DenseFeatureStore, edge_weight: Tensor) -> Tensor:
    """Return ``x[row]`` plus the sum of ``relu(x[column] + features @ edge_weight)`` over each row's entries.

    ``features`` has a row for each entry of the operator's matrix.
    """
    edges = linear(operator.entries, features.select(operator.entries), edge_weight)
    return x + sum_by_row(operator, get_entry_weights(operator) * (gather_columns(operator, x) + edges).relu())


@Primitive
def average_gated_messages(
    operator: Operator, x: Tensor, weight: Tensor, bias: Tensor, edges: Tensor, edge_weight: Tensor
) -> tuple[Tensor, Tensor]:
    """Return ``root[row]`` plus the mean of ``message[column]`` weighted by ``sigmoid(gates)``, and ``gates``.

    ``x @ weight + bias`` concatenates root, message, target and source, and
    ``gates = target[row] + source[column] + edges @ edge_weight``.
    """
    root, message, target, source = linear(operator.rows, x, weight, bias).chunk(4, dim=2)
    gates = (
        gather_rows(operator, target) + gather_columns(operator, source) + linear(operator.entries, edges, edge_weight)
    )
    weights = get_entry_weights(operator) * gates.sigmoid()
    sums = sum_by_row(operator, weights * gather_columns(operator, message))
    return root + sums / (sum_by_row(operator, weights) + GATE_EPSILON), gates


@sum_rectified_messages.register_check
def _check_rectified_messages(operator: Operator, x: Tensor, features: DenseFeatureStore, edge_weight: Tensor) -> None:
    _check_nodes_and_weights(operator, x)
    check_shape(edge_weight, len(x), features.values.shape[1], x.shape[2])
    if len(features.values) != len(operator.matrix.indices):
        raise TypeError(f"Expected features for {len(operator.matrix.indices)} entries; got {len(features.values)}.")


@average_gated_messages.register_check
def _check_gated_messages(
    operator: Operator, x: Tensor, weight: Tensor, bias: Tensor, edges: Tensor, edge_weight: Tensor
) -> None:
    _check_nodes_and_weights(operator, x)
    check_shape(edges, len(x), operator.entries.size)
    check_shape(edge_weight, len(x), edges.shape[2])
    check_shape(weight, len(x), x.shape[2], 4 * edge_weight.shape[2])
    check_shape(bias, len(x), 1, weight.shape[2])


def _check_nodes_and_weights(operator: Operator, x: Tensor) -> None:
    check_shape(get_entry_weights(operator), len(operator.rows.ids), operator.entries.size, 1)
    for nodes in operator.rows, operator.columns:
        check_shape(x, len(nodes.ids), nodes.size)
