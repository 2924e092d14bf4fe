"""FastGCN's layer-wise importance sampling.

A layer samples ``samples`` nodes u with probability q(u), proportional to the squared norm of their column of the
normalised adjacency matrix, and weights each message by 1 / (samples q(u)). The first layer's aggregation is
precomputed and exact, and evaluation uses the full graph. The published code uses the unsquared norm and samples
without replacement, which biases the estimate. Here samples are independent and from all nodes, as in the paper.
"""

from typing import ClassVar

import numpy as np
import torch
from pydantic import PositiveInt
from scipy import sparse
from torch import Tensor

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models.baselines.base import ManuallyTrainedGCN, get_encoder_input, get_layer_activation, to_operator
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Convolution
from lvngsl.models.encoders import InputLayer
from lvngsl.models.gcn import GCNConvolution
from lvngsl.models.matrices import build_gcn_matrix
from lvngsl.models.network import ManualOptimizationNetwork, Network, Trainer


def sample_columns(
    rows: sparse.csr_array, probabilities: np.ndarray, samples: int
) -> tuple[np.ndarray, sparse.csr_array]:
    """Sample columns of ``rows``. Return their indices and a matrix M: ``M @ x[indices]`` is unbiased for rows @ x."""
    draws = torch.multinomial(torch.from_numpy(probabilities), samples, replacement=True).numpy()
    indices, counts = np.unique(draws, return_counts=True)
    estimate = rows[:, indices]
    estimate.data *= (counts / (samples * probabilities[indices]))[estimate.indices]
    return indices, estimate


def compute_column_probabilities(graph: sparse.csr_array) -> np.ndarray:
    squares = graph.astype(np.float64).power(2).sum(axis=0)
    return squares / squares.sum()


class FastGCNNetwork(ManualOptimizationNetwork):
    """A GCN that takes one optimiser step per mini-batch of training nodes."""

    model: "FastGCN"

    def train_epoch(self, trainer: Trainer) -> Tensor:
        (labeled,) = trainer.get_training_batches()
        backend, targets, losses = labeled.batch.inputs.backend, labeled.targets, []
        nodes = (targets[0] >= 0).nonzero()[:, 0].cpu()
        for node_batch in nodes[torch.randperm(len(nodes))].split(self.model.batch_size):
            batch = labeled.batch.with_dropout_keys(trainer.create_dropout_keys())
            logits = self.compute_sampled_logits(batch, node_batch.numpy())
            loss, _ = ops.cross_entropy(backend, logits, targets[:, node_batch.to(backend.device)])
            trainer.apply_optimizer_step(loss)
            losses.append(loss.detach())
        return torch.stack(losses).mean()

    def compute_sampled_logits(self, batch: Batch, nodes: np.ndarray) -> Tensor:
        """Sample nodes from the last layer to the first, then compute only the sampled rows."""
        inputs, model, readout = batch.inputs, self.model, None
        graph = inputs.matrix(build_gcn_matrix).to_scipy()
        if inputs.graphs.origin is not None:
            members = inputs.pooling.to_scipy()[nodes]
            nodes = np.unique(members.indices)
            readout = to_operator(inputs.backend, members[:, nodes], is_temporary=True)

        probabilities = inputs.get_or_compute("column probabilities", lambda: compute_column_probabilities(graph))
        operators = []
        for _ in self.layers[1:]:
            nodes, estimate = sample_columns(graph[nodes], probabilities, model.samples)
            operators.append(to_operator(inputs.backend, estimate, is_temporary=True))

        aggregated = inputs.get_or_compute("aggregated features", lambda: graph @ get_encoder_input(self, inputs))
        features = to_operator(inputs.backend, aggregated[nodes], is_temporary=True)
        x: ops.Features = features
        if isinstance(self.encoder, InputLayer):
            x = ops.Factored(features, self.encoder.weight)
        x = ops.dropout(features.rows, x, batch.activation("none", model.input_dropout))
        for layer, operator in zip(self.layers, [None, *reversed(operators)], strict=True):
            assert isinstance(layer, GCNConvolution)
            activation = get_layer_activation(layer, self, batch)
            if operator is None:
                x = ops.linear(features.rows, x, layer.weight, layer.bias, activation)
            else:
                x = ops.propagate(operator, x, layer.weight, layer.bias, activation)
        assert isinstance(x, Tensor)
        return x if readout is None else ops.propagate(readout, x)


@component
class FastGCN(ManuallyTrainedGCN):
    """FastGCN (Chen, Ma and Xiao, ICLR 2018): a GCN trained on mini-batches of nodes, with importance sampling.

    Args:
        samples: The number of nodes that each layer after the first samples in a training step (t).
        batch_size: The number of training nodes in each step.
        bias: Whether the layers have a bias, which the paper's equations lack. On row-normalised features, its noisy
            updates soon exceed a unit's input and disable its ReLU permanently.
    """

    samples: PositiveInt = 400
    batch_size: PositiveInt = 20
    bias: bool = False

    network_type: ClassVar[type[Network]] = FastGCNNetwork

    @property
    def name(self) -> str:
        return "fastgcn"

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        convolution = GCNConvolution(in_width, out_width)
        convolution.bias.requires_grad_(self.bias)  # It starts at zero.
        return convolution
