"""VN-GSL's edge discovery, exact but without the n x n matrix.

The paper (Zhang et al., Mathematics 11(6):1397, 2023) keeps the entries of softmax((BCD + Gumbel noise) /
temperature), taken over whole rows, that exceed a threshold. Few rows have such an entry. A row's first few
draws usually prove that it has none; only the other rows are computed, one at a time. Widely spread logits and
low thresholds weaken that proof, which costs time but neither exactness nor memory.

The kernels take both factors as float32 ``[p, n]``, with the mean column removed from the right one.
"""

import math
from typing import Any

import numpy as np
import torch

from lvngsl.errors import require_memory
from lvngsl.ops.numba.vngsl import gumbel_rows
from lvngsl.ops.numba.vngsl.gumbel_rows import compute_maximum, draw_arrival, scalar_kernel, vectorized_kernel

NO_NOISE = -1
BYTES_PER_EDGE = 36
LOOSE_BOUND_TEMPERATURES = 4.0
"""Above this bound, in units of the temperature, a row's exact largest logit is worth computing."""


def discover_edges(
    left: torch.Tensor, right: torch.Tensor, threshold: float, temperature: float, seed: int | None
) -> tuple[np.ndarray, np.ndarray, torch.Tensor]:
    """Return the rows, columns and values of the entries above ``threshold``, sorted by row and then column.

    The logits are ``left @ right.T``, both float32 ``[n, p]``, and the values are differentiable in both.
    ``seed`` fixes the noise; None disables it. A row with non-finite logits has no entry.
    """
    is_evaluation = seed is None and not torch.is_grad_enabled()
    if is_evaluation and _is_softmax_below_threshold(left, right, threshold, temperature):
        return np.empty(0, np.int64), np.empty(0, np.int64), left.new_empty(0)
    noise = NO_NOISE if seed is None else int(seed) % 2**63
    return _Discovery.apply(left, right, float(threshold), float(temperature), noise)


def _is_softmax_below_threshold(left: torch.Tensor, right: torch.Tensor, threshold: float, temperature: float) -> bool:
    """With logits in [-m, m], no entry exceeds exp(2m / temperature) / n. This usually decides an evaluation."""
    size, rank = left.shape
    magnitude = rank * left.abs().amax().item() * right.abs().amax().item()
    return threshold * size > 1 and 2 * magnitude < temperature * math.log(threshold * size)


class _Discovery(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, left: torch.Tensor, right: torch.Tensor, threshold: float, temperature: float, seed: int
    ) -> tuple[np.ndarray, np.ndarray, torch.Tensor]:
        factors = _copy_transposed(left.numpy(force=True)), _copy_transposed(right.numpy(force=True))
        _center_columns(factors[1])
        candidates = _find_candidate_rows(*factors, threshold, temperature, seed)
        max_row_size = len(left) if threshold * len(left) <= 1 else math.ceil(1 / threshold)
        capacity = len(candidates) * max_row_size
        if threshold < 0.5:
            description = f"Discovering up to {max_row_size} edges per node"
            require_memory(BYTES_PER_EDGE * capacity, description, "Raise the discovery threshold.")
        arguments = candidates, capacity, threshold, temperature, seed
        rows, columns, values = _collect_entries_above_threshold(*factors, *arguments)
        ctx.replay = (*factors, rows, columns, temperature, seed)
        return rows.copy(), columns.copy(), torch.from_numpy(values).to(left.device)

    @staticmethod
    def backward(ctx: Any, _rows: None, _columns: None, grad_values: torch.Tensor) -> tuple:
        gradients = _compute_gradients(grad_values.contiguous().numpy(force=True), *ctx.replay)
        return *(torch.from_numpy(gradient.T).to(grad_values.device) for gradient in gradients), None, None, None


def _copy_transposed(factor: np.ndarray) -> np.ndarray:
    return np.array(factor.T, np.float32, order="C")


@vectorized_kernel
def _center_columns(right: np.ndarray) -> None:
    """Give every row of logits mean zero, which tightens the bounds and changes no softmax."""
    for factor in range(len(right)):
        total = 0.0
        for column in range(right.shape[1]):
            total += right[factor, column]
        for column in range(right.shape[1]):
            right[factor, column] -= np.float32(total / right.shape[1])


@scalar_kernel
def _compute_logit_bounds(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, float]:
    """Return an upper bound on each row's logits, and one on the magnitude of all logits.

    A row's bound is the lower of those from the columns' bounding box and bounding ball.
    """
    size = left.shape[1]
    scratch = np.zeros((3, size), np.float32)
    bounds, left_squares, right_squares = scratch[0], scratch[1], scratch[2]
    for factor in range(len(left)):
        high, low = compute_maximum(right[factor]), -compute_maximum(-right[factor])
        for node in range(size):
            value = left[factor, node]
            bounds[node] += value * (high if value > 0 else low)
            left_squares[node] += value * value
            right_squares[node] += right[factor, node] * right[factor, node]
    radius = math.sqrt(compute_maximum(right_squares))
    for node in range(size):
        ball_bound = math.sqrt(left_squares[node]) * radius
        bounds[node] = ball_bound if ball_bound < bounds[node] else bounds[node]
    return bounds, math.sqrt(compute_maximum(left_squares)) * radius


@scalar_kernel
def _find_candidate_rows(
    left: np.ndarray, right: np.ndarray, threshold: float, temperature: float, seed: int
) -> np.ndarray:
    """Return a superset of the rows that have an entry above ``threshold``."""
    size = left.shape[1]
    bounds, magnitude = _compute_logit_bounds(left, right)
    is_candidate = (bounds < math.inf) & (threshold < 1)
    if seed == NO_NOISE:
        # A row of mean zero has a denominator of at least n, by Jensen's inequality.
        return np.flatnonzero(is_candidate & (bounds >= temperature * math.log(threshold * size)))

    # To exceed the threshold, a column must arrive this many times earlier than the next, for any logits.
    min_arrival_ratio = (threshold / (1 - threshold)) ** temperature * math.exp(-2.0 * magnitude)
    logits, stamps = np.empty(size, np.float32), np.full(size, -1, np.int32)
    for row in range(size):
        if not is_candidate[row]:
            continue
        key, bound = gumbel_rows.compute_row_key(seed, row), np.float64(bounds[row])
        if min_arrival_ratio > 1:
            (first_wait, first), (second_wait, second) = draw_arrival(key, 0, size), draw_arrival(key, 1, size)
            if first != second and first_wait + second_wait < min_arrival_ratio * first_wait:
                is_candidate[row] = False
                continue
        is_candidate[row] = not _can_skip_row(left, right, row, key, bound, threshold, temperature, stamps, 2 * row)
        if is_candidate[row] and bound > LOOSE_BOUND_TEMPERATURES * temperature:
            logits[:] = 0
            gumbel_rows.add_logits(logits, left, right, row)
            bound = np.float64(compute_maximum(logits))
            stamp = 2 * row + 1
            is_candidate[row] = not _can_skip_row(left, right, row, key, bound, threshold, temperature, stamps, stamp)
    return np.flatnonzero(is_candidate)


@scalar_kernel
def _can_skip_row(
    left: np.ndarray, right: np.ndarray, row: int, key: np.uint64, bound: float, threshold: float, temperature: float,
    stamps: np.ndarray, stamp: int,
) -> bool:  # fmt: skip
    """Return whether the first arrivals prove that no entry exceeds ``threshold``. ``stamp`` marks seen columns."""
    time, total, max_weight = 0.0, 0.0, 0.0
    for index in range(gumbel_rows.get_arrival_count(len(stamps))):
        wait, column = draw_arrival(key, index, len(stamps))
        time += wait
        if stamps[column] == stamp:
            continue
        stamps[column], logit = stamp, -bound
        for factor in range(len(left)):
            logit += left[factor, row] * right[factor, column]
        weight = _compute_weight(logit, time, temperature)
        total, max_weight = total + weight, max(max_weight, weight)
        # An unseen column arrives later, has a logit within the bound, and only enlarges the total.
        if max_weight < threshold * total < math.inf and (
            (1 - threshold) * _compute_weight(0.0, time, temperature) < threshold * total
        ):
            return True
    return False


@scalar_kernel
def _compute_weight(logit: float, time: float, temperature: float) -> float:
    if temperature == 1:
        return math.exp(logit) / time
    return math.exp((logit - math.log(time)) / temperature)


@scalar_kernel
def _collect_entries_above_threshold(
    left: np.ndarray, right: np.ndarray, candidates: np.ndarray, capacity: int, threshold: float, temperature: float,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    rows, columns = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    values, weights, count = np.empty(capacity, np.float32), np.empty(left.shape[1], np.float32), 0
    for row in candidates:
        total = gumbel_rows.fill_weights(weights, left, right, row, temperature, seed)
        if threshold * total < 1:
            for column in range(len(weights)):
                if weights[column] > threshold * total:
                    rows[count], columns[count], values[count] = row, column, weights[column] / total
                    count += 1
    return rows[:count], columns[:count], values[:count]


@vectorized_kernel
def _compute_gradients(
    grad_values: np.ndarray, left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray,
    temperature: float, seed: int,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Recompute each row that has an edge, and backpropagate through its softmax to the factors."""
    left_gradient, right_gradient = np.zeros(left.shape, np.float32), np.zeros(right.shape, np.float32)
    weights, edge = np.empty(left.shape[1], np.float32), 0
    while edge < len(rows):
        row, row_gradient_sum = rows[edge], 0.0
        total = gumbel_rows.fill_weights(weights, left, right, row, temperature, seed)
        # A kept entry y adds grad * y / temperature to the gradient of its own logit.
        while edge < len(rows) and rows[edge] == row:
            entry_gradient = grad_values[edge] * weights[columns[edge]] / total / temperature
            for factor in range(len(left)):
                left_gradient[factor, row] += entry_gradient * right[factor, columns[edge]]
                right_gradient[factor, columns[edge]] += entry_gradient * left[factor, row]
            row_gradient_sum, edge = row_gradient_sum + entry_gradient, edge + 1
        # The sum of those terms is subtracted from every logit's gradient, in proportion to its softmax value.
        for factor in range(len(left)):
            scale, weighted_sum = np.float32(row_gradient_sum / total * left[factor, row]), np.float32(0)
            for column in range(len(weights)):
                weighted_sum += weights[column] * right[factor, column]
                right_gradient[factor, column] -= scale * weights[column]
            left_gradient[factor, row] -= row_gradient_sum / total * weighted_sum
    return left_gradient, right_gradient
