"""Tables I and II of the LVN paper, and Table 1 of the VN-GSL paper."""

import numpy as np
import pandas as pd

from lvngsl.analysis.base import Analysis, Findings, get_dataset_name, to_table
from lvngsl.component import component
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.measures.homophily import edge_homophily, node_homophily


@component
class Statistics(Analysis):
    """Tabulate a dataset's sizes and homophily, as in Tables I and II of the LVN paper and Table 1 of the VN-GSL paper.

    It describes the dataset as it is loaded, before any attack or rewiring.
    """

    def run(self, plan: Plan, runtime: Runtime) -> Findings:
        experiment = Experiment.open(plan, runtime)
        dataset, graphs = experiment.dataset, experiment.dataset.graphs
        nodes, arcs = np.diff(graphs.offsets), np.diff(graphs.indptr[graphs.offsets])
        row: dict[str, object] = {"dataset": get_dataset_name(plan)}
        if dataset.task == "graph":
            row |= {"graphs": len(graphs), "nodes": nodes.mean(), "edges": arcs.mean() / 2, "arcs": arcs.mean()}
        else:
            row |= {"nodes": nodes[0], "edges": arcs[0] // 2, "arcs": arcs[0]}
        row |= {"degree": (arcs / nodes).mean(), "features": dataset.features.shape[1]}
        row |= {"classes": dataset.num_classes} if dataset.values is None else {"targets": dataset.values.shape[1]}
        row |= {subset: len(items) for subset, items in experiment.draw_split(0)._asdict().items()}
        if dataset.task == "node" and dataset.values is None:
            for measure in edge_homophily, node_homophily:
                row[measure.__name__] = measure(graphs.as_graph(), dataset.labels)
        data = pd.DataFrame([row])
        notes = ["Graphs are undirected and have no self-loops; an edge is two arcs. Set sizes are the first split's."]
        notes += ["Nodes, edges, arcs and mean degree are means over graphs."] * (dataset.task == "graph")
        return Findings(data, [to_table(f"{dataset.task.title()} classification datasets", data, *notes)])
