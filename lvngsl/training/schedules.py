"""Learning-rate schedules, as branch-free functions of one value per replica."""

import math
from typing import Any, NamedTuple

from lvngsl.training.settings import Training

_PLATEAU_THRESHOLD = 1e-4
_MIN_LR_DELTA = 1e-8


class ScheduleState(NamedTuple):
    """Each field is a ``[replicas]`` array or tensor."""

    lr: Any
    """The rate before warm-up and cosine decay."""
    lowest_loss: Any
    epochs_on_plateau: Any


class ConstantSchedule:
    """Every schedule starts with a linear warm-up over ``train.warmup_epochs``."""

    def __init__(self, training: Training, library: Any) -> None:
        """``library`` is NumPy or torch, whichever holds the state."""
        self.training, self.library = training, library

    def advance(self, state: ScheduleState, train_loss: Any, val_loss: Any) -> ScheduleState:
        """Return the state after an epoch with these losses."""
        return state

    def compute_lr(self, state: ScheduleState, epochs: Any) -> Any:
        """Return the rate of the epoch that follows ``epochs`` finished ones."""
        warmup_epochs = self.training.warmup_epochs
        return state.lr * ((epochs + 1) / warmup_epochs).clip(max=1) if warmup_epochs else state.lr


class CosineSchedule(ConstantSchedule):
    """Half a cosine, from the end of the warm-up to ``train.min_lr`` at ``train.max_epochs``."""

    def compute_lr(self, state: ScheduleState, epochs: Any) -> Any:
        training, lr = self.training, super().compute_lr(state, epochs)
        assert training.max_epochs is not None
        progress = (epochs - training.warmup_epochs).clip(min=0) / (training.max_epochs - training.warmup_epochs)
        return lr - (lr - training.min_lr) * (1 - self.library.cos(math.pi * progress)) / 2


class PlateauSchedule(ConstantSchedule):
    """torch's ``ReduceLROnPlateau``."""

    def advance(self, state: ScheduleState, train_loss: Any, val_loss: Any) -> ScheduleState:
        training, where = self.training, self.library.where
        loss = train_loss if training.plateau_on == "train_loss" else val_loss
        is_lowest = loss < state.lowest_loss * (1 - _PLATEAU_THRESHOLD)
        epochs_on_plateau = (state.epochs_on_plateau + 1) * ~is_lowest
        is_plateau = epochs_on_plateau > training.plateau_patience
        lower_lr = (state.lr * training.plateau_factor).clip(min=training.min_lr)
        lr = where(is_plateau & (state.lr - lower_lr > _MIN_LR_DELTA), lower_lr, state.lr)
        return ScheduleState(lr, where(is_lowest, loss, state.lowest_loss), epochs_on_plateau * ~is_plateau)


SCHEDULES = {"constant": ConstantSchedule, "cosine": CosineSchedule, "plateau": PlateauSchedule}
