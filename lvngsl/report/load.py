"""Read results into one data frame, with a row per split."""

import functools
import math
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

from lvngsl.errors import UserError
from lvngsl.report.columns import DUPLICATE_SHARE, SCORE_COLUMNS, SPLIT_DIGEST, flatten_outcome, get_score_column
from lvngsl.report.learning import CHECK_COLUMNS
from lvngsl.report.scores import add_scores, get_training_metrics, list_score_columns
from lvngsl.report.settings import list_setting_keys, map_distinct, normalize_value, sort_by_settings
from lvngsl.report.splits_csv import REQUIRED, read_csv
from lvngsl.store.keys import fill_added_settings
from lvngsl.store.results import LABEL_GROUPS, OUTCOME_FIELDS, Result, read_result

SIZES = ["measured.train_size", "measured.val_size", "measured.test_size"]
COSTS = ["measured.peak_memory_mb", "measured.rewiring.seconds", "measured.attack.seconds", "measured.parameter_count"]
_TEXTS = ["measured.note", "measured.notices", SPLIT_DIGEST]
_COUNTS, _ACCURACIES = ["split", "best_epoch", "epochs", *SIZES], ["val_acc", "test_acc"]


def to_frame(results: Iterable[Result]) -> pd.DataFrame:
    """Return the columns of the group names, outcome, scores, other settings and ``measured.*``, in that order."""
    frame = pd.DataFrame(map(_result_to_row, results))
    frame = frame.astype({"val_acc": float, "test_acc": float, "best_epoch": "Int64"})
    return add_scores(frame, get_training_metrics(frame))


def read_results(paths: Iterable[Path]) -> pd.DataFrame:
    """Read, validate and sort result directories and ``splits`` CSV files. Settings are text, and "" if unset."""
    frame = pd.concat(map(_read_path, paths))
    text_keys = [*list_setting_keys(frame), "status", *frame.columns.intersection(_TEXTS)]
    for key in text_keys:
        frame[key] = map_distinct(frame[key].fillna("").astype(str), functools.partial(normalize_value, key))
    number_keys = [*_COUNTS, *list_score_columns(frame), "seconds", *COSTS, DUPLICATE_SHARE, *CHECK_COLUMNS]
    for key in frame.columns.intersection(number_keys):
        frame[key] = _parse_numbers(frame[key], key)
    _require_values(frame)
    return sort_results(frame)


def sort_results(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop duplicate splits, and sort rows and columns in an order that is independent of their source."""
    other_keys = sorted(set(list_setting_keys(frame)) - set(LABEL_GROUPS))
    measured = sorted(key for key in frame if key.startswith("measured."))
    varying = [*LABEL_GROUPS, *(key for key in other_keys if frame[key].nunique() > 1)]
    frame = sort_by_settings(_drop_duplicate_splits(frame, varying).sort_values("split", kind="stable"), varying)
    return frame[[*REQUIRED, *other_keys, *measured]].reset_index(drop=True)


def _settings_to_columns(settings: dict[str, Any]) -> dict[str, Any]:
    """Rename ``GROUP.name`` to ``GROUP``. All stored settings, from JSON or CSV, enter a frame through here."""
    columns = fill_added_settings(settings)
    return {group: columns.pop(f"{group}.name") for group in LABEL_GROUPS} | columns


def _result_to_row(result: Result) -> dict[str, Any]:
    return (
        dict.fromkeys([*LABEL_GROUPS, *OUTCOME_FIELDS])
        | _settings_to_columns(result.settings)
        | flatten_outcome(result)
    )


def _read_csv_rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    frame = read_csv(path)
    header, keys = list(frame), [key for key in list_setting_keys(frame) if key not in LABEL_GROUPS]
    for location, fields in zip(frame.index, frame.to_numpy().tolist(), strict=True):
        row = dict(zip(header, fields, strict=True))
        settings = {key: row[key] for key in keys if row[key]} | {f"{group}.name": row[group] for group in LABEL_GROUPS}
        metric, *scores = (row.pop(key, "") for key in SCORE_COLUMNS)
        if metric:  # These columns are derived, so they only replace those that the file omits.
            if metric != "accuracy":
                settings.setdefault("train.metric", metric)
            for subset, score in zip(("val", "test"), scores, strict=True):
                column = get_score_column(subset, metric)
                row[column] = row.get(column) or score
        yield location, row | _settings_to_columns(settings)


def _read_path(path: Path) -> pd.DataFrame:
    """Return a frame indexed by the file or line of each row, which error messages name."""
    try:
        rows = dict(_read_json_rows(path) if path.is_dir() else _read_csv_rows(path))
    except OSError as error:
        hint = "Pass a result directory or a splits CSV file."
        raise UserError(f"Cannot read {error.filename}: {error.strerror}. {hint}") from None
    if not rows:
        raise UserError(f"{path} holds no results. Run lvngsl-train first, or pass its output_dir.")
    return pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)


def _read_json_rows(directory: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    def raise_error(error: OSError) -> NoReturn:  # a glob would silently skip an unreadable directory
        raise error

    for parent, _, names in os.walk(directory, onerror=raise_error, followlinks=True):
        for path in (Path(parent, name) for name in names if name.startswith("split_") and name.endswith(".json")):
            try:
                yield str(path), _result_to_row(read_result(path))
            except (AttributeError, KeyError, TypeError, ValueError):
                raise UserError(f"{path} is damaged. Delete it, and run its command again.") from None


def _parse_numbers(column: pd.Series, key: str) -> pd.Series:
    texts = column.fillna("").astype(str)
    limit = 100 if key in _ACCURACIES else 1e15 if key in _COUNTS else sys.float_info.max

    def parse_number(text: str) -> float:
        if text.lower() in ("", "nan", "na", "n/a"):
            return math.nan
        try:
            value = float(text.removesuffix("%") if key in _ACCURACIES else text)
        except ValueError:
            value = math.nan
        if not 0 <= value <= limit or (key in _COUNTS and not value.is_integer()):
            kind = "a percentage" if key in _ACCURACIES else "an integer" if key in _COUNTS else "a number"
            raise UserError(f"{texts.eq(text).idxmax()}: {key} is '{text}', but must be {kind} >= 0.")
        return value

    return map_distinct(texts, parse_number).astype("Int64" if key in _COUNTS else float)


def _require_values(frame: pd.DataFrame) -> None:
    empty_masks = {key: frame[key] == "" for key in [*LABEL_GROUPS, "status"]} | {"split": frame["split"].isna()}
    needs_accuracy = (frame["status"] == "ok") & (get_training_metrics(frame) == "accuracy")
    empty_masks |= {key: frame[key].isna() & needs_accuracy for key in _ACCURACIES}
    for key, is_empty in empty_masks.items():
        if is_empty.any():
            raise UserError(f"{is_empty.idxmax()}: {key} is empty. Fill it in, or remove that result.")


def _drop_duplicate_splits(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Keep one copy of a split that was read twice. Raise if the copies have different outcomes."""
    scores = add_scores(frame, get_training_metrics(frame))[[*_ACCURACIES, "val_score", "test_score"]]
    outcomes = frame[[*keys, "split", "status"]].assign(**scores.round(4))
    frame = frame[~outcomes.duplicated().to_numpy()]
    identity = frame.groupby([*keys, "split"]).ngroup()
    if len(repeated := identity[identity.duplicated()]):
        first, second = identity.index[identity == repeated.iloc[0]][:2]
        raise UserError(
            f"{first} and {second} hold the same split and settings, but different outcomes. "
            "Leave one out, or add a column for the setting that differs."
        )
    return frame
