"""LDS's bilevel optimisation.

The GCN takes Adam steps, each on a newly sampled graph. An epoch is ``unroll`` such steps and then one SGD step on
the edge probabilities, with the gradient of a validation loss through those steps (a straight-through estimate).
When the training loss plateaus, the GCN is reinitialised and the probabilities are kept. Predictions are the mean
over ``samples`` graphs.

Implemented from the paper's equations. The published code also adapts the inner learning rate, which is fixed
here. Weight decay applies to all layers here, as for every model.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, cast

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models.base import Model
from lvngsl.models.baselines import base, random_graph
from lvngsl.models.baselines.random_graph import Tape, sparse_matmul
from lvngsl.models.batch import Batch, LabeledBatch
from lvngsl.models.convolution import Convolution
from lvngsl.models.inputs import Inputs
from lvngsl.models.network import ManualOptimizationNetwork, Network, Trainer
from lvngsl.ops.update import BETA1, BETA2, EPSILON

Weights = Mapping[str, Tensor]

_MATRIX_COUNT = 3.5
"""The probabilities, their best copy, the next copy, and a mask."""
_MIN_RELATIVE_DECREASE = 1e-3
_MIN_POSITIVE = 1e-30


class LDSNetwork(ManualOptimizationNetwork):
    """A GCN on sampled graphs. Inner steps update one flat weight vector, with Adam state in the buffers."""

    trains_on_validation_subset = True

    model: "LDS"
    chances: Tensor
    """The probability of the edge ij at (i, j) for i < j, and 0 elsewhere."""
    likely: Tensor
    """The indices from ``find_likely_pairs``."""
    mean: Tensor
    square: Tensor
    steps: Tensor
    lowest_loss: Tensor
    last_fall: Tensor
    """The step at which the training loss last decreased."""
    scoring_seed: Tensor

    def __init__(self, model: Model, inputs: Inputs, encoder: nn.Module, layers: list[Convolution]) -> None:
        super().__init__(model, inputs, encoder, layers)
        base.check_device_memory(self.model, inputs)
        probabilities = torch.from_numpy(sparse.triu(base.build_symmetric_adjacency(inputs), 1).toarray(order="C"))
        state = {
            "chances": probabilities,
            "likely": random_graph.find_likely_pairs(probabilities),
            "mean": torch.zeros(()),
            "square": torch.zeros(()),
            "steps": torch.tensor(0),
            "lowest_loss": torch.tensor(math.inf),
            "last_fall": torch.tensor(0),
            "scoring_seed": torch.randint(2**62, ()),
        }
        for name, value in state.items():
            self.register_buffer(name, value)

    def forward(self, batch: Batch, first_output: object = None) -> Tensor:
        graphs = self._sample_operators(batch.inputs, torch.Generator().manual_seed(int(self.scoring_seed)))
        weights = dict(self.named_parameters())
        first = self._compute_first_messages(batch.inputs, weights, dropout=False)
        total = sum(
            ops.probabilities(self._compute_logits(batch.inputs, weights, first, next(graphs), None))
            for _ in range(self.model.samples)
        )
        log_probabilities = (cast(Tensor, total) / self.model.samples).clamp(min=_MIN_POSITIVE).log()
        return log_probabilities.diff(dim=2) if self.last_layer.out_width == 1 else log_probabilities

    def train_epoch(self, trainer: Trainer) -> Tensor:
        model = self.model
        (training,), (outer,) = trainer.get_training_batches(), trainer.extra_train_batches
        if self.steps >= model.inner_steps or self.steps - self.last_fall >= model.inner_patience:
            self._reset_inner_model()
        loss, _, tape = self.unroll(training, outer, trainer.lr, trainer.weight_decay)
        if not tape.is_finite():
            return torch.full_like(loss, math.nan)
        tape.update_probabilities(self.chances, model.graph_lr / (1 + model.graph_lr_decay * trainer.epochs))
        self.likely = random_graph.find_likely_pairs(self.chances)
        return loss

    def unroll(
        self, training: LabeledBatch, outer: LabeledBatch, lr: float, weight_decay: float
    ) -> tuple[Tensor, Tensor, Tape]:
        """Take the inner steps. Return their mean loss, the outer loss after them, and that loss's gradient."""
        tape, graphs, losses = Tape(self.chances.device), self._sample_operators(training.batch.inputs), []
        vector = nn.utils.parameters_to_vector(self.parameters()).detach().requires_grad_()
        exp_avg, exp_avg_sq = self.mean, self.square
        for _ in range(self.model.unroll):
            loss = self._compute_loss(training, vector, graphs, tape, dropout=True)
            gradient = torch.autograd.grad(loss, vector, create_graph=True)[0] + weight_decay * vector
            steps = int(self.steps.add_(1))
            exp_avg = BETA1 * exp_avg + (1 - BETA1) * gradient
            exp_avg_sq = BETA2 * exp_avg_sq + (1 - BETA2) * gradient.square()
            denominator = (exp_avg_sq / (1 - BETA2**steps) + _MIN_POSITIVE).sqrt()  # sqrt has no derivative at 0.
            vector = vector - lr / (1 - BETA1**steps) * exp_avg / (denominator + EPSILON)
            losses.append(loss.detach())
            if losses[-1] * (1 + _MIN_RELATIVE_DECREASE) < self.lowest_loss:
                self.lowest_loss, self.last_fall = losses[-1], self.steps.clone()
        outer_loss = self._compute_loss(outer, vector, graphs, tape, dropout=False)
        tape.record(outer_loss)
        self.mean, self.square = exp_avg.detach(), exp_avg_sq.detach()
        self._assign_weights(self._unflatten_weights(vector))
        return torch.stack(losses).mean(), outer_loss.detach(), tape

    def _reset_inner_model(self) -> None:
        """Reinitialise the layers and Adam's state. The input layer is kept: a rewiring may have initialised it."""
        widths = [self.layers[0].in_width, *(layer.out_width for layer in self.layers)]
        new_layers = nn.ModuleList(self.model.create_convolutions(cast(list[int], widths)))
        self._assign_weights(dict(new_layers.named_parameters("layers")))
        for value in self.mean, self.square, self.steps, self.last_fall:
            value.zero_()
        self.lowest_loss = torch.full_like(self.lowest_loss, math.inf)

    @torch.no_grad()
    def _assign_weights(self, weights: Weights) -> None:
        for name, value in weights.items():
            self.get_parameter(name).copy_(value)

    def _unflatten_weights(self, vector: Tensor) -> Weights:
        shapes = {name: value.shape for name, value in self.named_parameters()}
        parts = vector.split([shape.numel() for shape in shapes.values()])
        return {name: part.view(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}

    def _sample_operators(self, inputs: Inputs, generator: torch.Generator | None = None) -> Iterator[ops.Operator]:
        graphs = random_graph.sample_graphs(self.chances, self.likely, generator)
        return (base.to_operator(inputs.backend, graph, is_temporary=True) for graph in graphs)

    def _compute_loss(
        self, labeled: LabeledBatch, vector: Tensor, graphs: Iterator[ops.Operator], tape: Tape, dropout: bool
    ) -> Tensor:
        inputs, weights = labeled.batch.inputs, self._unflatten_weights(vector)
        first = self._compute_first_messages(inputs, weights, dropout)
        logits = self._compute_logits(inputs, weights, first, next(graphs), tape, dropout)[0]
        nodes = (labeled.targets[0] >= 0).nonzero()[:, 0]
        logits = functional.pad(logits[nodes], (int(logits.shape[1] == 1), 0))
        return functional.cross_entropy(logits, labeled.targets[0, nodes])

    # The forward pass uses plain torch, because the fused primitives have no second derivative.

    def _compute_first_messages(self, inputs: Inputs, weights: Weights, dropout: bool) -> Tensor:
        """Return the product of the input and the first layer's weight, which is independent of the sampled graph."""
        columns, rate = base.get_encoder_input(self, inputs), self.model.input_dropout
        weight = weights["layers.0.weight"]
        features = inputs.get_or_compute("encoder's columns", lambda: base.to_operator(inputs.backend, columns))
        if "encoder.weight" in weights:
            return functional.dropout(sparse_matmul(features, weights["encoder.weight"]), rate, dropout) @ weight
        if dropout and rate:
            kept = columns.copy()
            kept.data *= (torch.rand(kept.nnz) >= rate).numpy() / (1 - rate)
            kept.eliminate_zeros()
            features = base.to_operator(inputs.backend, kept, is_temporary=True)
        return sparse_matmul(features, weight)

    def _compute_logits(
        self, inputs: Inputs, weights: Weights, x: Tensor, graph: ops.Operator, tape: Tape | None, dropout: bool = False
    ) -> Tensor:
        scale = sparse_matmul(graph, torch.ones_like(x[:, :, :1]), graph, tape).rsqrt()
        for index in range(len(self.layers)):
            if index:
                x = ops.Activation(self.model.activation).apply_portable(x)
                x = functional.dropout(x, self.model.dropout or 0, dropout) @ weights[f"layers.{index}.weight"]
            x = torch.addcmul(weights[f"layers.{index}.bias"], scale, sparse_matmul(graph, scale * x, graph, tape))
        if inputs.graphs.origin is None:
            return x
        readout = inputs.get_or_compute("readout", lambda: base.to_operator(inputs.backend, inputs.pooling.to_scipy()))
        return sparse_matmul(readout, x)

    def collect_diagnostics(self, batch: Batch) -> dict[str, Any]:
        return {"expected_arcs": 2 * float(self.chances.sum()), "note": "trains on half of the validation labels"}

    def get_learned_graphs(self, batch: Batch) -> list[sparse.coo_array]:
        upper = sparse.coo_array(self.chances.numpy(force=True))
        return [(upper + upper.T).tocoo()]


@component
class LDS(base.ManuallyTrainedGCN):
    """LDS (Franceschi et al., ICML 2019): learn a Bernoulli edge variable per node pair by hypergradient descent.

    **Half of the validation labels train the graph.** The other half select the epoch and give the validation score.

    Args:
        unroll: The number of GCN steps in each epoch, through which the hypergradient is computed (T).
        graph_lr: The learning rate of the edge probabilities.
        graph_lr_decay: The decay of that rate, which is divided by 1 + ``graph_lr_decay`` × the number of epochs.
        inner_steps: The number of steps after which the GCN is reinitialised.
        inner_patience: The GCN is also reinitialised after this many steps without a decrease in its loss.
        samples: The number of sampled graphs over which a prediction is averaged.
    """

    unroll: PositiveInt = 5
    graph_lr: PositiveFloat = 1.0
    graph_lr_decay: NonNegativeFloat = 1e-3
    inner_steps: PositiveInt = 400
    inner_patience: PositiveInt = 20
    samples: PositiveInt = 16

    version: ClassVar[int] = 2
    learns_graph: ClassVar[bool] = True
    network_type: ClassVar[type[Network]] = LDSNetwork

    def estimate_extra_bytes(self, num_nodes: int) -> float:
        return 4 * _MATRIX_COUNT * num_nodes**2
