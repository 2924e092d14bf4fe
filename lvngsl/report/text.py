"""Format scores, p-values, times and lists as text."""

import math
from collections.abc import Iterable

from lvngsl.metrics import METRICS


def get_default_decimals(metric: str) -> int:
    return 2 if METRICS[metric].unit == "%" else 4


def format_metric(metric: str) -> str:
    """Return the title of ``metric``, with its unit if it has one."""
    return METRICS[metric].title + f" ({METRICS[metric].unit})" * bool(METRICS[metric].unit)


def format_difference(metric: str) -> str:
    """Return the title of ``metric``, with the unit of a difference between two scores."""
    return format_metric(metric).replace("(%)", "(points)")


def format_number(value: float, sign: str = "", decimals: int = 2) -> str:
    # The first rounding removes the effect of the summation order on a tie.
    return "-" if math.isnan(value) else f"{round(value, decimals + 4):{sign}z.{decimals}f}"


def format_estimate(mean: float, spread: float, sign: str = "", decimals: int = 2) -> str:
    spread_text = "" if math.isnan(spread) else f" ± {format_number(spread, '', decimals)}"
    return format_number(mean, sign, decimals) + spread_text


def format_p_value(value: float) -> str:
    return "-" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def format_list(items: Iterable[object], limit: int = 12) -> str:
    texts = list(dict.fromkeys(map(str, items)))
    return ", ".join(texts[:limit]) + f" and {len(texts) - limit} more" * (len(texts) > limit)
