"""Tables of all the cells that an experiment defines, whether or not they were run."""

import math
from collections import Counter

import pandas as pd

from lvngsl.errors import UserError
from lvngsl.report import learning, tables
from lvngsl.report.cells import Cells
from lvngsl.report.labels import Layout, label_configurations
from lvngsl.report.published import Match, compare_to_published, find_matching_cells, iterate_published_scores
from lvngsl.report.tables import SPREADS, Entry, Footnotes, Table, format_estimate

NOT_RUN = "not run"
_MARKS = {"ours higher": " ▲", "ours lower": " ▼"}


def build_paper_table(source: str, cells: Cells | None, extra_rows: dict[str, Match]) -> Table:
    """Return the published table ``source`` with our scores above its own, followed by ``extra_rows``."""
    published = {(score.row, score.dataset): score for score in iterate_published_scores() if score.source == source}
    rows, datasets = (list(dict.fromkeys(axis)) for axis in zip(*published, strict=True))
    spread_kind, footnotes, verdict_counts = next(iter(published.values())).spread_kind, Footnotes(), Counter[str]()
    verdicts = compare_to_published(cells).query("source == @source")["verdict"] if cells else pd.Series()
    extra_cells = (
        {cell for match in extra_rows.values() for cell in find_matching_cells(cells, match)} if cells else set()
    )

    def format_our_score(match: Match, is_published: bool) -> str:
        matches = (
            [cell for cell in find_matching_cells(cells, match) if (cell in extra_cells) != is_published]
            if cells
            else []
        )
        if len(matches) > 1:
            raise UserError(f"Several configurations match one cell of {source}: {match}. Remove all but one.")
        if not cells or not matches:
            verdict_counts[NOT_RUN] += is_published
            return NOT_RUN
        score, verdict = cells.scores.loc[matches[0]], verdicts[matches[0]] if is_published else ""
        verdict_counts[verdict] += is_published
        count = f"{score['splits']}" + f", {score['failed']} failed" * bool(score["failed"])
        marks = _MARKS.get(verdict, "") + footnotes.add_note(score["note"])
        marks += footnotes.add_note(f"Learned nothing: {learning.EXPLANATION}." * bool(score["learned_nothing"]))
        return f"{format_estimate(score['mean'], score[spread_kind])} ({count}){marks}"

    lines = []
    for row in rows:
        published_row = [published[row, dataset] for dataset in datasets]
        texts = [
            "out of memory" if math.isnan(score.mean) else format_estimate(score.mean, score.spread)
            for score in published_row
        ]
        lines += [
            [row, "lvngsl", *(format_our_score(score.match, True) for score in published_row)],
            ["", "paper", *texts],
        ]
    for row, match in extra_rows.items():
        row_datasets = match.get("dataset", datasets)
        texts = [
            format_our_score(match | {"dataset": name}, False) if name in row_datasets else "-" for name in datasets
        ]
        lines.append([row, "lvngsl", *texts])
    header = ["method", "from", *datasets]
    if len(datasets) == 1 and not extra_rows:
        header = ["method", f"{datasets[0]}: lvngsl", f"{datasets[0]}: paper"]
        lines = [[first[0], first[2], second[2]] for first, second in zip(lines[::2], lines[1::2], strict=True)]
    counts = "; ".join(f"{verdict}: {count}" for verdict, count in sorted((+verdict_counts).items()))
    notes = [
        f"Test accuracy (%), mean ± {SPREADS[spread_kind]}, with our number of splits in brackets. The paper's "
        "figures are its authors', not measured here.",
        "▲ and ▼ mark where ours is higher or lower and the two ± ranges do not overlap.",
        f"Of the paper's {len(published)} cells, {counts}.",
    ]
    return Table(source, header, [list(map(Entry, line)) for line in lines], notes + footnotes.format_notes())


def build_planned_table(planned: pd.DataFrame, layout: Layout, cells: Cells | None, spread: str) -> Table:
    """Return the score table, with "not run" for each row of settings in ``planned`` that has no result.

    A column without any result is only listed in a note.
    """
    table = tables.build_score_table(cells, spread) if cells else Table("Test accuracy (%)", ["method"], [], [])
    entries = {(row[0].text, name): entry for row in table.rows for name, entry in zip(table.header, row, strict=True)}
    labels = label_configurations(planned, layout)
    for cell_key in zip(labels["row"], labels["column"], strict=True):
        if entries.get(cell_key, Entry("-")).text == "-":
            entries[cell_key] = Entry(NOT_RUN)
    rows = list(dict.fromkeys([*labels["row"], *(row[0].text for row in table.rows)])) if cells else []
    body = [[Entry(row), *(entries.get((row, name), Entry("-")) for name in table.header[1:])] for row in rows]
    missing_columns = [name for name in dict.fromkeys(labels["column"]) if name not in table.header]
    return Table(
        table.title,
        table.header,
        body,
        table.notes + [f"Not run: {', '.join(missing_columns)}."] * bool(missing_columns),
    )
