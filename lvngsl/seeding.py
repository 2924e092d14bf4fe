"""Independent random streams, so that no sample depends on what else was run."""

import numpy as np
import xxhash


def derive_seed(seed: int, purpose: str, item: int | str) -> int:
    """Return a 63-bit seed for ``purpose`` and ``item``, which is a split's index or a graph's digest."""
    return xxhash.xxh3_64_intdigest(f"{seed}/{purpose}/{item}".encode()) >> 1


def create_stream(seed: int, purpose: str, item: int | str) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, purpose, item))
