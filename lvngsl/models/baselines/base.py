"""The base class and the helpers that the baselines share."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from lvngsl import ops
from lvngsl.component import component
from lvngsl.errors import UserError, require_memory
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Convolution
from lvngsl.models.encoders import InputLayer
from lvngsl.models.gcn import GCNConvolution
from lvngsl.models.inputs import Inputs
from lvngsl.models.network import Network
from lvngsl.models.node_model import NodeModel

_SPARSE_MODEL_HINT = "Choose a smaller graph, or a model that keeps it sparse, such as gen or vngsl."

Aggregate = Callable[[Tensor], Tensor]
"""Multiplies a ``[1, nodes, width]`` tensor by a graph's matrix."""


@component
class ManuallyTrainedGCN(NodeModel):
    """Base class of the GCNs that implement their own training step, and therefore train one split at a time."""

    stackable: ClassVar[bool] = False
    supports_block_options: ClassVar[bool] = False

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        return GCNConvolution(in_width, out_width)


def require_hidden_layer[M: Model](model: M) -> M:
    if model.depth == 1:
        raise UserError(f"model={model.name} needs a hidden layer, but model.depth=1. Set model.depth to 2 or more.")
    return model


def apply_gcn_layers(network: Network, batch: Batch, aggregate: Aggregate) -> list[Tensor]:
    """Return each layer's output, using ``aggregate`` instead of the dataset's graph."""
    x, outputs = network.encode(batch), []
    for layer in network.layers:
        assert isinstance(layer, GCNConvolution)
        activation = get_layer_activation(layer, network, batch)
        x = ops.activate(batch.nodes, aggregate(ops.linear(batch.nodes, x, layer.weight)), layer.bias, activation)
        outputs.append(x)
    return outputs


def get_layer_activation(layer: Convolution, network: Network, batch: Batch) -> ops.Activation:
    model = network.model
    return (
        ops.IDENTITY
        if layer is network.last_layer
        else batch.activation(model.activation, model.get_dropout_rate(batch))
    )


def get_encoder_input(network: Network, inputs: Inputs) -> sparse.csr_array:
    """Return the features that the network's encoder passes through or maps linearly."""
    if not isinstance(network.encoder, InputLayer):
        return inputs.features
    build_features = network.encoder.build_features
    return inputs.get_or_compute((get_encoder_input, build_features), lambda: sparse.csr_array(build_features(inputs)))


def to_operator(backend: ops.Backend, matrix: sparse.sparray, *, is_temporary: bool = False) -> ops.Operator:
    rows, columns = (ops.BatchLayout(backend, np.zeros((1, 1), np.int64), np.array([0, size])) for size in matrix.shape)
    converted = ops.Matrix.from_scipy(backend, matrix, rows.offsets, columns.offsets, is_temporary=is_temporary)
    return ops.Operator(converted, rows, columns)


def build_symmetric_adjacency(inputs: Inputs) -> sparse.csr_array:
    """Return the adjacency matrix, symmetrised and clipped to [0, 1], since a rewired graph may be neither."""
    adjacency = inputs.graphs.adjacency
    return adjacency.maximum(adjacency.T).minimum(1).tocsr()


def compute_feature_gram(inputs: Inputs) -> Tensor:
    return inputs.backend.tensor((inputs.features @ inputs.features.T).toarray(order="C"))


def check_device_memory(model: NodeModel, inputs: Inputs, hint: str = _SPARSE_MODEL_HINT) -> None:
    """Raise a ``UserError`` that ends with ``hint`` if the model's dense matrices do not fit on the device."""
    size, device = inputs.graphs.num_nodes, inputs.backend.device
    byte_count, operation = model.estimate_extra_bytes(size), f"model={model.name} on {size:,} nodes"
    if device.type != "cuda":
        require_memory(byte_count, operation, hint)
        return
    # Memory that torch still reserves from an earlier split is available to this one.
    free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    if byte_count > free:
        problem = f"{operation} needs about {byte_count / 1e9:,.1f} GB, but the GPU has {free / 1e9:,.1f} GB free."
        raise UserError(f"{problem} {hint}")
