"""GatedGCN's products and aggregation in one kernel per direction, on chunks of graphs that fit the CPU cache."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.edge_messages import GATE_EPSILON, average_gated_messages
from lvngsl.ops.gradients import is_gradient_read
from lvngsl.ops.layout import Operator
from lvngsl.ops.numba import products
from lvngsl.ops.numba.buffers import allocate_tensor, get_addresses, get_workspace
from lvngsl.ops.numba.chunks import BEFORE_FIRST_CHUNK, find_next_chunk
from lvngsl.ops.numba.compilation import kernel, subroutine
from lvngsl.ops.numba.edge_messages.pattern import Entries, Pattern, get_pattern, list_entries
from lvngsl.ops.numba.exponential import compute_exp
from lvngsl.ops.numba.pointers import Address, Pointer, add_rows, copy_elements, fill_zeros, reinterpret, to_pointer
from lvngsl.ops.tensors import get_tensor_metadata

Shape = tuple[int, int, int, int, int]
"""The padded row count and the width of the nodes, those of the edges, and the output width."""
Addresses = tuple[Address, ...]

_ZERO, _ONE, _EPSILON = map(np.float32, (0, 1, GATE_EPSILON))
_ROOT, _MESSAGE, _TARGET, _SOURCE = range(4)


@average_gated_messages.override("numba")
def _average_gated_messages(
    operator: Operator, x: Tensor, weight: Tensor, bias: Tensor, edges: Tensor, edge_weight: Tensor
) -> tuple[Tensor, Tensor]:
    return _GatedMessages.apply(x, weight, bias, edges, edge_weight, operator)


class _GatedMessages(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, Tensor]:
        ctx.x, operator = arguments[0], arguments[-1]
        x, _, _, edges, edge_weight = ctx.inputs = [tensor.contiguous() for tensor in arguments[:-1]]
        shape = *x.shape[1:], *edges.shape[1:], edge_weight.shape[2]
        ctx.arguments = get_pattern(operator), operator.rows.counts, operator.entries.counts, shape
        out, gates, ctx.messages = (allocate_tensor(*rows.shape[:2], shape[-1]) for rows in (x, edges, x))
        workspace, regions = _divide_workspace(shape)
        _compute_outputs(*ctx.arguments, get_addresses([*ctx.inputs, out, gates, ctx.messages]), regions)
        del workspace
        ctx.save_for_backward(gates)
        ctx.set_materialize_grads(False)  # the gates of the last layer are unused
        return out, gates

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, grad_gates: Tensor | None) -> tuple[Tensor | None, ...]:
        results = [
            allocate_tensor(*tensor.shape) if is_needed or index not in (0, 3) else None
            for index, (tensor, is_needed) in enumerate(zip(ctx.inputs, ctx.needs_input_grad, strict=False))
        ]
        grad = torch.zeros_like(ctx.messages) if grad is None else grad.contiguous()
        saved = [ctx.saved_tensors[0], ctx.messages, grad, None if grad_gates is None else grad_gates.contiguous()]
        may_skip_zeros = bool(get_tensor_metadata(ctx.x, "is_relu_output")) and not is_gradient_read(ctx.x)
        workspace, regions = _divide_workspace(ctx.arguments[-1])
        _compute_gradients(*ctx.arguments, *map(get_addresses, (ctx.inputs, saved, results)), may_skip_zeros, regions)
        del workspace
        return *results, None


def _divide_workspace(shape: Shape) -> tuple[Tensor, Addresses]:
    """Return the workspace, and its regions for two products, the node and two edge buffers, sums, and indices."""
    size, depth, edge_size, edge_depth, width = shape
    sizes = [products.count_memory_elements(depth, 4 * width), products.count_memory_elements(edge_depth, width)]
    sizes += [4 * size * width, edge_size * width, edge_size * width, 2 * width, 2 * (size + 1 + 2 * edge_size)]
    starts = np.cumsum([0, *(count + -count % 16 for count in sizes)]).tolist()
    workspace = get_workspace(starts[-1])
    return workspace, tuple(workspace.data_ptr() + 4 * start for start in starts[:-1])


@subroutine(has_disjoint_pointers=True)
def _compute_sigmoid(x: Pointer, count: int, out: Pointer) -> None:
    for i in range(count):
        power = compute_exp(-abs(x[i]))
        out[i] = (power if x[i] < 0 else _ONE) / (_ONE + power)


@subroutine(has_disjoint_pointers=True)
def _sum_messages(
    entries: Entries, row: int, sigmoid: Pointer, messages: Pointer, width: int, sums: Pointer, totals: Pointer
) -> None:
    """Write the numerator and the denominator of a row's weighted mean."""
    for i in range(width):
        sums[i], totals[i] = _ZERO, _EPSILON
    for entry in range(entries.indptr[row], entries.indptr[row + 1]):
        gate, message, weight = (
            sigmoid + entry * width,
            messages + entries.columns[entry] * width,
            entries.weights[entry],
        )
        for i in range(width):
            sums[i] += weight * gate[i] * message[i]
            totals[i] += weight * gate[i]


@kernel
def _compute_outputs(
    pattern: Pattern,
    counts: np.ndarray,
    entry_counts: np.ndarray,
    shape: Shape,
    addresses: Addresses,
    regions: Addresses,
) -> None:
    (blocks, ids, _), (size, depth, edge_size, edge_depth, width), null = pattern, shape, to_pointer(0)
    parts, sigmoid, sums = to_pointer(regions[2]), to_pointer(regions[3]), to_pointer(regions[5])
    totals, indices = sums + width, reinterpret(to_pointer(regions[6]), np.int64)
    for replica in range(len(counts)):
        x, edges = (
            to_pointer(addresses[0]) + replica * size * depth,
            to_pointer(addresses[3]) + replica * edge_size * edge_depth,
        )
        weight, bias = (
            to_pointer(addresses[1]) + replica * depth * 4 * width,
            to_pointer(addresses[2]) + replica * 4 * width,
        )
        edge_weight = to_pointer(addresses[4]) + replica * edge_depth * width
        out, messages = (
            to_pointer(addresses[5]) + replica * size * width,
            to_pointer(addresses[7]) + replica * size * width,
        )
        gates = to_pointer(addresses[6]) + replica * edge_size * width
        product = products.prepare_forward(x, weight, (counts[replica], depth, 4 * width), to_pointer(regions[0]))
        edge_shape = entry_counts[replica], edge_depth, width
        edge_product = products.prepare_forward(edges, edge_weight, edge_shape, to_pointer(regions[1]))

        chunk = find_next_chunk(blocks, ids, replica, 0, BEFORE_FIRST_CHUNK)
        while chunk.graph < chunk.end_graph:
            entries = list_entries(pattern, replica, chunk, indices)
            row_count, entry_count = chunk.end_row - chunk.row, chunk.end_entry - chunk.entry
            gate, message = gates + chunk.entry * width, messages + chunk.row * width
            products.multiply(product, x + chunk.row * depth, row_count, bias, 0, parts)
            products.multiply(edge_product, edges + chunk.entry * edge_depth, entry_count, null, 0, gate)
            for row in range(row_count):
                copy_elements(parts + (4 * row + _MESSAGE) * width, width, message + row * width)
                target = parts + (4 * row + _TARGET) * width
                for entry in range(entries.indptr[row], entries.indptr[row + 1]):
                    source = parts + (4 * entries.columns[entry] + _SOURCE) * width
                    for i in range(width):
                        gate[entry * width + i] += target[i] + source[i]
            _compute_sigmoid(gate, entry_count * width, sigmoid)
            for row in range(row_count):
                _sum_messages(entries, row, sigmoid, message, width, sums, totals)
                root, result = parts + (4 * row + _ROOT) * width, out + (chunk.row + row) * width
                for i in range(width):
                    result[i] = root[i] + sums[i] / totals[i]
            chunk = find_next_chunk(blocks, ids, replica, 0, chunk)
        fill_zeros(out + chunk.row * width, (size - chunk.row) * width)
        fill_zeros(gates + chunk.entry * width, (edge_size - chunk.entry) * width)


@subroutine
def _backpropagate_chunk(
    entries: Entries, row_count: int, width: int, saved: tuple[Pointer, Pointer], grad: Pointer, scratch: Pointer,
    results: tuple[Pointer, Pointer],
) -> None:  # fmt: skip
    """Write the gradients of the four projections and add those of the gates. LLVM needs loops with few stores."""
    (sigmoid, messages), (grad_parts, grad_gates), means, scaled = saved, results, scratch, scratch + width
    fill_zeros(grad_parts, row_count * 4 * width)
    for row in range(row_count):
        _sum_messages(entries, row, sigmoid, messages, width, means, scaled)
        for i in range(width):
            inverse = _ONE / scaled[i]
            means[i], scaled[i] = means[i] * inverse, grad[row * width + i] * inverse
        copy_elements(grad + row * width, width, grad_parts + (4 * row + _ROOT) * width)
        grad_target = grad_parts + (4 * row + _TARGET) * width
        for entry in range(entries.indptr[row], entries.indptr[row + 1]):
            column, weight = entries.columns[entry], entries.weights[entry]
            gate, grad_gate, message = sigmoid + entry * width, grad_gates + entry * width, messages + column * width
            grad_message = grad_parts + (4 * column + _MESSAGE) * width
            grad_source = grad_parts + (4 * column + _SOURCE) * width
            for i in range(width):
                value = weight * gate[i] * scaled[i]
                grad_gate[i] += value * (_ONE - gate[i]) * (message[i] - means[i])
                grad_message[i] += value
            for i in range(width):
                grad_target[i] += grad_gate[i]
                grad_source[i] += grad_gate[i]


@kernel
def _compute_gradients(
    pattern: Pattern, counts: np.ndarray, entry_counts: np.ndarray, shape: Shape, inputs: Addresses, saved: Addresses,
    results: Addresses, may_skip_zeros: bool, regions: Addresses,
) -> None:  # fmt: skip
    """``saved`` are the gates, the messages, and the gradients of the output and of the gates, which may be null."""
    (blocks, ids, _), (size, depth, edge_size, edge_depth, width), null = pattern, shape, to_pointer(0)
    grad_parts, sigmoid, grad_gate = to_pointer(regions[2]), to_pointer(regions[3]), to_pointer(regions[4])
    scratch, indices = to_pointer(regions[5]), reinterpret(to_pointer(regions[6]), np.int64)
    for replica in range(len(counts)):
        start, edge_start = replica * size * depth, replica * edge_size * edge_depth
        weight_start, edge_weight_start = replica * depth * 4 * width, replica * edge_depth * width
        x, grad_x = to_pointer(inputs[0]) + start, to_pointer(results[0]) + start
        edges, grad_edges = to_pointer(inputs[3]) + edge_start, to_pointer(results[3]) + edge_start
        grad_weight, grad_edge_weight = (
            to_pointer(results[1]) + weight_start,
            to_pointer(results[4]) + edge_weight_start,
        )
        grad_bias = to_pointer(results[2]) + replica * 4 * width
        fill_zeros(grad_bias, 4 * width)
        product = products.prepare_backward(
            x, to_pointer(inputs[1]) + weight_start, (counts[replica], depth, 4 * width), null, bool(grad_x),
            may_skip_zeros, grad_weight, to_pointer(regions[0]),
        )  # fmt: skip
        edge_product = products.prepare_backward(
            edges, to_pointer(inputs[4]) + edge_weight_start, (entry_counts[replica], edge_depth, width),
            null, bool(grad_edges), False, grad_edge_weight, to_pointer(regions[1]),
        )  # fmt: skip

        chunk = find_next_chunk(blocks, ids, replica, 0, BEFORE_FIRST_CHUNK)
        while chunk.graph < chunk.end_graph:
            entries = list_entries(pattern, replica, chunk, indices)
            row_count, entry_count = chunk.end_row - chunk.row, chunk.end_entry - chunk.entry
            first, first_edge = (replica * size + chunk.row) * width, (replica * edge_size + chunk.entry) * width
            if saved[3]:
                copy_elements(to_pointer(saved[3]) + first_edge, entry_count * width, grad_gate)
            else:
                fill_zeros(grad_gate, entry_count * width)
            _compute_sigmoid(to_pointer(saved[0]) + first_edge, entry_count * width, sigmoid)
            messages, grad = to_pointer(saved[1]) + first, to_pointer(saved[2]) + first
            _backpropagate_chunk(entries, row_count, width, (sigmoid, messages), grad, scratch, (grad_parts, grad_gate))
            add_rows(grad_parts, row_count, 4 * width, grad_bias, 0)
            offset, edge_offset = chunk.row * depth, chunk.entry * edge_depth
            products.backpropagate(product, x + offset, grad_parts, row_count, grad_x + offset, False)
            products.backpropagate(
                edge_product, edges + edge_offset, grad_gate, entry_count, grad_edges + edge_offset, False
            )
            chunk = find_next_chunk(blocks, ids, replica, 0, chunk)
        products.finish_backward(product, grad_weight)
        products.finish_backward(edge_product, grad_edge_weight)
        fill_zeros(grad_x + chunk.row * depth, (size - chunk.row) * depth)
        fill_zeros(grad_edges + chunk.entry * edge_depth, (edge_size - chunk.entry) * edge_depth)
