"""``x + dropout(relu(matrix @ x @ weight + bias))``, the default block of node tasks, in one kernel per direction.

The sum makes ``x`` dense, so only the gradient has zeros to skip. To use them, the product follows the aggregation.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.activation import Activation
from lvngsl.ops.affine import propagate_residual
from lvngsl.ops.layout import Operator
from lvngsl.ops.numba import products
from lvngsl.ops.numba.activation import EncodedActivation, apply_activation, encode_activation
from lvngsl.ops.numba.affine import get_sparse_arguments
from lvngsl.ops.numba.aggregation import SparseArguments, aggregate
from lvngsl.ops.numba.buffers import allocate_tensor, get_addresses, get_workspace
from lvngsl.ops.numba.chunks import BEFORE_FIRST_CHUNK, CHUNK_SIZE, find_next_chunk
from lvngsl.ops.numba.compilation import kernel, subroutine
from lvngsl.ops.numba.pointers import Address, Pointer, add_rows, fill_zeros, reinterpret, to_pointer

Shape = tuple[int, int, int]
"""The padded row count, the width, and the size of the product's memory at the start of the workspace."""

_ZERO = np.float32(0)


@propagate_residual.override("numba")
def _propagate_residual(operator: Operator, x: Tensor, weight: Tensor, bias: Tensor, activation: Activation) -> Tensor:
    if activation.nonlinearity != "relu":
        return propagate_residual.portable_form(operator, x, weight, bias, activation)
    tensors = x.contiguous(), weight.contiguous(), bias.contiguous()
    return _Residual.apply(*tensors, operator, encode_activation(activation), torch.is_grad_enabled())


class _Residual(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, operator: Operator, activation: EncodedActivation,
        is_grad_enabled: bool,
    ) -> Tensor:  # fmt: skip
        _, size, width = x.shape
        shape = size, width, products.count_memory_elements(width, width)
        saved = (allocate_tensor(*x.shape), allocate_tensor(-(-x.numel() // 4))) if is_grad_enabled else (None, None)
        ctx.operator, ctx.rate, ctx.shape, ctx.saved = operator, activation[1], shape, (weight, *saved)
        tensors = [x, weight, bias, *saved, get_workspace(shape[2] + CHUNK_SIZE * width), allocate_tensor(*x.shape)]
        _compute_output(get_sparse_arguments(operator), operator.rows.counts, activation, shape, get_addresses(tensors))
        return tensors[-1]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (size, width, product_size), operator, replica_count = ctx.shape, ctx.operator, len(grad)
        results = [allocate_tensor(replica_count, row_count, width) for row_count in (size, width, 1)]
        tensors = [*ctx.saved, grad.contiguous(), get_workspace(product_size + (CHUNK_SIZE + size) * width), *results]
        matrix = get_sparse_arguments(operator.transposed)
        _compute_gradients(matrix, operator.rows.counts, ctx.rate, ctx.shape, get_addresses(tensors))
        return *results, None, None, None


@subroutine(has_disjoint_pointers=True)
def _add_input(x: Pointer, count: int, is_positive: Pointer, out: Pointer) -> None:
    """The sum does not preserve the zeros of the activation, so ``is_positive`` records them, unless it is null."""
    for i in range(count if is_positive else 0):
        is_positive[i] = out[i] > 0
    for i in range(count):
        out[i] += x[i]


@subroutine(has_disjoint_pointers=True)
def _mask_gradient(grad: Pointer, is_positive: Pointer, count: int, rate: float, out: Pointer) -> None:
    scale = np.float32(1 / (1 - rate))
    for i in range(count):
        value = grad[i] * scale
        out[i] = value if is_positive[i] else _ZERO


@kernel
def _compute_output(
    matrix: SparseArguments, counts: np.ndarray, activation: EncodedActivation, shape: Shape,
    addresses: tuple[Address, ...],
) -> None:  # fmt: skip
    (blocks, _, _, ids, _), (size, width, product_size), null = matrix, shape, to_pointer(0)
    x, aggregated, out = to_pointer(addresses[0]), to_pointer(addresses[3]), to_pointer(addresses[6])
    is_positive, memory = reinterpret(to_pointer(addresses[4]), np.uint8), to_pointer(addresses[5])
    for replica in range(len(counts)):
        weight, bias = to_pointer(addresses[1]) + replica * width * width, to_pointer(addresses[2]) + replica * width
        product = products.prepare_forward(null, weight, (counts[replica], width, width), memory)
        chunk = find_next_chunk(blocks, ids, replica, 0, BEFORE_FIRST_CHUNK)
        while chunk.graph < chunk.end_graph:
            for row in range(chunk.row, chunk.end_row, CHUNK_SIZE):
                count, start = min(chunk.end_row - row, CHUNK_SIZE), (replica * size + row) * width
                hidden = aggregated + start if aggregated else memory + product_size
                aggregate(
                    matrix, replica, chunk, row, count, x + (replica * size + chunk.row) * width, width, null, hidden
                )
                products.multiply(product, hidden, count, bias, 0, out + start)
                apply_activation(out + start, count * width, row * width, activation, replica)
                _add_input(x + start, count * width, is_positive + start, out + start)
            chunk = find_next_chunk(blocks, ids, replica, 0, chunk)
        fill_zeros(out + (replica * size + chunk.row) * width, (size - chunk.row) * width)


@kernel
def _compute_gradients(
    transposed: SparseArguments, counts: np.ndarray, rate: float, shape: Shape, addresses: tuple[Address, ...]
) -> None:
    (blocks, _, _, ids, _), (size, width, product_size), null = transposed, shape, to_pointer(0)
    aggregated, is_positive = to_pointer(addresses[1]), reinterpret(to_pointer(addresses[2]), np.uint8)
    grad, memory, grad_x = to_pointer(addresses[3]), to_pointer(addresses[4]), to_pointer(addresses[5])
    masked, grad_aggregated = memory + product_size, memory + (product_size + CHUNK_SIZE * width)
    for replica in range(len(counts)):
        first, sample_size = replica * size * width, min(counts[replica], CHUNK_SIZE)
        weight, grad_bias = (
            to_pointer(addresses[0]) + replica * width * width,
            to_pointer(addresses[7]) + replica * width,
        )
        grad_weight = to_pointer(addresses[6]) + replica * width * width
        _mask_gradient(grad + first, is_positive + first, sample_size * width, rate, masked)
        sample_shape = sample_size, width, width
        product = products.prepare_backward(null, weight, sample_shape, masked, True, False, grad_weight, memory)
        fill_zeros(grad_bias, width)
        chunk = find_next_chunk(blocks, ids, replica, 0, BEFORE_FIRST_CHUNK)
        while chunk.graph < chunk.end_graph:
            for row in range(chunk.row, chunk.end_row, CHUNK_SIZE):
                count, start = min(chunk.end_row - row, CHUNK_SIZE), first + row * width
                _mask_gradient(grad + start, is_positive + start, count * width, rate, masked)
                add_rows(masked, count, width, grad_bias, 0)
                result = grad_aggregated + (row - chunk.row) * width
                products.backpropagate(product, aggregated + start, masked, count, result, False)
            for row in range(chunk.row, chunk.end_row, CHUNK_SIZE):
                count, start = min(chunk.end_row - row, CHUNK_SIZE), first + row * width
                aggregate(transposed, replica, chunk, row, count, grad_aggregated, width, null, grad_x + start)
                add_rows(grad + start, count, width, grad_x + start, width)
            chunk = find_next_chunk(blocks, ids, replica, 0, chunk)
        products.finish_backward(product, grad_weight)
        fill_zeros(grad_x + (first + chunk.row * width), (size - chunk.row) * width)
