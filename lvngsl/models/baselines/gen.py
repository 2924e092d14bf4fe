"""GEN's graph estimation.

The observations are three cosine kNN graphs: of the features, and of the last hidden layer and the
log-probabilities of the best network so far. EM fits a block model to them, using that network's predicted classes
and the true classes of the training nodes. The next graph has the pairs whose posterior exceeds ``threshold``.

The published code keeps the input edges when homophily, computed from all labels, exceeds 0.5; here ``keep_edges``
decides. It reads one triangle of directed kNN graphs, so the node order matters; here a pair is observed when either
node is among the other's nearest. It initialises EM randomly, and then often joins entire classes to each other;
here EM is initialised from the observations.
"""

import functools
from typing import Any, ClassVar, Self, cast

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from scipy import sparse
from torch import Tensor, nn

from lvngsl import ops
from lvngsl.component import OpenFraction, Task, component
from lvngsl.errors import UserError, require_memory
from lvngsl.models.base import Model
from lvngsl.models.baselines.base import ManuallyTrainedGCN, apply_gcn_layers, require_hidden_layer, to_operator
from lvngsl.models.baselines.block_model import BlockModel, build_accepted_graph, build_pair_histogram
from lvngsl.models.batch import Batch, LabeledBatch
from lvngsl.models.convolution import Convolution
from lvngsl.models.inputs import Inputs
from lvngsl.models.matrices import add_self_loops
from lvngsl.models.network import ManualOptimizationNetwork, Network, Trainer

_OBSERVATION_COUNT = 3


def find_nearest_pairs(vectors: np.ndarray, count: int) -> sparse.csr_array:
    """Return 1 at (i, j), i < j, if either is among the other's ``count`` nearest by cosine. Skip zero vectors."""
    from sklearn.neighbors import NearestNeighbors

    norms = np.linalg.norm(vectors, axis=1)
    nodes = np.flatnonzero((norms > 0) & np.isfinite(norms))
    count, shape = min(count, len(nodes) - 1), (len(vectors),) * 2
    if count < 1:
        return sparse.csr_array(shape, dtype=np.int8)
    # For unit vectors, Euclidean distance ranks as cosine does, and its search needs no n x n array.
    knn = NearestNeighbors(n_neighbors=count).fit(vectors[nodes] / norms[nodes, None]).kneighbors()[1]
    arcs = sparse.csr_array((np.ones(knn.size, np.int8), (nodes.repeat(count), nodes[knn.ravel()])), shape=shape)
    return sparse.triu(arcs.maximum(arcs.T), 1, format="csr")


class GENNetwork(ManualOptimizationNetwork):
    """A GCN on an estimated graph, which is stored with self-loops in the buffers ``arcs`` and ``weights``."""

    model: "GEN"
    arcs: Tensor
    weights: Tensor
    round: Tensor
    """The number of estimation rounds that produced this graph."""

    def __init__(self, model: Model, inputs: Inputs, encoder: nn.Module, layers: list[Convolution]) -> None:
        super().__init__(model, inputs, encoder, layers)
        self.register_buffer("round", torch.tensor(0))
        self.set_graph(add_self_loops(inputs.graphs))

    def forward(self, batch: Batch, first_output: object = None) -> Tensor:
        return self.readout(self._compute_layer_outputs(batch)[-1], batch)

    def train_epoch(self, trainer: Trainer) -> Tensor:
        (labeled,) = trainer.get_training_batches()
        if trainer.epochs and trainer.epochs % self.model.round_epochs == 0:
            self.set_graph(cast(GENNetwork, trainer.get_best_network()).estimate_graph(labeled))
            self.round += 1
        return trainer.take_training_step(labeled)

    @torch.no_grad()
    def estimate_graph(self, labeled: LabeledBatch) -> sparse.csr_array:
        inputs, model = labeled.batch.inputs, self.model
        *_, hidden, logits = self._compute_layer_outputs(labeled.batch)
        probabilities = ops.probabilities(logits)[0]
        labels, origin = labeled.targets[0].numpy(force=True), inputs.graphs.origin
        if origin is not None:
            labels = np.where(origin >= 0, labels[origin], -1)
        classes = np.where(labels >= 0, labels, probabilities.argmax(1).numpy(force=True))

        counts = inputs.get_or_compute("feature kNN", lambda: _find_feature_pairs(inputs, model.neighbours))
        for vectors in hidden[0], probabilities.clamp(min=1e-30).log():
            counts = counts + find_nearest_pairs(vectors.numpy(force=True), model.neighbours)
        fitted = BlockModel.fit(build_pair_histogram(counts, classes, _OBSERVATION_COUNT), model.tolerance)
        estimate = build_accepted_graph(counts, classes, fitted.compute_posterior(_OBSERVATION_COUNT) > model.threshold)
        loops = sparse.eye_array(len(classes), dtype=np.float32, format="csr")
        return estimate.maximum(add_self_loops(inputs.graphs) if model.keep_edges else loops)

    def set_graph(self, graph: sparse.csr_array) -> None:
        entries = graph.tocoo()
        self.register_buffer("arcs", torch.tensor(np.array(entries.coords), device=self.round.device))
        self.register_buffer("weights", torch.tensor(entries.data, device=self.round.device))

    def _compute_layer_outputs(self, batch: Batch) -> list[Tensor]:
        cache: dict[str, Any] = batch.inputs.get_or_compute("estimated graph", dict)
        if cache.get("arcs") is not self.arcs:
            (graph,) = self.get_learned_graphs(batch)
            scale = sparse.diags_array(graph.sum(axis=1) ** -0.5)
            cache.update(arcs=self.arcs, operator=to_operator(batch.inputs.backend, scale @ graph @ scale))
        return apply_gcn_layers(self, batch, functools.partial(ops.propagate, cache["operator"]))

    def collect_diagnostics(self, batch: Batch) -> dict[str, Any]:
        return {"learned_arcs": len(self.weights) - batch.nodes.size, "best_round": int(self.round)}

    def get_learned_graphs(self, batch: Batch) -> list[sparse.coo_array]:
        entries = self.weights.numpy(force=True), tuple(self.arcs.numpy(force=True))
        return [sparse.coo_array(entries, shape=(batch.nodes.size,) * 2)]


def _find_feature_pairs(inputs: Inputs, count: int) -> sparse.csr_array:
    require_memory(12 * np.prod(inputs.features.shape), "GEN's search for similar features", "Use fewer features.")
    return find_nearest_pairs(inputs.features.toarray(), count)


@component
class GEN(ManuallyTrainedGCN):
    """GEN (Wang et al., WWW 2021): a GCN whose graph is repeatedly estimated by a block model from three kNN graphs.

    Args:
        neighbours: The number of neighbours in each kNN graph (k).
        round_epochs: The number of epochs between estimates of the graph. It must be below ``train.patience``.
        threshold: The posterior probability above which a node pair becomes an edge.
        tolerance: Expectation maximisation stops when neither of its two observation rates changes by more than this.
        keep_edges: Whether the input edges are added to each estimate. The authors keep them on homophilous graphs
            only.
    """

    neighbours: PositiveInt = 9
    round_epochs: PositiveInt = 50
    threshold: OpenFraction = 0.5
    tolerance: PositiveFloat = 0.01
    keep_edges: bool = True

    version: ClassVar[int] = 2
    learns_graph: ClassVar[bool] = True
    network_type: ClassVar[type[Network]] = GENNetwork

    def for_task(self, task: Task) -> Self:
        return require_hidden_layer(super().for_task(task))

    def validate_early_stopping(self, patience: int) -> None:
        if patience <= self.round_epochs:
            raise UserError(
                f"With train.patience={patience}, model=gen could stop before it first estimates a graph. "
                f"Set train.patience above model.round_epochs={self.round_epochs}, or lower model.round_epochs."
            )
