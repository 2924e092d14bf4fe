"""Build a report: read, filter, summarise, test and format the results."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lvngsl.errors import UserError
from lvngsl.report import paired, search, tables
from lvngsl.report.cells import Cells
from lvngsl.report.formats import format_for_terminal, format_markdown
from lvngsl.report.labels import Layout
from lvngsl.report.latex import format_latex
from lvngsl.report.load import read_results
from lvngsl.report.names import build_printed_names
from lvngsl.report.published import compare_to_published
from lvngsl.report.scores import add_scores, get_training_metrics
from lvngsl.report.settings import filter_results
from lvngsl.report.settings_table import build_settings_table
from lvngsl.report.splits_csv import write_csv
from lvngsl.report.tables import Table
from lvngsl.store.results import LABEL_GROUPS

_FORMATTERS = {"terminal": format_for_terminal, "markdown": format_markdown, "latex": format_latex}
_MAX_DECIMALS = 10


def build_report(
    paths: Iterable[Path],
    format: str = "terminal",
    *,
    baseline: str | None = None,
    select: bool = False,
    paper: bool = False,
    where: Iterable[str] = (),
    rows: str = "",
    columns: str = "",
    spread: str = "ci95",
    metric: str | None = None,
    table: str | None = None,
    decimals: int | None = None,
    caption: str | None = None,
    label: str | None = None,
    names: Path | None = None,
    figure: Path | None = None,
) -> str:
    """Return the text that ``lvngsl-report`` prints, and write the file ``figure``. The arguments are its options."""
    if format in ("csv", "splits") and (table or caption or decimals is not None):
        raise UserError(f"--format {format} has no --table, --caption or --decimals. Omit them, or change the format.")
    if label and format != "latex":
        raise UserError(f"--label requires --format latex, but the format is {format}.")
    if decimals is not None and not 0 <= decimals <= _MAX_DECIMALS:
        raise UserError(f"--decimals is {decimals}, but must be from 0 to {_MAX_DECIMALS}.")
    if table == "tests" and not baseline:
        raise UserError("--table tests requires a baseline, as in --baseline gcn.")
    if paper and metric not in (None, "accuracy"):
        raise UserError(f"--paper shows published accuracies, but --metric is {metric}. Omit one of the options.")
    if paper and table:
        raise UserError(f"--paper adds a table, but --table {table} prints only one. Omit one of the options.")
    frame = filter_results(read_results(paths), where)
    if frame.empty:
        raise UserError("No result passes every --where filter. Remove or widen one.")

    layout = dataclasses.replace(Layout.parse(frame, rows, columns), decimals=decimals)
    printed_layout = dataclasses.replace(layout, names=build_printed_names(frame, names))
    if figure:
        from lvngsl.report.score_figure import save_score_figure  # Matplotlib is slow to import

        save_score_figure(Cells.from_frame(frame, printed_layout, metric), figure, spread, select)
    if format == "splits":
        return write_csv(add_scores(frame, get_training_metrics(frame)))

    trials = Cells.from_frame(frame, printed_layout if format == "latex" or table or names else layout, metric)
    selected = search.select_on_validation(trials)
    cells = selected if select else trials
    tests = paired.compare_to_baseline(cells, baseline) if baseline else None
    published = compare_to_published(cells) if paper else None
    if format == "csv":
        return write_csv(_build_summary_frame(cells, tests, published))

    sections: list[Table] = []
    if table in (None, "scores"):
        sections.append(tables.build_score_table(cells, spread, tests))
    if table is None:
        optional_tables = tables.build_search_table(selected, spread), tables.build_failure_table(trials)
        sections += [section for section in optional_tables if section.rows]
    if table in (None, "tests") and tests is not None:
        sections.append(tables.build_difference_table(cells, tests))
    if published is not None:
        sections.append(tables.build_published_table(cells, published))
    if table in (None, "cost"):
        sections.append(tables.build_cost_table(cells))
    if table == "settings":
        sections.append(build_settings_table(trials, selected))
    sections[0] = dataclasses.replace(sections[0], caption=caption or "", label=label or "")
    if format == "html":
        from lvngsl.report import page  # Matplotlib is slow to import

        return page.build_html_page(sections, "" if table else page.build_figure_section(cells, tests, spread))
    return "\n".join(map(_FORMATTERS[format], sections))


def _build_summary_frame(cells: Cells, *extras: pd.DataFrame | None) -> pd.DataFrame:
    """Return a row per cell, with unformatted numbers and the columns of ``extras``."""
    scores = cells.scores.drop(columns=["conditions", "trial_cells"], errors="ignore")
    scores = scores.astype({"row": str, "column": str, "place": "Int64", "shared_splits": "Int64"})
    scores.insert(scores.columns.get_loc("place") + 1, "average_rank", scores["row"].map(cells.compute_average_ranks()))
    varying_keys = [key for key in cells.settings if key not in LABEL_GROUPS and cells.settings[key].nunique() > 1]
    summary = cells.settings.loc[scores.index, list(LABEL_GROUPS)].join(scores)
    for extra in extras:
        summary = summary if extra is None else summary.join(extra)
    summary = summary.join(cells.settings[[key for key in varying_keys if key not in summary]])
    return summary.round(dict.fromkeys(summary.columns.difference(["p", "p_holm"]), 6))
