"""The direction and unit of each value of ``train.metric``. Reports and searches import this without torch."""

from typing import Literal, NamedTuple

ObjectiveName = Literal["classification", "multilabel", "regression"]


class Metric(NamedTuple):
    title: str
    unit: str
    sign: int
    """1 if a higher score is better, and -1 if a lower one is."""


METRICS = {
    "accuracy": Metric("accuracy", "%", 1),
    "macro_f1": Metric("macro F1", "%", 1),
    "roc_auc": Metric("ROC AUC", "%", 1),
    "ap": Metric("AP", "%", 1),
    "mae": Metric("MAE", "", -1),
    "rmse": Metric("RMSE", "", -1),
}
OBJECTIVE_METRICS: dict[ObjectiveName, tuple[str, ...]] = {
    "classification": ("accuracy", "macro_f1", "roc_auc", "ap"),
    "multilabel": ("roc_auc", "ap"),
    "regression": ("rmse", "mae"),
}
"""The metrics of each objective. The first is the default for a dataset that has no metric of its own."""
