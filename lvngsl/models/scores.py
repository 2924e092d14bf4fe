"""The metrics besides accuracy, as float64 ``[replicas]``. They read nothing back from the device.

Unless a docstring says otherwise, ``targets`` and the predictions are ``[replicas, items, columns]``, and a target of
NaN is not scored. A metric is computed for each column, and averaged over the columns for which it is defined.
"""

import torch
from torch import Tensor

from lvngsl.ops.loss import predict_classes


def compute_macro_f1(targets: Tensor, logits: Tensor) -> Tensor:
    """The mean F1, in percent, of the classes that occur among the predictions or ``targets``.

    ``targets`` is ``[replicas, items]``: class indices, with -1 for an item that is not scored.
    """
    classes = torch.arange(max(logits.shape[2], 2), device=logits.device)[:, None]
    is_target = targets[:, None] == classes
    is_predicted = predict_classes(logits).where(targets >= 0, -1)[:, None] == classes
    sizes = (is_target.sum(2) + is_predicted.sum(2)).double()
    return 100 * (2 * (is_target & is_predicted).sum(2) / sizes).nanmean(1)


def binarize_classes(targets: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Convert class indices and logits to the targets and scores of each class against the rest.

    A single logit is that of class 1 of two.
    """
    is_binary, targets = logits.shape[2] == 1, targets[:, :, None]
    is_positive = targets == torch.arange(logits.shape[2], device=logits.device) + int(is_binary)
    # Probabilities would round to 0, and tie.
    return is_positive.float().where(targets >= 0, torch.nan), logits if is_binary else logits.double().log_softmax(2)


def compute_roc_auc(targets: Tensor, scores: Tensor) -> Tensor:
    """In percent. It is undefined for a column without a positive or without a negative."""
    is_positive, is_negative, columns = _transpose(targets == 1, targets == 0, scores)
    negatives = columns.where(is_negative, torch.inf).sort(2).values
    # A tie counts half.
    below = torch.searchsorted(negatives, columns) + torch.searchsorted(negatives, columns, right=True)
    areas = (below * is_positive).sum(2).double() / (2 * is_positive.sum(2) * is_negative.sum(2))
    return _average_columns(100 * areas, targets, scores)


def compute_average_precision(targets: Tensor, scores: Tensor) -> Tensor:
    """In percent, without interpolation. It is undefined for a column without a positive or without a negative."""
    is_positive, is_negative, negated = _transpose(targets == 1, targets == 0, -scores)
    true_positives, false_positives = (
        torch.searchsorted(negated.where(mask, torch.inf).sort(2).values, negated, right=True)
        for mask in (is_positive, is_negative)
    )
    precisions = (true_positives.double() / (true_positives + false_positives)).where(is_positive, 0)
    averages = (precisions.sum(2) / is_positive.sum(2)).where(is_negative.any(2), torch.nan)
    return _average_columns(100 * averages, targets, scores)


def compute_mae(targets: Tensor, predictions: Tensor) -> Tensor:
    return _average_columns((predictions.double() - targets).abs().nanmean(1), targets, predictions)


def compute_rmse(targets: Tensor, predictions: Tensor) -> Tensor:
    return _average_columns((predictions.double() - targets).square().nanmean(1).sqrt(), targets, predictions)


def _transpose(*tensors: Tensor) -> list[Tensor]:
    """``searchsorted`` needs the items along a contiguous last axis."""
    return [tensor.mT.contiguous() for tensor in tensors]


def _average_columns(values: Tensor, targets: Tensor, predictions: Tensor) -> Tensor:
    """The mean is NaN for a replica with a scored prediction that is not finite."""
    is_finite = (predictions.isfinite() | targets.isnan()).flatten(1).all(1)
    return values.nanmean(1).where(is_finite, torch.nan)


RANKING_METRICS = {"roc_auc": compute_roc_auc, "ap": compute_average_precision}
ERROR_METRICS = {"mae": compute_mae, "rmse": compute_rmse}
