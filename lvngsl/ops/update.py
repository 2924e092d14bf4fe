"""In-place updates of the replicas that a mask selects: optimiser steps, and copies of the best weights."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.backend import Backend, Primitive

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
_CLIP_EPSILON = 1e-6


class TensorGroups:
    """Groups of tensors of one shape, such as a parameter and its moments, viewed as ``[replicas, elements]``."""

    def __init__(self, backend: Backend, replicas: int, tensors: Sequence[Sequence[Tensor]]) -> None:
        self.backend, self.replica_count = backend, replicas
        self.tensors = [[tensor.view(replicas, -1) for tensor in group] for group in tensors]

    @cached_property
    def arrays(self) -> list[list[np.ndarray]]:
        return [[tensor.numpy() for tensor in group] for group in self.tensors]


class StepSettings(NamedTuple):
    """One value per replica, on the device."""

    mask: Tensor
    """Whether the replica takes this step. The others are left unchanged, even if their gradient is NaN."""
    steps: Tensor
    """The number of steps, including this one."""
    lr: Tensor
    weight_decay: Tensor
    """Coupled L2, except in AdamW."""


@Primitive
def adam(groups: TensorGroups, gradients: Sequence[Tensor], settings: StepSettings, is_decoupled: bool = False) -> None:
    """Each group holds a parameter and its two moments. ``is_decoupled`` selects AdamW."""
    mask = settings.mask[:, None]
    factors = (*compute_adam_factors(settings.lr, settings.steps.double()), settings.weight_decay)
    step_size, correction, decay = torch.stack(factors).float()[:, :, None]
    for (parameter, exp_avg, exp_avg_sq), gradient in zip(groups.tensors, gradients, strict=True):
        gradient = gradient.reshape_as(parameter)
        if is_decoupled:
            parameter *= torch.where(mask, 1 - settings.lr[:, None] * decay, 1).float()
        else:
            gradient = gradient.addcmul(parameter, decay)
        torch.where(mask, exp_avg.lerp(gradient, 1 - BETA1), exp_avg, out=exp_avg)
        torch.where(mask, exp_avg_sq.lerp(gradient.square(), 1 - BETA2), exp_avg_sq, out=exp_avg_sq)
        parameter -= torch.where(mask, step_size * exp_avg / (exp_avg_sq.sqrt() * correction + EPSILON), 0)


@Primitive
def sgd(groups: TensorGroups, gradients: Sequence[Tensor], settings: StepSettings, momentum: float) -> None:
    """Each group holds a parameter and its velocity."""
    mask = settings.mask[:, None]
    step_size, decay = settings.lr.float()[:, None], settings.weight_decay.float()[:, None]
    for (parameter, velocity), gradient in zip(groups.tensors, gradients, strict=True):
        # Separate products and sums round identically in every SIMD lane.
        gradient = gradient.reshape_as(parameter) + parameter * decay
        torch.where(mask, velocity * momentum + gradient, velocity, out=velocity)
        parameter -= torch.where(mask, step_size * velocity, 0)


@Primitive
def copy_selected(groups: TensorGroups, mask: Tensor) -> None:
    """Each group holds a source and a destination."""
    for source, destination in groups.tensors:
        torch.where(mask[:, None], source, destination, out=destination)


def clip_gradients(groups: TensorGroups, gradients: Sequence[Tensor], max_norm: float) -> Sequence[Tensor]:
    """Return ``gradients`` with each replica's total norm limited to ``max_norm``, as by ``clip_grad_norm_``."""
    matrices = [gradient.reshape(groups.replica_count, -1) for gradient in gradients]
    factors = (max_norm / (compute_total_norms(groups.backend, matrices) + _CLIP_EPSILON)).clamp(max=1)[:, None]
    return [(matrix * factors).view_as(gradient) for matrix, gradient in zip(matrices, gradients, strict=True)]


@Primitive
def compute_total_norms(backend: Backend, matrices: Sequence[Tensor]) -> Tensor:
    """Return each replica's Euclidean norm over all ``matrices``, which are ``[replicas, elements]``."""
    return torch.linalg.vector_norm(torch.cat(tuple(matrices), dim=1), dim=1)


def compute_adam_factors(lr: Any, steps: Any) -> tuple[Any, Any]:
    """Return the bias-corrected step size and the correction of the second moment's root, for arrays or tensors."""
    steps = steps.clip(min=1)
    return lr / (1 - BETA1**steps), (1 - BETA2**steps) ** -0.5
