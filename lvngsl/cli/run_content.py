"""The history rows and the summary of a configuration's W&B run, computed from its results."""

import bisect
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lvngsl.launch.summary import Summary, get_score_key
from lvngsl.metrics import METRICS
from lvngsl.store.results import OUTCOME_FIELDS, Result

Row = dict[str, Any]


def build_split_curves(result: Result, point_count: int) -> list[Row]:
    """Return rows with ``point_count`` evenly spaced epochs of each curve, and its best epoch."""
    rows = defaultdict[int, Row](dict)
    for name, curve in result.curves.items():
        epochs = _list_recorded_epochs(curve)
        for epoch in {*_sample_evenly(epochs, point_count), *{result.best_epoch or 0}.intersection(epochs)}:
            rows[epoch][f"curve/{name}"] = curve[epoch - 1]
    return [{"split": result.split, "epoch": epoch} | rows[epoch] for epoch in sorted(rows)]


def build_mean_curves(results: Sequence[Result], point_count: int) -> list[Row]:
    """Return rows with the mean of each curve over ``results``, at ``point_count`` evenly spaced epochs.

    A split that has stopped keeps its last value. Otherwise the mean would jump whenever a split leaves it.
    """
    rows = defaultdict[int, Row](dict)
    for name in dict.fromkeys(name for result in results for name in result.curves):
        curves = [(curve := result.curves.get(name, []), _list_recorded_epochs(curve)) for result in results]
        for epoch in _sample_evenly(sorted({epoch for _, epochs in curves for epoch in epochs}), point_count):
            rows[epoch][f"mean/{name}"] = statistics.fmean(_get_latest_values(curves, epoch))
    running_counts = {epoch: sum(result.epochs >= epoch for result in results) for epoch in sorted(rows)}
    return [{"epoch": epoch, "mean/splits_running": count} | rows[epoch] for epoch, count in running_counts.items()]


def build_split_table(summary: Summary) -> tuple[list[str], list[list[Any]]]:
    """Return the column names, and a row for each split with its outcome and its numeric measurements."""
    names = _list_measurements(summary.results)
    rows = [
        [*(getattr(result, name) for name in OUTCOME_FIELDS), *(_get_number(result, name) for name in names)]
        for result in summary.results
    ]
    return [*OUTCOME_FIELDS, *(f"measured/{name}" for name in names)], rows


def build_totals(summary: Summary) -> Row:
    """Return the mean over the successful splits of each score, time and measurement. Undefined ones are omitted."""
    results = summary.succeeded
    totals: Row = {"splits_ok": len(results), "splits_failed": len(summary.failed)}
    if not results:
        return totals
    names = _list_measurements(results)
    for metric in METRICS:
        for subset in "val", "test":
            key = get_score_key(subset, metric)
            if metric == "accuracy" or all(key in result.measured for result in results):
                totals[key], totals[f"{key}_ci95"] = summary.estimate_score(subset, metric)
    for name in "seconds", "epochs", "best_epoch":
        totals[name] = statistics.fmean(getattr(result, name) for result in results)
    for name in [name for name in names if name not in totals]:
        values = [_get_number(result, name) for result in results]
        totals[f"measured/{name}"] = statistics.fmean(value for value in values if value is not None)
    return {name: value for name, value in totals.items() if not math.isnan(value)}


def _list_recorded_epochs(curve: Sequence[float | None]) -> list[int]:
    """Return the epochs, counted from 1, at which ``curve`` has a value. A result file stores NaN as null."""
    return [epoch for epoch, value in enumerate(curve, 1) if value is not None]


def _sample_evenly(epochs: list[int], count: int) -> list[int]:
    """Return at most ``count`` of ``epochs``, always including the last."""
    return [epochs[index] for index in np.linspace(len(epochs) - 1, 0, min(count, len(epochs))).round().astype(int)]


def _get_latest_values(curves: list[tuple[list[float], list[int]]], epoch: int) -> Iterator[float]:
    """Yield the last value up to ``epoch`` of each curve that has one. Each comes with its recorded epochs."""
    for curve, epochs in curves:
        if count := bisect.bisect_right(epochs, epoch):
            yield curve[epochs[count - 1] - 1]


def _list_measurements(results: Sequence[Result]) -> list[str]:
    return sorted({name for result in results for name in result.measured if _get_number(result, name) is not None})


def _get_number(result: Result, name: str) -> float | None:
    return value if isinstance(value := result.measured.get(name), int | float) else None
