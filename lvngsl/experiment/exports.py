"""Predictions and graphs as tables, with the dataset's node, graph and class names."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from lvngsl.data.dataset import Dataset
from lvngsl.data.graphs import Graphs
from lvngsl.data.splits import Split
from lvngsl.models.batch import Batch
from lvngsl.models.network import Network
from lvngsl.training.batches import Subset, iterate_batches
from lvngsl.training.stack import Stack


@torch.no_grad()
def build_prediction_table(stack: Stack, network: Network, split: Split, dataset: Dataset) -> pd.DataFrame:
    """Return a row for every node or graph, labelled or not, from a stack of one."""
    labels, names = dataset.labels, dataset.names
    all_items = Subset(np.arange(len(labels)), labels, stack.replicas[0].val.first_graph)
    batches = iterate_batches(stack.inputs, [all_items], stack.training.batch_size)
    logits = [network(labeled.batch) for labeled in batches]
    probabilities = stack.objective.compute_predictions(torch.cat(logits, dim=1))[0].numpy(force=True)
    parts = np.full(len(labels), "unused", object)
    for part, items in split._asdict().items():
        parts[items] = part
    columns = {
        dataset.task: (names.nodes if dataset.task == "node" else names.graphs) or np.arange(len(labels)),
        "part": parts,
    }
    if dataset.values is not None:
        prefixes = "label", "p" if dataset.objective == "multilabel" else "predicted"
        headers = [f"{prefix}_{name}" for prefix in prefixes for name in names.classes]
        return pd.DataFrame(columns).join(pd.DataFrame(np.hstack([dataset.values, probabilities]), columns=headers))
    classes = np.array([*names.classes, ""], object)
    columns |= {"label": classes[labels], "predicted": classes[probabilities.argmax(axis=1)]}
    return pd.DataFrame(columns).join(pd.DataFrame(probabilities, columns=[f"p_{name}" for name in names.classes]))


@torch.no_grad()
def build_edge_table(stack: Stack, network: Network, dataset: Dataset) -> pd.DataFrame:
    """Return the graph that each layer has learned or, if none does, the graph that the split trained on."""
    first = stack.replicas[0].val.first_graph
    graphs = stack.inputs.graphs.slice_graphs(first, first + len(dataset.graphs))
    batch_ids = itertools.batched(range(first, first + len(graphs)), stack.training.batch_size or 1)
    by_batch = [network.get_learned_graphs(Batch(stack.inputs, np.array([ids]))) for ids in batch_ids]
    learned = [sparse.block_diag(blocks, format="coo") for blocks in zip(*by_batch, strict=True)]
    return build_edge_list(graphs, dataset, learned)


def build_edge_list(graphs: Graphs, dataset: Dataset, learned: Sequence[sparse.coo_array] = ()) -> pd.DataFrame:
    """Return a row for each direction of an edge. ``graphs`` are the dataset's, attacked or rewired."""
    if learned:
        layers = [
            pd.DataFrame({"layer": number, "source": arcs.col, "target": arcs.row, "weight": arcs.data})
            for number, arcs in enumerate(learned, 1)
        ]
        table = pd.concat(layers).query("weight != 0").reset_index(drop=True)
    else:
        arc_data = {"weight": graphs.weights, "kind": graphs.arc_kind}
        columns = {"source": graphs.sources, "target": graphs.targets, **arc_data}
        table = pd.DataFrame({name: values for name, values in columns.items() if values is not None})
    graph_of_node = np.repeat(np.arange(len(graphs)), np.diff(graphs.offsets))
    if dataset.task == "graph":
        graph_names = np.array(dataset.names.graphs or range(len(graphs)), object)
        table.insert(0, "graph", graph_names[graph_of_node[table["source"]]])
    names = _create_node_names(graphs, dataset, graph_of_node)
    return table.assign(source=names[table["source"]], target=names[table["target"]])


def _create_node_names(graphs: Graphs, dataset: Dataset, graph_of_node: np.ndarray) -> np.ndarray:
    """The copies of node ``a`` are ``a#0``, ``a#1``, ...; a graph's new nodes are ``#0``, ``#1``, ...

    If the dataset already has such an id, the separator is repeated until no name collides: ``a##0``, ``a##1``, ...
    """
    origin = np.arange(graphs.num_nodes) - graphs.offsets[graph_of_node] if graphs.origin is None else graphs.origin
    if given := dataset.names.nodes:
        names = np.array(given, object)[dataset.graphs.offsets[graph_of_node] + origin]
    else:
        names = origin.astype(str).astype(object)
    names[origin < 0] = ""
    copies = pd.Series(origin).groupby([graph_of_node, origin])
    is_numbered = (origin < 0) | (copies.transform("size").to_numpy() > 1)
    numbers, separator, given_names = copies.cumcount()[is_numbered].astype(str).to_numpy(object), "#", set(given or ())
    while not given_names.isdisjoint(numbered_names := names[is_numbered] + separator + numbers):
        separator += "#"
    names[is_numbered] = numbered_names
    return names
