"""Dense helpers shared by the baselines' reference implementations."""

import numpy as np
import torch

from lvngsl.models.batch import LabeledBatch


def to_dense_adjacency(data):
    matrix = torch.zeros(data.num_nodes, data.num_nodes, dtype=torch.float64)
    matrix[tuple(data.edge_index)] = 1
    return matrix


def normalize_adjacency(adjacency):
    looped = adjacency + torch.eye(len(adjacency))
    scale = looped.sum(1).rsqrt()
    return scale[:, None] * looped * scale


def get_float64_weights(network):
    """Return the weights in float64 on the CPU. Gradients propagate to the network's parameters."""
    return {name: value[0].cpu().double() for name, value in network.named_parameters()}


def apply_dense_gcn(graph, x, weights):
    """Return the last hidden layer and the logits."""
    hidden = None
    for index in range(sum(name.endswith("bias") for name in weights)):
        hidden = x.relu() if index else x.double()
        x = graph @ hidden @ weights[f"layers.{index}.weight"] + weights[f"layers.{index}.bias"]
    return hidden, x


def create_labeled_batch(batch, data, nodes):
    targets = np.full((1, data.num_nodes), -1)
    targets[0, nodes] = data.y[nodes]
    return LabeledBatch(batch, batch.inputs.backend.tensor(targets))
