"""The committed results: a ``splits`` file per experiment, with every setting of every split.

A row counts only while an experiment has a configuration with exactly its settings, versions included.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import orjson
import pandas as pd

from lvngsl.data.dataset import Dataset
from lvngsl.errors import UserError
from lvngsl.experiment.plan import Plan
from lvngsl.report.load import read_results, sort_results
from lvngsl.report.settings import list_setting_keys, normalize_value
from lvngsl.report.splits_csv import REQUIRED, write_csv
from lvngsl.store.files import write_atomically
from lvngsl.store.results import LABEL_GROUPS, OUTCOME_FIELDS, Result, ResultDirectory

Identity = frozenset[tuple[str, str]]
"""A configuration's settings without ``dataset.digest``, which cannot be computed without the data."""

_DIGEST = "dataset.digest"
_FINAL_STATUSES = ["ok", "diverged"]
_STORED_MEASUREMENTS = re.compile(
    r"measured\.(note|\w+_size|\w+\.seconds|attack\.edges_(added|removed)|layer\d+\.(initial|added|masked|final)_edges"
    r"|split_digest|val_\w+_score|val_standard_error)"
)
_DECIMALS = {"val_acc": 8, "test_acc": 8, "seconds": 2, "measured.rewiring.seconds": 2, "measured.attack.seconds": 2}


class MergeResult(NamedTuple):
    splits: pd.DataFrame
    added: int
    stale: int


@dataclass(frozen=True)
class Record:
    directory: Path

    def get_path(self, name: str) -> Path:
        return self.directory / f"{name}.csv"

    def read(self, name: str) -> pd.DataFrame:
        return concat_results([read_results([self.get_path(name)])] if self.get_path(name).exists() else [])

    def read_all(self) -> pd.DataFrame:
        return concat_results(self.read(path.stem) for path in sorted(self.directory.glob("*.csv")))

    def merge_splits(self, name: str, plans: Sequence[Plan], candidates: pd.DataFrame) -> MergeResult:
        """Return the current rows of ``name``, plus new ``candidates``. Only retryable failures are replaced."""
        committed = self.read(name)
        kept = select_current(committed, plans)
        splits = concat_results([kept, select_current(candidates, plans)])
        if (splits[_DIGEST].groupby(compute_identities(splits)).nunique() > 1).any():
            raise UserError(
                f"Some results for {name} come from other data than the rest: their {_DIGEST} differs. Fetch the "
                f"datasets again or, if the change is intended, remove their rows from {self.directory}."
            )
        splits = splits.iloc[(~splits["status"].isin(_FINAL_STATUSES)).to_numpy().argsort(kind="stable")]
        splits = splits[~splits[["split"]].assign(identity=compute_identities(splits)).duplicated()]
        return MergeResult(splits, int((splits.index >= len(kept)).sum()), len(committed) - len(kept))

    def write(self, name: str, splits: pd.DataFrame) -> None:
        if splits.empty:
            self.get_path(name).unlink(missing_ok=True)
            return
        stored_keys = [key for key in splits if not key.startswith("measured.") or _STORED_MEASUREMENTS.fullmatch(key)]
        nonempty_keys = [
            key for key in stored_keys if key in REQUIRED or (splits[key].dropna().astype(str) != "").any()
        ]
        with write_atomically(self.get_path(name)) as file:
            file.write(write_csv(sort_results(splits[nonempty_keys]).round(_DECIMALS)).encode())

    def restore(self, plans: Sequence[Plan], output_directory: Path) -> None:
        """Write the plans' committed splits as result files, so that training skips them."""
        splits, by_identity = (
            select_current(self.read_all(), plans),
            {compute_plan_identity(plan): plan for plan in plans},
        )
        for identity, row in zip(compute_identities(splits), splits.to_dict("records"), strict=True):
            directory = ResultDirectory(output_directory, get_plan_settings(by_identity[identity], row[_DIGEST]))
            if row["status"] in _FINAL_STATUSES and not ((stored := directory.load(row["split"])) and stored.is_final):
                outcome: dict[str, Any] = {key: None if pd.isna(row[key]) else row[key] for key in OUTCOME_FIELDS}
                result = Result(
                    directory.settings, **outcome, measured=_parse_measured(row), provenance={"restored": True}
                )
                directory.save(result, {})


def concat_results(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate result frames. Unlike ``read_results``, allow conflicting copies of a split, and no frames."""
    parts = [frame for frame in frames if len(frame)]
    frame = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=[*REQUIRED, _DIGEST])
    return frame.fillna(dict.fromkeys([*list_setting_keys(frame), "measured.note"], ""))


def select_current(frame: pd.DataFrame, plans: Sequence[Plan]) -> pd.DataFrame:
    """Return the rows that are splits of ``plans``."""
    counts = {compute_plan_identity(plan): plan.split.count for plan in plans}
    return frame[frame["split"] < [counts.get(identity, 0) for identity in compute_identities(frame)]]


def compute_identities(frame: pd.DataFrame) -> pd.Series:
    keys = list_setting_keys(frame)
    rows = frame[keys].to_numpy().tolist()
    return pd.Series([_build_identity(zip(keys, row, strict=True)) for row in rows], frame.index, object)


def compute_plan_identity(plan: Plan) -> Identity:
    columns = {f"{group}.name": group for group in LABEL_GROUPS}
    named = {columns.get(key, key): value for key, value in get_plan_settings(plan, "").items() if value is not None}
    return _build_identity((key, normalize_value(key, value)) for key, value in named.items())


def _build_identity(texts: Iterable[tuple[str, str]]) -> Identity:
    return frozenset((key, text) for key, text in texts if text and key != _DIGEST)


def get_plan_settings(plan: Plan, digest: str) -> dict[str, Any]:
    return plan.settings(cast(Dataset, SimpleNamespace(digest=digest)))


def _parse_measured(row: dict[str, Any]) -> dict[str, Any]:
    texts = {key: str(value) for key, value in row.items() if key.startswith("measured.") and pd.notna(value)}
    named = {key.removeprefix("measured."): text for key, text in texts.items() if text}
    return {key: text if key in ("note", "split_digest") else orjson.loads(text) for key, text in named.items()}
