"""Each block option equals a network of stock PyG and torch layers, in logits, gradients and running statistics."""

import dataclasses

import pytest
import torch
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric.data import Batch as PyGBatch

from lvngsl.errors import PairingError
from lvngsl.models import GAT, GCN, GIN, MLP, SAGE, SGC, Cheb, GATv2
from lvngsl.rewiring import PANDA
from scripts.benchmark.stock_layers import PandaConv
from tests.networks import (
    StockLayerAdapter,
    apply_stock_encoder,
    assert_same_logits_and_gradients,
    build_network,
    create_batch,
    create_dropout_keys,
    create_graph_task,
    create_inputs,
    create_node_task,
    parametrize_backends,
)

SIZE = {"width": 12, "depth": 2, "dropout": 0}
ALL_OPTIONS = {"residual": "linear", "norm": "batch", "feed_forward": True, "head": "mlp"}
OPTIONS = [
    {"residual": "identity"},
    {"residual": "identity", "input_layer": False, "head": "linear"},
    {"residual": "linear", "input_layer": False},
    {"norm": "batch"},
    {"norm": "layer", "head": "linear"},
    {"feed_forward": True},
    {"activation": "gelu", "norm": "layer", "head": "mlp"},
    {"head": "mlp", "head_depth": 3},
    {"pooling": "sum"},
    {"pooling": "max", "head": "linear"},
]
MODELS = [GCN(**SIZE, **options) for options in OPTIONS] + [
    model_type(**SIZE, **ALL_OPTIONS) for model_type in (GCN, MLP, SAGE, GIN, GAT, GATv2, Cheb)
]
POOLING = {"mean": pyg.global_mean_pool, "sum": pyg.global_add_pool, "max": pyg.global_max_pool}


class StockBlocks:
    """Applies a network's parameters with torch's functions, and records the expected running statistics."""

    def __init__(self, model, is_training):
        self.model, self.is_training, self.statistics = model, is_training, {}
        self.activate = getattr(functional, model.activation)

    def apply_linear(self, linear, x):
        return functional.linear(x, linear.weight[0].cpu().T, linear.bias[0, 0].cpu())

    def apply_norm(self, norm, x):
        if norm is None:
            return x
        weight, bias = norm.weight[0, 0].cpu(), norm.bias[0, 0].cpu()
        if self.model.norm == "layer":
            return functional.layer_norm(x, x.shape[1:], weight, bias)
        self.statistics[norm] = norm.mean[0, 0].cpu().clone(), norm.variance[0, 0].cpu().clone()
        return functional.batch_norm(x, *self.statistics[norm], weight, bias, self.is_training)

    def apply_block(self, block, x, convolved):
        projected = x if block.projection is None else self.apply_linear(block.projection, x)
        hidden = self.activate(
            self.apply_norm(block.norm, convolved + projected if self.model.residual == "linear" else convolved)
        )
        if self.model.residual == "identity":
            hidden = hidden + projected
        if (feed_forward := block.feed_forward) is None:
            return hidden
        hidden = self.apply_norm(feed_forward.input_norm, hidden)
        update = self.apply_linear(feed_forward.outer, self.activate(self.apply_linear(feed_forward.inner, hidden)))
        return self.apply_norm(feed_forward.output_norm, hidden + update)

    def apply_readout(self, head, x, graph_indices):
        x = x if graph_indices is None else POOLING[self.model.pooling](x, graph_indices)
        for layer in () if head is None else head.hidden:
            x = self.activate(self.apply_linear(layer, x))
        return x if head is None else self.apply_linear(head.output, x)

    def assert_same(self, network, batch, expected):
        if self.is_training:
            batch = batch.with_dropout_keys(create_dropout_keys(batch.inputs.backend, [0], [0]))
        assert_same_logits_and_gradients(network, network(batch), expected)
        for norm, statistics in self.statistics.items():
            torch.testing.assert_close((norm.mean[0, 0].cpu(), norm.variance[0, 0].cpu()), statistics)


def describe_model(model):
    changed = [field.name for field in dataclasses.fields(model) if getattr(model, field.name) != field.default]
    return "-".join([model.name, *(str(getattr(model, name)) for name in changed if name not in SIZE)])


@parametrize_backends
@pytest.mark.parametrize("task", ["graph", "node"])
@pytest.mark.parametrize("model", MODELS, ids=describe_model)
def test_block_matches_pyg_in_training_and_evaluation(backend, task, model):
    if task == "node":
        model = dataclasses.replace(model, pooling="mean")
    graphs = create_graph_task(6) if task == "graph" else [create_node_task()]
    inputs, data = create_inputs(backend, task, graphs), PyGBatch.from_data_list(graphs)
    network = build_network(model, inputs)
    for is_training in True, False:
        stock, x = StockBlocks(network.model, is_training), apply_stock_encoder(network, data)
        for block, layer in zip(network.blocks, network.layers, strict=True):
            convolved = StockLayerAdapter(layer, network.model)(x, data.edge_index)
            is_output = layer is network.last_layer and network.head is None
            x = convolved if is_output else stock.apply_block(block, x, convolved)
        expected = stock.apply_readout(network.head, x, data.batch if task == "graph" else None)
        stock.assert_same(network, create_batch(inputs), expected)


@parametrize_backends
@pytest.mark.parametrize("options", [ALL_OPTIONS, {"residual": "identity", "norm": "layer", "head": "linear"}])
def test_block_under_panda_matches_pyg_for_each_node_kind(backend, options):
    graphs = create_graph_task(6)
    for graph in graphs:
        graph.node_kind = torch.where(torch.arange(graph.num_nodes) % 3 == 0, 0, -1)
    inputs, data = create_inputs(backend, "graph", graphs), PyGBatch.from_data_list(graphs)
    network = build_network(GCN(**SIZE, **options), inputs, rewiring=PANDA(3, 1.5))
    stock, x, is_wide = StockBlocks(network.model, True), apply_stock_encoder(network, data), data.node_kind == 0
    for block, layer in zip(network.blocks, network.layers, strict=True):
        shapes = layer.narrow_weight.shape[1:], layer.wide_weight.shape[1:]
        weights = {
            name.replace("_", "."): (parameter[0, 0] if "bias" in name else parameter[0].T).cpu()
            for name, parameter in layer.named_parameters()
        }
        convolved = torch.func.functional_call(PandaConv(*shapes), weights, (x, data.edge_index, is_wide))
        hidden = torch.zeros_like(convolved)
        for part, mask, (in_width, out_width) in zip(block.parts, (~is_wide, is_wide), shapes, strict=True):
            hidden[mask, :out_width] = stock.apply_block(part, x[mask, :in_width], convolved[mask, :out_width])
        x = hidden
    stock.assert_same(network, create_batch(inputs), stock.apply_readout(network.head, x, data.batch))


def test_fixed_architecture_rejects_block_option():
    with pytest.raises(PairingError, match=r"model\.norm=batch\. Set model\.norm=none"):
        SGC(norm="batch").for_task("graph")
