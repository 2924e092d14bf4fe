"""The overrides of ``compute_affine`` and ``propagate_with_root``: one fused kernel per direction."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.activation import IDENTITY, Activation
from lvngsl.ops.affine import compute_affine, propagate_with_root
from lvngsl.ops.gradients import is_gradient_read
from lvngsl.ops.layout import BatchLayout, Matrix, Operator
from lvngsl.ops.numba import fused_affine
from lvngsl.ops.numba.activation import NONE, EncodedActivation, encode_activation
from lvngsl.ops.numba.aggregation import SparseArguments, backpropagate_weighted
from lvngsl.ops.numba.buffers import (
    EMPTY_ARRAY,
    allocate_buffer,
    allocate_tensor,
    get_addresses,
    get_workspace,
    to_numpy,
)
from lvngsl.ops.numba.delta_encoding import delta_encode_rows
from lvngsl.ops.numba.layout import Blocks
from lvngsl.ops.numba.sparse_matmul import TILE
from lvngsl.ops.tensors import get_tensor_metadata, set_tensor_metadata

Operands = tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]
"""x, weight, root_weight and bias, all contiguous."""

_NO_OFFSETS, _NO_DELTAS = np.empty(0, np.int64), np.empty(0, bool)
_NO_BLOCKS = _NO_OFFSETS, np.empty(0, np.int32), _NO_OFFSETS, _NO_OFFSETS
_NO_MATRIX = _NO_BLOCKS, EMPTY_ARRAY.ravel(), _NO_DELTAS, np.empty((0, 0), np.int64), EMPTY_ARRAY
_encoded_matrices: WeakKeyDictionary[Matrix, tuple[Blocks, np.ndarray, np.ndarray]] = WeakKeyDictionary()


@compute_affine.override("numba")
def _compute_affine(
    rows: BatchLayout, x: Tensor, weight: Tensor | None, operator: Operator | None,
    bias: Tensor | None, is_per_row: bool, activation: Activation,
) -> Tensor:  # fmt: skip
    if weight is not None and not weight.numel():  # its address would be null
        return compute_affine.portable_form(rows, x, weight, operator, bias, is_per_row, activation)
    if operator is not None and weight is not None and _should_aggregate_first(x, weight, activation):
        x, operator = _apply_affine(rows, (x, None, None, None), operator, False, IDENTITY), None
    return _apply_affine(rows, (x, weight, None, bias), operator, is_per_row, activation)


@propagate_with_root.override("numba")
def _propagate_with_root(
    operator: Operator, x: Tensor, weight: Tensor, root_weight: Tensor, bias: Tensor, activation: Activation
) -> Tensor:
    if _should_aggregate_first(x, weight, activation):
        return propagate_with_root.portable_form(operator, x, weight, root_weight, bias, activation)
    return _apply_affine(operator.rows, (x, weight, root_weight, bias), operator, False, activation)


def _should_aggregate_first(x: Tensor, weight: Tensor, activation: Activation) -> bool:
    """If ``x`` is dense, only the gradient has zeros to skip, and only if the product directly precedes the ReLU."""
    is_dense = not get_tensor_metadata(x, "is_relu_output")
    return is_dense and activation.nonlinearity == "relu" and weight.shape[1] == weight.shape[2] >= TILE


def _apply_affine(
    rows: BatchLayout, operands: Operands, operator: Operator | None, is_per_row: bool, activation: Activation
) -> Tensor:
    inputs, values = (rows, None) if operator is None else (operator.columns, operator.values)
    is_relu_output = bool(get_tensor_metadata(operands[0], "is_relu_output"))
    call = _Call(rows, inputs, operator, is_per_row, encode_activation(activation), is_relu_output)
    out = _Affine.apply(*operands, values, call)
    return set_tensor_metadata(out, "is_relu_output", activation.nonlinearity == "relu")


def get_sparse_arguments(operator: Operator | None, values: np.ndarray = EMPTY_ARRAY) -> SparseArguments:
    """Return the matrix in delta encoding, unless it is temporary or ``values`` replace its stored values."""
    if operator is None:
        return _NO_MATRIX
    matrix = operator.matrix
    if matrix.is_temporary or len(values):
        return matrix.blocks, matrix.values, _NO_DELTAS, operator.rows.ids, values
    if (encoded := _encoded_matrices.get(matrix)) is None:
        csr = matrix.indptr, matrix.indices, matrix.values
        (indptr, indices, deltas), is_delta = delta_encode_rows(csr, matrix.row_offsets)
        encoded = _encoded_matrices[matrix] = (indptr, indices, *matrix.blocks[2:]), deltas, is_delta
    return *encoded, operator.rows.ids, values


class _Call(NamedTuple):
    rows: BatchLayout
    inputs: BatchLayout
    operator: Operator | None
    is_per_row: bool
    activation: EncodedActivation
    has_relu_input: bool


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Any, root_weight: Any, bias: Any, values: Any, call: _Call) -> Tensor:
        rows, inputs, operator, is_per_row, activation, _ = ctx.call = call
        operands = [None if tensor is None else tensor.contiguous() for tensor in (x, weight, root_weight, bias)]
        ctx.x, ctx.operands, ctx.values = x, operands, to_numpy(values)
        replica_count, _, depth = x.shape
        shape = inputs.size, depth, rows.size, depth if weight is None else weight.shape[2]
        workspace_size, product_size = fused_affine.count_workspace_elements(shape, weight is not None)
        out, workspace = allocate_tensor(replica_count, *shape[2:]), get_workspace(workspace_size)
        fused_affine.compute_output(
            get_sparse_arguments(operator, ctx.values), inputs.counts, rows.counts, get_addresses(operands), shape,
            is_per_row, activation, out.data_ptr(), workspace.data_ptr(), product_size,
        )  # fmt: skip
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        call, operands, outputs = ctx.call, ctx.operands, (ctx.saved_tensors[0], grad.contiguous())
        gradients = [
            allocate_tensor(*tensor.shape) if is_needed else None
            for tensor, is_needed in zip(operands, ctx.needs_input_grad, strict=False)
        ]
        if len(ctx.values):  # per-batch values have no transposed copy, so a separate kernel handles the aggregation
            grad_sum, without_matrix = allocate_tensor(*grad.shape), call._replace(inputs=call.rows, operator=None)
            _compute_gradients(without_matrix, [grad_sum, *operands[1:]], outputs, [grad_sum, *gradients[1:]])
            grad_values, result = allocate_buffer(*ctx.values.shape) if ctx.needs_input_grad[4] else (None, EMPTY_ARRAY)
            arrays = ctx.values, *map(to_numpy, (operands[0], grad_sum, gradients[0])), result
            backpropagate_weighted(call.operator.matrix.blocks, call.rows.ids, *arrays)
            return *gradients, grad_values, None
        # The gradient of a term of a sum is that of the sum. Only a caller who reads it needs its padding zeroed.
        passes_through = call.is_per_row and call.activation[:2] == (NONE, 0) and not is_gradient_read(operands[3])
        _compute_gradients(call, operands, outputs, [*gradients[:3], None if passes_through else gradients[3]])
        gradients[3] = outputs[1] if passes_through else gradients[3]
        if call.has_relu_input and operands[1] is not None and gradients[0] is not None and is_gradient_read(ctx.x):
            # Only the skipped zeros are filled in, so that the parameters' gradients keep their rounding.
            dense_grad_x = allocate_tensor(*ctx.x.shape)
            _compute_gradients(call._replace(has_relu_input=False), operands, outputs, [dense_grad_x, None, None, None])
            gradients[0] = torch.where(ctx.x == 0, dense_grad_x, gradients[0])
        return *gradients, None, None


def _compute_gradients(
    call: _Call, operands: list[Any], outputs: tuple[Tensor, Tensor], gradients: list[Tensor | None]
) -> None:
    rows, inputs, operator, is_per_row, activation, has_relu_input = call
    shape = inputs.size, operands[0].shape[2], rows.size, outputs[0].shape[2]
    workspace_size, product_size = fused_affine.count_workspace_elements(shape, operands[1] is not None)
    workspace = get_workspace(workspace_size)
    fused_affine.compute_gradients(
        get_sparse_arguments(operator and operator.transposed), inputs.counts, rows.counts, get_addresses(operands),
        shape, is_per_row, activation, get_addresses(outputs), has_relu_input, get_addresses(gradients),
        workspace.data_ptr(), product_size,
    )  # fmt: skip
