"""The trainer's settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from lvngsl.component import Component, Task, component
from lvngsl.errors import UserError

# The values of protocol=lvn_paper, which are also those of any setting that another protocol leaves unset.
_GRAPH_DEFAULTS = {"batch_size": 64, "max_epochs": 500, "plateau_patience": 10}
_NODE_DEFAULTS = {"max_epochs": 5000, "plateau_patience": 25}
_PLATEAU_DEFAULTS = {"plateau_factor": 0.1, "plateau_patience": None, "plateau_on": "train_loss"}
_SHARED_DEFAULTS = {
    "lr": 1e-3, "weight_decay": 0.0, "patience": 100, "min_gain": 0.01,
    "metric": "accuracy", "schedule": "plateau", "tie_break": "first",
}  # fmt: skip


@component
class Training(Component):
    """The settings of the optimiser, the learning-rate schedule and early stopping.

    A setting that is ``None`` takes the protocol's value. Setting ``plateau_factor``, ``plateau_patience``,
    ``plateau_on`` or ``min_lr`` selects the plateau schedule, unless ``schedule`` is given.

    Args:
        optimizer: The optimiser.
        lr: The learning rate.
        momentum: The momentum of ``sgd``. The other optimisers require 0.
        weight_decay: The L2 penalty on all parameters. It is decoupled from the gradient under ``adamw``.
        batch_size: The number of graphs in each step. A node task trains on its whole graph, and requires ``None``.
        max_epochs: The maximum number of epochs.
        min_epochs: The number of epochs before which training does not stop early.
        patience: Training stops after this many epochs without an improvement of the validation score.
        min_gain: The relative change of the validation score that must be exceeded to count as an improvement.
        plateau_factor: The factor by which the plateau schedule multiplies the learning rate.
        plateau_patience: The plateau schedule lowers the rate when the loss has not decreased for more than this many
            epochs.
        plateau_on: The loss that the plateau schedule monitors.
        min_lr: The lowest learning rate of the plateau and cosine schedules.
        metric: The validation score that selects the epoch and stops training. ``None`` uses the dataset's own metric.
        scored_epoch: The epoch whose weights are scored on the test set.
        schedule: The learning-rate schedule. ``cosine`` decays to ``min_lr`` at ``max_epochs``, and ``plateau`` lowers
            the rate when the loss stops decreasing.
        warmup_epochs: The number of initial epochs over which the learning rate rises linearly.
        clip_norm: The maximum norm of a step's gradient. ``None`` turns clipping off.
        class_weight: With ``balanced``, the loss weights each class by the inverse of its frequency in the training
            set.
        tie_break: Which of the epochs with the best validation score is selected: the ``first``, or the one with the
            lowest ``val_loss``.
    """

    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    lr: PositiveFloat | None = None
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.0
    weight_decay: NonNegativeFloat | None = None
    batch_size: PositiveInt | None = None
    max_epochs: PositiveInt | None = None
    min_epochs: NonNegativeInt = 0
    patience: PositiveInt | None = None
    min_gain: NonNegativeFloat | None = None
    plateau_factor: Annotated[float, Field(gt=0, le=1)] | None = None
    plateau_patience: NonNegativeInt | None = None
    plateau_on: Literal["train_loss", "val_loss"] | None = None
    min_lr: NonNegativeFloat = 0.0
    metric: Literal["accuracy", "macro_f1", "roc_auc", "ap", "mae", "rmse"] | None = None
    scored_epoch: Literal["best", "last"] = "best"
    schedule: Literal["constant", "plateau", "cosine"] | None = None
    warmup_epochs: NonNegativeInt = 0
    clip_norm: PositiveFloat | None = None
    class_weight: Literal["none", "balanced"] = "none"
    tie_break: Literal["first", "val_loss"] | None = None

    def __post_init__(self) -> None:
        if self.momentum and self.optimizer != "sgd":
            raise UserError(
                f"train.momentum={self.momentum} requires train.optimizer=sgd. Set that, or train.momentum=0."
            )

    def infer_schedule(self) -> Self:
        """Select the plateau schedule if one of its settings is given, so that none is ignored."""
        given = [name for name in _PLATEAU_DEFAULTS if getattr(self, name) is not None]
        return self.fill_defaults(schedule="plateau") if given or self.min_lr else self

    def for_task(self, task: Task) -> Self:
        if task == "node" and self.batch_size is not None:
            raise UserError("A node task trains on its whole graph at each step. Leave train.batch_size unset.")
        defaults = _GRAPH_DEFAULTS if task == "graph" else _NODE_DEFAULTS
        filled = self.fill_defaults(**_PLATEAU_DEFAULTS | defaults, **_SHARED_DEFAULTS)
        for name, default in (_PLATEAU_DEFAULTS | {"plateau_patience": defaults["plateau_patience"]}).items():
            if filled.schedule != "plateau" and getattr(filled, name) != default:
                raise UserError(
                    f"train.{name} has no effect under train.schedule={filled.schedule}. Remove one of them."
                )
        if filled.schedule == "constant" and filled.min_lr:
            raise UserError("train.min_lr has no effect under train.schedule=constant. Remove one of them.")
        if filled.warmup_epochs >= (filled.max_epochs or 0):
            raise UserError(
                f"train.warmup_epochs={filled.warmup_epochs} must be below train.max_epochs={filled.max_epochs}."
            )
        return filled

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().settings().items() if name != "name"}
