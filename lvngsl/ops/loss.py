"""Classification loss and predictions, per replica."""

import torch
from torch import Tensor
from torch.nn import functional

from lvngsl.ops.backend import Backend, Primitive
from lvngsl.ops.tensors import check_shape


@Primitive
def cross_entropy(
    backend: Backend, logits: Tensor, targets: Tensor, class_weights: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return each replica's mean loss and number of correct predictions, over the rows whose target is not -1.

    A single logit is that of class 1 against a fixed 0, which makes the loss binary cross-entropy.
    With ``class_weights``, float32 ``[replicas, classes]``, the mean is weighted by each target's class. They are
    constants, and a single logit has two classes. A replica whose total weight is 0 has a loss of 0.
    """
    logits, has_target = _expand_binary_logits(logits), targets >= 0
    losses = functional.cross_entropy(logits.transpose(1, 2), targets, ignore_index=-1, reduction="none")
    weights = has_target
    if class_weights is not None:
        weights = class_weights.detach().gather(1, targets.clamp(min=0)) * has_target
        losses = losses * weights
    totals = weights.sum(1)
    return losses.sum(1) / (totals + (totals == 0)), (logits.argmax(2) == targets).sum(1)


@cross_entropy.register_check
def _check_cross_entropy(
    backend: Backend, logits: Tensor, targets: Tensor, class_weights: Tensor | None = None
) -> None:
    check_shape(logits, *targets.shape)
    shape = len(logits), max(logits.shape[2], 2)
    if class_weights is not None and (class_weights.shape != shape or class_weights.dtype is not torch.float32):
        actual = f"shape {tuple(class_weights.shape)} and {class_weights.dtype}"
        raise TypeError(f"Expected float32 class_weights of shape {shape}; got {actual}.")


def predict_classes(logits: Tensor) -> Tensor:
    return _expand_binary_logits(logits).argmax(2)


def probabilities(logits: Tensor) -> Tensor:
    return _expand_binary_logits(logits).softmax(2)


def _expand_binary_logits(logits: Tensor) -> Tensor:
    return functional.pad(logits, (1, 0)) if logits.shape[2] == 1 else logits
