"""Choose the metric of each split in a frame of results, and look up its scores."""

import math

import pandas as pd

from lvngsl.errors import UserError, format_suggestion
from lvngsl.metrics import METRICS
from lvngsl.report.columns import get_score_column


def list_score_columns(frame: pd.DataFrame) -> list[str]:
    columns = (get_score_column(subset, metric) for metric in METRICS for subset in ("val", "test"))
    return [column for column in columns if column in frame]


def get_training_metrics(frame: pd.DataFrame) -> pd.Series:
    """Return each row's ``train.metric``, which is accuracy if a CSV file omits it."""
    metrics = frame.get("train.metric", pd.Series("", frame.index)).replace("", "accuracy")
    for name in set(metrics) - set(METRICS):
        raise UserError(f"A result has the unknown train.metric={name}. {format_suggestion(name, list(METRICS))}")
    return metrics


def choose_metrics(frame: pd.DataFrame, requested_metric: str | None) -> pd.Series:
    """Return the metric to report for each row. By default it is the most frequent ``train.metric`` of its dataset."""
    if requested_metric:
        column = get_score_column("test", requested_metric)
        if column not in frame or (frame[column].isna() & (frame["status"] == "ok")).all():
            raise UserError(f"These results have no {column}. Omit --metric, or choose another metric.")
        return pd.Series(requested_metric, frame.index)

    def choose_most_frequent(metrics: pd.Series) -> str:
        # Accuracy comes first in METRICS, so it loses a tie against a metric that the user has set.
        return max(metrics.mode(), key=list(METRICS).index)

    tasks = frame.groupby([key for key in ("dataset", "dataset.objective") if key in frame]).ngroup()
    return get_training_metrics(frame).groupby(tasks.to_numpy()).transform(choose_most_frequent)


def add_scores(frame: pd.DataFrame, metrics: pd.Series) -> pd.DataFrame:
    """Insert ``SCORE_COLUMNS`` after the outcome, for the metric that ``metrics`` names in each row."""
    scores = pd.DataFrame({"metric": metrics, "val_score": math.nan, "test_score": math.nan})
    for metric in metrics.unique():
        for subset in "val", "test":
            if (column := get_score_column(subset, metric)) in frame:
                is_selected = (metrics == metric) & (frame["status"] == "ok")
                scores[f"{subset}_score"] = scores[f"{subset}_score"].mask(is_selected, frame[column].astype(float))
    index = frame.columns.get_loc("seconds") + 1
    return pd.concat([frame.iloc[:, :index], scores, frame.iloc[:, index:]], axis=1)
