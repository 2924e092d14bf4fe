"""Confidence intervals of a mean over splits."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special


class Estimate(NamedTuple):
    """A mean, the half-width of its 95% interval and the sample deviation. Each is NaN if there are too few values."""

    mean: float
    ci95: float
    std: float
    run_count: int
    distinct_count: int
    """The number of distinct splits among the runs."""


def compute_half_width(standard_error: Any, count: Any) -> Any:
    """Return the half-width of the 95% interval of a mean (Student's t), for numbers or arrays."""
    return special.stdtrit(count - 1, 0.975) * standard_error  # scipy.stats takes a second to import


def compute_mean_and_interval(values: Sequence[float] | np.ndarray) -> tuple[float, float]:
    """Return the mean and the half-width of its 95% interval (Student's t); NaN where there are too few values."""
    count = len(values)
    if count < 2:
        return (float(values[0]) if count else math.nan), math.nan
    return float(np.mean(values)), float(compute_half_width(np.std(values, ddof=1) / math.sqrt(count), count))


def average_repeats(scores: np.ndarray, split_ids: np.ndarray) -> np.ndarray:
    """Return the independent observations among the ``scores`` that are not NaN: a mean for each distinct split.

    If all ``split_ids`` are equal, the observations are the scores themselves, which differ only in their seeds.
    """
    is_defined = ~np.isnan(scores)
    _, groups, counts = np.unique(split_ids[is_defined], return_inverse=True, return_counts=True)
    return np.bincount(groups, scores[is_defined]) / counts if len(counts) > 1 else scores[is_defined]


def estimate_mean(scores: Sequence[float | None] | np.ndarray, split_ids: Sequence[Any] | np.ndarray) -> Estimate:
    """Return the mean of ``scores`` over distinct splits, ignoring None and NaN."""
    scores, split_ids = np.asarray(scores, float), np.asarray(split_ids)
    values, defined_ids = average_repeats(scores, split_ids), split_ids[~np.isnan(scores)]
    deviation = float(values.std(ddof=1)) if len(values) > 1 else math.nan
    return Estimate(*compute_mean_and_interval(values), deviation, len(defined_ids), len(set(defined_ids)))
