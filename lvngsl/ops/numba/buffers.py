"""Memory for kernels, and the conversion of tensors to the arrays and addresses that kernels take."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.numba.pointers import Address

EMPTY_ARRAY = np.empty((0, 0, 0), np.float32)
_LARGE_BUFFER_SIZE = 1 << 18
_CACHE_LINE_BYTES = 64
_workspace = torch.empty(0)


def to_numpy(tensor: Tensor | None) -> np.ndarray:
    """Return a contiguous array. None becomes ``EMPTY_ARRAY``, so that one compiled kernel serves both cases."""
    return EMPTY_ARRAY if tensor is None else tensor.contiguous().numpy(force=True)


def get_addresses(tensors: Sequence[Tensor | None]) -> tuple[Address, ...]:
    """The tensors must be contiguous, and the caller must keep them alive. None gives the null address."""
    return tuple([0 if tensor is None else tensor.data_ptr() for tensor in tensors])


def allocate_tensor(*shape: int) -> Tensor:
    """Return uninitialised, cache-line-aligned float32 memory."""
    size = math.prod(shape)
    if size < _LARGE_BUFFER_SIZE:
        return torch.empty(shape, dtype=torch.float32)
    # torch uses glibc's aligned allocation, which requests more than it later frees and so cannot reuse freed blocks.
    memory = np.empty(4 * size + _CACHE_LINE_BYTES, np.uint8)
    return torch.from_numpy(np.ndarray(shape, np.float32, memory, -memory.ctypes.data % _CACHE_LINE_BYTES))


def allocate_buffer(*shape: int) -> tuple[Tensor, np.ndarray]:
    """Return ``allocate_tensor``'s result, and an array that shares its memory."""
    tensor = allocate_tensor(*shape)
    return tensor, tensor.numpy()


def get_workspace(size: int) -> Tensor:
    """Return scratch memory for one kernel call. Kernels hold the GIL, so all of them share it, and it stays cached."""
    global _workspace
    workspace = _workspace
    if workspace.numel() < size:
        workspace = _workspace = allocate_tensor(size)
    return workspace
