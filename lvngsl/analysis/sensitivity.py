"""Over-squashing in a trained network: how a node's output depends on the input features at each distance."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import SubFigure
from pydantic import PositiveInt
from scipy import sparse
from scipy.sparse import csgraph
from torch import Tensor

from lvngsl import ops
from lvngsl.analysis.comparison import (
    ComparativeAnalysis,
    PairedBatch,
    TrainedSplit,
    build_comparison_table,
    draw_method_lines,
)
from lvngsl.component import component
from lvngsl.errors import PairingError
from lvngsl.models.convolution import evaluate_output
from lvngsl.models.encoders import InputLayer, RawFeatures
from lvngsl.models.inputs import Inputs, get_input_features
from lvngsl.models.network import Network
from lvngsl.parallel.workers import Workers
from lvngsl.report.tables import Table
from lvngsl.seeding import create_stream


@component
class Sensitivity(ComparativeAnalysis):
    """Measure over-squashing: the Jacobian by hop (as PyG's ``total_influence``) and range (Bamberger et al., 2025).

    J(v, u) sums the absolute derivatives of node v's outputs with respect to node u's features. The sensitivity at hop
    k sums J(v, u) over the nodes u at distance k, averages over v, and divides by the value at hop 0. The range is the
    mean distance, weighted by J(v, u). Distances are those of the graph before any attack or rewiring.

    Args:
        max_nodes: The maximum number of nodes v whose outputs are differentiated. They are drawn from each split's test
            set.
        max_hops: The greatest distance that is listed and drawn. The range covers all distances.
    """

    max_nodes: PositiveInt = 100
    max_hops: PositiveInt = 10

    def measure_split(self, trained: TrainedSplit) -> pd.DataFrame:
        graph_ids, nodes = self.draw_nodes(trained)
        hop_sums, ranges = np.zeros(self.max_hops + 1), []
        for norms, distances in iterate_jacobian_norms(trained, graph_ids, nodes):
            is_reachable = np.isfinite(distances)
            by_hop = np.bincount(distances[is_reachable].astype(int), norms[is_reachable], minlength=len(hop_sums))
            hop_sums += by_hop[: len(hop_sums)]
            ranges.append(by_hop @ np.arange(len(by_hop)) / (by_hop.sum() or 1))
        mean_range = pd.Series(ranges).groupby(graph_ids).mean().mean()
        sensitivity = hop_sums / (hop_sums[0] or np.nan)
        return pd.DataFrame({"hop": range(len(hop_sums)), "sensitivity": sensitivity, "range": mean_range})

    def draw_nodes(self, trained: TrainedSplit) -> tuple[np.ndarray, np.ndarray]:
        """Return the graph ids of the nodes v, and their indices in those graphs. They do not depend on the method."""
        rng = create_stream(trained.experiment.plan.seed, "sensitivity", trained.number)
        items = rng.permutation(trained.test_items)[: self.max_nodes]
        if trained.inputs.task == "node":
            return np.zeros_like(items), items
        # The graphs take turns, so that each contributes about equally whatever its size.
        orders = map(rng.permutation, np.diff(trained.experiment.dataset.graphs.offsets)[items])
        turns = (zip(items, nodes, strict=True) for nodes in itertools.zip_longest(*orders))
        pairs = (pair for turn in turns for pair in turn if pair[1] is not None)
        graph_ids, nodes = np.transpose(list(itertools.islice(pairs, self.max_nodes)))
        return graph_ids, nodes

    def summarize(self, data: pd.DataFrame) -> Table:
        note = "The range is the mean distance, in hops of the original graph, at which a node's output reads features."
        return build_comparison_table("Range of the trained networks", data.query("hop == 0"), "range", note)

    def draw(self, panel: SubFigure, data: pd.DataFrame) -> None:
        by_hop, by_method = panel.subplots(1, 2, width_ratios=[3, 1])
        draw_method_lines(panel, by_hop, data, "hop", "sensitivity")
        by_hop.set(xlabel="Distance in the original graph (hops)", ylabel="Sensitivity, relative to hop 0")
        for index, (_, rows) in enumerate(data.query("hop == 0").groupby("method", sort=False)):
            by_method.plot([index] * len(rows), rows["range"], linestyle="", alpha=0.6)
        by_method.set(xlabel="Method", ylabel="Range of each split (hops)", xticks=[], xlim=(-0.6, index + 0.6))


def iterate_jacobian_norms(
    trained: TrainedSplit, graph_ids: np.ndarray, nodes: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each of ``nodes`` v, yield J(v, u) and the distance for every node u of its original graph.

    The graphs of a batch are independent, so a backward pass serves one node in each. A graph task therefore repeats
    a graph for each of its ``nodes``.
    """
    feature_map, reads_features = _get_feature_map(trained)
    batch_size = trained.experiment.plan.train.batch_size
    for start in range(0, len(nodes), batch_size or 1):
        chunk = slice(start, start + (batch_size or 1))
        if batch_size or not start:  # a node task has only one batch
            paired = trained.create_batch(graph_ids[chunk].tolist())
            encoded, outputs, output_rows = _run_network(trained.network, paired)
            is_read = reads_features[paired.batch.nodes.items.source.numpy(force=True)]
            to_original = paired.origin.T @ sparse.diags_array(is_read.astype(np.float32))
        offsets = paired.original.offsets
        targets, norms = offsets[:-1] + nodes[chunk], np.zeros(offsets[-1])
        for output in outputs.new_tensor(output_rows[targets].sum(axis=0)) @ outputs:
            (gradient,) = torch.autograd.grad(output, encoded, retain_graph=True)
            by_node = to_original @ gradient[0].numpy(force=True)
            is_nonzero = by_node.any(axis=1)  # few nodes of a large graph are within reach
            norms[is_nonzero] += np.abs(by_node[is_nonzero] @ feature_map).sum(axis=1)
        adjacency = paired.original.adjacency
        distances = csgraph.dijkstra(adjacency, directed=False, indices=targets, unweighted=True, min_only=True)
        yield from zip(np.split(norms, offsets[1:-1]), np.split(distances, offsets[1:-1]), strict=True)


@torch.enable_grad()
def _run_network(network: Network, paired: PairedBatch) -> tuple[Tensor, Tensor, sparse.csr_array]:
    """Return the encoder's output as a leaf, the node outputs, and the matrix that selects an original node's."""
    batch, encoded, states = paired.batch, [], []

    def detach_output(_module: object, _arguments: object, output: ops.Features) -> Tensor:
        encoded.append(ops.dense(batch.nodes, output).detach().requires_grad_())
        return encoded[-1]

    with (
        network.encoder.register_forward_hook(detach_output),
        network.pooling.register_forward_pre_hook(lambda _, arguments: states.append(arguments[0])),
    ):
        logits = network(batch)
    if batch.inputs.task == "node":
        return encoded[0], logits[0], sparse.eye_array(logits.shape[1], format="csr")
    if not states:
        raise PairingError(
            f"analysis=sensitivity needs node outputs, but model={network.model.name} pools them itself. "
            "Return logits for each node."
        )
    return encoded[0], evaluate_output(batch.nodes, states[0])[0], paired.copy_means


def _get_feature_map(trained: TrainedSplit) -> tuple[np.ndarray | sparse.sparray, np.ndarray]:
    """Return the derivative of the encoder's output with respect to a node's features, and a mask of its nodes.

    The nodes outside the mask, such as LVN's copies, have an embedding instead of their features. An encoder that is
    not linear is differentiated at its output.
    """
    experiment, encoder, inputs = trained.experiment, trained.network.encoder, trained.inputs
    if not isinstance(encoder, InputLayer | RawFeatures):
        return sparse.eye_array(trained.network.layers[0].in_width), np.ones(inputs.graphs.num_nodes, bool)
    prepared = experiment.prepare(trained.number, Workers())
    # A rewiring that reads the features returns them with its graphs.
    feature_count = prepared.features.shape[1] or prepared.graphs.arrays()["features"].shape[1]
    if isinstance(encoder, InputLayer):
        build_features, feature_map = encoder.build_features, encoder.weight[0, :feature_count].numpy(force=True).T
    else:
        build_features, feature_map = get_input_features, sparse.eye_array(inputs.features.shape[1], feature_count)
    # A feature that is 1 on every input node shows which rows keep their features.
    offsets, graphs = experiment.dataset.graphs.offsets, dataclasses.replace(inputs.graphs, features=None)
    ones = sparse.csr_array(np.ones((offsets[-1], 1)))
    probe = Inputs(inputs.backend, inputs.task, graphs, ones, offsets, experiment.plan.adapt_features)
    return feature_map, sparse.csr_array(build_features(probe))[:, [0]].toarray().ravel() != 0
