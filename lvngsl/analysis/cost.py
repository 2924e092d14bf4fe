"""Table 3 of the VN-GSL paper: time per epoch and peak memory, for any stored method."""

import pandas as pd

from lvngsl.analysis.base import Findings, to_table
from lvngsl.analysis.stored import StoredResultsAnalysis, get_measurements
from lvngsl.component import component
from lvngsl.report import tables
from lvngsl.report.cells import Cells
from lvngsl.report.labels import Layout
from lvngsl.report.published import load_published_tables

_NOTES = (
    "Highest, lowest and mean over the splits that finished. An epoch includes validation, and splits that trained "
    "together share their time.",
    "Memory is the peak that training added, on the GPU if one was used. Splits that trained together share it too.",
)


@component
class Cost(StoredResultsAnalysis):
    """Tabulate the time per epoch and the peak memory of stored results, as in Table 3 of the VN-GSL paper."""

    def analyze_results(self, frame: pd.DataFrame, dataset: str) -> Findings:
        cells = Cells.from_frame(frame, Layout())
        splits = cells.successful_splits
        costs = {
            "epoch_ms": 1000 * splits["seconds"] / splits["epochs"].astype(float),
            "memory_MB": get_measurements(splits, ["peak_memory_mb"]).squeeze(axis=1),
        }
        data = cells.scores[["column", "row", "splits"]].set_axis(["dataset", "method", "splits"], axis=1)
        for name, values in costs.items():
            data = data.join(values.groupby("cell").agg(["max", "min", "mean"]).add_prefix(f"{name}_"))
        table = to_table("Time and memory", data, *_NOTES)
        return Findings(data, [table, tables.build_failure_table(cells), _build_published_table(dataset)])


def _build_published_table(dataset: str) -> tables.Table:
    paper = load_published_tables()["cost"]
    rows = pd.DataFrame(paper["rows"])
    note = f"The authors' figures, from an {paper['hardware']}. They were not measured here."
    return to_table(paper["source"], rows[rows["dataset"] == dataset], note)
