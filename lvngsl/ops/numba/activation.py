"""Nonlinearity and dropout on consecutive elements of one replica, and their gradient."""

import numpy as np

from lvngsl.ops.activation import Activation
from lvngsl.ops.numba import hashing
from lvngsl.ops.numba.compilation import subroutine
from lvngsl.ops.numba.exponential import compute_exp
from lvngsl.ops.numba.pointers import Pointer

NONE, RELU, ELU = range(3)
EncodedActivation = tuple[int, float, np.ndarray]
"""The nonlinearity's code, the dropout rate, and each replica's hash keys."""

_CODES = {"none": NONE, "relu": RELU, "elu": ELU}
_NO_KEYS = np.empty((0, 2), np.int64)
_ZERO, _ONE = np.float32(0), np.float32(1)


def encode_activation(activation: Activation) -> EncodedActivation:
    nonlinearity, rate, site = activation
    return _CODES[nonlinearity], float(rate), hashing.compute_site_keys(site) if site else _NO_KEYS


@subroutine
def _apply_dropout(
    x: Pointer, count: int, first_element: int, activation: EncodedActivation, replica: int, floor: np.float32
) -> None:
    """Zero the elements that are dropped or at most ``floor``, and scale the others, in place."""
    _, rate, keys = activation
    scale, limit = np.float32(1 / (1 - rate)), np.uint32(np.int64(rate * 2.0**32))
    first_key, second_key = keys[replica, 0] + first_element, keys[replica, 1]
    for i in range(count):
        bits = hashing.generate_random_bits(hashing.add_uint32(i, first_key), 0, second_key)
        is_zero = (bits < limit) | (x[i] <= floor)
        x[i] = _ZERO if is_zero else x[i] * scale


@subroutine
def apply_activation(x: Pointer, count: int, first_element: int, activation: EncodedActivation, replica: int) -> None:
    nonlinearity, rate, _ = activation
    one = np.float32((1 - rate) / (1 - rate))  # without a multiplication by a variable, LLVM emits slow masked stores
    if nonlinearity == ELU:
        for i in range(count):
            x[i] = one * (compute_exp(x[i]) - _ONE if x[i] < 0 else x[i])
    if rate:
        _apply_dropout(x, count, first_element, activation, replica, np.float32(0 if nonlinearity == RELU else -np.inf))
    elif nonlinearity == RELU:
        for i in range(count):
            x[i] = _ZERO if x[i] <= 0 else x[i] * one


@subroutine
def backpropagate_activation(
    grad: Pointer, output: Pointer, count: int, first_element: int, activation: EncodedActivation, replica: int,
    grad_x: Pointer,
) -> None:  # fmt: skip
    nonlinearity, rate, _ = activation
    scale, kept_fraction = np.float32(1 / (1 - rate)), np.float32(1 - rate)
    if nonlinearity == RELU:  # a positive output was neither clipped nor dropped, so no mask is needed
        for i in range(count):
            value = grad[i] * scale
            grad_x[i] = value if output[i] > 0 else _ZERO
        return
    for i in range(count):
        elu_derivative = output[i] * kept_fraction + _ONE
        grad_x[i] = grad[i] * (elu_derivative if (nonlinearity == ELU) & (elu_derivative < 1) else _ONE)
    if rate:
        _apply_dropout(grad_x, count, first_element, activation, replica, np.float32(-np.inf))
