"""Every Triton kernel is launched through ``launch``, so that tests can count, record or compile the launches."""

from typing import Any

import torch
from torch import Tensor


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **options: Any) -> None:
    """Launch on the device of the first tensor, which need not be the current one under ``device=cuda:N``."""
    if all(grid):
        with torch.cuda.device_of(next(argument for argument in arguments if isinstance(argument, Tensor))):
            kernel[grid](*arguments, enable_fp_fusion=True, **options)  # Triton 3.10 changes the default


def count_blocks(size: int, block_size: int) -> int:
    return -(-size // block_size)


def round_block(size: int, minimum: int = 1, maximum: int = 1 << 20) -> int:
    """Round up to a power of two within the limits."""
    return min(max(1 << (size - 1).bit_length(), minimum), maximum)
