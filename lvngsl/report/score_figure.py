"""The figure of ``--figure``: the score against one setting as lines, or against two as heat maps."""

import dataclasses
import io
import math
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lvngsl.errors import UserError
from lvngsl.metrics import METRICS
from lvngsl.report import notes
from lvngsl.report.cells import Cells
from lvngsl.report.figures import annotate_points, plot_intervals, wrap_text
from lvngsl.report.formats import to_printable
from lvngsl.report.labels import Layout, select_label_values
from lvngsl.report.search import select_on_validation
from lvngsl.report.settings import METHOD, sort_by_settings
from lvngsl.report.style import COLOURS, MARKERS, PAGE_WIDTH, use_figure_style
from lvngsl.report.text import format_count, format_list, format_metric, format_number
from lvngsl.store.files import write_atomically

_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
"""By format. Without a date, equal results give equal files."""
_MAX_PANELS, _MAX_SERIES, _MAX_TICKS = 36, 40, 12


def save_score_figure(trials: Cells, path: Path, spread: str, select: bool) -> None:
    if (file_format := path.suffix.lower().removeprefix(".")) not in _METADATA:
        raise UserError(f"--figure {path} has an unknown file type. End its name with .pdf, .svg or .png.")
    with use_figure_style():
        figure = draw_score_figure(trials, spread, select)
        figure.savefig(buffer := io.BytesIO(), format=file_format, metadata=_METADATA[file_format])
    with write_atomically(path) as file:
        file.write(buffer.getvalue())


def draw_score_figure(trials: Cells, spread: str, select: bool) -> Figure:
    """Plot the test score against the settings in the layout or, if it has none, against those that were swept."""
    layout = trials.layout
    keys = [key for key in (*layout.columns, *layout.rows) if key not in ("dataset", *METHOD)]
    keys = keys or ([] if select else _find_swept_keys(trials))
    if len(keys) > 2:
        raise UserError(
            f"--figure draws one or two settings, but the results vary in {format_list(keys)}. Name one with "
            "--columns and perhaps another with --rows. Add --select or --where for the others."
        )
    cells = Cells.from_scored_splits(trials.splits, dataclasses.replace(layout, rows=(), columns=("dataset", *keys)))
    cells = select_on_validation(cells) if select else cells
    points = cells.scores.dropna(subset="mean").join(cells.settings[["dataset", *keys]])
    if len(keys) == 2:
        points = points[(points[keys] != "").all(axis=1)]
    if points.empty:
        raise UserError(f"--figure needs a result with a score{f' and with {" and ".join(keys)}' * bool(keys)}.")
    if points["row"].nunique() > _MAX_SERIES:
        raise UserError(f"--figure draws at most {_MAX_SERIES} methods. Add --select or --where.")
    texts = describe_figure(points, spread) + notes.describe_repeats(cells)
    if len(keys) == 2:
        figure = _plot_heat_maps(points, keys, layout)
        counts = " to ".join(format_count(count, "split") for count in sorted({*points["splits"].agg(["min", "max"])}))
        texts = [f"Mean over {counts}.", *notes.explain_marks(_get_marks(points))]
        texts += ["A score in parentheses omits failed splits."] * bool(points["failed"].any())
    else:
        figure = _plot_lines(points, keys[0], spread, layout) if keys else plot_scores(points, spread)
    caption = textwrap.fill(to_printable(" ".join(texts)), int(17 * figure.get_figwidth()))
    figure.text(0.5, -0.01, caption, ha="center", va="top", fontsize="small")
    return figure


def describe_figure(scores: pd.DataFrame, spread: str) -> list[str]:
    failure_notes = ["A hollow marker omits failed splits."] * bool(scores["failed"].any())
    return [notes.describe_spread(scores, spread), *failure_notes, *notes.explain_marks(_get_marks(scores))]


def plot_scores(scores: pd.DataFrame, spread: str) -> Figure:
    """Plot each cell's mean and ``spread``, with a panel per column."""
    estimates = scores.assign(centre=scores["mean"], spread=scores[spread], solid=scores["failed"] == 0)
    estimates["marks"], metrics = _get_marks(scores), scores["metric"].unique()
    if len(metrics) == 1:
        return plot_intervals(estimates, f"Test {format_metric(metrics[0])}")
    titles = scores["column"].astype(str) + ", " + scores["metric"].map(format_metric)
    return plot_intervals(estimates.assign(column=titles), "Test score")


def _find_swept_keys(cells: Cells) -> list[str]:
    """Return the settings that take several values for one method on one dataset."""
    shown = select_label_values(cells.settings, Layout()).replace("", None)
    groups = [cells.settings[key] for key in ("dataset", "attack", *METHOD)]
    counts = shown.groupby(groups).nunique().max()
    return [key for key in counts.index[counts > 1] if not key.endswith((".version", ".digest"))]


def _get_marks(scores: pd.DataFrame) -> pd.Series:
    return scores["learned_nothing"].map({True: notes.NOT_LEARNED, False: ""})


def _create_panels(
    count: int, max_columns: int, height: float, extra_height: float = 0
) -> tuple[Figure, Iterator[Axes]]:
    if count > _MAX_PANELS:
        raise UserError(f"--figure draws at most {_MAX_PANELS} panels, but needs {count}. Add --select or --where.")
    row_count = math.ceil(count / max_columns)
    column_count = math.ceil(count / row_count)
    figure = Figure(figsize=(PAGE_WIDTH if column_count > 1 else 0.6 * PAGE_WIDTH, row_count * height + extra_height))
    return figure, (figure.add_subplot(row_count, column_count, index + 1) for index in range(count))


def _list_values(points: pd.DataFrame, key: str) -> list[str]:
    return [value for value in sort_by_settings(points[[key]].drop_duplicates(), [key])[key] if value]


def _plot_lines(points: pd.DataFrame, key: str, spread: str, layout: Layout) -> Figure:
    """Plot a panel per dataset and a line per method. A method that lacks the setting ``key`` is a horizontal line."""
    panels, methods = points.groupby(["dataset", "metric"], sort=True), list(points["row"].unique())
    legend_columns = max(
        1, min(len(methods), (110 if len(panels) > 1 else 66) // (min(max(map(len, methods)), 50) + 8))
    )
    figure, subplots = _create_panels(len(panels), 3, 2.5, 0.2 * math.ceil(len(methods) / legend_columns))
    handles: dict[str, Any] = {}
    for axes, ((dataset, metric), panel) in zip(subplots, panels, strict=True):
        coordinates = _configure_x_axis(axes, _list_values(panel, key), layout)
        for method, series in panel.groupby("row", observed=True):
            index = methods.index(method)
            colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
            for reference in series[series[key] == ""].itertuples():
                mean, half_width = reference.mean, np.nan_to_num(getattr(reference, spread))
                handles.setdefault(method, axes.axhline(mean, color=colour, linestyle="--", linewidth=1, marker=""))
                axes.axhspan(mean - half_width, mean + half_width, color=colour, alpha=0.12, linewidth=0)
                text = notes.NOT_LEARNED * reference.learned_nothing + f" {reference.failed} failed" * bool(
                    reference.failed
                )
                axes.annotate(
                    text, (0.99, mean), xycoords=axes.get_yaxis_transform(), ha="right", va="bottom", color=colour
                )
            if len(line := sort_by_settings(series[series[key] != ""], [key])):
                x, mean, has_failures = line[key].map(coordinates), line["mean"], line["failed"] > 0
                style: dict[str, Any] = {"color": colour, "marker": marker}
                handles[method] = axes.errorbar(
                    x, mean, line[spread].fillna(0), capsize=2, lw=1.2, elinewidth=0.8, **style
                )
                axes.plot(x[has_failures], mean[has_failures], markerfacecolor="white", linestyle="", zorder=3, **style)
                annotate_points(axes, x, mean, _get_marks(line))
        title, key_name = (wrap_text(layout.get_printed_name(name), 28) for name in (dataset, key))
        axes.set(title=title, xlabel=key_name, ylabel=f"Test {format_metric(metric)}", axisbelow=True)
        axes.grid(axis="y")
    labels = [wrap_text(method, 50) for method in methods]
    figure.legend([handles[method] for method in methods], labels, loc="outside upper center", ncols=legend_columns)
    return figure


def _configure_x_axis(axes: Axes, values: list[str], layout: Layout) -> dict[str, float]:
    """Choose a linear, logarithmic or categorical axis for the sorted ``values``, and return their coordinates."""
    numbers = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float)
    positive = numbers[numbers > 0]
    is_wide_range = (
        len(positive) > 1 and positive.max() >= 16 * positive.min() and np.median(positive) < positive.max() / 3
    )
    if not np.isfinite(numbers).all() or (is_wide_range and len(positive) < len(numbers)):
        numbers = np.arange(len(values), dtype=float)
    elif is_wide_range:
        axes.set_xscale("log")
    if len(values) <= _MAX_TICKS or (numbers == np.arange(len(values))).all():
        step = math.ceil(len(values) / _MAX_TICKS) or 1
        labels = [wrap_text(layout.get_printed_name(value), 16) for value in values[::step]]
        is_crowded = sum(map(len, labels)) > 24
        axes.set_xticks(numbers[::step], labels, rotation=45 * is_crowded, ha="right" if is_crowded else "center")
        axes.minorticks_off()
    return dict(zip(values, numbers, strict=True))


def _plot_heat_maps(points: pd.DataFrame, keys: list[str], layout: Layout) -> Figure:
    """Plot a panel per dataset and method, with ``keys[0]`` across. Brighter colours are better scores."""
    panels, rename = points.groupby(["dataset", "metric", "row"], observed=True), layout.get_printed_name
    figure, subplots = _create_panels(len(panels), 2, 3)
    for axes, ((dataset, metric, method), panel) in zip(subplots, panels, strict=True):
        x_values, y_values = (_list_values(panel, key) for key in keys)
        means = panel.pivot(index=keys[1], columns=keys[0], values="mean").loc[y_values, x_values]
        comparable = points["mean"][(points["dataset"] == dataset) & (points["metric"] == metric)]
        colour_map = "cividis" if METRICS[metric].sign > 0 else "cividis_r"
        mesh = axes.pcolormesh(means.to_numpy(), cmap=colour_map, vmin=comparable.min(), vmax=comparable.max())
        figure.colorbar(mesh, ax=axes, label=f"Test {format_metric(metric)}")
        for (_, point), mark in zip(panel.iterrows(), _get_marks(panel), strict=True):
            has_room = len(x_values) <= 8 and len(y_values) <= 14
            text = format_number(point["mean"], "", layout.get_decimals(metric)) if has_room else ""
            is_dark = np.mean(mesh.to_rgba(point["mean"])[:3]) < 0.5
            x, y = x_values.index(point[keys[0]]) + 0.5, y_values.index(point[keys[1]]) + 0.5
            style: dict[str, Any] = {
                "color": "white" if is_dark else "black",
                "fontsize": min(8, 40 / min(len(x_values), 8)),
            }
            axes.text(x, y, (f"({text})" if point["failed"] else text) + mark, ha="center", va="center", **style)
        for axis, key, values in (axes.xaxis, keys[0], x_values), (axes.yaxis, keys[1], y_values):
            step = math.ceil(len(values) / _MAX_TICKS)
            axis.set_ticks(
                np.arange(len(values))[::step] + 0.5, [wrap_text(rename(value), 16) for value in values[::step]]
            )
            axis.set_label_text(wrap_text(rename(key)))
        axes.tick_params(axis="x", labelrotation=90 * (sum(map(len, x_values)) > 28))
        axes.set_title(wrap_text(f"{rename(dataset)}, {method}", 36))
    return figure
