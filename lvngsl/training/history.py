"""The host's record of one split's training, which checkpoints and results store."""

import math
from dataclasses import dataclass, field


@dataclass
class History:
    """Plain numbers only. ``TrainingState`` holds them on the device during training, and writes them back."""

    split: int
    lr: float
    steps: int = 0
    seconds: float = 0.0
    best_epoch: int = 0
    best_accuracy: float = math.nan
    """The validation accuracy at ``best_epoch``."""
    best_val_score: float = -math.inf
    """That of ``train.metric``, times the metric's sign, so that higher is better."""
    best_val_loss: float = math.inf
    improvement_threshold: float = 0.0
    """The signed score above which an epoch resets early stopping."""
    epochs_without_improvement: int = 0
    lowest_loss: float = math.inf
    epochs_on_plateau: int = 0
    diverged: bool = False
    finished: bool = False
    resumed_at: list[int] = field(default_factory=list)
    """The epochs after which training resumed from a checkpoint."""
    curves: dict[str, list[float]] = field(default_factory=dict)

    @property
    def epochs(self) -> int:
        return len(self.curves.get("lr", ()))
