"""Figure 4 of the LVN paper: total effective resistance among non-central nodes, against n_s."""

import functools

import numpy as np
import pandas as pd
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lvngsl.analysis.base import Findings, get_dataset_name, to_table
from lvngsl.analysis.connectivity import Connectivity
from lvngsl.analysis.per_graph import iterate_graphs, map_slices
from lvngsl.component import component
from lvngsl.data.graphs import Graphs
from lvngsl.errors import require_memory
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.graph import Graph
from lvngsl.measures.laplacian import build_laplacian_solver
from lvngsl.report.style import GREY
from lvngsl.rewiring.lvn import LVN


@component
class Resistance(Connectivity):
    """Plot the total effective resistance against the number of central nodes, as in Figure 4 of the LVN paper.

    A pair counts if it is connected in every graph compared. Each edge is an undirected unit resistor.
    """

    def run(self, plan: Plan, runtime: Runtime) -> Findings:
        lvn, graphs = self.load(plan, runtime)
        totals = np.vstack(map_slices(functools.partial(self._measure, lvn), graphs, runtime, self.name))
        data = pd.DataFrame({"dataset": get_dataset_name(plan), "num_central": self.counts})
        data["resistance"] = totals.mean(axis=0)
        data["change_percent"] = 100 * (data["resistance"] / data["resistance"][0] - 1)
        data["graphs_with_pairs"] = np.count_nonzero(totals[:, 0])
        note = (
            f"Mean over graphs of the sum over connected pairs, among the nodes outside the {self.counts[-1]} most "
            "central. A graph with no such pair counts as 0."
        )
        table = to_table("Total effective resistance", data, note)
        return Findings(data.assign(configured=lvn.num_central), [table], _draw_panel)

    def _measure(self, lvn: LVN, graphs: Graphs) -> list[np.ndarray]:
        return [
            compute_total_resistances(graph, self.select_central_nodes(lvn, graph), self.counts, lvn)
            for graph in map(Graphs.as_graph, iterate_graphs(graphs))
        ]


def compute_total_resistances(graph: Graph, central: np.ndarray, counts: list[int], lvn: LVN) -> np.ndarray:
    """Return the total resistance among the nodes outside ``central``, for each of the ascending ``counts``.

    A node's copies have equal potential, so they act as one node whose edges have conductance ``group_size``.
    The Laplacian is inverted by blocks: first the components of the graph without its central nodes, then the
    Schur complement on the central nodes.
    """
    rest = np.setdiff1d(np.arange(graph.num_nodes), central)
    if len(rest) < 2:
        return np.zeros(len(counts))
    inside = graph.adjacency[rest][:, rest]
    component_labels = connected_components(inside, connection="strong")[1]
    inner = Graph(inside.indptr.astype(np.int64), inside.indices.astype(np.int32))
    local_index = _compute_indices_within_component(component_labels)
    byte_count = 8 * len(rest) * (3 * local_index.max() + 5 * len(central))
    require_memory(byte_count, f"Effective resistance among {len(rest):,} nodes", "Choose a dataset of smaller graphs.")
    links = graph.adjacency[central].toarray()

    @functools.cache
    def label_components(unlinked: int) -> np.ndarray:
        """Label components without the edges among the first ``unlinked`` central nodes, as the published code does."""
        removed = graph.edges[:, np.isin(graph.edges, central[:unlinked]).all(0)]
        adjacency = (graph.edited(remove=removed) if unlinked else graph).adjacency
        return connected_components(adjacency, connection="strong")[1]

    groups = label_components(counts[-1] * lvn.published)[rest]
    members, totals = sparse.csr_array((np.ones(len(rest)), (groups, np.arange(len(rest))))), []
    for count in counts:
        unlinked, ground = count * lvn.published, np.zeros(graph.num_nodes)
        ground[np.unique(label_components(unlinked), return_index=True)[1]] = 1
        copies = np.where(np.arange(len(central)) < count, lvn.group_size, 1)
        across, among = links[:, rest].T * copies, links[:, central] * np.outer(copies, copies)
        among[:unlinked, :unlinked] = 0

        # The matrix is block diagonal, so one right-hand side gives a column of the inverse of every component.
        solve = build_laplacian_solver(inner, across.sum(axis=1) + ground[rest])
        inverse = solve(1.0 * (local_index[:, None] == np.arange(local_index.max() + 1)))
        coupling = solve(across.copy())
        schur = np.diag(among.sum(axis=0) + across.sum(axis=0) + ground[central]) - among - across.T @ coupling
        schur_inverse, pooled = np.linalg.inv(schur), members @ coupling
        diagonal = inverse[np.arange(len(rest)), local_index] + (coupling @ schur_inverse * coupling).sum(axis=1)
        totals.append(np.bincount(groups)[groups] @ diagonal - inverse.sum() - (pooled @ schur_inverse * pooled).sum())
    return np.array(totals) * (len(set(groups)) < len(rest))  # exactly 0 where no pair counts


def _compute_indices_within_component(labels: np.ndarray) -> np.ndarray:
    order = np.argsort(labels, kind="stable")
    return (np.arange(len(labels)) - np.searchsorted(labels[order], labels[order]))[np.argsort(order)]


def _draw_panel(panel: SubFigure, data: pd.DataFrame) -> None:
    axes, original, expanded = panel.subplots(), data["resistance"].iloc[0], data[1:]
    axes.plot("num_central", "resistance", data=expanded, label="with LVN")
    axes.fill_between("num_central", "resistance", original, data=expanded, alpha=0.15)
    axes.axhline(original, color=GREY, linestyle="--", marker="", label="original")
    axes.axvline(data["configured"].iloc[0], color=GREY, linestyle=":", marker="", label="configured")
    axes.set(xlabel="Central nodes copied", ylabel="Total effective resistance")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, fontsize="small", borderpad=0, columnspacing=1)
