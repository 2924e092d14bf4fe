"""Figure 5 of the LVN paper: the change in the number of walks between non-central nodes (Eq. 13)."""

import functools
from decimal import Context, Decimal
from typing import Annotated

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator
from pydantic import Field
from scipy import sparse

from lvngsl.analysis.base import Findings, get_dataset_name
from lvngsl.analysis.connectivity import Connectivity
from lvngsl.analysis.per_graph import iterate_graphs, map_slices
from lvngsl.component import component
from lvngsl.data.graphs import Graphs
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.rewiring.lvn import LVN

_DECIMALS = Context(prec=15)


@component
class Walks(Connectivity):
    """Plot the change in the number of walks between non-central nodes, as in Figure 5 of the LVN paper.

    It sums over ordered pairs, including (v, v). Counts are ``Decimal`` numbers, as they can exceed the range of a
    float.

    Args:
        max_length: The length of the longest walks that are counted.
    """

    max_length: Annotated[int, Field(ge=1, le=10_000)] = 10

    def run(self, plan: Plan, runtime: Runtime) -> Findings:
        lvn, graphs = self.load(plan, runtime)
        slices = map_slices(functools.partial(self._measure, lvn), graphs, runtime, self.name)
        before, *after = np.array(slices).sum(axis=0)
        dataset = get_dataset_name(plan)
        rows = [
            (dataset, count, length, *(_DECIMALS.divide(total, len(graphs)) for total in (old, new, new - old)))
            for count, totals in zip(self.counts[1:], after, strict=True)
            for length, (old, new) in enumerate(zip(before, totals, strict=True), 1)
        ]
        columns = ["dataset", "num_central", "length", "walks_before", "walks_after", "change"]
        return Findings(pd.DataFrame(rows, columns=columns), draw=_draw_panel)

    def _measure(self, lvn: LVN, graphs: Graphs) -> list[list[Decimal]]:
        ranks = np.full(graphs.num_nodes, np.inf)
        for first, single in zip(graphs.offsets[:-1], iterate_graphs(graphs), strict=True):
            central = self.select_central_nodes(lvn, single.as_graph())
            ranks[first + central] = np.arange(len(central))
        union = graphs.as_graph()
        weights = (_compute_arc_multiplicities(union.arcs, ranks < count, lvn) for count in self.counts)
        matrices = (sparse.csr_array((data, union.indices, union.indptr), union.adjacency.shape) for data in weights)
        return [count_walks(matrix, np.isinf(ranks), self.max_length) for matrix in matrices]


def count_walks(adjacency: sparse.csr_array, ends: np.ndarray, max_length: int) -> list[Decimal]:
    """Count the walks of each length from 1 that start and end in the mask ``ends``. Exact up to 2^53."""
    walks, scale, totals = ends.astype(float), Decimal(1), []
    for _ in range(max_length):
        walks = adjacency @ walks
        totals.append(scale * Decimal(walks[ends].sum()))
        if walks.max() > 2.0**512:  # division by a power of two is exact
            walks, scale = walks / 2.0**256, scale * 2**256
    return totals


def _compute_arc_multiplicities(arcs: np.ndarray, is_copied: np.ndarray, lvn: LVN) -> np.ndarray:
    """Return, for each arc (node, neighbour), how many copies of the neighbour send to one copy of the node."""
    node, neighbour = is_copied[arcs]
    multiplicities = np.where(neighbour & (node | (not lvn.directed)), float(lvn.group_size), 1.0)
    return multiplicities * ~(node & neighbour & lvn.published)


def _draw_panel(panel: SubFigure, data: pd.DataFrame) -> None:
    axes, lines = panel.subplots(), data.groupby("num_central")
    for (count, line), colour in zip(lines, colormaps["viridis"](np.linspace(0.85, 0, len(lines))), strict=True):
        heights = [float((1 + abs(change)).log10().copy_sign(change)) for change in line["change"]]
        axes.plot(line["length"], heights, color=colour, label=count, markevery=len(line) // 20 + 1, lw=1, ms=3)
    axes.set(xlabel="Walk length", ylabel="Walks added (signed log₁₀)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(title="Central nodes", ncols=2, fontsize="small", title_fontsize="small", columnspacing=1)
