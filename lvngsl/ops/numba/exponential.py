"""A float32 exponential that LLVM can vectorise, which it cannot do with ``math.exp``."""

import math

import numpy as np

from lvngsl.ops.numba.compilation import subroutine

_LOG2_E, _MIN_EXPONENT, _HALF = np.float32(math.log2(math.e)), np.float32(-126), np.float32(0.5)
_C0, _C1, _C2, _C3, _C4, _C5, _C6 = (np.float32(math.log(2) ** k / math.factorial(k)) for k in range(7))


@subroutine(is_inlined=True)
def compute_exp(x: np.float32) -> np.float32:
    """Return ``exp(x)`` for ``x <= 0``, with an absolute error below 2e-7. NaN and -inf give about 1e-38."""
    exponent = x * _LOG2_E
    exponent = exponent if exponent > _MIN_EXPONENT else _MIN_EXPONENT
    whole = np.floor(exponent + _HALF)
    y = exponent - whole
    fraction_power = _C0 + y * (_C1 + y * (_C2 + y * (_C3 + y * (_C4 + y * (_C5 + y * _C6)))))
    return fraction_power * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
