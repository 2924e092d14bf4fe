"""Over-smoothing in a trained network: the Dirichlet energy of the node states after each layer."""

import contextlib
import itertools
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import SubFigure
from scipy import sparse

from lvngsl import ops
from lvngsl.analysis.comparison import (
    ComparativeAnalysis,
    PairedBatch,
    TrainedSplit,
    build_comparison_table,
    draw_method_lines,
)
from lvngsl.component import component
from lvngsl.data.graphs import Graphs
from lvngsl.errors import PairingError
from lvngsl.models.convolution import evaluate_output
from lvngsl.models.network import Network
from lvngsl.report.tables import Table


@component
class Smoothing(ComparativeAnalysis):
    """Measure over-smoothing: the Dirichlet energy of the node states after each layer.

    The energy is that of FoSR (Karhadkar et al., 2023), divided by the squared norm of the states. It lies between 0
    and 2, and does not change when the states are scaled. It is measured on the graph before any attack or rewiring, so
    that all methods share one scale, and is averaged over the test graphs of a graph task.
    """

    def measure_split(self, trained: TrainedSplit) -> pd.DataFrame:
        graph_ids, energies = trained.test_items.tolist() if trained.inputs.task == "graph" else [0], []
        for ids in itertools.batched(graph_ids, trained.experiment.plan.train.batch_size or 1):
            paired = trained.create_batch(ids)
            states = collect_node_states(trained.network, paired)
            energies.append([compute_dirichlet_energies(paired.original, state) for state in states])
        means = np.hstack(energies).mean(axis=1)
        return pd.DataFrame({"layer": range(len(means)), "energy": means})

    def summarize(self, data: pd.DataFrame) -> Table:
        is_last = data["layer"] == data.groupby("method")["layer"].transform("max")
        note = "The normalised Dirichlet energy after the last layer, on the original graph. Lower is smoother."
        return build_comparison_table("Smoothing in the trained networks", data[is_last], "energy", note)

    def draw(self, panel: SubFigure, data: pd.DataFrame) -> None:
        axes = panel.subplots()
        draw_method_lines(panel, axes, data, "layer", "energy")
        axes.set(xlabel="Layer (0 is the encoder)", ylabel="Normalised Dirichlet energy")


def collect_node_states(network: Network, paired: PairedBatch) -> list[np.ndarray]:
    """Return the input of each layer and the output of the last, with a row for each original node."""
    nodes, states = paired.batch.nodes, list[Any]()
    with contextlib.ExitStack() as handles:
        for module in *network.layers, network.pooling:
            handles.enter_context(module.register_forward_pre_hook(lambda _, arguments: states.append(arguments[0])))
        network(paired.batch)
    states = [getattr(state, "nodes", state) for state in states]  # a layer may carry edge states too
    if len(states) <= len(network.layers) or not all(isinstance(state, ops.Features) for state in states[:-1]):
        raise PairingError(
            "analysis=smoothing needs states of one width for all nodes after each layer. PANDA has two widths, and a "
            "module that pools its own output has no last state. Choose another method."
        )
    tensors = [*(ops.dense(nodes, state) for state in states[:-1]), evaluate_output(nodes, states[-1])]
    return [paired.copy_means @ tensor[0].numpy(force=True).astype(np.float64) for tensor in tensors]


def compute_dirichlet_energies(graphs: Graphs, states: np.ndarray) -> np.ndarray:
    """Return ``tr(H'LH) / tr(H'H)`` for each graph, where L is the normalised Laplacian without edge weights.

    A graph whose states are all zero has the energy 0.
    """
    adjacency = sparse.csr_array((np.ones(len(graphs.sources)), graphs.sources, graphs.indptr), (len(states),) * 2)
    adjacency = adjacency.maximum(adjacency.T)
    scaled = states / np.sqrt(adjacency.sum(axis=1).clip(min=1))[:, None]
    squares, products = (
        np.add.reduceat(terms.sum(axis=1), graphs.offsets[:-1]) for terms in (states**2, scaled * (adjacency @ scaled))
    )
    return (squares - products).clip(min=0) / np.where(squares > 0, squares, 1)
