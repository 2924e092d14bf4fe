"""The validation measurements by which ``report/learning.py`` compares a model with a constant prediction."""

import math

import numpy as np
import torch
from torch import Tensor

from lvngsl.models.objective import Objective
from lvngsl.ops.loss import predict_classes
from lvngsl.seeding import create_stream
from lvngsl.training.evaluation import Evaluation

_RESAMPLE_COUNT, _MAX_RESAMPLE_SIZE = 50, 1000


def measure_validation(
    metric: str, train_targets: np.ndarray, evaluation: Evaluation, curve: list[float]
) -> dict[str, float]:
    """Return scores under ``metric``, for a stack of one. ``curve`` holds the validation score of each epoch.

    ``val_constant_score`` is that of the constant chosen from ``train_targets``. An untrained model may predict any
    constant, and the choice of the epoch then favours the best one, whose score is ``val_best_constant_score``.
    ``val_shuffled_score`` is what the model's predictions score when they are assigned to random items.
    """
    targets, logits = select_scored_items(evaluation)
    objective, val_targets = evaluation.objective, targets.cpu().numpy()
    return {
        "val_constant_score": compute_constant_score(objective, metric, train_targets, val_targets),
        "val_best_constant_score": compute_constant_score(objective, metric, val_targets, val_targets),
        "val_shuffled_score": estimate_shuffled_score(objective, metric, targets, logits),
        "val_median_score": float(np.median(curve[len(curve) // 2 :])),
        "val_standard_error": estimate_standard_error(objective, metric, targets, logits),
    }


def select_scored_items(evaluation: Evaluation) -> tuple[Tensor, Tensor]:
    """Return the targets and logits of a stack of one, without the replica axis and the items that have no target."""
    (targets,), (logits,) = evaluation.concatenate()
    is_scored = ~targets.isnan().all(1) if targets.is_floating_point() else targets >= 0
    return targets[is_scored], logits[is_scored]


def compute_constant_score(objective: Objective, metric: str, fitted_targets: np.ndarray, targets: np.ndarray) -> float:
    """Return the score on ``targets`` of the constant prediction that is best on ``fitted_targets``."""
    if metric in ("mae", "rmse"):
        fitted, power = np.ma.masked_invalid(fitted_targets.astype(float)), 1 if metric == "mae" else 2
        constants = np.ma.median(fitted, axis=0) if metric == "mae" else fitted.mean(axis=0)
        errors = abs(np.ma.masked_invalid(targets) - constants.filled(0))
        return float(((errors**power).mean(axis=0) ** (1 / power)).mean())
    logits = torch.zeros(1, len(targets), objective.output_width)  # For ROC AUC and AP all constants are equivalent.
    if fitted_targets.ndim == 1:
        majority_class = int(np.bincount(fitted_targets).argmax())
        if objective.output_width == 1:
            logits += 2 * majority_class - 1
        else:
            logits[:, :, majority_class] = 1
    return _compute_scores(objective, metric, torch.as_tensor(targets)[None], logits).item()


def estimate_standard_error(objective: Objective, metric: str, targets: Tensor, logits: Tensor) -> float:
    """Return the bootstrap standard error of the score. A large set has smaller resamples, and a rescaled error."""
    resamples = _draw_resamples(targets)
    scores = _compute_scores(objective, metric, targets[resamples], logits[resamples])
    scores = scores[scores.isfinite()]
    return scores.std().item() * math.sqrt(resamples.shape[1] / len(targets)) if len(scores) > 1 else math.nan


def estimate_shuffled_score(objective: Objective, metric: str, targets: Tensor, logits: Tensor) -> float:
    resamples = _draw_resamples(targets)
    return _compute_scores(objective, metric, targets[resamples], logits[resamples.roll(1, 0)]).nanmean().item()


def _draw_resamples(targets: Tensor) -> Tensor:
    """Return ``[resamples, items]`` indices into ``targets``, drawn with replacement."""
    shape = _RESAMPLE_COUNT, min(len(targets), _MAX_RESAMPLE_SIZE)
    return torch.as_tensor(create_stream(0, "bootstrap", 0).integers(len(targets), size=shape), device=targets.device)


def _compute_scores(objective: Objective, metric: str, targets: Tensor, logits: Tensor) -> Tensor:
    if metric == "accuracy":
        return 100 * (predict_classes(logits) == targets).double().mean(1)
    return objective.compute_metric(metric, targets, logits)
