"""Figure 3 of the VN-GSL paper: accuracy against the noise ratio, with the number of edges that were changed."""

import functools

import pandas as pd
from matplotlib.figure import SubFigure
from matplotlib.ticker import EngFormatter, MaxNLocator

from lvngsl.analysis.base import Findings, Spread
from lvngsl.analysis.stored import StoredResultsAnalysis, get_measurements
from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.report import tables
from lvngsl.report.cells import Cells
from lvngsl.report.formats import to_printable
from lvngsl.report.labels import Layout
from lvngsl.report.style import COLOURS, GREY, MARKERS, PAGE_WIDTH

_ORDER = ["local", "community", "global", "uniform", "add", "flip", "delete"]


@component
class Robustness(StoredResultsAnalysis):
    """Plot stored scores against the noise ratio, as in Figure 3 of the VN-GSL paper.

    Each attack has a panel, and each method a line that starts with its result on the clean graph, at ratio 0.

    Args:
        spread: The range around each mean: the standard deviation (``std``) or the 95% interval (``ci95``).
    """

    spread: Spread = "std"

    def analyze_results(self, frame: pd.DataFrame, dataset: str) -> Findings:
        if (frame["attack"] == "none").all():
            raise UserError(
                f"No result on {dataset} has an attack. Train some first, as in: lvngsl-train -m "
                f"dataset={dataset} attack=local_add,local_delete attack.ratio=0.2,0.5"
            )
        cells = Cells.from_frame(frame, Layout.parse(frame, columns="dataset,attack,attack.ratio"))
        edges = get_measurements(cells.splits, ["attack.edges_added", "attack.edges_removed"])
        data = cells.scores[["row"]].join(cells.settings[["dataset", "attack"]]).rename(columns={"row": "method"})
        data["ratio"] = pd.to_numeric(cells.settings["attack.ratio"]).fillna(0)
        data = data.join(cells.scores[["mean", self.spread, "splits", "failed"]])
        data = data.join(edges.groupby("cell").mean().rename(columns=lambda key: key.removeprefix("attack.")))
        rows, columns = _arrange_attacks(data).shape
        size = (min(PAGE_WIDTH, 1.2 + 2.3 * columns), 0.5 + 0.18 * data["method"].nunique() / columns + 2.3 * rows)
        draw = functools.partial(_draw_panel, spread=self.spread, score_label=cells.score_label)
        return Findings(data, [tables.build_failure_table(cells)], draw, size)


def _arrange_attacks(data: pd.DataFrame) -> pd.DataFrame:
    """Arrange the attack names by level and operation. Any other attack gets the first column of a new row."""
    attacks = data.loc[data["attack"] != "none", "attack"].drop_duplicates()
    parts = attacks.str.extract(r"(?P<level>.+?)(?:_(?P<operation>add|flip|delete))?$")
    parts["operation"] = parts["operation"].fillna(next(iter(parts["operation"].dropna()), "add"))
    grid = parts.assign(attack=attacks).pivot(index="level", columns="operation", values="attack")
    rows, columns = (sorted(axis, key=lambda name: [*_ORDER, name].index(name)) for axis in grid.axes)
    return grid.loc[rows, columns]


def _draw_panel(panel: SubFigure, data: pd.DataFrame, spread: str, score_label: str) -> None:
    grid, legend = _arrange_attacks(data), {}
    rows, columns = grid.shape
    subplots = panel.subplots(2 * rows, columns, sharex=True, sharey="row", squeeze=False, height_ratios=[3, 1] * rows)
    for attack, accuracy, edges in zip(grid.to_numpy().flat, subplots[::2].flat, subplots[1::2].flat, strict=True):
        if pd.isna(attack):
            accuracy.set_axis_off()
            edges.set_axis_off()
            continue
        shown = data[data["attack"].isin([attack, "none"])].sort_values("ratio")
        for method, line in shown.groupby("method", observed=True):
            if (line["attack"] == "none").all():
                continue
            code, mean = data["method"].cat.categories.get_loc(method), line["mean"]
            colour, marker = COLOURS[code % len(COLOURS)], MARKERS[code % len(MARKERS)]
            (legend[method],) = accuracy.plot(line["ratio"], mean, color=colour, marker=marker, linewidth=1, ms=3)
            ratio, failed = line["ratio"], line[line["failed"] > 0]
            accuracy.fill_between(ratio, mean - line[spread], mean + line[spread], color=colour, alpha=0.12, lw=0)
            accuracy.plot("ratio", "mean", data=failed, color=colour, marker=marker, mfc="w", ms=3, ls="")
        counts = shown.groupby("ratio")[["edges_added", "edges_removed"]].mean()
        (legend["edges added"],) = edges.plot(counts["edges_added"], color=GREY, marker="", linewidth=1)
        (legend["edges removed"],) = edges.plot(counts["edges_removed"], "k:", marker="", linewidth=1.5)
        accuracy.set_title(to_printable(attack).replace("_", " "))
        edges.tick_params(labelbottom=True)
        edges.yaxis.set(major_locator=MaxNLocator(2, integer=True), major_formatter=EngFormatter(sep=""))
    for axes, label in zip(subplots[:, 0], [f"Test {score_label}", "Edges"] * rows, strict=True):
        axes.set_ylabel(label)
    for axes in subplots[-1]:
        axes.set_xlabel("Noise ratio")
    panel.align_ylabels()
    names = sorted(legend, key=lambda name: name.startswith("edges "))
    column_count = max(1, int(12 * panel.bbox.width / panel.dpi) // (max(map(len, names)) + 6))
    splits = " to ".join(map(str, sorted({data["splits"].min(), data["splits"].max()})))
    title = f"Mean ± {tables.SPREADS[spread]}, n = {splits}"
    title += "\nHollow: some splits failed" if data["failed"].any() else ""
    handles = [legend[name] for name in names]
    panel.legend(handles, map(to_printable, names), loc="outside lower center", ncols=column_count, title=title)
