"""The table of ``experiment=readings``: each reading of a paper's cell, beside the paper's score."""

from typing import Any

import pandas as pd

from lvngsl.report.cells import Cells
from lvngsl.report.labels import Layout
from lvngsl.report.published import compare_to_published
from lvngsl.report.settings import normalize_value
from lvngsl.report.tables import Entry, Table, format_estimate
from scripts.reproduce.coverage import NOT_RUN
from scripts.reproduce.definition import Definition
from scripts.reproduce.record import get_plan_settings, select_current

_SOURCES = ["LVN, Table III", "VN-GSL, Table 2"]


def build_table(definition: Definition, splits: pd.DataFrame) -> Table:
    first_settings: dict[str, dict[str, Any]] = {}
    rows = []
    for plan in definition.compose_plans():
        settings, cell = get_plan_settings(plan, ""), plan.title
        baseline = first_settings.setdefault(cell, settings)
        changes = [
            f"{key}={normalize_value(key, value)}" for key, value in settings.items() if value != baseline.get(key)
        ]
        texts = [cell, " ".join(changes) or "as in the table", *_format_scores(select_current(splits, [plan]))]
        rows.append(list(map(Entry, texts)))
    note = (
        "Accuracy (%). The test score has a 95% interval and the number of splits. The paper's figures are its "
        "authors', not measured here."
    )
    header = ["cell", "reading", "validation", "test", "paper"]
    return Table(
        "Other readings", header, sorted(rows, key=lambda row: list(first_settings).index(row[0].text)), [note]
    )


def _format_scores(splits: pd.DataFrame) -> list[str]:
    if splits.empty:
        return [NOT_RUN, NOT_RUN, "-"]
    cells = Cells.from_frame(splits, Layout())
    score, published = cells.scores.iloc[0], compare_to_published(cells)
    paper = published[published["source"].isin(_SOURCES)]
    return [
        f"{score['val_mean']:.2f}",
        f"{format_estimate(score['mean'], score['ci95'])} ({score['splits']})",
        " ".join(f"{mean:.2f}" for mean in paper["paper_mean"]) or "-",
    ]
