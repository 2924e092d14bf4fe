"""Makes ``ops.hashing`` callable in kernels.

Call it as ``hashing.generate_random_bits`` through this module, so that an edit here invalidates the caller's cache.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from lvngsl.ops import hashing
from lvngsl.ops.activation import RandomSite
from lvngsl.ops.numba.compilation import kernel, subroutine

# Numba widens all integer arithmetic to 64 bits, which would make the vectorised hash twice as slow.
_UINT32_SIGNATURE = types.uint32(types.uint32, types.uint32)


@type_callable(hashing.xorshift)
@type_callable(hashing.multiply)
def _type_as_uint32(_: Any) -> Any:
    return lambda x, operand: _UINT32_SIGNATURE


lower_builtin(hashing.xorshift, *_UINT32_SIGNATURE.args)(
    lambda context, builder, signature, args: builder.xor(args[0], builder.lshr(*args))
)
lower_builtin(hashing.multiply, *_UINT32_SIGNATURE.args)(lambda context, builder, signature, args: builder.mul(*args))


@intrinsic
def add_uint32(_: Any, left: Any, right: Any) -> Any:
    return _UINT32_SIGNATURE, lambda context, builder, signature, args: builder.add(*args)


generate_random_bits = subroutine(hashing.generate_random_bits, is_inlined=True)
to_open_uniform = subroutine(hashing.to_open_uniform, is_inlined=True)
_compute_site_key = subroutine(hashing.compute_site_key)


def compute_site_keys(site: RandomSite) -> np.ndarray:
    """Return the ``[replicas, 2]`` keys of the hash."""
    keys = np.empty((len(site.seeds), 2), np.int64)
    _compute_site_keys(site.seeds.numpy(force=True), site.steps.numpy(force=True), site.number, keys)
    return keys


@kernel
def _compute_site_keys(seeds: np.ndarray, steps: np.ndarray, site: int, keys: np.ndarray) -> None:
    for replica in range(len(seeds)):
        for key_index in range(2):
            keys[replica, key_index] = _compute_site_key(seeds[replica], steps[replica], site, key_index)
