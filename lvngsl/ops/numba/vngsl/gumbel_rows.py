"""One row of a Gumbel softmax at a time, with noise that can be replayed from (seed, row).

A Gumbel draw is -ln(e) with e ~ Exp(1). A row's n values of e are the times at which each column is first
hit by a rate-n Poisson process with uniform marks. The early arrivals, which decide the softmax, can thus be
drawn in order without computing the other columns. Later columns take the last arrival's time plus a fresh
Exp(1), because the process is memoryless.
"""

import math

import numpy as np
from numpy import float32, int32, uint32, uint64

from lvngsl.jit import jit
from lvngsl.ops.numba import hashing

# These flags let LLVM vectorise sums and maxima. The inputs must not contain NaN.
vectorized_kernel = jit(error_model="numpy", fastmath={"contract", "reassoc", "nnan", "nsz"})
scalar_kernel = jit(error_model="numpy")


@scalar_kernel
def get_arrival_count(column_count: int) -> int:
    """More arrivals let more rows be skipped. This count costs a small fraction of computing a whole row."""
    return 16 + column_count // 128


@scalar_kernel
def compute_row_key(seed: int, row: int) -> uint64:
    return _splitmix(_splitmix(uint64(seed), 0), row)


@scalar_kernel
def draw_arrival(key: uint64, index: int, column_count: int) -> tuple[float, int]:
    """Return the waiting time before a row's arrival ``index``, and the column that it hits."""
    uniform = (np.int64(_splitmix(key, 2 * index) >> uint64(12)) + 0.5) * 2.0**-52
    position = np.int64(_splitmix(key, 2 * index + 1) >> uint64(12)) * 2.0**-52
    return -math.log(uniform) / column_count, int(position * column_count)


@vectorized_kernel
def fill_exponentials(out: np.ndarray, key: uint64) -> None:
    """Write a row's independent Exp(1) draws. The small ones are computed in float64, as float32 is too coarse."""
    times, columns = np.empty(get_arrival_count(len(out))), np.empty(get_arrival_count(len(out)), np.int64)
    time = 0.0
    for index in range(len(times)):
        wait, columns[index] = draw_arrival(key, index, len(out))
        time += wait
        times[index] = time
    first_key, second_key = np.int64(uint32(key)), np.int64(key >> uint64(32))
    for column in range(len(out)):  # odd multiples of 2^-24: never 0 or 1
        bits = hashing.generate_random_bits(column, first_key, second_key)
        out[column] = float32(int32(bits >> 8 | 1)) * float32(2.0**-24)
    for column in range(len(out)):
        out[column] = float32(time) - _log(out[column])
    for index in range(len(times) - 1, -1, -1):  # backwards, so that a column keeps its first hit
        out[columns[index]] = times[index]


@vectorized_kernel
def fill_weights(
    out: np.ndarray, left: np.ndarray, right: np.ndarray, row: int, temperature: float, seed: int
) -> float:
    """Write a row's softmax, scaled so that its largest entry is 1, and return the sum.

    ``left`` and ``right`` are float32 ``[p, n]``. A negative seed means no noise.
    """
    if seed < 0:
        out[:] = 0
    else:
        fill_exponentials(out, compute_row_key(seed, row))
        for column in range(len(out)):
            out[column] = -_log(out[column])
    add_logits(out, left, right, row)
    maximum, inverse_temperature, total = compute_maximum(out), float32(1 / temperature), 0.0
    for column in range(len(out)):
        out[column] = _exp((out[column] - maximum) * inverse_temperature)
    for column in range(len(out)):
        total += out[column]
    return total


@vectorized_kernel
def add_logits(out: np.ndarray, left: np.ndarray, right: np.ndarray, row: int) -> None:
    for factor in range(len(left)):
        scale = left[factor, row]
        for column in range(len(out)):
            out[column] += scale * right[factor, column]


@vectorized_kernel
def compute_maximum(values: np.ndarray) -> float32:
    """Return the maximum of float32 ``values``. It compares bit patterns, because integer maxima vectorise."""
    bits = values.view(int32)
    high = low = bits[0]
    for index in range(len(bits)):
        high, low = max(high, bits[index]), min(low, bits[index])
    return int32(high if high >= 0 else low).view(float32)  # negative floats are ordered in reverse


@scalar_kernel
def _splitmix(key: uint64, index: int) -> uint64:
    """Return output ``index`` of the SplitMix64 generator with seed ``key``."""
    bits = key + uint64(index + 1) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> uint64(27)) * uint64(0x94D049BB133111EB)
    return bits ^ bits >> uint64(31)


# Numba calls libm once per element. These two series vectorise, and are accurate to float32 rounding.


@vectorized_kernel
def _log(x: float32) -> float32:
    """For positive x, split as 2^power * m with m between the square roots of 1/2 and 2."""
    bits = float32(x).view(int32)
    power = int32(bits - 0x3F3504F3) >> 23
    m = int32(bits - (power << 23)).view(float32)
    s = (m - float32(1)) / (m + float32(1))
    series = float32(2) + s * s * (float32(2 / 3) + s * s * (float32(2 / 5) + s * s * float32(2 / 7)))
    return float32(int32(power)) * float32(math.log(2)) + s * series


@vectorized_kernel
def _exp(x: float32) -> float32:
    """For x <= 0, split as power * ln(2) + r. It returns 0 below -80, to avoid slow denormals."""
    power = np.rint(x * float32(1 / math.log(2)))
    r = x - power * float32(math.log(2))
    series = float32(1 / 6) + r * (float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720)))
    series = float32(1) + r * (float32(1) + r * (float32(1 / 2) + r * series))
    return series * int32(int32(power) + 127 << 23).view(float32) if x > float32(-80) else float32(0)
