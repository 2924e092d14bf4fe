"""Cross-entropy, its gradient and the number of correct predictions, in one kernel."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lvngsl.ops.backend import Backend
from lvngsl.ops.loss import cross_entropy
from lvngsl.ops.numba.buffers import allocate_buffer, to_numpy
from lvngsl.ops.numba.compilation import kernel
from lvngsl.ops.numba.pointers import fill_zeros, to_pointer

_ZERO = np.float32(0)
_NO_WEIGHTS = np.empty((0, 0), np.float32)


@cross_entropy.override("numba")
def _cross_entropy(
    backend: Backend, logits: Tensor, targets: Tensor, class_weights: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    weights = _NO_WEIGHTS if class_weights is None else to_numpy(class_weights)
    return _CrossEntropy.apply(logits, targets.numpy(), weights)


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: np.ndarray, class_weights: np.ndarray) -> tuple[Tensor, Tensor]:
        ctx.gradient, gradient = allocate_buffer(*logits.shape)
        losses, correct_counts = np.empty(len(targets), np.float32), np.empty(len(targets), np.int64)
        if not _compute_cross_entropy(to_numpy(logits), targets, class_weights, gradient, losses, correct_counts):
            raise ValueError(f"The network returns {logits.shape[2]} logit(s), fewer logits than there are classes.")
        return torch.from_numpy(losses), torch.from_numpy(correct_counts)

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor, None, None]:
        return ctx.gradient * grad.view(-1, 1, 1), None, None


@kernel
def _compute_cross_entropy(
    logits: np.ndarray, targets: np.ndarray, class_weights: np.ndarray, gradient: np.ndarray, losses: np.ndarray,
    correct_counts: np.ndarray,
) -> bool:  # fmt: skip
    """Return False if a target has no logit. A single logit is that of class 1, against 0 for class 0."""
    replica_count, size, width = logits.shape
    first_label = 1 if width == 1 else 0
    fill_zeros(to_pointer(gradient), gradient.size)
    for replica in range(replica_count):
        weights = to_pointer(class_weights) + replica * class_weights.shape[1]
        total_weight, loss, correct_count = 0.0, 0.0, 0
        for row in range(size):
            target = targets[replica, row]
            if target >= width + first_label:
                return False
            if target >= 0:
                total_weight += weights[target] if weights else 1.0
        total_weight += total_weight == 0
        for row in range(size):
            target, start = targets[replica, row], (replica * size + row) * width - first_label
            if target < 0:
                continue
            scores, errors = to_pointer(logits) + start, to_pointer(gradient) + start
            predicted, maximum = 0, _ZERO if first_label else scores[0]
            for label in range(1, width + first_label):
                if scores[label] > maximum:
                    predicted, maximum = label, scores[label]
            total = np.float64(math.exp(-maximum)) if first_label else 0.0
            for label in range(first_label, width + first_label):
                errors[label] = math.exp(scores[label] - maximum)
                total += errors[label]
            weight = weights[target] if weights else 1.0
            for label in range(first_label, width + first_label):
                errors[label] = weight * (errors[label] / total - (label == target)) / total_weight
            loss += weight * (math.log(total) + maximum - (scores[target] if target >= first_label else _ZERO))
            correct_count += predicted == target
        losses[replica], correct_counts[replica] = loss / total_weight, correct_count
    return True
