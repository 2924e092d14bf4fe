"""Edge counts, spectral gap, resistance, curvature and homophily, before and after any rewiring or attack."""

import functools
from typing import Literal, get_args

import numpy as np
import pandas as pd
from pydantic import PositiveInt
from scipy.sparse.csgraph import connected_components

from lvngsl.analysis import base
from lvngsl.analysis.base import Analysis, Findings, get_dataset_name, get_node_labels, to_table
from lvngsl.analysis.per_graph import iterate_graphs, map_slices
from lvngsl.component import component
from lvngsl.data.graphs import Graphs
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.graph import Graph
from lvngsl.measures import forman, ollivier
from lvngsl.measures.homophily import edge_homophily
from lvngsl.measures.resistance import total_resistance
from lvngsl.measures.spectral import spectral_gap
from lvngsl.seeding import create_stream

Measure = Literal["gap", "resistance", "forman", "ollivier"]
_CURVATURES = {"forman": forman.compute_edge_curvature, "ollivier": ollivier.compute_edge_curvature}
_NOTE = (
    "Directions, weights and self-loops are ignored. The gap of a disconnected graph is 0. Resistance is the mean "
    "over connected pairs, virtual nodes included. Forman (balanced) and Ollivier are curvatures of edges."
)


@component
class Structure(Analysis):
    """Compare edge counts, homophily and measures of connectivity before and after a rewiring or an attack.

    Args:
        measures: The measures to compute: the spectral gap, the total effective resistance, and the Forman and Ollivier
            curvatures.
        max_graphs: The maximum number of graphs to measure. A larger dataset is sampled at random.
    """

    measures: tuple[Measure, ...] = get_args(Measure)
    max_graphs: PositiveInt = 500

    def run(self, plan: Plan, runtime: Runtime) -> Findings:
        experiment = Experiment.open(plan, runtime)
        dataset, total = experiment.dataset, len(experiment.dataset.graphs)
        stages = {"none": dataset.graphs, plan.attack.name: base.prepare_unrewired(experiment)}
        if plan.rewiring.name != "none":
            label = f"{plan.attack.name} + {plan.rewiring.name}".removeprefix("none + ")
            stages[label] = base.prepare_graphs(experiment)
        sample = np.sort(create_stream(plan.seed, "structure", 0).permutation(total)[: self.max_graphs])
        node_labels = dataset.labels if dataset.task == "node" and dataset.values is None else None
        measure, frames = functools.partial(self._measure, node_labels), []
        for stage, graphs in stages.items():
            slices = map_slices(measure, Graphs.join(graphs.slice_graphs(i, i + 1) for i in sample), runtime, stage)
            key_columns = pd.DataFrame({"dataset": get_dataset_name(plan), "change": stage, "graph": sample})
            frames.append(key_columns.join(pd.concat(slices, ignore_index=True)))
        data = pd.concat(frames, ignore_index=True)
        means = data.drop(columns="graph")
        notes = [_NOTE]
        if total > 1:
            means = means.groupby(["dataset", "change"], sort=False).mean().reset_index()
            notes.append(f"{get_dataset_name(plan)}: means over {len(sample):,} of {total:,} graphs.")
        return Findings(data, [to_table("Graph structure", means, *notes)])

    def _measure(self, labels: np.ndarray | None, graphs: Graphs) -> pd.DataFrame:
        return pd.DataFrame(self._measure_graph(single, labels) for single in iterate_graphs(graphs))

    def _measure_graph(self, single: Graphs, labels: np.ndarray | None) -> dict[str, float]:
        graph = Graph.from_arcs([single.sources, single.targets], single.num_nodes)
        sizes = np.bincount(connected_components(graph.adjacency)[1])
        row: dict[str, float] = {"nodes": graph.num_nodes, "edges": graph.num_edges, "components": len(sizes)}
        if "gap" in self.measures:
            row["gap"] = spectral_gap(graph)
        if "resistance" in self.measures:
            row["resistance"] = total_resistance(graph) / float(sizes @ (sizes - 1) / 2) if graph.num_edges else np.nan
        for name, curvature in _CURVATURES.items():
            if name in self.measures:
                values = pd.Series(curvature(graph))
                row |= {f"{name}_mean": values.mean(), f"{name}_min": values.min()}
        if labels is not None:
            row["homophily"] = edge_homophily(graph, get_node_labels(single, labels))
        return row
