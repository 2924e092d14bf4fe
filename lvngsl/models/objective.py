"""Objectives, which define the network's output width, the loss and the metrics of a task."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from lvngsl import ops
from lvngsl.metrics import OBJECTIVE_METRICS, ObjectiveName
from lvngsl.models import scores
from lvngsl.models.batch import LabeledBatch


class Objective(ABC):
    name: ClassVar[ObjectiveName]

    @property
    @abstractmethod
    def output_width(self) -> int: ...

    @abstractmethod
    def compute_loss(
        self, logits: Tensor, labeled: LabeledBatch, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return each replica's mean loss, and its number of correct predictions, which is 0 without an accuracy.

        ``weights`` are the class weights of ``Classification``.
        """

    @abstractmethod
    def compute_predictions(self, logits: Tensor) -> Tensor:
        """Return the probabilities or, under regression, the predicted values."""

    @abstractmethod
    def compute_metric(self, name: str, targets: Tensor, logits: Tensor) -> Tensor: ...

    @property
    def has_accuracy(self) -> bool:
        return "accuracy" in OBJECTIVE_METRICS[self.name]

    @property
    def metric_names(self) -> list[str]:
        """The metrics besides accuracy, which ``compute_loss`` provides."""
        return [name for name in OBJECTIVE_METRICS[self.name] if name != "accuracy"]

    def fit_targets(self, backend: ops.Backend, train_targets: Sequence[np.ndarray]) -> Self:
        """Return the objective of a stack whose replicas have these training targets."""
        return self


@dataclass(frozen=True)
class Classification(Objective):
    """Cross-entropy. A target is a class index, or -1 for an item that is not scored."""

    class_count: int

    name = "classification"

    @property
    def output_width(self) -> int:
        """Two classes share one logit."""
        return 1 if self.class_count == 2 else self.class_count

    def compute_loss(
        self, logits: Tensor, labeled: LabeledBatch, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        return ops.cross_entropy(labeled.batch.inputs.backend, logits, labeled.targets, weights)

    def compute_balanced_weights(self, labels: np.ndarray) -> np.ndarray:
        """Return weights under which each class among ``labels`` contributes equally to the loss."""
        return len(labels) / self.class_count / np.bincount(labels, minlength=self.class_count).clip(min=1)

    def compute_predictions(self, logits: Tensor) -> Tensor:
        return ops.probabilities(logits)

    def compute_metric(self, name: str, targets: Tensor, logits: Tensor) -> Tensor:
        if name == "macro_f1":
            return scores.compute_macro_f1(targets, logits)
        return scores.RANKING_METRICS[name](*scores.binarize_classes(targets, logits))


class OneVersusRest(Classification):
    """Binary cross-entropy of each class against the rest, averaged over the classes."""

    def compute_loss(
        self, logits: Tensor, labeled: LabeledBatch, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        if self.output_width == 1:
            return super().compute_loss(logits, labeled)
        targets = labeled.targets[:, :, None]
        one_hot = torch.where(targets < 0, targets, targets == torch.arange(logits.shape[2], device=logits.device))
        losses = _compute_binary_loss(labeled.batch.inputs.backend, logits, one_hot)
        return losses, super().compute_loss(logits.detach(), labeled)[1]


@dataclass(frozen=True)
class MultiLabel(Objective):
    """Binary cross-entropy, averaged over the labelled entries. A target is 0, 1, or NaN if it is missing."""

    label_count: int

    name = "multilabel"

    @property
    def output_width(self) -> int:
        return self.label_count

    def compute_loss(
        self, logits: Tensor, labeled: LabeledBatch, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        losses = _compute_binary_loss(labeled.batch.inputs.backend, logits, labeled.targets.nan_to_num(-1).long())
        return losses, torch.zeros_like(labeled.counts)

    def compute_predictions(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def compute_metric(self, name: str, targets: Tensor, logits: Tensor) -> Tensor:
        return scores.RANKING_METRICS[name](targets, logits)


@dataclass(frozen=True)
class Regression(Objective):
    """The squared or absolute error, averaged over the labelled entries. A missing target is NaN.

    The network predicts standardised targets, so that its initial weights and learning rate suit any unit. Each replica
    takes the mean and the standard deviation from its own training set.
    """

    target_count: int
    uses_absolute_error: bool = False
    means: Tensor | float = 0.0
    deviations: Tensor | float = 1.0

    name = "regression"

    @property
    def output_width(self) -> int:
        return self.target_count

    def fit_targets(self, backend: ops.Backend, train_targets: Sequence[np.ndarray]) -> Self:
        columns = [np.ma.masked_invalid(targets.astype(np.float64)) for targets in train_targets]
        means = np.array([column.mean(axis=0).filled(0) for column in columns], np.float32)[:, None]
        deviations = np.array([column.std(axis=0).filled(0) for column in columns], np.float32)[:, None]
        deviations[deviations == 0] = 1
        return dataclasses.replace(self, means=backend.tensor(means), deviations=backend.tensor(deviations))

    def compute_loss(
        self, logits: Tensor, labeled: LabeledBatch, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        errors = (logits - (labeled.targets - self.means) / self.deviations).masked_fill(labeled.targets.isnan(), 0)
        losses = (errors.abs() if self.uses_absolute_error else errors.square()).sum((1, 2), dtype=torch.float64)
        return (losses / labeled.counts.clamp(min=1)).float(), torch.zeros_like(labeled.counts)

    def compute_predictions(self, logits: Tensor) -> Tensor:
        return logits * self.deviations + self.means

    def compute_metric(self, name: str, targets: Tensor, logits: Tensor) -> Tensor:
        return scores.ERROR_METRICS[name](targets, self.compute_predictions(logits))


def count_ranked_columns(targets: np.ndarray) -> int:
    """Return the number of columns of ``targets`` with two distinct values, for which ROC AUC and AP are defined."""
    return int(np.count_nonzero(np.fmax.reduce(targets) > np.fmin.reduce(targets)))


def _compute_binary_loss(backend: ops.Backend, logits: Tensor, targets: Tensor) -> Tensor:
    """Return each replica's mean binary cross-entropy over the entries of ``targets`` that are not -1."""
    return ops.cross_entropy(backend, logits.flatten(1)[:, :, None], targets.flatten(1))[0]
