"""The parts of batch and layer normalisation that read every row. Statistics exclude padding."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from lvngsl.ops.activation import IDENTITY, Activation, fuse_activation
from lvngsl.ops.backend import Primitive
from lvngsl.ops.layout import BatchLayout, get_row_counts
from lvngsl.ops.tensors import check_shape

MOMENTUM, EPSILON = 0.1, 1e-5
"""The defaults of torch's norms."""
MIN_NORM = 1e-12
"""The lower bound of the divisor in ``unit_relu``, as in torch's ``normalize``."""


@Primitive
def moments(rows: BatchLayout, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return each column's mean and population variance, ``[replicas, 1, width]``; 0 for a replica without rows."""
    counts = get_row_counts(rows).view(-1, 1, 1)
    is_real = torch.arange(rows.size, device=x.device).view(1, -1, 1) < counts
    mean = x.where(is_real, 0).sum(1, keepdim=True) / counts.clamp(min=1)
    return mean, (x - mean).where(is_real, 0).square().sum(1, keepdim=True) / counts.clamp(min=1)


@Primitive
def compute_coefficients(
    rows: BatchLayout, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor,
    running: tuple[Tensor, Tensor] | None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """Return batch norm's scale and shift, and update the ``running`` mean and variance, if given.

    A replica with fewer than two rows has no variance, and keeps its running statistics.
    """
    if running:
        counts = get_row_counts(rows).view(-1, 1, 1)
        for old, new in zip(running, (mean.detach(), variance.detach() * counts / (counts - 1)), strict=True):
            old.copy_(torch.where(counts > 1, old + MOMENTUM * (new - old), old))
    scale = weight / (variance + EPSILON).sqrt()
    return scale, bias - mean * scale


def compute_scale_and_shift(
    rows: BatchLayout, x: Tensor, weight: Tensor, bias: Tensor, running: tuple[Tensor, Tensor], is_training: bool
) -> tuple[Tensor, Tensor]:
    """In training, use the moments of ``x``, and update the ``running`` mean and variance. Otherwise use those."""
    if is_training:
        return compute_coefficients(rows, *moments(rows, x), weight, bias, running)
    return compute_coefficients(rows, *running, weight, bias, None)


def batch_norm(
    rows: BatchLayout, x: Tensor, weight: Tensor, bias: Tensor, running: tuple[Tensor, Tensor], is_training: bool,
    activation: Activation = IDENTITY,
) -> Tensor:  # fmt: skip
    """Apply torch's ``BatchNorm1d`` to the real rows of each replica, then ``activation``."""
    return fuse_activation(rows, partial(compute_batch_norm, rows, x, weight, bias, running, is_training), activation)


@Primitive
def compute_batch_norm(
    rows: BatchLayout, x: Tensor, weight: Tensor, bias: Tensor, running: tuple[Tensor, Tensor], is_training: bool,
    activation: Activation,
) -> Tensor:  # fmt: skip
    return scale_shift(rows, x, *compute_scale_and_shift(rows, x, weight, bias, running, is_training), activation)


@Primitive
def unit_relu(rows: BatchLayout, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """Return ``relu(x * scale + shift)``, with each row scaled to unit norm."""
    return functional.normalize(functional.relu(x * scale + shift), dim=2, eps=MIN_NORM)


def scale_shift(
    rows: BatchLayout, x: Tensor, scale: Tensor, shift: Tensor, activation: Activation = IDENTITY
) -> Tensor:
    """Return ``activation(x * scale + shift)``. ``scale`` and ``shift`` are ``[replicas, 1, width]``."""
    return fuse_activation(rows, partial(compute_scale_shift, rows, x, scale, shift), activation)


def layer_norm(
    rows: BatchLayout, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float, activation: Activation = IDENTITY
) -> Tensor:
    """Apply torch's ``LayerNorm``, then ``activation``. ``weight`` and ``bias`` are ``[replicas, 1, width]``."""
    return scale_shift(rows, standardize_rows(rows, x, epsilon), weight, bias, activation)


@Primitive
def compute_scale_shift(rows: BatchLayout, x: Tensor, scale: Tensor, shift: Tensor, activation: Activation) -> Tensor:
    return activation.apply_portable(x * scale + shift)


@Primitive
def standardize_rows(rows: BatchLayout, x: Tensor, epsilon: float) -> Tensor:
    """Return ``(x - mean) / sqrt(variance + epsilon)``, with each row's mean and population variance."""
    return functional.layer_norm(x, x.shape[2:], eps=epsilon)


def _check_rows(rows: BatchLayout, x: Tensor, epsilon: float = 0.0) -> None:
    check_shape(x, len(rows.ids), rows.size)


def _check_scale_shift(
    rows: BatchLayout, x: Tensor, scale: Tensor, shift: Tensor, activation: Activation = IDENTITY
) -> None:
    _check_rows(rows, x)
    check_shape(scale, len(x), 1, x.shape[2])
    check_shape(shift, len(x), 1, x.shape[2])


@compute_coefficients.register_check
def _check_coefficients(
    rows: BatchLayout, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor,
    running: tuple[Tensor, Tensor] | None,
) -> None:  # fmt: skip
    for vectors in mean, variance, weight, bias, *(running or ()):
        check_shape(vectors, len(rows.ids), 1, mean.shape[2])


@compute_batch_norm.register_check
def _check_batch_norm(
    rows: BatchLayout, x: Tensor, weight: Tensor, bias: Tensor, running: tuple[Tensor, Tensor], is_training: bool,
    activation: Activation,
) -> None:  # fmt: skip
    _check_rows(rows, x)
    for vectors in weight, bias, *running:
        check_shape(vectors, len(rows.ids), 1, x.shape[2])


moments.register_check(_check_rows)
standardize_rows.register_check(_check_rows)
unit_relu.register_check(_check_scale_shift)
compute_scale_shift.register_check(_check_scale_shift)
