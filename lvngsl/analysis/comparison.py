"""The base of analyses that measure trained networks on several splits, to compare the methods of a sweep."""

import dataclasses
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from pydantic import PositiveInt
from scipy import sparse

from lvngsl.analysis.base import Analysis, Comparison, Findings, get_dataset_name, to_table
from lvngsl.analysis.trained import load_weights, train_with_weights
from lvngsl.component import component
from lvngsl.data.graphs import Graphs
from lvngsl.errors import PairingError
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.models.baselines.base import ManuallyTrainedGCN
from lvngsl.models.batch import Batch
from lvngsl.models.inputs import Inputs
from lvngsl.models.network import Network
from lvngsl.parallel.workers import Workers
from lvngsl.report.formats import to_printable
from lvngsl.report.intervals import compute_mean_and_interval
from lvngsl.report.style import PAGE_WIDTH
from lvngsl.report.tables import Table
from lvngsl.training.process import limit_to_one_thread
from lvngsl.training.weights import copy_network_with_state


@dataclass(frozen=True)
class PairedBatch:
    """A batch of the graphs that a network trained on, with the same graphs before any attack or rewiring."""

    batch: Batch
    original: Graphs
    origin: sparse.csr_array
    """Entry (v, u) is 1 if row v of the batch is node u of ``original``, or a copy of it."""

    @cached_property
    def copy_means(self) -> sparse.csr_array:
        """The matrix that averages the rows of each original node's copies."""
        return sparse.csr_array(sparse.diags_array(1 / self.origin.sum(axis=0).clip(min=1)) @ self.origin.T)


class TrainedSplit(NamedTuple):
    experiment: Experiment
    number: int
    network: Network
    """In evaluation mode, with the weights of the best epoch."""
    inputs: Inputs

    @property
    def test_items(self) -> np.ndarray:
        return self.experiment.draw_split(self.number).test

    def create_batch(self, graph_ids: Sequence[int]) -> PairedBatch:
        rewired, original = (
            Graphs.join(graphs.slice_graphs(index, index + 1) for index in graph_ids)
            for graphs in (self.inputs.graphs, self.experiment.dataset.graphs)
        )
        batch = Batch(self.inputs, np.array([graph_ids], np.int64))
        return PairedBatch(batch, original, rewired.build_origin_matrix(original.offsets))


@component
class ComparativeAnalysis(Analysis):
    """Base class of analyses that measure trained networks on several splits.

    Args:
        max_splits: The number of splits to measure, starting at split 0. Those without stored weights are trained
            first.
    """

    max_splits: PositiveInt = 5

    @abstractmethod
    def measure_split(self, trained: TrainedSplit) -> pd.DataFrame: ...

    @abstractmethod
    def summarize(self, data: pd.DataFrame) -> Table:
        """``data`` has the rows of ``measure_split`` with the columns ``dataset``, ``method`` and ``split``."""

    @abstractmethod
    def draw(self, panel: SubFigure, data: pd.DataFrame) -> None: ...

    def run(self, plan: Plan, runtime: Runtime) -> Findings:
        if isinstance(plan.model, ManuallyTrainedGCN):
            raise PairingError(
                f"analysis={self.name} cannot read the layers of model={plan.model.name}, which has a forward pass "
                "of its own. Choose another model."
            )
        splitter = dataclasses.replace(plan.split, count=min(plan.split.count, self.max_splits))
        experiment, frames = train_with_weights(dataclasses.replace(plan, split=splitter), runtime), []
        names = [name for name in (plan.model.name, plan.rewiring.name) if name != "none"]
        for index in experiment.indices:
            stack = experiment.build_initial_stack([index], Workers(runtime.cores, runtime.quiet))
            network = copy_network_with_state(stack.network, load_weights(experiment, index)).requires_grad_(False)
            with limit_to_one_thread():
                frame = self.measure_split(TrainedSplit(experiment, index, network, stack.inputs))
            labels = {"dataset": get_dataset_name(plan), "method": " + ".join(names), "split": index}
            frames.append(frame.assign(**labels)[[*labels, *frame]])
        data = pd.concat(frames, ignore_index=True)
        comparison = Comparison(repr([experiment.dataset.digest, experiment.plan.split, plan.seed]), self.summarize)
        return Findings(data, [self.summarize(data)], self.draw, (PAGE_WIDTH, 2.7), comparison)


def build_comparison_table(title: str, data: pd.DataFrame, column: str, note: str) -> Table:
    """Return each method's mean of ``column``, and its paired difference from the first method.

    ``data`` has one row for each method and split.
    """
    by_split, rows = data.pivot(index="split", columns="method", values=column)[data["method"].unique()], []
    for index, (method, values) in enumerate(by_split.items()):
        row = {"dataset": data["dataset"].iloc[0], "method": method, "splits": int(values.count())}
        row[column], row["ci95"] = compute_mean_and_interval(values.dropna().to_numpy())
        differences = (values - by_split.iloc[:, 0]).dropna().to_numpy() if index else []
        row["difference"], row["difference_ci95"] = compute_mean_and_interval(differences)
        rows.append(row)
    interval_note = "ci95 is half of the 95% interval over splits. A difference is from the first method, by split."
    return to_table(title, pd.DataFrame(rows), note, interval_note)


def draw_method_lines(panel: SubFigure, axes: Axes, data: pd.DataFrame, x: str, y: str) -> None:
    """Draw each method's mean of ``y`` over splits on a logarithmic axis, which omits zeros."""
    for method, rows in data.groupby("method", sort=False):
        summary = rows.groupby(x)[y].agg(["mean", "min", "max"])
        # Matplotlib leaves a label that starts with an underscore out of the legend.
        (line,) = axes.plot(summary["mean"].where(summary["mean"] > 0), linewidth=1, label=to_printable(f" {method}"))
        band = summary.where(summary["min"] > 0)
        axes.fill_between(band.index, band["min"], band["max"], color=line.get_color(), alpha=0.15, linewidth=0)
    if len(positive := data.loc[data[y] > 0, y]):
        axes.set_yscale("log")
        # The default labels are mathtext, which the figure style turns off.
        locator = LogLocator(subs=[1, 2, 5] if positive.max() < 300 * positive.min() else [1])
        axes.yaxis.set(major_locator=locator, major_formatter="{x:g}", minor_formatter=NullFormatter())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    title = f"Mean and extremes of {data['split'].nunique()} split(s)"
    panel.legend(loc="outside right center", title=title, fontsize="small", title_fontsize="small", alignment="left")
