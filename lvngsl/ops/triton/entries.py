"""The primitives on an operator's entries. Every gradient is a gather over the transposed pattern, not a scatter."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from lvngsl.ops import endpoints, entries
from lvngsl.ops.activation import DropoutKeys
from lvngsl.ops.layout import BatchLayout, Operator
from lvngsl.ops.tensors import check_shape
from lvngsl.ops.triton.activation import NO_EPILOGUE, Epilogue
from lvngsl.ops.triton.aggregation import aggregate
from lvngsl.ops.triton.hashing import generate_random_bits, load_site_keys
from lvngsl.ops.triton.launch import count_blocks, launch, round_block
from lvngsl.ops.triton.layout import gather, get_counts, get_layout
from lvngsl.ops.triton.pattern import get_pattern


def multiply_operator(
    operator: Operator, x: Tensor, values: Tensor | None, is_transposed: bool = False, epilogue: Epilogue = NO_EPILOGUE
) -> Tensor:
    """Return ``operator @ x``. ``values``, unless None, replace the matrix's stored values."""
    pattern, weights = get_pattern(operator), None if values is None else (operator.entries, values)
    if is_transposed:
        return aggregate(pattern.transposed, operator.columns, operator.rows, x, epilogue, weights)
    return aggregate(pattern, operator.rows, operator.columns, x, epilogue, weights)


def compute_entry_products(operator: Operator, at_rows: Tensor, at_columns: Tensor, head_count: int) -> Tensor:
    """Return ``at_rows[row] . at_columns[column]`` for each entry, over each head's slice of the width."""
    pattern, layout, size = get_pattern(operator), get_layout(operator.entries), operator.entries.size
    out, head_width = at_rows.new_empty(len(at_rows), size, head_count), at_rows.shape[2] // head_count
    block_width = round_block(head_width, maximum=128)
    block_entries = min(2048 // block_width, 256)
    launch(
        _entry_products_kernel, (count_blocks(size, block_entries), head_count, len(out)),
        *(at_rows, at_columns, out, layout.counts, layout.sources, layout.blocks, pattern.entry_rows, pattern.indices),
        *(get_layout(operator.rows).shifts, get_layout(operator.columns).shifts),
        *(size, operator.rows.size, operator.columns.size),
        HEAD_COUNT=head_count, HEAD_WIDTH=head_width, BLOCK_ENTRIES=block_entries, BLOCK_WIDTH=block_width,
    )  # fmt: skip
    return out


@endpoints.gather_rows.override("triton")
def _gather_rows(operator: Operator, x: Tensor) -> Tensor:
    return _Incidence.apply(x, operator, True, True)


@endpoints.gather_columns.override("triton")
def _gather_columns(operator: Operator, x: Tensor) -> Tensor:
    return _Incidence.apply(x, operator, False, True)


@endpoints.sum_by_row.override("triton")
def _sum_by_row(operator: Operator, values: Tensor) -> Tensor:
    return _Incidence.apply(values, operator, True, False)


@endpoints.max_by_row.override("triton")
def _max_by_row(operator: Operator, values: Tensor) -> Tensor:
    incidence = get_pattern(operator).incidence
    return aggregate(incidence, operator.rows, operator.entries, values.contiguous(), takes_maximum=True)


@entries.dot_scores.override("triton")
def _dot_scores(operator: Operator, at_rows: Tensor, at_columns: Tensor) -> Tensor:
    return _DotScores.apply(at_rows.contiguous(), at_columns.contiguous(), operator)


@entries.gumbel.override("triton")
def _gumbel(rows: BatchLayout, keys: DropoutKeys) -> Tensor:
    out = torch.empty(len(rows.ids), rows.size, 1, dtype=torch.float32, device=rows.backend.device)
    grid = count_blocks(rows.size, 512), len(out)
    launch(_gumbel_kernel, grid, out, get_counts(rows), rows.size, *keys.allocate_site(), BLOCK_ROWS=512)
    return out


class _Incidence(torch.autograd.Function):
    """Gathers from the rows or columns to the entries, or sums the other way. Each is the other's gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, operator: Operator, is_by_row: bool, is_gather: bool) -> Tensor:
        ctx.transposed_call = operator, is_by_row, not is_gather
        pattern, nodes = get_pattern(operator), operator.rows if is_by_row else operator.columns
        if is_gather:
            check_shape(x, len(nodes.ids), nodes.size)
            return gather(operator.entries, x.contiguous(), pattern.entry_rows if is_by_row else pattern.indices, nodes)
        incidence = (pattern if is_by_row else pattern.transposed).incidence
        return aggregate(incidence, nodes, operator.entries, x.contiguous())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return _Incidence.apply(grad, *ctx.transposed_call), None, None, None


class _DotScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, at_rows: Tensor, at_columns: Tensor, operator: Operator) -> Tensor:
        ctx.operator = operator
        ctx.save_for_backward(at_rows, at_columns)
        return compute_entry_products(operator, at_rows, at_columns, 1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        (at_rows, at_columns), grad = ctx.saved_tensors, grad.contiguous()
        grad_rows = multiply_operator(ctx.operator, at_columns, grad)
        return grad_rows, multiply_operator(ctx.operator, at_rows, grad, is_transposed=True), None


@triton.jit(do_not_specialize=["size", "row_size", "column_size"])
def _entry_products_kernel(
    at_rows, at_columns, out, counts, sources, blocks, entry_rows, indices, row_shifts, column_shifts,
    size, row_size, column_size,
    HEAD_COUNT: tl.constexpr, HEAD_WIDTH: tl.constexpr, BLOCK_ENTRIES: tl.constexpr, BLOCK_WIDTH: tl.constexpr,
):  # fmt: skip
    head, replica = tl.program_id(1), tl.program_id(2).to(tl.int64)
    entries = tl.program_id(0) * BLOCK_ENTRIES + tl.arange(0, BLOCK_ENTRIES)[:, None]
    is_real, positions = entries < tl.load(counts + replica), replica * size + entries
    source, block = tl.load(sources + positions, is_real, 0), tl.load(blocks + positions, is_real, 0)
    row = replica * row_size + tl.load(entry_rows + source, is_real, 0) + tl.load(row_shifts + block)
    column = replica * column_size + tl.load(indices + source, is_real, 0) + tl.load(column_shifts + block)
    total = tl.zeros((BLOCK_ENTRIES, BLOCK_WIDTH), tl.float32)
    for start in range(0, HEAD_WIDTH, BLOCK_WIDTH):
        offsets = start + tl.arange(0, BLOCK_WIDTH)[None, :]
        mask = is_real & (offsets < HEAD_WIDTH)
        left = tl.load(at_rows + (row * HEAD_COUNT + head) * HEAD_WIDTH + offsets, mask, 0.0)
        total += left * tl.load(at_columns + (column * HEAD_COUNT + head) * HEAD_WIDTH + offsets, mask, 0.0)
    tl.store(out + positions * HEAD_COUNT + head, tl.sum(total, 1, keep_dims=True), entries < size)


@triton.jit(do_not_specialize=["size", "site"])
def _gumbel_kernel(out, counts, size, seeds, steps, site, BLOCK_ROWS: tl.constexpr):
    replica, rows = tl.program_id(1).to(tl.int64), tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
    first_key, second_key = load_site_keys(seeds, steps, site, replica)
    uniform = (generate_random_bits(rows.to(tl.uint32), first_key, second_key).to(tl.float64) + 0.5) / 4294967296.0
    draws = -tl.log((-tl.log(uniform)).to(tl.float32))
    tl.store(out + replica * size + rows, tl.where(rows < tl.load(counts + replica), draws, 0.0), rows < size)
