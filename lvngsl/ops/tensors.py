"""Shape checks and metadata of batch tensors."""

from typing import Any, Literal

import torch
from torch import Tensor

MetadataKey = Literal["feature_store", "is_relu_output"]
"""``feature_store`` lets ``propagate`` aggregate input features once per dataset. ``is_relu_output`` lets the Numba
backend skip zeros in a matrix product. Any other torch operator returns a tensor without metadata."""


def check_shape(tensor: Tensor, *leading_sizes: int) -> None:
    if tensor.ndim != 3 or tensor.shape[: len(leading_sizes)] != leading_sizes or tensor.dtype is not torch.float32:
        actual = f"shape {tuple(tensor.shape)} and {tensor.dtype}"
        raise TypeError(f"Expected a 3-d float32 tensor whose shape starts with {leading_sizes}; got {actual}.")


def set_tensor_metadata(tensor: Tensor, key: MetadataKey, value: Any) -> Tensor:
    setattr(tensor, key, (tensor._version, value))
    return tensor


def get_tensor_metadata(tensor: Tensor, key: MetadataKey) -> Any:
    """Return None if ``key`` was not set, or if ``tensor`` has been modified in place since."""
    version, value = getattr(tensor, key, (-1, None))
    return value if version == tensor._version else None
