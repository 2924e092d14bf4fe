"""IDGL's refinement loop and loss.

S(V) is the mean over ``heads`` of weighted cosines between the rows of V, zeroed up to ``threshold``, and f
normalises rows. The first graph is G0 = lambda A + (1 - lambda) f(S(X)), for the normalised A. Each later one is
eta (lambda A + (1 - lambda) f(S(H))) + (1 - eta) G0, for the last hidden layer H on the previous graph, until S
converges. The loss is the first graph's plus the mean of the others': cross-entropy, and penalties on the Dirichlet
energy of X, on small degrees and on the norm of S. With ``anchors``, S has columns for that many random nodes only.

Unlike the published code, the penalties are computed without dropout, the two terms of G0 have independent dropout,
and evaluation uses one fixed set of anchors. Early stopping uses validation accuracy, not loss.
"""

import functools
from typing import Annotated, Any, ClassVar, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from lvngsl import ops
from lvngsl.component import DropoutRate, Fraction, Task, component
from lvngsl.models import parameters
from lvngsl.models.base import Model
from lvngsl.models.baselines import similarity
from lvngsl.models.baselines.base import ManuallyTrainedGCN, check_device_memory, require_hidden_layer
from lvngsl.models.baselines.similarity import AnchorGraph, DenseGraph, LearnedGraph, LowRankGraph
from lvngsl.models.baselines.sparse_cosines import compute_sparse_cosines
from lvngsl.models.batch import Batch, LabeledBatch
from lvngsl.models.convolution import Convolution
from lvngsl.models.encoders import RawFeatures
from lvngsl.models.inputs import Inputs
from lvngsl.models.matrices import build_gcn_matrix
from lvngsl.models.network import ManualOptimizationNetwork, Network, Trainer

_BASE_MATRIX_COUNT = 9
"""Matrices besides those of the refinements: the first graph, its copy after dropout, the distances, and gradients."""


class IDGLNetwork(ManualOptimizationNetwork):
    """A GCN that alternates between computing hidden states and the similarity graph of those states."""

    model: "IDGL"
    layers: Any
    anchors: Tensor | None

    def __init__(self, model: Model, inputs: Inputs, encoder: nn.Module, layers: list[Convolution]) -> None:
        super().__init__(model, inputs, encoder, layers)
        settings, size = self.model, inputs.graphs.num_nodes
        hint = "Lower model.anchors." if settings.anchors else "Use anchors, for example model.anchors=700."
        check_device_memory(settings, inputs, hint)
        self.feature_heads = parameters.glorot(settings.heads, inputs.features.shape[1])
        self.hidden_heads = parameters.glorot(settings.heads, layers[-1].in_width)
        self.register_buffer("anchors", torch.randperm(size)[: settings.anchors] if settings.anchors else None)

    def forward(self, batch: Batch, first_output: object = None) -> Tensor:
        _, logits = self.refine_graph(batch)
        return self.readout(logits[-1], batch)

    def train_epoch(self, trainer: Trainer) -> Tensor:
        (labeled,) = trainer.get_training_batches()
        loss = self.compute_loss(labeled, trainer.create_dropout_keys())
        trainer.apply_optimizer_step(loss)
        return loss

    def compute_loss(self, labeled: LabeledBatch, dropout_keys: ops.DropoutKeys | None) -> Tensor:
        batch = labeled.batch.with_dropout_keys(dropout_keys)
        first, *later = (
            ops.cross_entropy(batch.inputs.backend, self.readout(logits, batch), labeled.targets)[0]
            + self._compute_penalty(graph)
            for graph, logits in zip(*self.refine_graph(batch), strict=True)
        )
        return first + sum(later) / max(len(later), 1)

    def refine_graph(self, batch: Batch) -> tuple[list[LearnedGraph], list[Tensor]]:
        """Return the learned graph of each iteration, and the logits computed on it."""
        model, nodes, anchors = self.model, batch.nodes, self.anchors
        if anchors is not None and batch.dropout_keys:
            anchors = torch.randperm(nodes.size)[: len(anchors)].to(anchors.device)
        x = self.encode(batch)
        features = x if isinstance(self.encoder, RawFeatures) else batch.features()
        first = self._build_feature_graph(features, batch, anchors)
        input_graph = batch.operator(build_gcn_matrix)
        dropped = ops.dropout(nodes, input_graph, batch.activation("none", model.graph_dropout))
        assert isinstance(dropped, ops.Operator)

        def mix(operator: ops.Operator, graph: LearnedGraph, messages: Tensor) -> Tensor:
            return graph.aggregate(messages[0])[None].lerp(ops.propagate(operator, messages), model.given_share)

        def activate(layer: Any, graph: LearnedGraph, messages: Tensor, total: Tensor, act: ops.Activation) -> Tensor:
            if graph is not first:  # total is the aggregate on the first graph.
                total = total.lerp(mix(input_graph, graph, messages), model.refined_share)
            return ops.activate(nodes, total, layer.bias, act)

        first_messages = ops.linear(nodes, x, self.layers[0].weight)
        first_mixed = mix(dropped, first, first_messages)

        def compute_hidden(graph: LearnedGraph) -> Tensor:
            rate = (model.dropout or 0) if graph is first else model.loop_dropout
            activation = batch.activation(model.activation, rate)
            hidden = activate(self.layers[0], graph, first_messages, first_mixed, activation)
            for layer in self.layers[1:-1]:
                messages, activation = ops.linear(nodes, hidden, layer.weight), batch.activation(model.activation, rate)
                hidden = activate(layer, graph, messages, mix(dropped, first, messages), activation)
            return hidden

        graphs: list[LearnedGraph] = [first]
        states, has_converged = [compute_hidden(first)], similarity.ConvergenceCheck(first, model.tolerance)
        for _ in range(model.iterations):
            graphs.append(self._build_hidden_graph(states[-1][0], batch, anchors))
            states.append(compute_hidden(graphs[-1]))
            if has_converged(graphs[-1]):
                break

        # No graph depends on the logits, so the last layers of all iterations share one product with the first graph.
        last_messages = [ops.linear(nodes, state, self.layers[-1].weight) for state in states]
        last_mixed = mix(dropped, first, torch.cat(last_messages, dim=2)).chunk(len(graphs), dim=2)
        compute_logits = functools.partial(activate, self.layers[-1], act=ops.IDENTITY)
        return graphs, list(map(compute_logits, graphs, last_messages, last_mixed))

    def _build_feature_graph(self, features: ops.Features, batch: Batch, anchors: Tensor | None) -> DenseGraph:
        if isinstance(features, ops.Operator) and isinstance(batch.inputs.backend, ops.NumbaBackend):
            cosines = compute_sparse_cosines(features, self.feature_heads[0], anchors)
        else:
            units = similarity.normalize_heads(ops.dense(batch.nodes, features)[0], self.feature_heads[0])
            cosines = _compute_cosines(units, anchors)
        return self._apply_threshold(cosines, batch, anchors, self.model.graph_dropout)

    def _build_hidden_graph(self, hidden: Tensor, batch: Batch, anchors: Tensor | None) -> LearnedGraph:
        units = similarity.normalize_heads(hidden, self.hidden_heads[0])
        if self.model.is_low_rank:
            return LowRankGraph(units, batch)
        return self._apply_threshold(_compute_cosines(units, anchors), batch, anchors, 0.0)

    def _apply_threshold(self, cosines: Tensor, batch: Batch, anchors: Tensor | None, dropout: float) -> DenseGraph:
        kept = functional.threshold(cosines, self.model.threshold, 0, inplace=True)
        return DenseGraph(kept, batch, dropout) if anchors is None else AnchorGraph(kept, batch, dropout, anchors)

    def _compute_penalty(self, graph: LearnedGraph) -> Tensor | float:
        model, size = self.model, len(graph.get_degrees())
        total: Tensor | float = 0.0
        if model.smoothness:
            total += model.smoothness * graph.compute_dirichlet_energy() / size**2
        if model.connectivity:
            total -= model.connectivity * graph.get_degrees().clamp(min=similarity.EPSILON).log().mean()
        if model.sparsity:
            total += model.sparsity * graph.compute_squared_norm() / size**2
        return total

    def collect_diagnostics(self, batch: Batch) -> dict[str, Any]:
        return {"refinements": len(self.refine_graph(batch.with_dropout_keys(None))[0]) - 1}

    def get_learned_graphs(self, batch: Batch) -> list[sparse.coo_array]:
        """Return the last similarities, before normalisation and mixing. With anchors, only anchors are sources."""
        graph = self.refine_graph(batch)[0][-1]
        matrix = graph.factor @ graph.factor.T if isinstance(graph, LowRankGraph) else graph.matrix
        entries = sparse.coo_array(matrix.numpy(force=True))
        sources = entries.col if self.anchors is None else self.anchors.numpy(force=True)[entries.col]
        return [sparse.coo_array((entries.data, (entries.row, sources)), shape=(len(matrix),) * 2)]


def _compute_cosines(units: Tensor, anchors: Tensor | None) -> Tensor:
    return units @ (units if anchors is None else units[anchors]).T


@component
class IDGL(ManuallyTrainedGCN):
    """IDGL (Chen, Wu and Zaki, NeurIPS 2020): iteratively refine a similarity graph and the GCN that runs on it.

    Args:
        given_share: The weight of the input graph when it is mixed with a similarity graph (lambda).
        refined_share: The weight of a refined graph when it is mixed with the first graph (eta).
        smoothness: The weight of the penalty on the features' Dirichlet energy on the learned graph (alpha).
        connectivity: The weight of the penalty on small degrees (beta).
        sparsity: The weight of the penalty on the squared norm of the learned graph (gamma).
        threshold: Similarities up to this value are set to 0 (epsilon).
        heads: The number of weighted cosine similarities that are averaged.
        tolerance: Refinement stops when the squared change of the graph, relative to the first graph's squared norm, is
            within this value (delta).
        iterations: The maximum number of refinements.
        anchors: The number of random nodes with which each node is compared, which makes time and memory linear in the
            number of nodes. ``None`` compares all pairs.
        graph_dropout: The dropout rate of the first graph's entries.
        loop_dropout: The dropout rate that replaces ``dropout`` during the refinements.
    """

    given_share: Fraction = 0.8
    refined_share: Fraction = 0.1
    smoothness: NonNegativeFloat = 0.2
    connectivity: NonNegativeFloat = 0.0
    sparsity: NonNegativeFloat = 0.0
    threshold: Annotated[float, Field(ge=0, lt=1)] = 0.0
    heads: Annotated[PositiveInt, Field(le=64)] = 4
    tolerance: NonNegativeFloat = 4e-5
    iterations: NonNegativeInt = 10
    anchors: PositiveInt | None = None
    graph_dropout: DropoutRate = 0.0
    loop_dropout: DropoutRate = 0.0

    learns_graph: ClassVar[bool] = True
    network_type: ClassVar[type[Network]] = IDGLNetwork

    @property
    def is_low_rank(self) -> bool:
        """Whether S(H) stays in low-rank form: after a ReLU no cosine is negative, so a threshold of 0 removes none."""
        return self.threshold == 0 and self.activation == "relu" and self.anchors is None

    def estimate_extra_bytes(self, num_nodes: int) -> float:
        per_refinement = 0 if self.is_low_rank else 2
        columns = min(self.anchors or num_nodes, num_nodes)
        return 4 * (_BASE_MATRIX_COUNT + per_refinement * self.iterations) * num_nodes * columns

    def for_task(self, task: Task) -> Self:
        return require_hidden_layer(super().for_task(task))
