"""Figure 4 of the VN-GSL paper: learned against original weights, within and between classes."""

import numpy as np
import pandas as pd
import torch
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import SubFigure
from pydantic import NonNegativeInt, PositiveInt
from scipy import sparse

from lvngsl.analysis.base import Findings, get_dataset_name, get_node_labels, to_table
from lvngsl.analysis.trained import SingleSplitAnalysis
from lvngsl.component import component
from lvngsl.errors import PairingError, UserError
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.graph import Graph
from lvngsl.models.matrices import add_self_loops
from lvngsl.report.style import COLOURS, GREY, PAGE_WIDTH

_KINDS = ["within classes", "between classes", "self-loop", "unlabelled"]


@component
class EdgeWeights(SingleSplitAnalysis):
    """Compare learned and original edge weights within and between classes, as in Figure 4 of the VN-GSL paper.

    Weights are normalised over each target's incoming arcs, so that any learned graph compares with A + I.

    Args:
        layer: The layer whose learned graph is analysed, counted from 1.
        classes: The indices of the two classes whose weight matrices are drawn.
        nodes_per_class: The number of nodes of each of those classes in the drawn matrices.
    """

    layer: PositiveInt = 1
    classes: tuple[NonNegativeInt, NonNegativeInt] = (0, 1)
    nodes_per_class: PositiveInt = 20

    def run(self, plan: Plan, runtime: Runtime) -> Findings:
        self.require_classes(plan)
        has_user_code = plan.model.get_user_code() or plan.rewiring.get_user_code()
        if plan.dataset.task != "node" or not (plan.model.learns_graph or has_user_code):
            raise PairingError(f"analysis={self.name} needs a node task and a learned graph. Add model=vngsl.")
        experiment, stack = self.load_trained_stack(plan, runtime)
        graphs = stack.inputs.graphs
        labels = get_node_labels(graphs, experiment.dataset.labels)
        if len(set(self.classes) & set(labels)) < 2:
            raise UserError(f"analysis.classes={list(self.classes)} is not valid. Use two from 0 to {labels.max()}.")
        with torch.no_grad():
            learned = stack.get_best_network().get_learned_graphs(stack.validation_batches[0].batch)
        if self.layer > len(learned):
            raise UserError(f"analysis.layer={self.layer}, but the model learns {len(learned)} graph(s). Lower it.")

        matrices = {"original": add_self_loops(graphs), "learned": learned[self.layer - 1]}
        weights = {stage: _normalize_weights(matrix) for stage, matrix in matrices.items()}
        data = pd.DataFrame(weights).fillna(0).reset_index()
        source, target = (labels[data[end]] for end in ("source", "target"))
        cases = [data["source"] == data["target"], np.minimum(source, target) < 0, source == target]
        data = data.assign(source_class=source, target_class=target, kind=np.select(cases, [2, 3, 0], 1))
        data["kind"] = pd.Categorical.from_codes(data["kind"], _KINDS)
        shown = self._select_nodes(Graph.from_arcs([graphs.sources, graphs.targets], len(labels)), labels)
        data["shown"] = data["source"].isin(shown) & data["target"].isin(shown)
        data.insert(0, "dataset", get_dataset_name(plan))
        note = f"Layer {self.layer} of split {self.split}, without noise. Weights are means over the original arcs."
        table = to_table("Learned edge weights", _summarize_weights(data), note)
        return Findings(data, [table], _draw_panel, (PAGE_WIDTH, 2.7))

    def _select_nodes(self, graph: Graph, labels: np.ndarray) -> np.ndarray:
        """Select each class's nodes with the most neighbours in the other class, then their same-class neighbours."""
        shown = []
        for label, other in self.classes, self.classes[::-1]:
            members, crossing = np.flatnonzero(labels == label), graph.adjacency @ (labels == other)
            border = members[np.argsort(-crossing[members], kind="stable")][: self.nodes_per_class // 2]
            closeness = graph.adjacency[border].sum(axis=0)
            closeness[border] = np.inf
            shown += members[np.argsort(-closeness[members], kind="stable")][: self.nodes_per_class].tolist()
        return np.array(shown)


def _normalize_weights(matrix: sparse.sparray) -> pd.Series:
    arcs = sparse.coo_array(matrix)
    weights = pd.Series(arcs.data, pd.MultiIndex.from_arrays([arcs.col, arcs.row], names=["source", "target"]), float)
    weights = weights[weights != 0].groupby(["source", "target"]).sum()
    return weights / weights.abs().groupby("target").transform("sum")


def _summarize_weights(data: pd.DataFrame) -> pd.DataFrame:
    is_original, is_learned = data["original"] != 0, data["learned"] != 0
    weights = data[["original", "learned"]].where(is_original).add_suffix("_weight")
    columns = pd.DataFrame({"arcs": is_original, "added": ~is_original, "removed": ~is_learned}).join(weights)
    totals = {name: "mean" if name in weights else "sum" for name in columns}
    return columns.groupby([data["dataset"], data["kind"]], observed=True).agg(totals).reset_index()


def _draw_panel(panel: SubFigure, data: pd.DataFrame) -> None:
    *matrices, changes = panel.subplots(1, 3, width_ratios=[1, 1, 1.05])
    shown = data[data["shown"]]
    nodes = shown.groupby("target")["target_class"].first().sort_values(kind="stable")
    sizes = nodes.value_counts().sort_index()
    shades = ListedColormap(colormaps["Blues"](np.linspace(0.25, 1, 256)))  # keeps small weights visible on white
    max_weight = shown[["original", "learned"]].max(axis=None)
    for axes, stage in zip(matrices, ["original", "learned"], strict=True):
        matrix = shown.pivot(index="target", columns="source", values=stage).reindex(nodes.index, columns=nodes.index)
        mesh = axes.pcolormesh(matrix.replace(0, np.nan), cmap=shades, vmin=0, vmax=max_weight)
        for draw_line in axes.axhline, axes.axvline:
            draw_line(sizes.iloc[0], color=GREY, linewidth=0.6, marker="")
        middles, names = sizes.cumsum() - sizes / 2, [f"class {label}" for label in sizes.index]
        axes.set_xticks(middles, names)
        axes.set_yticks(middles, names, rotation=90, va="center")
        axes.set(title=stage.title(), aspect=1, ylim=(len(nodes), 0))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(True)
    panel.colorbar(mesh, ax=matrices, label="Weight", shrink=0.7)
    for kind, colour, style in zip(_KINDS, COLOURS, ["-", "--"], strict=False):
        if len(arcs := data[data["kind"] == kind]):
            change = arcs["learned"] - arcs["original"]
            changes.ecdf(change, color=colour, linestyle=style, marker="", label=kind.split()[0])
    changes.set(title="All classes", xlabel="Learned − original weight", ylabel="Cumulative share of arcs")
    changes.locator_params(axis="x", nbins=3)
    changes.legend(loc="upper left", fontsize="small", handlelength=1.5, borderpad=0)
