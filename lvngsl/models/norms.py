"""Batch norm and layer norm over the real rows of each replica, each fused with the activation that follows it."""

import torch
from torch import Tensor, nn

from lvngsl import ops
from lvngsl.models import parameters
from lvngsl.ops import normalization


class Norm(nn.Module):
    """``forward(rows, x, is_training, activation)`` returns ``activation(normalised x * weight + bias)``."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(1, 1, width, dtype=torch.float32)), parameters.zeros(width)


class LayerNorm(Norm):
    def forward(self, rows: ops.BatchLayout, x: Tensor, is_training: bool, activation: ops.Activation) -> Tensor:
        return normalization.layer_norm(rows, x, self.weight, self.bias, normalization.EPSILON, activation)


class BatchNorm(Norm):
    mean: Tensor
    variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.register_buffer("mean", torch.zeros_like(self.weight))
        self.register_buffer("variance", torch.ones_like(self.weight))

    def forward(self, rows: ops.BatchLayout, x: Tensor, is_training: bool, activation: ops.Activation) -> Tensor:
        running = self.mean, self.variance
        return normalization.batch_norm(rows, x, self.weight, self.bias, running, is_training, activation)

    def compute_scale_and_shift(self, rows: ops.BatchLayout, x: Tensor, is_training: bool) -> tuple[Tensor, Tensor]:
        running = self.mean, self.variance
        return normalization.compute_scale_and_shift(rows, x, self.weight, self.bias, running, is_training)


def create_norm(name: str | None, width: int) -> Norm | None:
    return {"batch": BatchNorm, "layer": LayerNorm}[name](width) if name in ("batch", "layer") else None
