"""The kernels of ``activation(matrix @ x @ weight + x @ root_weight + bias)``, on chunks that fit the CPU cache.

Every operand but ``x`` is optional. The bias has one row, or one for each row of the output.
"""

import numpy as np

from lvngsl.ops.numba import products
from lvngsl.ops.numba.activation import NONE, RELU, EncodedActivation, apply_activation, backpropagate_activation
from lvngsl.ops.numba.aggregation import SparseArguments, aggregate
from lvngsl.ops.numba.chunks import BEFORE_FIRST_CHUNK, CHUNK_SIZE, find_next_chunk
from lvngsl.ops.numba.compilation import kernel
from lvngsl.ops.numba.pointers import Address, add_rows, copy_elements, copy_rows, fill_zeros, to_pointer
from lvngsl.ops.numba.prefetching import request_ranges

Operands = tuple[Address, Address, Address, Address]
"""x, weight, root_weight and bias, or their gradients."""
Shape = tuple[int, int, int, int]
"""The padded row count and the width of ``x``, and those of the output."""

_ROWS_IN_L1_CACHE = 32


def count_workspace_elements(shape: Shape, has_weight: bool) -> tuple[int, int]:
    """Return the size of a kernel's workspace, and that of each of the two products at its start."""
    input_size, depth, output_size, width = shape
    product_size = products.count_memory_elements(depth * has_weight, width)
    return 2 * product_size + (max(input_size, output_size) + CHUNK_SIZE) * width, product_size


@kernel
def compute_output(
    matrix: SparseArguments, input_counts: np.ndarray, output_counts: np.ndarray, operands: Operands, shape: Shape,
    is_per_row: bool, activation: EncodedActivation, output: Address, workspace: Address, product_size: int,
) -> None:  # fmt: skip
    (input_size, depth, output_size, width), (blocks, _, _, ids, _) = shape, matrix
    memory, null, bias_stride = to_pointer(workspace), to_pointer(0), width * is_per_row
    half_chunk = CHUNK_SIZE * width // 2
    for replica in range(len(input_counts)):
        x = to_pointer(operands[0]) + replica * input_size * depth
        weight = to_pointer(operands[1]) + replica * depth * width
        root_weight = to_pointer(operands[2]) + replica * depth * width
        bias = to_pointer(operands[3]) + replica * (output_size if is_per_row else 1) * width
        out, count = to_pointer(output) + replica * output_size * width, output_counts[replica]
        product_shape = input_counts[replica], depth, width
        product = products.prepare_forward(x, weight, product_shape, memory)
        root_product = products.prepare_forward(x, root_weight, product_shape, memory + product_size)

        chunk = find_next_chunk(blocks, ids, replica, count, BEFORE_FIRST_CHUNK)
        while chunk.graph < chunk.end_graph:
            hidden, column_count = x + chunk.column * depth, chunk.end_column - chunk.column
            next_x, next_out = x + chunk.end_column * depth, out + (chunk.row if len(ids) else chunk.end_row) * width
            prefetch_starts = next_out, next_out + half_chunk, next_x, next_x + half_chunk if depth >= width else null
            request_ranges(product.queue, prefetch_starts, half_chunk)
            # Without a matrix, this stage adds the bias and writes the output.
            target = memory + 2 * product_size if len(ids) else out + chunk.row * width
            addend = null if len(ids) else bias + chunk.row * bias_stride
            if weight:
                products.multiply(product, hidden, column_count, addend, bias_stride, target)
                hidden = target
            elif addend:
                copy_rows(addend, bias_stride, column_count, width, target)
                add_rows(hidden, column_count, width, target, width)
            elif not len(ids):
                copy_elements(hidden, column_count * width, target)

            for row in range(chunk.row, chunk.end_row, CHUNK_SIZE):
                row_count, result = min(chunk.end_row - row, CHUNK_SIZE), out + row * width
                if len(ids):
                    aggregate(
                        matrix, replica, chunk, row, row_count, hidden, width, null if is_per_row else bias, result
                    )
                    if is_per_row:
                        add_rows(bias + row * width, row_count, width, result, width)
                if root_weight:
                    products.multiply(root_product, x + row * depth, row_count, result, width, result)
                apply_activation(result, row_count * width, row * width, activation, replica)
            chunk = find_next_chunk(blocks, ids, replica, count, chunk)
        fill_zeros(out + count * width, (output_size - count) * width)


@kernel
def compute_gradients(
    transposed: SparseArguments, input_counts: np.ndarray, output_counts: np.ndarray, operands: Operands, shape: Shape,
    is_per_row: bool, activation: EncodedActivation, outputs: tuple[Address, Address], may_skip_zeros: bool,
    gradients: Operands, workspace: Address, product_size: int,
) -> None:  # fmt: skip
    """``outputs`` are the output and its gradient. ``may_skip_zeros`` allows a gradient of 0 wherever ``x`` is 0."""
    (input_size, depth, output_size, width), (blocks, _, _, ids, _) = shape, transposed
    memory, null, is_activated = to_pointer(workspace), to_pointer(0), activation[0] != NONE or activation[1] > 0
    aggregated = memory + 2 * product_size
    for replica in range(len(input_counts)):
        input_start, output_start = replica * input_size * depth, replica * output_size * width
        weight_start, count = replica * depth * width, input_counts[replica]
        x, grad_x = to_pointer(operands[0]) + input_start, to_pointer(gradients[0]) + input_start
        out, grad = to_pointer(outputs[0]) + output_start, to_pointer(outputs[1]) + output_start
        weight, grad_weight = to_pointer(operands[1]) + weight_start, to_pointer(gradients[1]) + weight_start
        root_weight, grad_root = to_pointer(operands[2]) + weight_start, to_pointer(gradients[2]) + weight_start
        grad_bias = to_pointer(gradients[3]) + (output_start if is_per_row else replica * width)
        first_zero = output_counts[replica] if is_per_row else 0
        fill_zeros(grad_bias + first_zero * width, (output_size - first_zero if is_per_row else 1) * width)

        pattern, product_shape = out if activation[0] == RELU else grad, (count, depth, width)
        product = products.prepare_backward(
            x, weight, product_shape, null if len(ids) else pattern, bool(grad_x), may_skip_zeros, grad_weight, memory
        )
        root_product = products.prepare_backward(
            x, root_weight, product_shape, pattern, bool(grad_x), may_skip_zeros, grad_root, memory + product_size
        )

        chunk = find_next_chunk(blocks, ids, replica, count, BEFORE_FIRST_CHUNK)
        while chunk.graph < chunk.end_graph:
            next_output, next_input = chunk.end_column * width, chunk.end_row * depth
            next_x, next_grad_x = (x + next_input, grad_x + next_input) if depth >= width else (null, null)
            prefetch_starts = grad + next_output, out + next_output if is_activated else null, next_x, next_grad_x
            request_ranges(product.queue, prefetch_starts, CHUNK_SIZE * width)
            masked = aggregated + CHUNK_SIZE * width if is_activated else grad + chunk.column * width
            if is_activated and is_per_row and grad_bias:
                masked = grad_bias + chunk.column * width
            elif is_activated and grad_x and not weight and not len(ids):
                masked = grad_x + chunk.column * width
            for row in range(chunk.column, chunk.end_column, _ROWS_IN_L1_CACHE):
                row_count, start = min(chunk.end_column - row, _ROWS_IN_L1_CACHE), row * width
                rows = masked + (row - chunk.column) * width
                if is_activated:
                    backpropagate_activation(
                        grad + start, out + start, row_count * width, start, activation, replica, rows
                    )
                if grad_bias and is_per_row:
                    copy_elements(rows, row_count * width, grad_bias + start)
                elif grad_bias:
                    add_rows(rows, row_count, width, grad_bias, 0)

            for row in range(chunk.row, chunk.end_row if grad_x or weight else 0, CHUNK_SIZE):
                row_count, grad_product = min(chunk.end_row - row, CHUNK_SIZE), masked
                inputs, result = x + row * depth, grad_x + row * depth
                if len(ids):
                    grad_product = aggregated if weight else result
                    aggregate(transposed, replica, chunk, row, row_count, masked, width, null, grad_product)
                if weight:
                    products.backpropagate(product, inputs, grad_product, row_count, result, False)
                else:
                    copy_elements(grad_product, row_count * width, result)
                if root_weight:
                    grad_product = masked + (row - chunk.row) * width
                    products.backpropagate(root_product, inputs, grad_product, row_count, result, True)
            chunk = find_next_chunk(blocks, ids, replica, count, chunk)
        products.finish_backward(product, grad_weight)
        products.finish_backward(root_product, grad_root)
        fill_zeros(grad_x + count * depth, (input_size - count) * depth)
