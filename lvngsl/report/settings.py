"""Settings as normalised text, so that results from JSON and CSV files compare, sort and filter alike."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from lvngsl.errors import UserError, format_suggestion
from lvngsl.groups import COMPONENT_GROUPS
from lvngsl.report.columns import SCORE_COLUMNS
from lvngsl.store.keys import ADDED_SETTINGS
from lvngsl.store.results import LABEL_GROUPS, OUTCOME_FIELDS

_CONDITION_GROUPS = ("dataset", "split", "attack", "seed")
METHOD = [group for group in reversed(COMPONENT_GROUPS) if group not in (*_CONDITION_GROUPS, "encoding")]
BACKBONE = [
    *(f"model.{name}" for name in ("width", "depth", "dropout", "input_dropout", "input_layer", "activation")),
    *(name for name, earlier in ADDED_SETTINGS.items() if name.startswith("model.") and not isinstance(earlier, dict)),
]
"""The settings that every model has."""
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
_NON_SETTINGS = {*OUTCOME_FIELDS, *SCORE_COLUMNS}
_ALIASES = {"split": "split.name", "encoding": "encoding.name", **{f"{group}.name": group for group in LABEL_GROUPS}}


def list_setting_keys(frame: pd.DataFrame) -> list[str]:
    return [key for key in frame if key not in _NON_SETTINGS and not key.startswith("measured.")]


def determines_splits(key: str) -> bool:
    """Results that agree on all such keys, and on ``dataset.digest``, were scored on the same splits."""
    return key in ("dataset", "seed") or key.startswith("split.")


def is_condition(key: str) -> bool:
    """Return whether ``key`` describes the problem (data, splits, attack, seed) rather than the method."""
    return key.partition(".")[0] in _CONDITION_GROUPS


def normalize_value(key: str, value: Any) -> str:
    """Return ``value`` as canonical text, which is equal for 1e-3 and 0.001, 2.0 and 2, and FALSE and false."""
    text = str(value).strip()
    if key in LABEL_GROUPS or key.endswith("digest"):
        return text
    if key in ("status", "split.name") or text.lower() in ("true", "false"):
        return text.lower()
    return f"{float(text) + 0:.15g}" if _NUMBER.fullmatch(text) and not text.isdecimal() else text


def map_distinct(column: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """Like ``map``, with one call for each distinct value."""
    return column.map({value: function(value) for value in column.unique()})


def sort_by_settings(frame: pd.DataFrame, keys: Iterable[str]) -> pd.DataFrame:
    """Sort rows by ``keys``: unset and ``none`` first, then numbers by value, then names."""

    def get_sort_key(text: str) -> tuple[float, str]:
        return -math.inf if text in ("", "none") else float(text) if _NUMBER.fullmatch(text) else math.inf, text

    def rank_values(column: pd.Series) -> pd.Series:
        return column.map({text: i for i, text in enumerate(sorted(column.unique(), key=get_sort_key))})

    return frame.sort_values(list(keys), key=rank_values, kind="stable")


def resolve_key(frame: pd.DataFrame, name: str) -> str:
    """Return the column of the setting that ``lvngsl-train`` calls ``name``."""
    key, keys = _ALIASES.get(name.strip(), name.strip()), list_setting_keys(frame)
    if key not in keys:
        raise UserError(f"No result has the setting '{name}'. {format_suggestion(key, keys)}")
    return key


def parse_filter(frame: pd.DataFrame, condition: str) -> tuple[str, bool, str]:
    """Return the column that ``condition`` names, whether it is negated, and the text of its values."""
    if not (parts := re.fullmatch(r"(.+?)(!?=)(.*)", condition)):
        raise UserError(f"'{condition}' is not a filter. Write KEY=VALUE, KEY=VALUE,VALUE or KEY!=VALUE.")
    return resolve_key(frame, parts[1]), parts[2] == "!=", parts[3]


def build_filter_mask(frame: pd.DataFrame, condition: str) -> pd.Series:
    """Return the mask of the rows that pass ``condition``, which is ``key=a,b`` or ``key!=a,b``."""
    key, negated, text = parse_filter(frame, condition)
    values, present = [normalize_value(key, value) for value in text.split(",")], sorted(frame[key].unique())
    if (whole_value := normalize_value(key, text)) in present:  # one value that contains commas
        values = [whole_value]
    if absent := [value for value in values if value and value not in present]:
        raise UserError(f"No result has {key}={absent[0]}. {format_suggestion(absent[0], list(filter(None, present)))}")
    return frame[key].isin(values) != negated


def filter_results(frame: pd.DataFrame, conditions: Iterable[str]) -> pd.DataFrame:
    masks = [pd.Series(True, frame.index), *(build_filter_mask(frame, condition) for condition in conditions)]
    return frame[pd.concat(masks, axis=1).all(axis=1)]
