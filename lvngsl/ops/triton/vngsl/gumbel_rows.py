"""The noise of ``ops.numba.vngsl.gumbel_rows`` as Triton device functions. Both draw the same values from a seed."""

import triton
import triton.language as tl

from lvngsl.ops.triton.hashing import generate_random_bits, load_site_keys


@triton.jit
def _splitmix(key, index):
    bits = key + (tl.cast(index, tl.uint64) + 1) * 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)


@triton.jit
def load_replica_key(seeds, steps, site, replica):
    """Return the uint64 key from which the replica's row keys derive."""
    first_key, second_key = load_site_keys(seeds, steps, site, replica)
    seed = (first_key.to(tl.uint64) << 31) + second_key.to(tl.uint64)
    return _splitmix(seed & 0x7FFFFFFFFFFFFFFF, 0)


@triton.jit
def draw_arrivals(replica_key, row, indices, node_count):
    """Return the float64 waits before the arrivals ``indices`` of ``row``, and the columns that they hit."""
    key, size = _splitmix(replica_key, row), node_count.to(tl.float64)
    uniforms = ((_splitmix(key, 2 * indices) >> 12).to(tl.float64) + 0.5) * 2.0**-52
    positions = (_splitmix(key, 2 * indices + 1) >> 12).to(tl.float64) * 2.0**-52
    return tl.log(uniforms) * (-1.0 / size), (positions * size).to(tl.int32)


@triton.jit
def draw_row_noise(replica_key, row, node_count, ARRIVAL_BLOCK: tl.constexpr):
    """Return the ``noise`` argument of ``compute_scores``."""
    indices = tl.arange(0, ARRIVAL_BLOCK)
    is_arrival = indices < 16 + node_count // 128
    waits, hits = draw_arrivals(replica_key, row, indices, node_count)
    times = tl.cumsum(tl.where(is_arrival, waits, 0.0), 0).to(tl.float32)
    # Positive floats are ordered as their bits, and a warp reduces int32 in one instruction.
    time_bits = times.to(tl.int32, bitcast=True)
    return _splitmix(replica_key, row), tl.where(is_arrival, hits, node_count), time_bits, tl.max(times, 0)


@triton.jit
def compute_scores(left_row, right_tile, start, node_count, noise):
    """Return a row's logits plus Gumbel noise for the columns from ``start``, and -inf past ``node_count``.

    ``left_row`` is ``[rank]`` and ``right_tile`` is ``[rank, columns]``. ``noise`` may be None.
    """
    columns = start + tl.arange(0, right_tile.shape[1])
    scores = tl.sum(left_row[:, None] * right_tile, 0)
    if noise is not None:
        key, hits, time_bits, last_time = noise
        bits = generate_random_bits(columns.to(tl.uint32), key.to(tl.uint32), (key >> 32).to(tl.uint32))
        exponentials = last_time - tl.log(((bits >> 8) | 1).to(tl.float32) * 2.0**-24)
        # About one column in 128 is hit, so a loop over those costs less than comparing all pairs.
        end = tl.minimum(start + right_tile.shape[1], node_count)
        hit = tl.min(tl.where(hits >= start, hits, end), 0)
        while hit < end:
            first_time = tl.min(tl.where(hits == hit, time_bits, 0x7FFFFFFF), 0).to(tl.float32, bitcast=True)
            exponentials = tl.where(columns == hit, first_time, exponentials)
            hit = tl.min(tl.where(hits > hit, hits, end), 0)
        scores -= tl.log(exponentials)
    return tl.where(columns < node_count, scores, float("-inf"))
