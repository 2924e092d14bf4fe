"""Plot the estimates of a report. Call these functions inside ``style.use_figure_style``."""

import math
import textwrap
from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lvngsl.report.formats import to_printable
from lvngsl.report.style import COLOURS, GREY, PAGE_WIDTH

_MAX_PANEL_COLUMNS = 4


def plot_intervals(estimates: pd.DataFrame, axis_label: str, reference: float | None = None) -> Figure:
    """Plot ``centre`` ± ``spread``, with a panel per ``column`` and a line per ``row``.

    ``solid`` fills the marker, and ``marks`` is the text beside it.
    """
    rows = list(estimates["row"].cat.remove_unused_categories().cat.categories)
    panels = estimates.groupby("column", observed=True)
    row_count = math.ceil(len(panels) / _MAX_PANEL_COLUMNS)
    column_count, line_count = math.ceil(len(panels) / row_count), max(wrap_text(row).count("\n") + 1 for row in rows)
    height = row_count * (0.6 + len(rows) * (0.06 + 0.14 * line_count)) + 0.3
    figure = Figure(figsize=(PAGE_WIDTH if column_count > 1 else 0.7 * PAGE_WIDTH, height))
    for index, (column, panel) in enumerate(panels):
        axes = figure.add_subplot(row_count, column_count, index + 1, title=wrap_text(column, 60 // column_count))
        y = [rows.index(row) for row in panel["row"]]
        axes.hlines(y, panel["centre"] - panel["spread"], panel["centre"] + panel["spread"], COLOURS[0])
        fill_colours = np.where(panel["solid"], COLOURS[0], "white")
        axes.scatter(panel["centre"], y, 22, fill_colours, edgecolors=COLOURS[0], zorder=3)
        annotate_points(axes, panel["centre"], y, panel["marks"])
        if reference is not None:
            axes.axvline(reference, color=GREY, linewidth=0.8, marker="")
        axes.set_yticks(range(len(rows)), map(wrap_text, rows))
        axes.set(ylim=(len(rows) - 0.4, -0.6), axisbelow=True)
        axes.tick_params(axis="y", length=0, labelleft=index % column_count == 0)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
    figure.supxlabel(axis_label, fontsize="medium")
    return figure


def plot_rank_diagram(average_ranks: pd.Series, groups: list[tuple[float, float]], difference: float) -> Figure:
    """Plot Demšar's diagram (JMLR 2006). ``groups`` are the rank intervals without a significant difference."""
    ranks, count = average_ranks.sort_values(kind="stable"), len(average_ranks)
    half, first_label = math.ceil(count / 2), 1 + 0.4 * len(groups)
    step = max(wrap_text(name).count("\n") for name in ranks.index) * 0.7 + 1
    depth = first_label + step * half
    figure = Figure(figsize=(PAGE_WIDTH, 0.9 + 0.2 * depth))
    axes = figure.add_subplot(xlim=(1, count), ylim=(depth, 0), yticks=[])
    axes.set_xlabel(f"Average rank (critical difference {difference:.2f})")
    axes.xaxis.set(major_locator=MaxNLocator(12, integer=True), ticks_position="top", label_position="top")
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    for index, (name, rank) in enumerate(ranks.items()):
        is_left, margin = index < half, 0.04 * (count - 1)
        x, y = 1 - margin if is_left else count + margin, first_label + step * min(index, count - 1 - index)
        axes.plot([rank, rank, x], [0, y, y], color=GREY, linewidth=0.8, marker="", clip_on=False)
        axes.text(x, y, f" {wrap_text(name)} ({rank:.2f}) ", ha="right" if is_left else "left", va="center")
    for level, span in enumerate(groups):
        axes.plot(span, [0.5 + 0.4 * level] * 2, color=COLOURS[0], linewidth=3, marker="", clip_on=False)
    return figure


def annotate_points(axes: Axes, x: Iterable[float], y: Iterable[float], marks: Iterable[str]) -> None:
    for point_x, point_y, text in zip(x, y, marks, strict=True):
        if text:
            axes.annotate(text, (point_x, point_y), (3, 2), textcoords="offset points")


def wrap_text(text: object, width: int = 32) -> str:
    return textwrap.fill(to_printable(str(text)), width)
