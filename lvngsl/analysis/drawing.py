"""Draw one graph before and after any rewiring or attack."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import SubFigure
from pydantic import NonNegativeInt, PositiveInt

from lvngsl.analysis.base import Analysis, Findings, get_dataset_name, prepare_graphs
from lvngsl.component import component
from lvngsl.data.graphs import Graphs
from lvngsl.errors import UserError
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.graph import Graph
from lvngsl.report.style import COLOURS, GREY, PAGE_WIDTH

_COLUMNS = ["stage", "kind", "source", "target", "x", "y", "target_x", "target_y"]
_EDGES = {"kept": (GREY, "-", 0.8), "added": (COLOURS[0], "-", 1.2), "removed": (COLOURS[1], "--", 1.2)}
_NODES = {"node": ("black", "o"), "virtual node": (COLOURS[4], "s")}


@component
class Drawing(Analysis):
    """Draw one graph before and after a rewiring or an attack, without directions and weights.

    Args:
        graph: The index of the graph in the dataset.
        max_nodes: The maximum number of nodes to draw. They are taken around the node that changed most.
    """

    graph: NonNegativeInt = 0
    max_nodes: PositiveInt = 60

    def run(self, plan: Plan, runtime: Runtime) -> Findings:
        experiment = Experiment.open(plan, runtime)
        if self.graph >= (count := len(experiment.dataset.graphs)):
            raise UserError(f"analysis.graph={self.graph}, but the dataset has {count} graph(s). Use a lower index.")
        stages = experiment.dataset.graphs, prepare_graphs(experiment)
        old, new = (graphs.slice_graphs(self.graph, self.graph + 1) for graphs in stages)
        before, after = _to_networkx(old), _to_networkx(new)
        origin = np.arange(new.num_nodes) if new.origin is None else new.origin
        inherited = nx.relabel_nodes(after, dict(enumerate(origin.tolist())))
        degrees = np.bincount(origin + 1, [after.degree[node] for node in after], old.num_nodes + 1)[1:]
        centre = max(before, key=lambda v: (len(set(before[v]) ^ set(inherited.adj.get(v, ()))), degrees[v]))
        nearby = nx.bfs_tree(nx.compose(before, inherited.subgraph(before)), centre)
        before = before.subgraph(itertools.islice(dict.fromkeys([*nearby, *before]), self.max_nodes))
        after = after.subgraph(node for node in after if origin[node] < 0 or origin[node] in before)

        old_xy = _compute_layout(before)
        is_virtual = (origin < 0) | (np.bincount(origin + 1)[origin + 1] > 1)
        new_xy = _inherit_layout(old_xy, origin, list(after))
        rows = [_to_row("before", "node", old_xy, v, v) for v in before]
        rows += [_to_row("before", "kept" if inherited.has_edge(*e) else "removed", old_xy, *e) for e in before.edges]
        rows += [_to_row("after", "virtual node" if is_virtual[v] else "node", new_xy, v, v) for v in after]
        for edge in after.edges:
            rows.append(_to_row("after", "kept" if before.has_edge(*origin[[*edge]]) else "added", new_xy, *edge))
        data = pd.DataFrame(rows, columns=_COLUMNS)
        data.insert(0, "dataset", get_dataset_name(plan))
        return Findings(data, draw=_draw_panel, size=(PAGE_WIDTH, 2.9))


def _to_networkx(graphs: Graphs) -> nx.Graph:
    return nx.from_scipy_sparse_array(Graph.from_arcs([graphs.sources, graphs.targets], graphs.num_nodes).adjacency)


def _compute_layout(graph: nx.Graph) -> dict[int, np.ndarray]:
    """Return node coordinates with a horizontal principal axis. Components are (largest diameter + 1) apart."""
    lengths = dict(nx.shortest_path_length(graph))
    gap = 1 + max(max(row.values()) for row in lengths.values())
    points = nx.kamada_kawai_layout(graph, {u: {v: lengths[u].get(v, gap) for v in graph} for u in graph})
    rotation = np.linalg.svd(list(points.values()))[2]
    return {node: rotation @ point for node, point in points.items()}


def _inherit_layout(points: dict[int, np.ndarray], origin: np.ndarray, nodes: list[int]) -> dict[int, np.ndarray]:
    """Put copies on a circle around their source node, and nodes without a source above the graph."""
    above = np.array([0, 0.3 + max(y for _, y in points.values())])
    new_points: dict[int, np.ndarray] = {}
    for source, group in pd.Series(nodes).groupby(origin[nodes]):
        angles, radius = 2 * np.pi * np.arange(len(group)) / len(group) + 0.5, 0.06 * (len(group) > 1)
        ring = points.get(source, above) + radius * np.column_stack([np.cos(angles), np.sin(angles)])
        new_points |= dict(zip(group, ring, strict=True))
    return new_points


def _to_row(stage: str, kind: str, points: dict[int, np.ndarray], source: int, target: int) -> tuple:
    return stage, kind, source, target, *points[source], *points[target]


def _draw_panel(panel: SubFigure, data: pd.DataFrame) -> None:
    legend = {}
    for axes, stage in zip(panel.subplots(1, 2, sharex=True, sharey=True), ["before", "after"], strict=True):
        for kind, rows in data[data["stage"] == stage].groupby("kind"):
            if kind in _NODES:
                colour, marker = _NODES[kind]
                outline: dict = {"edgecolors": "k", "lw": 0.4, "zorder": 3}
                legend[kind] = axes.scatter(rows["x"], rows["y"], 14, colour, marker=marker, **outline)
            else:
                colour, style, width = _EDGES[kind]
                ends = rows[_COLUMNS[4:]].to_numpy().reshape(-1, 2, 2)
                width_scale = np.clip((20 / len(rows)) ** 0.5, 0.3, 1)
                lines = LineCollection(ends, colors=colour, linestyles=style, linewidths=width * width_scale)
                legend[f"{kind} edge"] = axes.add_collection(lines)
        axes.set(title=stage.title(), aspect=1)
        axes.set_axis_off()
    panel.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend))
