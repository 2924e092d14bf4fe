"""The report as one HTML file that needs no network and runs no script."""

import base64
import html
import io
from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from lvngsl.report import figures
from lvngsl.report.cells import Cells
from lvngsl.report.formats import format_html
from lvngsl.report.notes import INVALID_BASELINE, NOT_LEARNED, explain_marks
from lvngsl.report.paired import SIGNIFICANCE_LEVEL
from lvngsl.report.score_figure import describe_figure, plot_scores
from lvngsl.report.style import use_figure_style
from lvngsl.report.tables import Table
from lvngsl.report.text import format_difference

_MAX_LABELS = 40
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>lvngsl report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1a1a1a; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.15rem; margin: 2.2rem 0 .6rem; break-after: avoid }
div { overflow-x: auto }
table { border-collapse: collapse; border-block: 2px solid; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; text-align: left }
td + td { white-space: nowrap }
th { border-bottom: 1px solid }
tbody tr:nth-child(even) { background: #f4f5f7 }
small { color: #005a8c }
ul, figcaption { font-size: .87rem; color: #444; max-width: 52rem }
figure { margin: 1.5rem 0; break-inside: avoid }
img { max-width: 100% }
@media print { body { font-size: 9pt } div { overflow: visible } td + td { white-space: normal } }
</style>
<h1>lvngsl report</h1>
"""


def build_html_page(tables: list[Table], figure_section: str = "") -> str:
    return "".join([_HEAD, *map(format_html, tables), figure_section, "</html>\n"])


def build_figure_section(cells: Cells, tests: pd.DataFrame | None, spread: str) -> str:
    if max(cells.scores["row"].nunique(), cells.scores["column"].nunique()) > _MAX_LABELS:
        figure_tags = [f"<p>Figures need at most {_MAX_LABELS} rows and columns. Use --where or --select.</p>\n"]
    else:
        with use_figure_style():
            plots = *_plot_estimates(cells, tests, spread), *_plot_rankings(cells)
            figure_tags = [_embed_figure(*plot) for plot in plots]
    heading = "<h2>Figures</h2>\n" if figure_tags else ""
    return "".join([heading, *figure_tags])


def _plot_estimates(cells: Cells, tests: pd.DataFrame | None, spread: str) -> Iterator[tuple[Figure, str]]:
    for metric, scores in cells.scores.dropna(subset="mean").groupby("metric"):
        caption = " ".join([*describe_figure(scores, spread), "Each panel has its own scale."])
        yield plot_scores(scores, spread), caption
        if tests is not None and len(scores := scores.join(tests).dropna(subset="difference")):
            is_invalid = scores["baseline_learned_nothing"].astype(bool)
            estimates = scores.assign(
                centre=scores["difference"],
                spread=scores["difference_ci95"],
                solid=(scores["p_holm"] < SIGNIFICANCE_LEVEL) & ~is_invalid,
                marks=scores["learned_nothing"].map({True: NOT_LEARNED, False: ""}).mask(is_invalid, INVALID_BASELINE),
            )
            caption = (
                "Paired difference ± 95% interval. A marker is solid where p is below 0.05 after Holm's correction."
            )
            caption = " ".join([caption, *explain_marks(estimates["marks"])])
            axis_label = f"Difference from the baseline in {format_difference(str(metric))}"
            yield figures.plot_intervals(estimates, axis_label, reference=0), caption


def _plot_rankings(cells: Cells) -> Iterator[tuple[Figure, str]]:
    for conditions, ranks in cells.compute_ranks().items():
        # Columns that share a dataset are not the independent trials that the test assumes.
        if len(ranks) < 3 or cells.layout.columns != ("dataset",):
            continue
        from lvngsl.report import ranking  # scipy.stats is slow to import

        average, difference = ranks.mean(axis=1), ranking.compute_critical_difference(*ranks.shape)
        p = ranking.compute_friedman_p(ranks)
        groups = ranking.find_indistinct_groups(average, difference) if p < 0.05 else [(average.min(), average.max())]
        caption = (
            f"Ranks over {ranks.shape[1]} datasets{f' with {conditions}' * bool(conditions)}. A bar joins methods that "
            f"Friedman's test (p = {p:.2g}), then Nemenyi's, cannot tell apart at 5%."
        )
        flagged = cells.scores[cells.scores["learned_nothing"] & cells.scores["column"].isin(ranks.columns)]
        marks = {row: NOT_LEARNED for row in ranks.index if row in set(flagged["row"])}
        average = average.rename({row: f"{row} {mark}" for row, mark in marks.items()})
        caption += f" {NOT_LEARNED} Learned nothing on at least one dataset." * bool(marks)
        yield figures.plot_rank_diagram(average, groups, difference), caption


def _embed_figure(figure: Figure, caption: str) -> str:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    source, caption = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}", html.escape(caption)
    return f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>\n'
