"""Write findings to files: the data as CSV, the tables as Markdown and LaTeX, the figure as PDF and PNG."""

import dataclasses
import io
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from lvngsl.analysis.base import Findings
from lvngsl.report import formats
from lvngsl.report.latex import format_latex
from lvngsl.report.splits_csv import write_csv
from lvngsl.report.style import PAGE_WIDTH, use_figure_style
from lvngsl.report.tables import Entry, Table
from lvngsl.store.files import write_atomically


@dataclass(frozen=True)
class Panel:
    findings: Findings
    title: str
    variant: str = ""
    """The overrides, other than the dataset, that distinguish this panel from the others of a sweep."""


def join_comparisons(panels: Sequence[Panel]) -> list[Panel]:
    """Replace the panels that compare methods on the same splits by one panel that holds all of those methods."""
    groups: dict[object, list[Panel]] = {}
    for index, panel in enumerate(panels):
        groups.setdefault(panel.findings.comparison.key if panel.findings.comparison else index, []).append(panel)
    return [_join_panels(group) if len(group) > 1 else group[0] for group in groups.values()]


def _join_panels(panels: Sequence[Panel]) -> Panel:
    first, overrides = panels[0].findings, [panel.variant.split(", ") for panel in panels]
    assert first.comparison
    shared = [override for override in overrides[0] if all(override in others for others in overrides)]
    methods = [panel.findings.data["method"].iloc[0] for panel in panels]
    if len(set(methods)) < len(methods):
        methods = [", ".join(override for override in own if override not in shared) for own in overrides]
    frames = {method: panel.findings.data.assign(method=method) for method, panel in zip(methods, panels, strict=True)}
    data = pd.concat(frames.values(), ignore_index=True)
    findings = dataclasses.replace(first, data=data, tables=[first.comparison.summarize(data)])
    return Panel(findings, panels[0].title, ", ".join(shared))


def save_panels(panels: Sequence[Panel], base_path: Path) -> list[Path]:
    """Write one file per format, which holds all ``panels``, and return the paths."""
    frames = [panel.findings.data for panel in panels]
    if any(panel.variant for panel in panels):
        frames = [frame.assign(variant=panel.variant) for frame, panel in zip(frames, panels, strict=True)]
    contents = {"csv": write_csv(pd.concat(frames, ignore_index=True)).encode()}
    if tables := merge_tables(panels):
        for extension, format_table in ("md", formats.format_markdown), ("tex", format_latex):
            contents[extension] = "\n".join(map(format_table, tables)).encode()
    if panels[0].findings.draw:
        with use_figure_style():
            figure = draw_figure(panels)
            for extension, metadata in ("pdf", {"CreationDate": None}), ("png", {}):
                figure.savefig(buffer := io.BytesIO(), format=extension, metadata=metadata)
                contents[extension] = buffer.getvalue()
    paths = [base_path.with_name(f"{base_path.name}.{extension}") for extension in contents]
    for path, content in zip(paths, contents.values(), strict=True):
        with write_atomically(path) as file:
            file.write(content)
    return paths


def merge_tables(panels: Sequence[Panel]) -> list[Table]:
    """Concatenate the tables that have the same title and header, and omit empty ones."""
    merged: dict[tuple[str, ...], Table] = {}
    has_variants = any(panel.variant for panel in panels)
    for panel in panels:
        for table in filter(lambda table: table.rows, panel.findings.tables):
            header = ["variant"] * has_variants + table.header
            target = merged.setdefault((table.title, *header), Table(table.title, header, [], []))
            target.rows.extend([Entry(panel.variant)] * has_variants + row for row in table.rows)
            target.notes.extend(note for note in table.notes if note not in target.notes)
    return list(merged.values())


def draw_figure(panels: Sequence[Panel]) -> Figure:
    width, height = map(max, zip(*(panel.findings.size for panel in panels), strict=True))
    column_count = min(len(panels), max(1, int(PAGE_WIDTH // width)))
    row_count = math.ceil(len(panels) / column_count)
    figure = Figure(figsize=(column_count * width, row_count * height))
    for subfigure, panel in zip(figure.subfigures(row_count, column_count, squeeze=False).flat, panels, strict=False):
        assert panel.findings.draw
        panel.findings.draw(subfigure, panel.findings.data)
        title = formats.to_printable(", ".join(filter(None, [panel.title, panel.variant])))
        subfigure.suptitle(textwrap.fill(title, int(12 * width)), fontsize=10, fontweight="bold")
    return figure
