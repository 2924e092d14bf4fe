"""The marks in a table's entries, and the notes below it."""

from collections.abc import Iterable

import pandas as pd

from lvngsl.report import learning
from lvngsl.report.cells import SPLIT_ID, Cells
from lvngsl.report.columns import SPLIT_DIGEST
from lvngsl.report.settings import BACKBONE, is_condition
from lvngsl.report.text import format_count, format_list

SPREADS = {"ci95": "95% interval (Student's t)", "std": "sample standard deviation"}
SIGNIFICANT, NOT_LEARNED, INVALID_BASELINE = "*", "†", "‡"
_MARK_EXPLANATIONS = {
    SIGNIFICANT: "Differs from the baseline, with p below 0.05 after Holm's correction.",
    NOT_LEARNED: f"Learned nothing: {learning.EXPLANATION}.",
    INVALID_BASELINE: "The baseline learned nothing, so a gain over it is no evidence for the method.",
}


class Footnotes:
    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def add_note(self, text: str) -> str:
        return f" [{self.numbers.setdefault(text, len(self.numbers) + 1)}]" if text else ""

    def format_notes(self) -> list[str]:
        return [f"[{number}] {text}" for text, number in self.numbers.items()]


def explain_marks(marks: Iterable[str]) -> list[str]:
    used_marks = "".join(marks)
    return [f"{mark} {text}" for mark, text in _MARK_EXPLANATIONS.items() if mark in used_marks]


def describe_spread(scores: pd.DataFrame, spread: str) -> str:
    """Return a sentence on what the ± of ``scores`` means, and how many splits it covers."""
    counts = sorted(set(scores["runs"]))
    noun = "run" if (scores["distinct_splits"] < scores["splits"]).any() else "split"
    covered = format_count(counts[0], noun) if len(counts) == 1 else f"n {noun}s, from {counts[0]} to {counts[-1]}"
    return f"Mean ± {SPREADS[spread]} over {covered}."


def describe_splits(cells: Cells) -> list[str]:
    if "split.name" not in cells.settings:
        return []
    datasets = _get_dataset_names(cells).groupby(cells.settings["split.name"]).unique()
    has_several = len(datasets) > 1
    names = [(name or "unknown") + f" ({format_list(group)})" * has_several for name, group in datasets.items()]
    return [f"Splits: {'; '.join(names)}."]


def describe_repeats(cells: Cells) -> list[str]:
    """Return notes on the datasets whose runs repeat a split, or may do so."""
    datasets, splits, notes = _get_dataset_names(cells), cells.successful_splits, []
    counts = splits[SPLIT_ID].groupby("cell").agg(["nunique", "size"])
    for count, group in counts[counts["nunique"] < counts["size"]].groupby("nunique"):
        meaning = f"repeats of a split are averaged first, so ± covers {count} distinct splits"
        meaning = "all runs use one split, so ± covers the seeds only" if count == 1 else meaning
        notes.append(f"{format_list(datasets[group.index])}: {meaning}.")
    is_unknown = (splits.get("split.name") == "public") & (splits[SPLIT_DIGEST] == "") & (splits["split"] > 0)
    if is_unknown.any():
        meaning = "the results do not record which runs repeat a given split, so ± treats all runs as independent"
        notes.append(f"{format_list(datasets[splits.index[is_unknown].unique()])}: {meaning}.")
    return notes


def describe_ranks(cells: Cells) -> list[str]:
    scores, notes = cells.scores, []
    ranked = scores.dropna(subset="place")
    if scores["conditions"].nunique() > 1 and len(ranked):
        notes.append("Only results with the same data, splits and attack are ranked together.")
    partial = ranked[ranked["shared_splits"] < ranked["splits"]]
    for count, group in partial.groupby("shared_splits"):
        names, shared = format_list(_get_dataset_names(cells)[group.index]), format_count(int(count), "split")
        notes.append(f"{names}: the ranks compare only the {shared} that all ranked methods have.")
    for conditions, ranks in cells.compute_ranks().items():
        if ranks.shape[1] < scores["column"].nunique():
            qualifier = f" with {conditions}" if conditions else ""
            notes.append(f"The average rank{qualifier} covers {format_list(ranks)} only.")
    return notes


def describe_datasets(cells: Cells) -> list[str]:
    """Return each dataset's notices, and the share of its test items that have a copy in the training set."""
    notes = []
    for name, scores in cells.scores.groupby(_get_dataset_names(cells)):
        notes += [f"{name}: {text.rstrip('.')}." for text in scores["notices"].unique() if text]
        if (shares := 100 * scores["test_duplicate_share"].dropna()).any():
            # The share depends on the kind of split, which may differ between cells.
            extremes = dict.fromkeys(f"{share:.{0 if share >= 10 else 1}f}%" for share in shares.agg(["min", "max"]))
            text = " to ".join(extremes) if shares.max() >= 0.1 else "fewer than 0.1%"
            notes.append(f"{name}: {text} of the test items have a copy in the training set.")
    return notes


def describe_confounders(cells: Cells) -> list[str]:
    """Return a note on the ``train`` and ``model`` settings that differ between compared methods but are in no label.

    Outside ``BACKBONE``, two models may use one name for unrelated settings, so those are compared within a model.
    """
    settings, rename = cells.settings, cells.layout.get_printed_name
    labels = " ".join([*cells.scores["row"].cat.categories, *cells.scores["column"].cat.categories])
    conditions = [key for key in settings if is_condition(key)]
    condition_ids, model_ids = (settings.groupby(keys).ngroup() for keys in (conditions, [*conditions, "model"]))

    def differs(key: str) -> bool:
        group = condition_ids if key.startswith("train.") or key in BACKBONE else model_ids
        return settings[key].replace("", None).groupby(group).nunique().max() > 1

    keys = [key for key in settings if key.startswith(("train.", "model.")) and not key.endswith(".version")]
    unequal = [rename(key) for key in keys if f"{rename(key)}=" not in labels and differs(key)]
    return [f"Methods on one dataset also differ in {format_list(unequal)}."] if unequal else []


def _get_dataset_names(cells: Cells) -> pd.Series:
    return cells.settings["dataset"].map(cells.layout.get_printed_name)
