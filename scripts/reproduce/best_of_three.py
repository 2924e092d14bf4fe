"""Table IV as BORF's code scores it: a run is the highest test accuracy of three splits."""

import dataclasses

import numpy as np
import pandas as pd
from scipy.special import comb

from lvngsl.report.cells import Cells
from lvngsl.report.labels import Layout
from lvngsl.report.tables import Table
from scripts.reproduce import coverage
from scripts.reproduce.record import compute_identities

_GROUP_SIZE = 3


def compute_mean_best(scores: np.ndarray) -> float:
    """Return the mean, over all triples, of their maximum. A score is the maximum of C(its rank from 0, 2) triples."""
    return float(np.sort(scores) @ comb(np.arange(len(scores)), _GROUP_SIZE - 1) / comb(len(scores), _GROUP_SIZE))


def compute_pseudo_values(scores: np.ndarray) -> np.ndarray:
    """Return the jackknife pseudo-values, whose mean and t interval are those of ``compute_mean_best``."""
    leave_one_out = np.array([compute_mean_best(np.delete(scores, i)) for i in range(len(scores))])
    return len(scores) * compute_mean_best(scores) - (len(scores) - 1) * leave_one_out


def build_tables(source: str, splits: pd.DataFrame) -> list[Table]:
    """Return no table if no configuration with ``train.scored_epoch=last`` has more than three splits."""
    if not len(splits):
        return []
    splits = splits[(splits["train.scored_epoch"] == "last") & (splits["status"] == "ok")]
    splits = splits[splits.groupby(compute_identities(splits), sort=False)["split"].transform("size") > _GROUP_SIZE]
    if not len(splits):
        return []
    scores = splits.groupby(compute_identities(splits), sort=False)["test_acc"]
    rescored = splits.assign(test_acc=scores.transform(lambda group: compute_pseudo_values(group.to_numpy(float))))
    table = coverage.build_paper_table(source, Cells.from_frame(rescored, Layout()), {})
    rows = [row[:1] + row[2:] for row in table.rows[::2] if {entry.text for entry in row[2:]} != {coverage.NOT_RUN}]
    note = (
        "The mean, over all sets of three of our splits, of the highest test accuracy, ± a jackknife 95% interval. "
        "It overstates every method, and serves only to explain the paper's figures."
    )
    header = table.header[:1] + table.header[2:]
    return [dataclasses.replace(table, title="Best of three", header=header, rows=rows, notes=[note, table.notes[1]])]
