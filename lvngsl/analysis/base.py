"""The base class of analyses, and the helpers that they share."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import SubFigure

from lvngsl.component import Component, component
from lvngsl.data.graphs import Graphs
from lvngsl.errors import PairingError
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.objectives import get_objective_name
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.parallel.workers import Workers
from lvngsl.report.style import PAGE_WIDTH
from lvngsl.report.tables import Entry, Table
from lvngsl.rewiring.base import NoRewiring
from lvngsl.rewiring.lvn import LVN

Spread = Literal["ci95", "std"]


class Comparison(NamedTuple):
    """Lets a sweep draw several methods in one panel. Their data has a column ``method``."""

    key: str
    """Findings with equal keys were measured on the same splits."""
    summarize: Callable[[pd.DataFrame], Table]


@dataclass(frozen=True)
class Findings:
    data: pd.DataFrame
    tables: Sequence[Table] = ()
    draw: Callable[[SubFigure, pd.DataFrame], None] | None = None
    """Draws ``data`` on a panel, so the CSV holds all that the figure shows."""
    size: tuple[float, float] = (PAGE_WIDTH / 2, 2.5)
    """The panel's width and height, in inches."""
    comparison: Comparison | None = None


@component
class Analysis(Component, ABC):
    """Base class of analyses: ``run`` returns the data, the tables and the figure for one configuration."""

    @abstractmethod
    def run(self, plan: Plan, runtime: Runtime) -> Findings: ...

    def require_lvn(self, plan: Plan) -> LVN:
        if not isinstance(plan.rewiring, LVN):
            raise PairingError(f"analysis={self.name} studies local virtual nodes. Add rewiring=lvn.")
        return plan.rewiring.for_task(plan.dataset.task)

    def require_classes(self, plan: Plan) -> None:
        if (objective := get_objective_name(plan.dataset)) != "classification":
            raise PairingError(f"analysis={self.name} needs classes, not {objective} targets. Choose another dataset.")

    def require_embeddings(self, plan: Plan) -> int:
        """Return LVN's group size. Raise if the model has no input layer, which holds the embeddings."""
        count = self.require_lvn(plan).group_size
        if not plan.model.input_layer:
            raise PairingError(
                f"analysis={self.name} reads LVN's vectors in the input layer. Set model.input_layer=true."
            )
        return count


def get_dataset_name(plan: Plan) -> str:
    return plan.dataset.settings()["name"]


def to_table(title: str, frame: pd.DataFrame, *notes: str) -> Table:
    def format_value(value: object) -> str:
        if pd.isna(value):
            return "-"
        if isinstance(value, float):
            return f"{value:z,.2f}" if abs(value) >= 1 else f"{value:z#.3g}" if value else "0"
        return f"{value:,}" if isinstance(value, int) else str(value)

    rows = [[Entry(format_value(value)) for value in row] for row in frame.itertuples(index=False)]
    return Table(title, [name.replace("_", " ") for name in frame], rows, list(notes))


def prepare_graphs(experiment: Experiment) -> Graphs:
    """Return the graphs that split 0 trains on."""
    return experiment.prepare(0, Workers(experiment.runtime.cores, experiment.runtime.quiet)).graphs


def prepare_unrewired(experiment: Experiment) -> Graphs:
    """Return the input of the rewiring: the dataset's graphs after the attack on split 0."""
    plan = dataclasses.replace(experiment.plan, rewiring=NoRewiring())
    return prepare_graphs(dataclasses.replace(experiment, plan=plan))


def get_node_labels(graph: Graphs, labels: np.ndarray) -> np.ndarray:
    """Return a label per node. A copy has its source node's label, and any other virtual node has -1."""
    return labels if graph.origin is None else np.append(labels, -1)[graph.origin]
