"""The edge discovery of ``ops.numba.vngsl.discovery`` for thresholds of at least 0.5, where a row has at most one edge.

All shapes are then static, so a CUDA graph can capture it. The forward pass is two launches and the backward one.
``inverse_tau`` is the reciprocal of the temperature.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from lvngsl.ops.activation import RandomSite
from lvngsl.ops.triton.launch import launch
from lvngsl.ops.triton.vngsl.gumbel_rows import compute_scores, draw_arrivals, draw_row_noise, load_replica_key

ROW_BLOCK = tl.constexpr(64)
"""It is small, because a program computes its candidate rows sequentially."""
SCREEN_ARRIVALS = tl.constexpr(8)
SCAN_BLOCK = tl.constexpr(1024)


def discover_single_edges(
    left: Tensor, right: Tensor, threshold: float, temperature: float, random_site: RandomSite | None
) -> tuple[Tensor, Tensor]:
    """Return the column and value of each row's entry above ``threshold``, or -1 and 0, as ``[replicas, n]``.

    The logits are ``left @ right.mT``, both float32 ``[replicas, n, rank]``, and the values are differentiable in
    both. ``random_site`` is None for no noise. A row with non-finite logits has no entry. It requires
    ``has_fixed_shape(n, threshold)``.
    """
    return _Discovery.apply(left.contiguous(), right.contiguous(), float(threshold), 1 / temperature, random_site)


class _Discovery(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, left: Tensor, right: Tensor, threshold: float, inverse_tau: float, random_site: RandomSite | None
    ) -> tuple[Tensor, Tensor]:
        replica_count, node_count, rank = left.shape
        rank_block = max(4, triton.next_power_of_2(rank))
        blocks = {"RANK_BLOCK": rank_block, "COLUMN_BLOCK": min(512, 4096 // rank_block)}
        centered, extents = left.new_empty(replica_count, rank, node_count), left.new_empty(replica_count, 2 * rank + 1)
        launch(_center_columns_kernel, (replica_count,), right, centered, extents, node_count, rank, **blocks)

        columns = left.new_empty(replica_count, node_count, dtype=torch.int64)
        values, log_normalisers = left.new_empty(columns.shape), left.new_empty(columns.shape)
        tensors = left, centered, columns, values, log_normalisers, torch.empty_like(left)
        ctx.arguments = *(random_site or (None, None, 0)), node_count, rank, inverse_tau
        # The tile holds a row's arrivals. Fewer than one per thread would only add kernel variants.
        arrival_block = max(128, triton.next_power_of_2(16 + node_count // 128))
        ctx.blocks = blocks | {"ARRIVAL_BLOCK": arrival_block if random_site else 0}
        grid = triton.cdiv(node_count, ROW_BLOCK.value), replica_count
        launch(_find_edges_kernel, grid, extents, threshold, *tensors, *ctx.arguments, **ctx.blocks)
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)  # saves the launch that would fill a gradient for columns
        return columns, values

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, _columns: None, grad_values: Tensor | None) -> tuple:
        if grad_values is None:
            return None, None, None, None, None
        tensors = ctx.saved_tensors
        gradients = torch.empty_like(tensors[0]), torch.empty_like(tensors[0])
        grid = triton.cdiv(grad_values.shape[1], ctx.blocks["COLUMN_BLOCK"]), len(grad_values)
        launch(_gradients_kernel, grid, grad_values.contiguous(), *gradients, *tensors, *ctx.arguments, **ctx.blocks)
        return *gradients, None, None, None


@triton.jit(do_not_specialize=["node_count", "rank"])
def _center_columns_kernel(
    right, centered, extents, node_count, rank, RANK_BLOCK: tl.constexpr, COLUMN_BLOCK: tl.constexpr
):
    """Subtract the mean column, which changes no softmax, and transpose, so that a thread holds whole columns.

    ``extents`` receives each factor's maximum, each factor's minimum, and the largest norm of a column.
    """
    replica = tl.program_id(0).to(tl.int64)
    right += replica * node_count * rank
    centered += replica * node_count * rank
    extents += replica * (2 * rank + 1)
    factors = tl.arange(0, RANK_BLOCK)
    total = tl.zeros([RANK_BLOCK], tl.float64)
    high, low = tl.full([RANK_BLOCK], float("-inf"), tl.float32), tl.full([RANK_BLOCK], float("inf"), tl.float32)
    start = 0
    while start < node_count:
        nodes = start + tl.arange(0, COLUMN_BLOCK)[:, None]
        mask = (nodes < node_count) & (factors < rank)[None, :]
        tile = tl.load(right + nodes * rank + factors[None, :], mask, 0.0)
        total += tl.sum(tile.to(tl.float64), 0)
        high = tl.maximum(high, tl.max(tl.where(mask, tile, float("-inf")), 0))
        low = tl.minimum(low, tl.min(tl.where(mask, tile, float("inf")), 0))
        start += COLUMN_BLOCK
    mean = (total / node_count).to(tl.float32)
    # A maximum ignores NaN, but the mean propagates it to every row's bound.
    tl.store(extents + factors, high - mean, factors < rank)
    tl.store(extents + rank + factors, low - mean, factors < rank)

    squared_norms = tl.zeros([COLUMN_BLOCK], tl.float32)
    start = 0
    while start < node_count:
        nodes = start + tl.arange(0, COLUMN_BLOCK)[:, None]
        mask = (nodes < node_count) & (factors < rank)[None, :]
        tile = tl.where(mask, tl.load(right + nodes * rank + factors[None, :], mask, 0.0) - mean[None, :], 0.0)
        tl.store(centered + factors[None, :] * node_count + nodes, tile, mask)
        squared_norms = tl.maximum(squared_norms, tl.sum(tile * tile, 1))
        start += COLUMN_BLOCK
    tl.store(extents + 2 * rank, tl.sqrt(tl.max(squared_norms, 0)))


@triton.jit
def _load_right_tile(centered, start, node_count, rank, RANK_BLOCK: tl.constexpr, COLUMN_BLOCK: tl.constexpr):
    factors, nodes = tl.arange(0, RANK_BLOCK)[:, None], start + tl.arange(0, COLUMN_BLOCK)[None, :]
    return tl.load(centered + factors * node_count + nodes, (factors < rank) & (nodes < node_count), 0.0)


@triton.jit
def _screen_rows(left, centered, extents, rows, replica_key, node_count, rank, threshold, inverse_tau, RANK_BLOCK):
    """Return whether each row may have an entry above ``threshold``. ``replica_key`` is None for no noise."""
    box_bound, squared_norm = tl.zeros([ROW_BLOCK], tl.float32), tl.zeros([ROW_BLOCK], tl.float32)
    if replica_key is not None:
        indices = tl.arange(0, SCREEN_ARRIVALS)
        waits, hits = draw_arrivals(replica_key, rows[:, None], indices[None, :], node_count)
        log_times = tl.log(tl.cumsum(waits.to(tl.float32), 1))
        scores = -log_times
    for factor in tl.range(RANK_BLOCK, loop_unroll_factor=4):
        is_factor = factor < rank
        node_limit = tl.where(is_factor, node_count, 0)  # the interpreter mistypes a broadcast scalar comparison
        value = tl.load(left + rows * rank + factor, rows < node_limit, 0.0)
        high, low = tl.load(extents + factor, is_factor, 0.0), tl.load(extents + rank + factor, is_factor, 0.0)
        box_bound += value * tl.where(value > 0, high, low)
        squared_norm += value * value
        if replica_key is not None:
            scores += value[:, None] * tl.load(centered + factor * node_count + hits, hits < node_limit, 0.0)
    ball_bound = tl.sqrt(squared_norm) * tl.load(extents + 2 * rank)
    bound = tl.where(ball_bound < box_bound, ball_bound, box_bound)

    if replica_key is not None:
        # Only a column's first hit counts. Comparing all pairs in one tile would spill registers.
        for lag in tl.static_range(1, SCREEN_ARRIVALS):
            earlier_hits = tl.gather(hits, tl.maximum(indices - lag, 0)[None, :].broadcast_to(hits.shape), 1)
            scores = tl.where((hits == earlier_hits) & (indices >= lag)[None, :], float("-inf"), scores)
        top = tl.max(scores, 1)
        cutoff = threshold * tl.sum(tl.exp((scores - top[:, None]) * inverse_tau), 1)
        # An unseen column arrives later, has a logit within the bound, and only enlarges the total.
        unseen_weight = tl.exp((bound - tl.max(log_times, 1) - top) * inverse_tau)
        is_candidate = (cutoff <= 1) | (cutoff <= (1 - threshold) * unseen_weight)
    else:
        # A row of mean zero has a denominator of at least n, by Jensen's inequality.
        is_candidate = bound * inverse_tau >= tl.log(threshold * node_count)
    return is_candidate & (bound < float("inf")) & (rows < node_count) & (threshold < 1)


@triton.jit
def _compute_softmax(left_row, centered, noise, node_count, rank, inverse_tau, COLUMN_BLOCK: tl.constexpr):
    """Return a row's largest score, its column, the reciprocal of its probability, and the expected right column."""
    RANK_BLOCK: tl.constexpr = left_row.shape[0]
    # One online softmax per lane needs no reduction in the loop. A finite initial maximum avoids inf - inf.
    tops, totals = tl.full([COLUMN_BLOCK], -1e30, tl.float32), tl.zeros([COLUMN_BLOCK], tl.float32)
    top_starts, weighted_sums = tl.zeros([COLUMN_BLOCK], tl.int32), tl.zeros([RANK_BLOCK, COLUMN_BLOCK], tl.float32)
    start = 0
    while start < node_count:
        right_tile = _load_right_tile(centered, start, node_count, rank, RANK_BLOCK, COLUMN_BLOCK)
        scores = compute_scores(left_row, right_tile, start, node_count, noise)
        is_top, ratios = scores > tops, tl.exp(-tl.abs(scores - tops) * inverse_tau)
        decays, weights = tl.where(is_top, ratios, 1.0), tl.where(is_top, 1.0, ratios)
        totals = totals * decays + weights
        weighted_sums = weighted_sums * decays[None, :] + weights[None, :] * right_tile
        tops, top_starts = tl.where(is_top, scores, tops), tl.where(is_top, start, top_starts)
        start += COLUMN_BLOCK
    top = tl.max(tops, 0)
    column = tl.max(tl.where(tops == top, top_starts + tl.arange(0, COLUMN_BLOCK), 0), 0)
    scales = tl.exp((tops - top) * inverse_tau)
    total = tl.sum(totals * scales, 0)
    return top, column, total, tl.sum(weighted_sums * scales[None, :], 1) / total


@triton.jit(do_not_specialize=["site", "node_count", "rank"])
def _find_edges_kernel(
    extents, threshold, left, centered, columns, values, log_normalisers, directions, seeds, steps, site, node_count,
    rank, inverse_tau,
    RANK_BLOCK: tl.constexpr, COLUMN_BLOCK: tl.constexpr, ARRIVAL_BLOCK: tl.constexpr,
):  # fmt: skip
    """Only rows with an edge write ``log_normalisers`` and ``directions``, the edge's column minus the expected one."""
    replica = tl.program_id(1).to(tl.int64)
    offset = replica * node_count
    left += offset * rank
    centered += offset * rank
    extents += replica * (2 * rank + 1)
    replica_key = load_replica_key(seeds, steps, site, replica) if ARRIVAL_BLOCK else None
    rows, factors = tl.program_id(0) * ROW_BLOCK + tl.arange(0, ROW_BLOCK), tl.arange(0, RANK_BLOCK)
    is_candidate = _screen_rows(
        left, centered, extents, rows, replica_key, node_count, rank, threshold, inverse_tau, RANK_BLOCK
    )
    tl.store(columns + offset + rows, -1, ~is_candidate & (rows < node_count))
    tl.store(values + offset + rows, 0.0, ~is_candidate & (rows < node_count))

    candidates = tl.where(is_candidate, rows, node_count)
    row = tl.min(candidates, 0)
    while row < node_count:
        left_row = tl.load(left + row * rank + factors, factors < rank, 0.0)
        noise = draw_row_noise(replica_key, row, node_count, ARRIVAL_BLOCK) if ARRIVAL_BLOCK else None
        top, column, total, expected = _compute_softmax(
            left_row, centered, noise, node_count, rank, inverse_tau, COLUMN_BLOCK
        )
        has_edge = threshold * total < 1
        tl.store(columns + offset + row, tl.where(has_edge, column, -1))
        tl.store(values + offset + row, tl.where(has_edge, 1 / total, 0.0))
        tl.store(log_normalisers + offset + row, top + tl.log(total) / inverse_tau, has_edge)
        mask = factors < tl.where(has_edge, rank, 0)
        direction = tl.load(centered + factors * node_count + column, mask, 0.0) - expected
        tl.store(directions + (offset + row) * rank + factors, direction, mask)
        row = tl.min(tl.where(candidates > row, candidates, node_count), 0)


@triton.jit(do_not_specialize=["site", "node_count", "rank"])
def _gradients_kernel(
    grad_values, left_gradient, right_gradient, left, centered, columns, values, log_normalisers, directions, seeds,
    steps, site, node_count, rank, inverse_tau,
    RANK_BLOCK: tl.constexpr, COLUMN_BLOCK: tl.constexpr, ARRIVAL_BLOCK: tl.constexpr,
):  # fmt: skip
    """A program writes both gradients of a block of nodes. It replays the rows with an edge in order."""
    replica = tl.program_id(1).to(tl.int64)
    offset, start = replica * node_count, tl.program_id(0) * COLUMN_BLOCK
    nodes, factors = start + tl.arange(0, COLUMN_BLOCK), tl.arange(0, RANK_BLOCK)
    replica_key = load_replica_key(seeds, steps, site, replica) if ARRIVAL_BLOCK else None
    right_tile = _load_right_tile(centered + offset * rank, start, node_count, rank, RANK_BLOCK, COLUMN_BLOCK)
    gradient = tl.zeros([RANK_BLOCK, COLUMN_BLOCK], tl.float32)
    first_row = 0
    while first_row < node_count:
        rows = first_row + tl.arange(0, SCAN_BLOCK)
        edge_rows = tl.where(tl.load(columns + offset + rows, rows < node_count, -1) >= 0, rows, node_count)
        row = tl.min(edge_rows, 0)
        while row < node_count:
            index = offset + row
            left_row = tl.load(left + index * rank + factors, factors < rank, 0.0)
            column, value = tl.load(columns + index).to(tl.int32), tl.load(values + index)
            scale, log_normaliser = tl.load(grad_values + index) * value * inverse_tau, tl.load(log_normalisers + index)
            noise = draw_row_noise(replica_key, row, node_count, ARRIVAL_BLOCK) if ARRIVAL_BLOCK else None
            scores = compute_scores(left_row, right_tile, start, node_count, noise)
            # The stored value is more accurate than a replayed one, which matters in 1 - value.
            derivatives = tl.where(nodes == column, 1 - value, -tl.exp((scores - log_normaliser) * inverse_tau))
            gradient += left_row[:, None] * (scale * derivatives)[None, :]
            row = tl.min(tl.where(edge_rows > row, edge_rows, node_count), 0)
        first_row += SCAN_BLOCK

    elements = nodes[None, :] * rank + factors[:, None]
    mask = (nodes < node_count)[None, :] & (factors < rank)[:, None]
    tl.store(right_gradient + offset * rank + elements, gradient, mask)
    has_edge = tl.load(columns + offset + nodes, nodes < node_count, -1) >= 0
    scales = tl.load(grad_values + offset + nodes, has_edge, 0.0) * tl.load(values + offset + nodes, has_edge, 0.0)
    direction_tile = tl.load(directions + offset * rank + elements, mask & has_edge[None, :], 0.0)
    tl.store(left_gradient + offset * rank + elements, (scales * inverse_tau)[None, :] * direction_tile, mask)
