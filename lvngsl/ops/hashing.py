"""The counter hash behind all dropout masks and noise. It runs on int64 tensors, and Numba compiles the same code."""

from typing import Any


def xorshift(x: Any, shift: int) -> Any:
    x = x & 0xFFFFFFFF
    return x ^ (x >> shift)


def multiply(x: Any, factor: int) -> Any:
    return x * factor


def generate_random_bits(counter: Any, first_key: Any, second_key: Any) -> Any:
    """Apply two rounds of a 32-bit xorshift-multiply hash. The multipliers are below 2^31, so int64 cannot overflow."""
    x = multiply(xorshift(counter + first_key, 16), 0x21F0AAAD)
    x = multiply(xorshift(x, 15) ^ second_key, 0x735A2D97)
    return xorshift(x, 15)


def compute_site_key(seed: Any, step: Any, site: int, key_index: int) -> Any:
    return generate_random_bits(site, generate_random_bits(2 * step + key_index, seed, seed >> 32), seed)


def to_open_uniform(bits: Any) -> Any:
    """Map 32 random bits to the open interval (0, 1)."""
    return (bits + 0.5) * 2.0**-32
