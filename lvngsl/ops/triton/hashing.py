"""The counter hash of ``ops.hashing`` as Triton device functions. Both give the same bits."""

import triton
import triton.language as tl


@triton.jit
def generate_random_bits(counter, first_key, second_key):
    """All arguments and the result are uint32."""
    x = counter + first_key
    x = (x ^ (x >> 16)) * 0x21F0AAAD
    x = (x ^ (x >> 15) ^ second_key) * 0x735A2D97
    return x ^ (x >> 15)


@triton.jit
def load_site_keys(seeds, steps, site, replica):
    """Return the two uint32 keys of a random site. ``seeds`` and ``steps`` point to int64 ``[replicas]``."""
    seed, counter = tl.load(seeds + replica), (2 * tl.load(steps + replica)).to(tl.uint32)
    low, high, site = seed.to(tl.uint32), (seed >> 32).to(tl.uint32), tl.cast(site, tl.uint32)
    first_key = generate_random_bits(site, generate_random_bits(counter, low, high), low)
    return first_key, generate_random_bits(site, generate_random_bits(counter + 1, low, high), low)
