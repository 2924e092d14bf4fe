"""The product of each replica's real rows with its weight matrix, and its gradients."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from lvngsl.ops.activation import Activation
from lvngsl.ops.layout import BatchLayout
from lvngsl.ops.triton.activation import Epilogue, apply_epilogue, encode_activation, load_grad_hidden, sum_partials
from lvngsl.ops.triton.launch import count_blocks, launch, round_block
from lvngsl.ops.triton.layout import get_counts

MAX_FUSED_WIDTH = 128
"""The widest output that is one tile, so that one kernel can compute all gradients."""
_PRECISION = "ieee"
"""Triton's default, TF32, would round the operands to 10 bits."""
_FORWARD_ROWS, _FORWARD_IN, _FORWARD_OUT, _FORWARD_WARPS, _FORWARD_STAGES = 64, 32, 64, 4, 2
_BACKWARD_ROWS, _BACKWARD_IN, _BACKWARD_WARPS, _BACKWARD_STAGES = 16, 64, 8, 2
_CHUNK_COUNT = 16


def multiply(rows: BatchLayout, x: Tensor, weight: Tensor, epilogue: Epilogue, is_transposed: bool = False) -> Tensor:
    (replica_count, size, in_width), out_width = x.shape, weight.shape[1 if is_transposed else 2]
    out, block_out = x.new_empty(replica_count, size, out_width), round_block(out_width, 16, _FORWARD_OUT)
    launch(
        _multiply_kernel, (count_blocks(size, _FORWARD_ROWS) * count_blocks(out_width, block_out), replica_count),
        *(x, weight, out, get_counts(rows), size),
        **epilogue.get_arguments(rows),
        IN_WIDTH=in_width, OUT_WIDTH=out_width, IS_TRANSPOSED=is_transposed, BLOCK_ROWS=_FORWARD_ROWS,
        BLOCK_IN=round_block(in_width, 16, _FORWARD_IN), BLOCK_OUT=block_out, PRECISION=_PRECISION,
        num_warps=_FORWARD_WARPS, num_stages=_FORWARD_STAGES,
    )  # fmt: skip
    return out


def backpropagate_product(
    rows: BatchLayout, x: Tensor, weight: Tensor, grad: Tensor, out: Tensor | None, activation: Activation,
    needs_x: bool, needs_bias: bool,
) -> tuple[Tensor | None, Tensor, Tensor | None]:  # fmt: skip
    """Return the gradients of ``x``, ``weight`` and a shared bias. ``needs_x`` requires a one-tile output."""
    replica_count, size, (in_width, out_width) = len(x), rows.size, weight.shape[1:]
    block_in, block_out = round_block(in_width, 16, _BACKWARD_IN), round_block(out_width, 16, MAX_FUSED_WIDTH)
    # One product per replica would leave most of the GPU idle. The minimum keeps the partial sums smaller than x.
    chunk_size = max(round_block(size // _CHUNK_COUNT, 64, 1024), round_block(2 * min(in_width, out_width)))
    chunk_count = count_blocks(size, chunk_size)
    grad_x = torch.empty_like(x) if needs_x else None
    weight_partials = x.new_empty(replica_count, chunk_count, in_width, out_width)
    bias_partials = x.new_empty(replica_count, chunk_count, 1, out_width) if needs_bias else None
    launch(
        _backward_kernel,
        (count_blocks(in_width, block_in) * count_blocks(out_width, block_out), chunk_count, replica_count),
        *(x, weight, grad, out, grad_x, weight_partials, bias_partials, get_counts(rows), size, chunk_size),
        **encode_activation(rows, activation),
        IN_WIDTH=in_width, OUT_WIDTH=out_width, BLOCK_ROWS=_BACKWARD_ROWS, BLOCK_IN=block_in, BLOCK_OUT=block_out,
        PRECISION=_PRECISION, num_warps=_BACKWARD_WARPS, num_stages=_BACKWARD_STAGES,
    )  # fmt: skip
    return grad_x, sum_partials(weight_partials), sum_partials(bias_partials)


@triton.jit(do_not_specialize=["size", "site"])
def _multiply_kernel(
    x, weight, out, counts, size, bias, seeds, steps, rates, site,
    IN_WIDTH: tl.constexpr, OUT_WIDTH: tl.constexpr, IS_TRANSPOSED: tl.constexpr,
    IS_PER_ROW: tl.constexpr, NONLINEARITY: tl.constexpr,
    BLOCK_ROWS: tl.constexpr, BLOCK_IN: tl.constexpr, BLOCK_OUT: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    replica, out_block_count = tl.program_id(1).to(tl.int64), tl.cdiv(OUT_WIDTH, BLOCK_OUT)
    first_row = tl.program_id(0) // out_block_count * BLOCK_ROWS
    rows = first_row + tl.arange(0, BLOCK_ROWS)[:, None]
    columns = tl.program_id(0) % out_block_count * BLOCK_OUT + tl.arange(0, BLOCK_OUT)[None, :]
    count, total = tl.load(counts + replica), tl.zeros((BLOCK_ROWS, BLOCK_OUT), tl.float32)
    x += (replica * size + rows) * IN_WIDTH
    weight += replica * IN_WIDTH * OUT_WIDTH
    if first_row < count:
        for start in range(0, IN_WIDTH, BLOCK_IN):
            inner = start + tl.arange(0, BLOCK_IN)
            left = tl.load(x + inner[None, :], (rows < count) & (inner[None, :] < IN_WIDTH), 0.0)
            elements = columns * IN_WIDTH + inner[:, None] if IS_TRANSPOSED else inner[:, None] * OUT_WIDTH + columns
            right = tl.load(weight + elements, (inner[:, None] < IN_WIDTH) & (columns < OUT_WIDTH), 0.0)
            total = tl.dot(left, right, total, input_precision=PRECISION)
    apply_epilogue(
        total, out, replica, rows, columns, count, size, bias, seeds, steps, rates, site,
        OUT_WIDTH, IS_PER_ROW, NONLINEARITY,
    )  # fmt: skip


@triton.jit(do_not_specialize=["size", "chunk_size", "site"])
def _backward_kernel(
    x, weight, grad, out, grad_x, weight_partials, bias_partials, counts, size, chunk_size, seeds, steps, rates, site,
    IN_WIDTH: tl.constexpr, OUT_WIDTH: tl.constexpr, NONLINEARITY: tl.constexpr,
    BLOCK_ROWS: tl.constexpr, BLOCK_IN: tl.constexpr, BLOCK_OUT: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """One program per tile of the weight and chunk of rows."""
    chunk, replica = tl.program_id(1), tl.program_id(2).to(tl.int64)
    in_block = tl.program_id(0) // tl.cdiv(OUT_WIDTH, BLOCK_OUT)
    out_block = tl.program_id(0) % tl.cdiv(OUT_WIDTH, BLOCK_OUT)
    inputs, outputs = in_block * BLOCK_IN + tl.arange(0, BLOCK_IN), out_block * BLOCK_OUT + tl.arange(0, BLOCK_OUT)
    is_input, is_output = inputs < IN_WIDTH, outputs < OUT_WIDTH
    count, first_row = tl.load(counts + replica), chunk * chunk_size
    real_size = tl.cdiv(tl.minimum(tl.maximum(count - first_row, 0), chunk_size), BLOCK_ROWS) * BLOCK_ROWS
    if grad_x is not None:
        weight += (replica * IN_WIDTH + inputs[None, :]) * OUT_WIDTH + outputs[:, None]
        transposed = tl.load(weight, is_input[None, :] & is_output[:, None], 0.0)

    grad_weight, grad_bias = tl.zeros((BLOCK_IN, BLOCK_OUT), tl.float32), tl.zeros((BLOCK_OUT,), tl.float32)
    for start in range(0, real_size, BLOCK_ROWS):
        rows = first_row + start + tl.arange(0, BLOCK_ROWS)[:, None]
        elements = (replica * size + rows) * IN_WIDTH + inputs[None, :]
        tile = tl.load(x + elements, (rows < count) & is_input[None, :], 0.0)
        grad_hidden = load_grad_hidden(
            grad, out, replica, rows, outputs[None, :], count, size, seeds, steps, rates, site, OUT_WIDTH, NONLINEARITY
        )
        grad_weight = tl.dot(tl.trans(tile), grad_hidden, grad_weight, input_precision=PRECISION)
        if bias_partials is not None:
            grad_bias += tl.sum(grad_hidden, 0)
        if grad_x is not None:
            product = tl.dot(grad_hidden, transposed, input_precision=PRECISION)
            tl.store(grad_x + elements, product, (rows < size) & is_input[None, :])
    if grad_x is not None:
        for start in range(real_size, chunk_size, BLOCK_ROWS):
            rows = first_row + start + tl.arange(0, BLOCK_ROWS)[:, None]
            elements = (replica * size + rows) * IN_WIDTH + inputs[None, :]
            tl.store(grad_x + elements, 0.0, (rows < size) & is_input[None, :])

    partial = replica * tl.num_programs(1) + chunk
    weight_partials += (partial * IN_WIDTH + inputs[:, None]) * OUT_WIDTH + outputs[None, :]
    tl.store(weight_partials, grad_weight, is_input[:, None] & is_output[None, :])
    if bias_partials is not None and in_block == 0:
        tl.store(bias_partials + partial * OUT_WIDTH + outputs, grad_bias, is_output)
