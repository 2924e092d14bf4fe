"""The mean scores of one configuration."""

import math
from collections import Counter

import numpy as np

from lvngsl.metrics import METRICS
from lvngsl.report import learning
from lvngsl.report.columns import SPLIT_DIGEST, flatten_outcome, get_score_column
from lvngsl.report.intervals import Estimate, estimate_mean
from lvngsl.report.text import format_count, format_estimate, get_default_decimals
from lvngsl.store.results import Result

UNDEFINED_ERROR = (
    "Every validation set holds one class, so train.metric is undefined. Use split=kfold, which spreads the classes, "
    "a larger validation set, or another train.metric."
)


def get_score_key(subset: str, metric: str) -> str:
    """Return the name that result files and W&B use for ``metric`` on ``subset``, which is "val" or "test"."""
    return get_score_column(subset, metric).removeprefix("measured.")


def format_score(mean: float, metric: str, half_width: float = math.nan) -> str:
    return "undefined" if math.isnan(mean) else format_estimate(mean, half_width, "", get_default_decimals(metric))


class Summary:
    """The results of one configuration. A split with an undefined validation score has neither succeeded nor failed."""

    def __init__(self, results: list[Result]) -> None:
        self.results = results
        self.succeeded = [result for result in results if result.status == "ok"]
        self.failed = [result for result in results if result.status not in ("ok", "undefined")]
        self._rows = list(map(flatten_outcome, self.succeeded))

    @property
    def metric(self) -> str:
        return self.results[0].settings["train.metric"]

    @property
    def learned_nothing(self) -> bool:
        keys = [*learning.CHECK_COLUMNS, *(get_score_column("val", metric) for metric in METRICS)]
        return learning.has_learned_nothing(self.metric, {key: self._get_values(key) for key in keys})

    def estimate_score(self, subset: str, metric: str) -> tuple[float, float]:
        """Return the mean over the distinct splits with a score, and the half-width of its 95% confidence interval."""
        estimate = self._estimate_mean(get_score_column(subset, metric))
        return estimate.mean, estimate.ci95

    def _estimate_mean(self, column: str) -> Estimate:
        return estimate_mean(self._get_values(column), [row.get(SPLIT_DIGEST, str(row["split"])) for row in self._rows])

    def _get_values(self, column: str) -> np.ndarray:
        return np.array([row.get(column) for row in self._rows], float)

    def describe_scores(self) -> str:
        test, val = (self._estimate_mean(get_score_column(subset, self.metric)) for subset in ("test", "val"))
        omitted = [f"{count} {status}" for status, count in Counter(result.status for result in self.failed).items()]
        if undefined_count := len(self.results) - len(self.failed) - test.run_count:
            omitted.append(f"{undefined_count} undefined, as a set has only one class")
        if not self.succeeded:
            return f"no result ({', '.join(omitted)})"
        test_score, val_score = (format_score(estimate.mean, self.metric, estimate.ci95) for estimate in (test, val))
        return f"test {test_score}, validation {val_score} ({'; '.join([self._describe_estimate(test), *omitted])})"

    def __str__(self) -> str:
        text = self.describe_scores()
        if not self.learned_nothing:
            return text
        constant = self._estimate_mean("measured.val_constant_score").mean
        comparison = "" if math.isnan(constant) else f" (which scores {format_score(constant, self.metric)})"
        return f"{text}\n  It learned nothing: {learning.EXPLANATION}{comparison}."

    def _describe_estimate(self, estimate: Estimate) -> str:
        splits = format_count(estimate.distinct_count, "split")
        if estimate.run_count < 2:
            return f"{self.metric}, {splits}"
        if estimate.distinct_count == 1:
            splits = f"{estimate.run_count} runs on 1 split, so the interval covers the seeds only"
        elif estimate.distinct_count < estimate.run_count:
            splits = f"{estimate.distinct_count} distinct splits in {estimate.run_count} runs"
        return f"mean {self.metric} ± 95% interval, {splits}"
