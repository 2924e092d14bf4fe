"""Prefetches the next chunk in small steps during the sparse products, which leave the memory bus idle."""

import numpy as np

from lvngsl.ops.numba import simd
from lvngsl.ops.numba.compilation import subroutine
from lvngsl.ops.numba.pointers import Pointer, reinterpret, to_address, to_pointer

QUEUE_SIZE = 16
"""The number of floats that a queue takes. It holds the number of bytes that are left, and four addresses."""
_STEP_BYTES = 128


@subroutine
def request_ranges(queue: Pointer, starts: tuple[Pointer, Pointer, Pointer, Pointer], count: int) -> None:
    """Queue ``count`` floats from each of ``starts``. They may be null or out of bounds: a prefetch cannot fault."""
    state = reinterpret(queue, np.int64)
    state[0] = 4 * count
    for index in range(4):
        start = starts[index] if starts[index] else starts[0]  # an unmapped address would cost a page walk each time
        state[index + 1] = to_address(start) + 4 * count


@subroutine(is_inlined=True)
def prefetch_step(queue: Pointer) -> None:
    state = reinterpret(queue, np.int64)
    remaining = state[0]
    if remaining > 0:
        state[0] = remaining - _STEP_BYTES
        for index in range(1, 5):
            simd.prefetch(simd.zeros(32), to_pointer(state[index] - remaining), 0)
