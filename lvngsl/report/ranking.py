"""Friedman's test and Nemenyi's critical difference across datasets, following Demšar (JMLR 2006)."""

import math

import pandas as pd
from scipy import stats


def compute_friedman_p(ranks: pd.DataFrame) -> float:
    """``ranks`` is methods by datasets, with three methods or more."""
    all_tied = (ranks.nunique() == 1).all()
    return 1.0 if all_tied else float(stats.friedmanchisquare(*ranks.to_numpy()).pvalue)


def compute_critical_difference(method_count: int, dataset_count: int) -> float:
    """Return the smallest difference of average ranks that is significant at 5%."""
    quantile = stats.studentized_range.ppf(0.95, method_count, math.inf)
    return float(quantile * math.sqrt(method_count * (method_count + 1) / (12 * dataset_count)))


def find_indistinct_groups(average_ranks: pd.Series, difference: float) -> list[tuple[float, float]]:
    """Return the lowest and highest rank of each maximal set of methods within ``difference`` of each other."""
    groups: dict[float, float] = {}
    for lowest in sorted(average_ranks):
        group_ranks = average_ranks[average_ranks.between(lowest, lowest + difference, inclusive="left")]
        if len(group_ranks) > 1:
            groups.setdefault(group_ranks.max(), lowest)
    return [(lowest, highest) for highest, lowest in groups.items()]
