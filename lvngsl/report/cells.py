"""Aggregate splits into one table cell per configuration, with its labels, scores and cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lvngsl.metrics import METRICS
from lvngsl.report.columns import DUPLICATE_SHARE, SPLIT_DIGEST
from lvngsl.report.intervals import estimate_mean
from lvngsl.report.labels import Layout, label_configurations
from lvngsl.report.learning import CHECK_COLUMNS, has_learned_nothing
from lvngsl.report.load import COSTS
from lvngsl.report.scores import add_scores, choose_metrics, get_training_metrics, list_score_columns
from lvngsl.report.settings import METHOD, determines_splits, is_condition, list_setting_keys
from lvngsl.report.text import format_metric

TIE_DECIMALS = 6
"""Scores are compared at this precision, because summation order and spreadsheets change later digits."""
SPLIT_ID = "measured.split_id"
"""An integer that is equal for the repeats of one split."""


@dataclass(frozen=True)
class Cells:
    layout: Layout
    splits: pd.DataFrame
    """A row per split, indexed by cell. ``val_score`` and ``test_score`` hold the scores of its ``metric``."""
    settings: pd.DataFrame
    scores: pd.DataFrame
    """A row per cell, like ``settings``, in table order. The column ``place`` is the cell's rank."""

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, layout: Layout, metric: str | None = None) -> Self:
        """Aggregate the splits in ``frame``. Without a ``metric``, each dataset has its own ``train.metric``."""
        splits = add_scores(frame, choose_metrics(frame, metric))
        is_undefined = (splits["status"] == "ok") & splits["test_score"].isna()
        splits = splits.assign(status=splits["status"].mask(is_undefined, "undefined"), **_identify_splits(splits))
        return cls.from_scored_splits(splits, layout)

    @classmethod
    def from_scored_splits(cls, splits: pd.DataFrame, layout: Layout) -> Self:
        """Aggregate rows of ``Cells.splits``."""
        keys = list_setting_keys(splits)
        splits = splits.set_index(splits.groupby(keys, sort=False).ngroup().rename("cell"))
        settings = splits.loc[~splits.index.duplicated(), keys]
        scores = label_configurations(settings, layout).join([_aggregate_scores(splits), _aggregate_costs(splits)])

        # Methods are ranked only against those with the same conditions.
        ranking_keys = [key for key in keys if is_condition(key) or (key in layout.columns and key not in METHOD)]
        scores = scores.join(_rank_cells(splits, scores, settings.groupby(ranking_keys).ngroup()))
        texts = splits.reindex(columns=["measured.note", "measured.notices"]).astype(object).fillna("")
        for key, column in texts.items():
            notes = column.groupby("cell").unique()
            scores[key.removeprefix("measured.")] = notes.map(lambda texts: " ".join(filter(None, texts)))
        scores["test_duplicate_share"] = splits.reindex(columns=[DUPLICATE_SHARE]).groupby("cell").mean()
        return cls(layout, splits, settings, scores.sort_values(["row", "column"]))

    @property
    def metrics(self) -> list[str]:
        return list(self.scores["metric"].unique())

    @property
    def score_label(self) -> str:
        return format_metric(self.metrics[0]) if len(self.metrics) == 1 else "score"

    @property
    def successful_splits(self) -> pd.DataFrame:
        return self.splits[self.splits["status"] == "ok"]

    def pivot_splits(self, column: str) -> pd.DataFrame:
        """Return ``column`` with a row per cell and a column per split index, and NaN where a split has no result."""
        return self.splits.pivot(columns="split", values=column)

    def compute_ranks(self) -> dict[str, pd.DataFrame]:
        """Return the ranks (rows by columns) for each set of conditions that spans several rows and columns.

        Ranks among different sets of methods cannot be averaged. So either the rows or the columns with missing or
        unranked cells are dropped, whichever leaves more cells.
        """
        if self.layout.has_method_columns or "dataset" not in self.layout.columns:
            return {}
        ranked = self.scores.dropna(subset="shared_mean")
        ranked = ranked.assign(signed=(get_signs(ranked["metric"]) * ranked["shared_mean"]).round(TIE_DECIMALS))
        ranks = {}
        for conditions, scores in ranked.groupby("conditions", observed=True):
            means = scores.pivot_table("signed", "row", "column", observed=True)
            if blocks := [block for block in (means.dropna(axis=1), means.dropna()) if min(block.shape) > 1]:
                ranks[conditions] = max(blocks, key=lambda block: block.size).rank(ascending=False)
        return ranks

    def compute_average_ranks(self) -> dict[str, float]:
        return {row: rank for ranks in self.compute_ranks().values() for row, rank in ranks.mean(axis=1).items()}


def get_signs(metrics: pd.Series) -> pd.Series:
    """Return 1 for each of ``metrics`` whose higher scores are better, and -1 for the others."""
    return metrics.map({name: metric.sign for name, metric in METRICS.items()}).astype(float)


def _identify_splits(splits: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the columns ``SPLIT_DIGEST`` and ``SPLIT_ID``.

    A result without a digest takes that of another method on the same split. Otherwise it counts as distinct.
    """
    keys = [key for key in list_setting_keys(splits) if determines_splits(key) or key == "dataset.digest"]
    digests = splits.get(SPLIT_DIGEST, pd.Series("", splits.index)).fillna("")
    groups = splits.groupby([*keys, "split"]).ngroup().to_numpy()
    digests = digests.where(digests != "").groupby(groups).transform("first").fillna("")
    codes, _ = pd.factorize(digests.where(digests != "", splits["split"].astype(str)))
    return {SPLIT_DIGEST: digests, SPLIT_ID: pd.Series(codes, splits.index)}


def _iterate_cells(splits: pd.DataFrame, keys: list[str]) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """Yield each cell with its values of ``keys``. This is many times faster than iterating over pandas groups."""
    columns = splits.reindex(columns=keys).astype(float)
    arrays = {key: column.to_numpy() for key, column in columns.items()}
    for cell, indices in splits.groupby("cell").indices.items():
        yield cell, {key: values[indices] for key, values in arrays.items()}


def _aggregate_scores(splits: pd.DataFrame) -> pd.DataFrame:
    training_metrics, rows = get_training_metrics(splits).groupby("cell").first(), {}
    keys = ["test_score", "val_score", SPLIT_ID, *list_score_columns(splits), *CHECK_COLUMNS]
    for cell, columns in _iterate_cells(splits, keys):
        test, val = (estimate_mean(columns[key], columns[SPLIT_ID]) for key in ("test_score", "val_score"))
        rows[cell] = (*test, val.mean, has_learned_nothing(training_metrics[cell], columns))
    names = ["mean", "ci95", "std", "splits", "distinct_splits", "val_mean", "learned_nothing"]
    scores = pd.DataFrame.from_dict(rows, orient="index", columns=names).rename_axis("cell")
    runs, undefined = splits.groupby("cell").size(), (splits["status"] == "undefined").groupby("cell").sum()
    scores.insert(names.index("splits") + 1, "failed", runs - scores["splits"] - undefined)
    return scores.assign(undefined=undefined, runs=runs, metric=splits["metric"].groupby("cell").first())


def _rank_cells(splits: pd.DataFrame, scores: pd.DataFrame, ranking_groups: pd.Series) -> pd.DataFrame:
    """Rank the cells of each group that have no failed split, by their means over the splits that they all have."""
    groups = ranking_groups[(scores["failed"] == 0) & (scores["splits"] > 0)]
    ranked = splits[splits.index.isin(groups.index) & (splits["status"] == "ok")]
    split_groups = groups[ranked.index]
    cell_counts = split_groups.groupby([split_groups.to_numpy(), ranked["split"].to_numpy()]).transform("size")
    shared = ranked[cell_counts == split_groups.map(groups.value_counts())]
    cells = _iterate_cells(shared, ["test_score", SPLIT_ID])
    means = pd.Series({cell: estimate_mean(*columns.values()).mean for cell, columns in cells}, dtype=float)
    means = means.reindex(scores.index)
    signed_means = (get_signs(scores["metric"]) * means.round(TIE_DECIMALS)).groupby(ranking_groups)
    ranks = signed_means.rank(method="min", ascending=False).where(signed_means.transform("count") > 1)
    return pd.DataFrame({"place": ranks, "shared_mean": means, "shared_splits": shared.groupby("cell").size()})


def _aggregate_costs(splits: pd.DataFrame) -> pd.DataFrame:
    is_trained = splits["status"].isin(["ok", "undefined"])
    costs = splits[is_trained].reindex(columns=["seconds", "epochs", *COSTS]).astype(float)
    by_cell = costs.rename(columns=lambda key: key.removeprefix("measured.").replace(".", "_")).groupby("cell")
    cost = by_cell.mean().assign(peak_memory_mb=by_cell["peak_memory_mb"].max())
    return cost.assign(seconds_per_epoch=cost["seconds"] / cost["epochs"].where(cost["epochs"] > 0))
