"""A branch-free argsort of a short row of scores, by a bitonic network in vector registers.

A sort key is a score's bit pattern, compared as an integer, whose lowest bits hold the complement of the column.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lvngsl.ops.numba.compilation import kernel

_BLOCK = 64
_LANES = range(_BLOCK)
_KEYS = ir.VectorType(cgutils.int32_t, _BLOCK)
_MAX_INSERTION_WIDTH = 8
"""Up to this width, insertion sort is faster."""


def _shuffle(builder: Any, first: Any, second: Any, mask: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(_KEYS, list(mask)))


def _compute_max_min(builder: Any, left: Any, right: Any) -> tuple[Any, Any]:
    is_greater = builder.icmp_signed(">", left, right)
    return builder.select(is_greater, left, right), builder.select(is_greater, right, left)


def _apply_network(builder: Any, keys: Any, distances: Sequence[int], lane_indices: Sequence[int]) -> Any:
    """Compare index i with ``i ^ distance`` at each stage. Until the end, lane l holds index ``lane_indices[l]``."""
    for distance in distances:
        partners = _shuffle(builder, keys, keys, [lane_indices.index(index ^ distance) for index in lane_indices])
        mask = [lane + _BLOCK * (index > index ^ distance) for lane, index in enumerate(lane_indices)]
        keys = _shuffle(builder, *_compute_max_min(builder, keys, partners), mask)
    return _shuffle(builder, keys, keys, [lane_indices.index(index) for index in _LANES])


def _get_block_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _KEYS.as_pointer())


def _create_block_intrinsic(distances: Sequence[int], lane_indices: Sequence[int]) -> Any:
    @intrinsic
    def apply(_: Any, keys: Any, start: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            block = _get_block_pointer(context, builder, keys, *args)
            ordered = _apply_network(builder, builder.load(block, align=4), distances, lane_indices)
            builder.store(ordered, block, align=4)

        return types.void(keys, types.int64), generate

    return apply


def _list_halvings(distance: int) -> list[int]:
    return [distance >> shift for shift in range(distance.bit_length())]


# Nearby indices are compared most often, so they are in different registers, where a stage needs no shuffle.
_sort_block = _create_block_intrinsic(
    [distance for run in (2, 4, 8, 16, 32, 64) for distance in (run - 1, *_list_halvings(run // 4))],
    [lane % 8 * 8 + lane // 8 for lane in _LANES],
)
_merge_block = _create_block_intrinsic(_list_halvings(_BLOCK // 2), _LANES)


@intrinsic(prefer_literal=True)
def _compare_exchange(_: Any, keys: Any, first_start: Any, second_start: Any, is_mirrored: Any) -> Any:
    """Store the greater key of each pair in the block at ``first_start``."""
    order = _LANES[::-1] if is_mirrored.literal_value else _LANES

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first, second = (_get_block_pointer(context, builder, keys, args[0], start) for start in args[1:3])
        second_keys = builder.load(second, align=4)
        first_keys = builder.load(first, align=4)
        greater, lesser = _compute_max_min(builder, first_keys, _shuffle(builder, second_keys, second_keys, order))
        builder.store(greater, first, align=4)
        builder.store(_shuffle(builder, lesser, lesser, order), second, align=4)

    return types.void(keys, types.int64, types.int64, is_mirrored), generate


@kernel
def allocate_sort_buffer(width: int) -> np.ndarray:
    size = _BLOCK
    while size < width:
        size *= 2
    return np.zeros(size, np.int32)


@kernel
def argsort_descending(scores: np.ndarray, order: np.ndarray) -> None:
    """Write the columns in descending order of score to the start of ``order``. The lower column wins a tie.

    ``scores`` holds the int32 bit patterns of non-negative floats. ``order`` comes from ``allocate_sort_buffer``.
    """
    width, low_bits = len(scores), np.int32(len(order) - 1)
    if width <= _MAX_INSERTION_WIDTH:
        for column in range(width):
            order[column] = column
        _insertion_sort(scores, order)
        return
    for column in range(width):  # round up, so that only 0 has no high bits
        order[column] = ((scores[column] + low_bits) | low_bits) ^ column
    for column in range(width, len(order)):
        order[np.uintp(column)] = -1
    _sort_keys(order)
    is_ambiguous, successors = False, order[1:]
    for index in range(width - 1):
        is_ambiguous |= (np.int32(order[index] ^ successors[index]) <= low_bits) & (order[index] > low_bits)
    for index in range(width):
        order[index] = ~order[index] & low_bits
    if is_ambiguous:  # two scores differ only in the bits that the column replaced
        _insertion_sort(scores, order)


@kernel
def _sort_keys(keys: np.ndarray) -> None:
    for start in range(0, len(keys), _BLOCK):
        _sort_block(keys, start)
    run = _BLOCK
    while run < len(keys):
        for start in range(0, len(keys), _BLOCK):
            if not start & run:
                _compare_exchange(keys, start, start ^ (2 * run - _BLOCK), True)
        distance = run // 2
        while distance >= _BLOCK:
            for start in range(0, len(keys), _BLOCK):
                if not start & distance:
                    _compare_exchange(keys, start, start + distance, False)
            distance //= 2
        for start in range(0, len(keys), _BLOCK):
            _merge_block(keys, start)
        run *= 2


@kernel
def _insertion_sort(scores: np.ndarray, order: np.ndarray) -> None:
    for end in range(1, len(scores)):
        column, index = order[end], end
        while index and scores[order[index - 1]] < scores[column]:
            order[index], index = order[index - 1], index - 1
        order[index] = column
