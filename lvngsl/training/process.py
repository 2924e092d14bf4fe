"""Process settings under which the kernels are fast and repeatable."""

import ctypes
import functools
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  (the BLAS that Numba calls must be loaded to be limited)
import torch
from threadpoolctl import ThreadpoolController

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_DEFAULT_MMAP_MAX = 65536
_RESERVED_HEAP_BYTES = 1 << 27


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Use one thread, as the cores train separate splits. Also flush denormals, which decayed weights reach."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with _thread_pools().limit(limits=1):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


_thread_pools = functools.cache(ThreadpoolController)


@contextmanager
def configure_training_process() -> Iterator[None]:
    with limit_to_one_thread(), _retain_freed_memory():
        yield


@contextmanager
def _retain_freed_memory() -> Iterator[None]:
    """By default glibc returns each step's buffers to the system, so the next step pays for page faults."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
    # NumPy asks for huge pages for a large array. Later buffers reuse its address range, and so miss the TLB less.
    with suppress(MemoryError):
        np.empty(_RESERVED_HEAP_BYTES, np.uint8)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_MAX, _DEFAULT_MMAP_MAX)
        libc.malloc_trim(0)
