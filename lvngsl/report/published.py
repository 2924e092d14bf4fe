"""Compare results with the published scores in ``published.toml``."""

import tomllib
from collections.abc import Iterator
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lvngsl.report.cells import Cells
from lvngsl.report.settings import normalize_value

Match = dict[str, Any]
"""Settings and their values. A list allows any of its values."""
_MAX_WIDTH_RATIO = 3
"""If our interval is this many times the published one, as with two splits, an overlap does not count as agreement."""


class PublishedScore(NamedTuple):
    """One cell of a published table. ``mean`` and ``spread`` are NaN where the authors ran out of memory."""

    source: str
    row: str
    dataset: str
    mean: float
    spread: float
    spread_kind: str
    note: str
    match: Match


def load_published_tables() -> dict[str, Any]:
    return tomllib.loads(resources.files(__package__).joinpath("published.toml").read_text(encoding="utf-8"))


def iterate_published_scores() -> Iterator[PublishedScore]:
    data = load_published_tables()
    for table in data["accuracy"]:
        for row in table["rows"]:
            note = " ".join(data["notes"][name] for name in row.get("notes", []))
            for dataset, score in zip(table["datasets"], row["scores"], strict=True):
                mean, spread = score or (np.nan, np.nan)
                match = table["match"] | row["match"] | {"dataset": dataset}
                yield PublishedScore(table["source"], row["name"], dataset, mean, spread, table["spread"], note, match)


def compare_to_published(cells: Cells) -> pd.DataFrame:
    """Return a row for each published accuracy that matches a cell of that metric, indexed by cell.

    Our spread is of the paper's kind (interval or deviation). Two scores agree if their ranges overlap.
    """
    datasets, fields = set(cells.settings["dataset"]), ("source", "mean", "spread", "spread_kind")
    rows = [
        (cell, *(getattr(score, name) for name in fields), cells.scores[score.spread_kind][cell], score.note)
        for score in iterate_published_scores()
        if score.dataset in datasets
        for cell in find_matching_cells(cells, score.match)
        if cells.scores["metric"][cell] == "accuracy"
    ]
    columns = ["cell", "source", "paper_mean", "paper_spread", "spread_kind", "our_spread", "paper_note"]
    papers = pd.DataFrame(rows, columns=columns).set_index("cell")
    difference = cells.scores["mean"][papers.index] - papers["paper_mean"].astype(float)
    tolerance = (papers["our_spread"] + papers["paper_spread"]).astype(float)
    is_too_wide = (papers["spread_kind"] == "ci95") & (papers["our_spread"] > _MAX_WIDTH_RATIO * papers["paper_spread"])
    cases = [difference > tolerance, difference < -tolerance, tolerance.isna() | is_too_wide]
    return papers.assign(verdict=np.select(cases, ["ours higher", "ours lower", "cannot tell"], "agrees"))


def find_matching_cells(cells: Cells, expected_settings: Match) -> list[int]:
    """Return the cells that have ``expected_settings``. A setting that a result does not record matches any value."""
    settings = cells.settings
    mask = np.ones(len(settings), bool)
    for key in expected_settings.keys() & set(settings):
        values = expected_settings[key] if isinstance(expected_settings[key], list) else [expected_settings[key]]
        mask &= np.isin(settings[key].to_numpy(str), ["", *(normalize_value(key, value) for value in values)])
    return settings.index[mask].tolist()
