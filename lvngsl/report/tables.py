"""The tables of a report, independent of the output format."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from lvngsl.metrics import METRICS
from lvngsl.report import notes, paired
from lvngsl.report.cells import Cells
from lvngsl.report.notes import INVALID_BASELINE, NOT_LEARNED, SIGNIFICANT, SPREADS, Footnotes
from lvngsl.report.text import (
    format_difference,
    format_estimate,
    format_list,
    format_metric,
    format_number,
    format_p_value,
)

_TESTS = {
    paired.CORRECTED: "corrected resampled t-test (Nadeau and Bengio), as the splits share data",
    paired.ASSUMED: "corrected resampled t-test (Nadeau and Bengio), assuming random 60/20/20 splits, as the results "
    "do not record their sizes",
    paired.PLAIN: "paired t-test, which holds for that graph or split only",
}


class Entry(NamedTuple):
    text: str
    rank: int = 0
    """1, 2 or 3 for the best scores; otherwise 0."""
    marks: str = ""
    """Symbols that the table's notes explain."""

    def __str__(self) -> str:
        return f"{self.text} {self.marks}" if self.marks else self.text


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Entry]]
    notes: list[str]
    label_count: int = 1
    """The number of leading columns that identify a row."""
    caption: str = ""
    """The user's text, which replaces ``title``."""
    label: str = ""
    """The key of a LaTeX reference."""


def build_score_table(cells: Cells, spread: str, tests: pd.DataFrame | None = None) -> Table:
    """Return the test scores. With ``tests``, the entries have significance marks."""
    scores, footnotes = cells.scores, Footnotes()
    test_marks = {} if tests is None else {test.Index: _get_test_mark(test) for test in tests.itertuples()}
    axis = next((axis for axis in ("column", "row") if _has_one_metric_per_label(scores, axis)), "entry")
    metric_location = axis if len(cells.metrics) > 1 else "title"
    has_equal_counts = scores["runs"].nunique() == 1

    def to_entry(cell: Any) -> Entry:
        parts = [_format_score(cells, cell, cell.mean, getattr(cell, spread))] if cell.splits else []
        parts += [format_metric(cell.metric)] * (metric_location == "entry")
        parts += [f"n={cell.splits}"] if cell.splits and (cell.splits < cell.runs or not has_equal_counts) else []
        parts += [f"{count} {kind}" for kind in ("failed", "undefined") if (count := getattr(cell, kind))]
        rank = int(cell.place) if cell.place <= 3 and not cell.learned_nothing else 0
        marks = NOT_LEARNED * cell.learned_nothing + test_marks.get(cell.Index, "")
        return Entry(", ".join(parts) + footnotes.add_note(cell.note), rank, marks)

    def format_label(axis: str, label: str) -> str:
        if axis != metric_location:
            return label
        return f"{label}, {format_metric(scores['metric'][scores[axis] == label].iloc[0])}"

    entries = {(cell.row, cell.column): to_entry(cell) for cell in scores.itertuples()}
    rows, columns = (list(scores[axis].cat.categories) for axis in ("row", "column"))
    header = [get_axis_names(cells)[0], *(format_label("column", column) for column in columns)]
    body = [
        [Entry(format_label("row", row)), *(entries.get((row, column), Entry("-")) for column in columns)]
        for row in rows
    ]
    if average_ranks := cells.compute_average_ranks():
        header.append("avg. rank")
        for label, row in zip(rows, body, strict=True):
            row.append(Entry(format_number(average_ranks.get(label, math.nan))))
    texts = _describe_scores(cells, spread, tests) + explain_entries(body) + footnotes.format_notes()
    return Table(f"Test {cells.score_label}", header, body, texts + notes.describe_datasets(cells))


def _describe_scores(cells: Cells, spread: str, tests: pd.DataFrame | None) -> list[str]:
    scores = cells.scores
    texts = [notes.describe_spread(scores, spread), *notes.describe_repeats(cells), *notes.describe_splits(cells)]
    if lower_is_better := [METRICS[metric].title for metric in cells.metrics if METRICS[metric].sign < 0]:
        texts.append(f"Lower is better for {format_list(lower_is_better)}.")
    texts += notes.describe_confounders(cells)
    if scores["failed"].any():
        texts.append("Where splits failed, the mean covers only the n that did not, and has no rank.")
    if scores["undefined"].any():
        texts.append("The mean omits splits with an undefined score, such as the ROC AUC of a set with one class.")
    if "tried" in scores:
        texts.append("Each split uses the settings that did best on its own validation set.")
    if tests is not None and len(baselines := tests["baseline"].dropna()):
        texts.append(f"Baseline of the paired t-tests: {format_list(baselines, 4)}.")
    return texts + notes.describe_ranks(cells)


def build_difference_table(cells: Cells, tests: pd.DataFrame) -> Table:
    scores = cells.scores.join(tests, how="inner")
    tested = scores[scores["pairs"] > 0]

    def to_row(cell: Any) -> list[str | Entry]:
        if not cell.pairs > 0:
            return ["-", "0", "no baseline" if math.isnan(cell.pairs) else "no shared splits", "-", "-"]
        difference = _format_score(cells, cell, cell.difference, cell.difference_ci95, "+")
        is_invalid = cell.baseline_learned_nothing
        return [
            Entry(cell.baseline, marks=NOT_LEARNED * is_invalid),
            f"{cell.pairs:.0f}",
            Entry(difference, marks=INVALID_BASELINE * is_invalid),
            format_p_value(cell.p),
            Entry(format_p_value(cell.p_holm), marks=_get_test_mark(cell)),
        ]

    differences = " or ".join(map(format_difference, cells.metrics))
    texts = [
        f"Mean difference in test {differences} ± 95% interval, over the splits that both finished.",
        *notes.describe_repeats(cells),
        "Holm's correction covers the comparisons on each dataset.",
    ]
    for kind, group in tested.groupby("t_test"):
        settings = cells.settings.loc[group.index].reindex(columns=["dataset", "split.name"], fill_value="")
        names = [cells.layout.get_printed_name(name) + f" ({split})" * bool(split) for name, split in settings.values]
        texts.append(f"{format_list(sorted(names))}: {_TESTS[kind]}.")
    if tested["p"].isna().any():
        texts.append("There is no test where there is one pair, or the difference never varies.")
    if scores["pairs"].isna().any():
        texts.append("A baseline must have the same data, attack and splits. Without one there are no shared splits.")
    header = ["baseline", "pairs", "difference", "p", "p (Holm)"]
    return _build_list("Difference from the baseline", cells, scores, header, to_row, texts, shows_scores=True)


def build_search_table(selected: Cells, spread: str) -> Table:
    def to_row(cell: Any) -> list[str]:
        planned = cell.tried * cell.runs
        runs = f"{cell.trials}" + f" of {planned}" * (cell.trials < planned)
        runs += f", {cell.failed_trials} failed" * bool(cell.failed_trials)
        score = _format_score(selected, cell, cell.mean, getattr(cell, spread))
        score_range = (_format_score(selected, cell, mean) for mean in (cell.lowest, cell.median, cell.highest))
        return [score, f"{cell.splits}", f"{cell.tried}", runs, *score_range]

    texts = [
        f"Selected: mean test {selected.score_label} ± {SPREADS[spread]}, when each split takes the settings that "
        "did best on its own validation set. --select makes it the method's one row.",
        "Lowest, median and highest are over the settings' mean test scores. The best of them is biased, because it "
        "is chosen on test scores.",
    ]
    header = ["selected", "splits", "settings", "runs", "lowest", "median", "highest"]
    scores = selected.scores.query("tried > 1")
    return _build_list("Settings chosen on validation", selected, scores, header, to_row, texts, shows_scores=True)


def build_published_table(cells: Cells, published: pd.DataFrame) -> Table:
    footnotes, kinds = Footnotes(), {"ci95": "95% interval", "std": "deviation"}

    def to_row(cell: Any) -> list[str]:
        score = _format_score(cells, cell, cell.mean, cell.our_spread)
        count = f"{cell.splits}" + f", {cell.failed} failed" * bool(cell.failed)
        paper = "out of memory" if math.isnan(cell.paper_mean) else format_estimate(cell.paper_mean, cell.paper_spread)
        paper += footnotes.add_note(cell.paper_note)
        return [score, count, paper, kinds[cell.spread_kind], cell.verdict, cell.source]

    scores = cells.scores.join(published, how="inner")
    header = ["ours", "splits", "published", "± is", "verdict", "source"]
    explanation = (
        "Test accuracy (%). The published figures are the authors', not measured here. Two scores agree when their "
        "± ranges overlap, unless ours is an interval too wide to tell. "
        "They are matched by method, dataset and kind of split; other settings may differ."
    )
    no_match_note = "No result has the method, dataset and kind of split of a published score."
    table = _build_list(
        "Beside the papers", cells, scores, header, to_row, [explanation if len(scores) else no_match_note]
    )
    table.notes.extend(footnotes.format_notes())
    return table


def build_failure_table(cells: Cells) -> Table:
    failed = cells.splits[cells.splits["status"] != "ok"]
    kinds = failed.groupby(["cell", "status"])["split"].agg(list).rename("indices").reset_index("status")

    def to_row(cell: Any) -> list[str]:
        return [cell.status, f"{len(cell.indices)} of {cell.runs}", format_list(cell.indices)]

    scores = cells.scores.join(kinds, how="inner")
    title = "Failed or undefined splits" if scores["undefined"].any() else "Failed splits"
    return _build_list(title, cells, scores, ["status", "count", "splits"], to_row, [])


def build_cost_table(cells: Cells) -> Table:
    """Return the time, memory and size of each cell. A column that no result has recorded is omitted."""
    costs = cells.scores.assign(epoch_ms=1000 * cells.scores["seconds_per_epoch"])
    columns = {
        "seconds": ("training (s)", 2, "Training is the mean time per split."),
        "epoch_ms": ("epoch (ms)", 2, "An epoch includes validation."),
        "rewiring_seconds": ("rewiring (s)", 2, "Rewiring is the CPU time to rewire the dataset once."),
        "peak_memory_mb": ("memory (MB)", 1, "Memory is the most that training added, per split."),
        "parameter_count": ("parameters", 0, ""),
    }
    columns = {key: column for key, column in columns.items() if key == "seconds" or (costs[key] > 0).any()}

    def to_row(cell: Any) -> list[str]:
        values = ((getattr(cell, key), decimals) for key, (_, decimals, _) in columns.items())
        return [f"{value:,.{decimals}f}" if value > 0 else "-" for value, decimals in values]

    header, _, explanations = zip(*columns.values(), strict=True)
    title = "Time and memory" if "peak_memory_mb" in columns else "Time"
    return _build_list(title, cells, costs, header, to_row, [" ".join(explanations).strip()])


def get_axis_names(cells: Cells) -> list[str]:
    if cells.layout.has_method_columns:
        return ["dataset" if "dataset" not in cells.layout.columns else "setting", "method"]
    return ["method", "dataset" if "dataset" in cells.layout.columns else "setting"]


def explain_entries(rows: list[list[Entry]]) -> list[str]:
    return notes.explain_marks(entry.marks for row in rows for entry in row)


def _build_list(
    title: str,
    cells: Cells,
    scores: pd.DataFrame,
    header: Sequence[str],
    to_row: Callable[[Any], Sequence[str | Entry]],
    texts: list[str],
    shows_scores: bool = False,
) -> Table:
    """Return a table with a row for each row of ``scores``. With ``shows_scores``, it names differing metrics."""
    has_metric_column, body = shows_scores and len(cells.metrics) > 1, []
    for cell in scores.sort_values(["row", "column"]).itertuples():
        labels = [Entry(cell.row), Entry(cell.column)]
        method_index = int(cells.layout.has_method_columns)
        labels[method_index] = labels[method_index]._replace(marks=NOT_LEARNED * cell.learned_nothing)
        values = [*[METRICS[cell.metric].title] * has_metric_column, *to_row(cell)]
        body.append(labels + [Entry(value) if isinstance(value, str) else value for value in values])
    header = [*get_axis_names(cells), *["metric"] * has_metric_column, *header]
    return Table(title, header, body, texts + explain_entries(body), label_count=2)


def _has_one_metric_per_label(scores: pd.DataFrame, axis: str) -> bool:
    return scores.groupby(axis, observed=True)["metric"].nunique().max() == 1


def _get_test_mark(test: Any) -> str:
    if test.baseline_learned_nothing:
        return INVALID_BASELINE
    return SIGNIFICANT if test.p_holm < paired.SIGNIFICANCE_LEVEL else ""


def _format_score(cells: Cells, cell: Any, mean: float, spread: float = math.nan, sign: str = "") -> str:
    return format_estimate(mean, spread, sign, cells.layout.get_decimals(cell.metric))
