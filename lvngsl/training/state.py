"""The counters of a stack on the device, and early stopping as a branch-free update of them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_type_hints

import numpy as np
import torch
from torch import Tensor

from lvngsl.jit import read_wall_time
from lvngsl.metrics import METRICS
from lvngsl.ops import Backend
from lvngsl.training.history import History
from lvngsl.training.schedules import SCHEDULES, ScheduleState
from lvngsl.training.settings import Training

_HISTORY_TYPES = get_type_hints(History)


class _Counters(NamedTuple):
    """Attributes of ``History``, each as a ``[replicas]`` array."""

    epochs: Any
    best_epoch: Any
    best_accuracy: Any
    best_val_score: Any
    best_val_loss: Any
    improvement_threshold: Any
    epochs_without_improvement: Any
    diverged: Any
    finished: Any


_FIELDS = (*_Counters._fields, *ScheduleState._fields)
"""The rows of the tensor of counters."""


def _unpack_counters(rows: Any) -> tuple[_Counters, ScheduleState]:
    return _Counters(*rows[: len(_Counters._fields)]), ScheduleState(*rows[len(_Counters._fields) :])


class TrainingState:
    """All tensors are updated in place, so that a CUDA graph can replay the updates."""

    def __init__(
        self, backend: Backend, training: Training, histories: Sequence[History], window_length: int,
        batch_counts: Sequence[int] = (1,),
    ) -> None:  # fmt: skip
        """``window_length`` is the most epochs that may be recorded between two calls of ``write_histories``.

        ``batch_counts`` are each replica's number of training batches per epoch.
        """
        self._backend, self._training, self._histories = backend, training, histories
        counters = [[getattr(history, name) for history in histories] for name in _FIELDS]
        self._counters = backend.tensor(np.array(counters, np.float64))
        self._schedule = SCHEDULES[str(training.schedule)](training, backend.array_library)
        self.lr = backend.tensor(np.zeros(len(histories)))
        """The learning rate of the current epoch."""
        self.steps = backend.tensor(np.array([history.steps for history in histories], np.int64))
        self.active = backend.tensor(np.array([not history.finished for history in histories]))
        self.train_loss = backend.tensor(np.zeros(len(histories), np.float32))
        """The sum of the batch losses of the current epoch. The schedule reads it, and the curve stores their mean."""
        self._batch_counts = backend.as_array(backend.tensor(np.array(batch_counts, np.float64)))
        self._scalar_totals: dict[str, Tensor] = {}
        """For each logged scalar, its sum and its count as ``[window_length, 2, replicas]``."""
        self._curve_names = ["train_loss", "val_loss", "val_acc", "lr"]
        if training.metric != "accuracy":
            self._curve_names.append(f"val_{training.metric}")
        self._curves = backend.tensor(np.zeros((window_length, len(self._curve_names), len(histories))))
        self._curve_index = backend.tensor(np.zeros(1, np.int64))
        tensors = self._counters, self.active, self._curves, self._curve_index, self.train_loss, self.lr
        self._arrays = list(map(backend.as_array, tensors))
        self._update_lr()

    def add_scalars(self, scalars: Mapping[str, Tensor], mask: Tensor) -> None:
        """Add one step's ``scalars`` to their means over the current epoch, for the replicas in ``mask``."""
        for name, values in scalars.items():
            if name not in self._scalar_totals:
                self._scalar_totals[name] = self._curves.new_zeros(len(self._curves), 2, len(mask))
            terms = torch.stack([values.where(mask, 0), mask.to(values.dtype)])
            self._scalar_totals[name].index_add_(0, self._curve_index, terms[None])

    def record_epoch(self, val_loss: Tensor, val_acc: Tensor, val_score: Tensor) -> Tensor:
        """Return the mask of the replicas whose best epoch this is. ``val_score`` is that of ``train.metric``."""
        counters, active, curves, curve_index, train_loss, lr = self._arrays
        library, (old, schedule_state) = self._backend.array_library, _unpack_counters(counters)
        val_loss, val_acc, val_score = map(self._backend.as_array, (val_loss, val_acc, val_score))
        # Stacking copies the values, and converts them to the float64 of the counters.
        loss_sum, val_loss, val_acc, lr, val_score = library.stack([train_loss, val_loss, val_acc, lr, val_score])
        point = {"train_loss": loss_sum / self._batch_counts, "val_loss": val_loss, "val_acc": val_acc, "lr": lr}
        point[f"val_{self._training.metric}"] = val_score
        curves[curve_index] = library.stack([point[name] for name in self._curve_names])
        curve_index += 1
        self.train_loss.zero_()

        new, improved = _advance_counters(library, old, loss_sum, val_loss, val_acc, val_score, self._training)
        improved &= active
        counters[:] = library.where(
            active, library.stack([*new, *self._schedule.advance(schedule_state, loss_sum, val_loss)]), counters
        )
        active &= ~new.finished
        self._update_lr()
        return torch.as_tensor(improved)

    def _update_lr(self) -> None:
        counters, schedule_state = _unpack_counters(self._backend.as_array(self._counters))
        self._backend.as_array(self.lr)[:] = self._schedule.compute_lr(schedule_state, counters.epochs)

    def write_histories(self, start_time: float) -> None:
        """Read the state back from the device, and divide the time since ``start_time`` among the new epochs."""
        counters = [dict(zip(_FIELDS, row, strict=True)) for row in self._counters.T.tolist()]
        curves = self._curves.permute(2, 1, 0).tolist()
        self._curve_index.zero_()
        # A history derives its epoch count from its curves, so that counter is not copied.
        new_counts = [int(row.pop("epochs")) - old.epochs for row, old in zip(counters, self._histories, strict=True)]
        seconds_per_epoch = (read_wall_time() - start_time) / max(sum(new_counts), 1)
        for history, row, steps, new_curves, count in zip(
            self._histories, counters, self.steps.tolist(), curves, new_counts, strict=True
        ):
            for name, value in row.items():
                setattr(history, name, _HISTORY_TYPES[name](value))
            for name, values in zip(self._curve_names, new_curves, strict=True):
                history.curves.setdefault(name, []).extend(values[:count])
            history.steps = steps
            history.seconds += count * seconds_per_epoch
        self._write_scalar_curves(new_counts)

    def _write_scalar_curves(self, new_counts: Sequence[int]) -> None:
        """Every curve gets a value for each epoch, which is NaN if the scalar was not logged in that epoch."""
        for name, totals in self._scalar_totals.items():
            sums, counts = totals.unbind(1)
            for history, means, count in zip(self._histories, (sums / counts).T.tolist(), new_counts, strict=True):
                if name not in history.curves:
                    history.curves[name] = [math.nan] * (history.epochs - count)
                history.curves[name].extend(means[:count])
            totals.zero_()
        for history in self._histories:
            for curve in history.curves.values():
                curve.extend([math.nan] * (history.epochs - len(curve)))


def _advance_counters(
    library: Any, old: _Counters, train_loss: Any, val_loss: Any, val_acc: Any, val_score: Any, training: Training
) -> tuple[_Counters, Any]:
    """Return the counters after an epoch with these losses and scores, and whether it is the best epoch so far."""
    epochs, where = old.epochs + 1, library.where
    assert training.metric and training.min_gain is not None
    sign = METRICS[training.metric].sign
    score = sign * val_score
    is_best = (score > old.best_val_score) | (training.scored_epoch == "last")
    if training.tie_break == "val_loss":
        is_best = is_best | ((score == old.best_val_score) & (val_loss < old.best_val_loss))
    # A negated score never exceeds the initial threshold of 0, so the first epoch sets it.
    has_improved = (score > old.improvement_threshold) | ((epochs == 1) & (sign < 0))
    epochs_without_improvement = (old.epochs_without_improvement + 1) * ~has_improved
    diverged = ~(abs(train_loss + val_loss) < np.inf)
    stops_early = (epochs_without_improvement >= training.patience) & (epochs >= training.min_epochs)
    new = _Counters(
        epochs=epochs,
        best_epoch=where(is_best, epochs, old.best_epoch),
        best_accuracy=where(is_best, val_acc, old.best_accuracy),
        best_val_score=where(is_best, score, old.best_val_score),
        best_val_loss=where(is_best, val_loss, old.best_val_loss),
        improvement_threshold=where(has_improved, score * (1 + sign * training.min_gain), old.improvement_threshold),
        epochs_without_improvement=epochs_without_improvement,
        diverged=diverged,
        finished=diverged | stops_early | (epochs == training.max_epochs),
    )
    return new, is_best
