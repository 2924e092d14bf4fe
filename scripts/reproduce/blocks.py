"""Build the tables and the figure of an experiment from its results."""

import dataclasses
from collections.abc import Mapping

import pandas as pd

from lvngsl.analysis.ablation import Ablation
from lvngsl.analysis.base import Findings, to_table
from lvngsl.analysis.robustness import Robustness
from lvngsl.report import paired, search, tables
from lvngsl.report.cells import Cells
from lvngsl.report.labels import Layout
from lvngsl.report.published import Match, compare_to_published
from lvngsl.report.settings import list_setting_keys
from lvngsl.report.tables import Table
from lvngsl.store.results import LABEL_GROUPS
from scripts.reproduce import coverage, readings
from scripts.reproduce.definition import Definition
from scripts.reproduce.record import compute_identities

_PAPERS: dict[str, tuple[str, dict[str, Match]]] = {
    "lvn_table3": ("LVN, Table III", {}),
    "lvn_table4": ("LVN, Table IV", {}),
    "lvn_table5": (
        "LVN, Table V",
        {"Control: untrained embeddings": {"model": "untrained_probe"}, "GCN with LVN": {"model": "gcn"}},
    ),
    "vngsl_table2": (
        "VN-GSL, Table 2",
        {
            "VN-GSL with the paper's SGD": {"model": "vngsl", "train.optimizer": "sgd", "dataset": ["chameleon"]},
            "Control: VN-GSL, nothing learned": {"model": "vngsl", "model.reweight": False},
            "Control: GCN, mean aggregation": {"model": "gcn", "model.normalization": "mean"},
        },
    ),
    "vngsl_ablation": ("VN-GSL, Tables 4 and A4", {}),
}
"""Each experiment's published table, and the rows that we add to it."""
_LATER_CODE = "ALLab-Boun/LVN at 08f684f"


def build_tables(definition: Definition, splits: pd.DataFrame) -> list[Table]:
    """Return the experiment's tables, the main one first."""
    name, layout = definition.name, Layout()
    if name == "readings":
        return [readings.build_table(definition, splits)]
    if definition.trial_count > 1:
        return _build_search_tables(definition, splits)
    if name == "vngsl_robustness":
        splits, layout = _drop_dataset_settings(splits), Layout(columns=("attack.ratio",))
    cells = Cells.from_frame(splits, layout) if len(splits) else None
    if name in _PAPERS:
        sections = [coverage.build_paper_table(_PAPERS[name][0], cells, _PAPERS[name][1])]
    else:
        sections = [
            coverage.build_planned_table(
                definition.names, layout, cells, "std" if name == "vngsl_robustness" else "ci95"
            )
        ]
    if cells is None:
        return sections
    if name == "vngsl_ablation":
        sections += Ablation().analyze_results(splits, splits["dataset"].iloc[0]).tables
    if name == "controlled":
        sections += _build_comparison_tables(cells)
    return [table for table in [*sections, tables.build_failure_table(cells)] if table.rows]


def analyze_robustness(splits: pd.DataFrame) -> Findings:
    return Robustness().analyze_results(_drop_dataset_settings(splits), splits["dataset"].iloc[0])


def build_cost_table(definitions: Mapping[str, Definition], results: Mapping[str, pd.DataFrame]) -> Table:
    rows = []
    for name, definition in definitions.items():
        (configurations, split_count), splits = definition.size, results[name]
        finished = splits[splits["status"] == "ok"]
        hours = (finished["seconds"].astype(float) / 3600).groupby(compute_identities(finished), sort=False)
        estimate = hours.sum() if len(finished) == split_count else hours.mean() * split_count / configurations
        rows.append(
            {
                "experiment": name,
                "splits_recorded": f"{len(finished):,} of {split_count:,}",
                "configurations_timed": f"{hours.ngroups} of {configurations}",
                "core-hours_for_their_splits": float(estimate.sum()),
            }
        )
    note = (
        "The last column estimates the training time of all splits of the timed configurations on one core, without "
        "rewiring or attacks."
    )
    return to_table("Cost", pd.DataFrame(rows), note)


def _build_search_tables(definition: Definition, splits: pd.DataFrame) -> list[Table]:
    """A split counts only once all of its trials have run, so that every score has the same budget."""
    trial_counts = splits.groupby([*LABEL_GROUPS, "split"])["split"].transform("size")
    complete = splits[trial_counts == definition.trial_count]
    if complete.empty:
        return [coverage.build_planned_table(definition.names, Layout(), None, "ci95")]
    trials = Cells.from_frame(complete, Layout())
    cells = search.select_on_validation(trials)
    scores = coverage.build_planned_table(definition.names, Layout(), cells, "ci95")
    scores.notes.insert(1, f"Every method has {definition.trial_count} trials on each split.")
    sections = [scores, *_build_test_tables(cells), tables.build_failure_table(trials)]
    return [table for table in sections if table.rows]


def _build_test_tables(cells: Cells) -> list[Table]:
    is_baseline = (cells.settings["model"] == "gcn") & (cells.settings["rewiring"] == "none")
    if is_baseline.nunique() < 2:
        return []
    return [tables.build_difference_table(cells, paired.compare_to_baseline(cells, "gcn"))]


def _build_comparison_tables(cells: Cells) -> list[Table]:
    later_code_table = tables.build_published_table(
        cells, compare_to_published(cells).query(f"source == '{_LATER_CODE}'")
    )
    return [
        *_build_test_tables(cells),
        dataclasses.replace(later_code_table, title="LVN beside its authors' later code"),
    ]


def _drop_dataset_settings(splits: pd.DataFrame) -> pd.DataFrame:
    """Drop ``dataset.*``. Pro-GNN reads unscaled features, which would rank it separately and lengthen every label."""
    return splits.drop(columns=[key for key in list_setting_keys(splits) if key.startswith("dataset.")])
