"""Table 4 of the VN-GSL paper: accuracy and edge counts as the model's parts are switched on."""

import pandas as pd

from lvngsl.analysis.base import Findings, Spread, to_table
from lvngsl.analysis.stored import StoredResultsAnalysis, get_measurements
from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.metrics import METRICS
from lvngsl.report import tables
from lvngsl.report.cells import Cells
from lvngsl.report.labels import Layout

_SYMBOLS = {"temperature": "tau", "discover_threshold": "lambda1", "prune_threshold": "lambda2", "rank": "p"}
_PAPER_NAMES = {"reweight": "reweight", "discover": "discover", "prune": "prune", **_SYMBOLS}
_EDGE_KINDS = ["initial", "added", "masked", "final"]


@component
class Ablation(StoredResultsAnalysis):
    """Tabulate stored scores and edge counts by the enabled parts of VN-GSL, as in Table 4 of the VN-GSL paper.

    Args:
        spread: The figure after each mean: the standard deviation (``std``) or the half-width of the 95% interval
            (``ci95``).
        noise: Whether edges are counted in a training pass with Gumbel noise, as in the paper, instead of in
            evaluation.
    """

    spread: Spread = "std"
    noise: bool = True

    def analyze_results(self, frame: pd.DataFrame, dataset: str) -> Findings:
        frame, keys = frame.query("model == 'vngsl'"), [f"model.{key}" for key in _PAPER_NAMES]
        if frame.empty or not set(keys) <= set(frame):
            raise UserError(
                f"No result on {dataset} has model=vngsl. Train some first, as in: lvngsl-train -m "
                f"dataset={dataset} model=vngsl model.discover=false,true model.prune=false,true"
            )
        cells = Cells.from_frame(frame, Layout(columns=("dataset", *keys)))
        scores, by_kind = cells.scores, {kind: self._count_edges(cells, kind) for kind in _EDGE_KINDS}
        labels = scores[["row"]].join(cells.settings[["dataset", *keys]])[["dataset", "row", *keys]]
        labels.columns = ["dataset", "method", *_PAPER_NAMES.values()]
        for part, threshold in ("discover", "lambda1"), ("prune", "lambda2"):
            labels[threshold] = labels[threshold].where(labels[part] == "true")

        grid = tables.build_score_table(cells, self.spread)
        rows = {row[0].text: dict(zip(grid.header, row, strict=True)) for row in grid.rows}
        formatted = labels.replace({"true": "yes", "false": "no"})
        formatted[METRICS[cells.metrics[0]].title] = [str(rows[cell.row][cell.column]) for cell in scores.itertuples()]
        for kind, counts in by_kind.items():
            layers = counts.iloc[:, :1] if kind == "initial" else counts
            formatted[kind] = [" / ".join(f"{n:.0f}" for n in layers.loc[cell].dropna()) for cell in formatted.index]
        note = f"Edges are arcs with self-loops, by layer: means over splits, with{'out' * (not self.noise)} noise."
        data = labels.join([scores[["mean", self.spread, "splits", "failed"]], *by_kind.values()])
        return Findings(data, [to_table("VN-GSL's parts", formatted, *grid.notes, note)])

    def _count_edges(self, cells: Cells, kind: str) -> pd.DataFrame:
        """Return the mean edge counts of ``kind``, with a row per cell and a column per layer."""
        depth = len(cells.splits.filter(regex=r"^measured\.layer\d+\.initial_edges$").columns)
        prefix = "" if self.noise or kind == "initial" else "eval_"
        keys = [f"layer{layer}.{prefix}{kind}_edges" for layer in range(1, depth + 1)]
        return get_measurements(cells.splits, keys).groupby("cell").mean()
