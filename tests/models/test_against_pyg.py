"""Logits and gradients equal stock PyG's for the same weights."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric import nn as pyg

from lvngsl.models import APPNP, GAT, GCN, GIN, MLP, SAGE, SGC, Cheb, GATv2
from tests.networks import (
    KERNELS,
    StockLayerAdapter,
    apply_stock_encoder,
    assert_same_logits_and_gradients,
    build_network,
    compute_stock_logits,
    create_batch,
    create_graph_task,
    create_inputs,
    create_node_task,
    parametrize_backends,
)

SIZE = {"width": 24, "depth": 3}
BACKBONES = {
    "gcn": GCN(**SIZE),
    "gcn, raw features": GCN(**SIZE, input_layer=False, activation="elu"),
    "gcn, whole tiles": GCN(width=128, depth=4),
    "gin, whole tiles": GIN(width=64, depth=2),
    "mlp": MLP(**SIZE),
    "gin": GIN(**SIZE),
    "sage": SAGE(**SIZE),
    "gat": GAT(**SIZE),
    "gat, heads": GAT(**SIZE, heads=4, output_heads=2, input_layer=False, activation="elu"),
    "gatv2": GATv2(**SIZE),
    "gatv2, heads": GATv2(**SIZE, heads=2, output_heads=3),
}
KINDS = {"undirected": {}, "directed": {"directed": True}, "edgeless": {"density": 0}}


def check(backend, model, task, **options):
    graphs = create_graph_task(6, **options) if task == "graph" else [create_node_task(**options)]
    inputs = create_inputs(backend, task, graphs)
    network = build_network(model, inputs)
    assert_same_logits_and_gradients(
        network, network(create_batch(inputs)), compute_stock_logits(network, graphs, task)
    )


@parametrize_backends
@pytest.mark.parametrize("task", ["graph", "node"])
@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("model", BACKBONES.values(), ids=BACKBONES)
def test_backbone_matches_pyg(backend, task, options, model):
    check(backend, model, task, **options)


@parametrize_backends
@pytest.mark.parametrize("task", ["graph", "node"])
@pytest.mark.parametrize("directed", [False, True])
def test_weighted_gcn_matches_pyg(backend, task, directed):
    check(backend, GCN(**SIZE), task, weighted=True, directed=directed)


@parametrize_backends
@pytest.mark.parametrize("terms", [2, 3, 5])
@pytest.mark.parametrize("weighted", [False, True])
def test_cheb_matches_pyg(backend, terms, weighted):
    check(backend, Cheb(**SIZE, terms=terms), "node", weighted=weighted)


@parametrize_backends
def test_features_wider_than_the_graph_are_not_folded(backend):
    check(backend, GCN(**SIZE), "node", size=15, features=90)


@given(st.integers(1, 150), st.integers(1, 3), st.integers(0, 1000))
def test_gcn_matches_pyg_at_any_width_and_depth(width, depth, seed):
    graphs = create_graph_task(3, seed=seed, directed=True, weighted=True)
    inputs = create_inputs(KERNELS, "graph", graphs)
    network = build_network(GCN(width=width, depth=depth), inputs)
    assert_same_logits_and_gradients(
        network, network(create_batch(inputs)), compute_stock_logits(network, graphs, "graph")
    )


@parametrize_backends
def test_batch_of_arbitrary_graph_ids_matches_pyg(backend):
    graphs = create_graph_task(9)
    inputs = create_inputs(backend, "graph", graphs)
    network = build_network(GCN(**SIZE), inputs)
    ours = network(create_batch(inputs, [[7, 2, 8, 0, -1]]))
    assert_same_logits_and_gradients(
        network, ours, compute_stock_logits(network, [graphs[i] for i in (7, 2, 8, 0)], "graph")
    )


@parametrize_backends
def test_sgc_matches_pyg(backend):
    data = create_node_task(weighted=True)
    inputs = create_inputs(backend, "node", [data])
    network = build_network(SGC(depth=3, input_layer=False), inputs)
    weights = {"lin.weight": network.last_layer.weight[0].cpu().T, "lin.bias": network.last_layer.bias[0, 0].cpu()}
    expected = torch.func.functional_call(pyg.SGConv(20, 3, K=3), weights, (data.x, data.edge_index, data.edge_weight))
    assert_same_logits_and_gradients(network, network(create_batch(inputs)), expected)


@parametrize_backends
def test_appnp_matches_pyg(backend):
    data = create_node_task(directed=True)
    inputs = create_inputs(backend, "node", [data])
    network = build_network(APPNP(width=16, depth=2, hops=4, alpha=0.2), inputs)
    first, second = (StockLayerAdapter(layer, MLP()) for layer in network.layers)
    logits = second(first(apply_stock_encoder(network, data), data.edge_index).relu(), data.edge_index)
    assert_same_logits_and_gradients(network, network(create_batch(inputs)), pyg.APPNP(4, 0.2)(logits, data.edge_index))


@parametrize_backends
@pytest.mark.parametrize(
    "model", [GIN(**SIZE), SAGE(**SIZE), GAT(**SIZE, heads=2), GATv2(**SIZE)], ids=lambda m: m.name
)
def test_an_arc_of_weight_k_acts_as_k_arcs(backend, model):
    """PyG's versions of these layers take no weights, but they do take repeated arcs."""
    data = create_node_task(directed=True)
    repeats = torch.tensor(np.random.default_rng(0).integers(1, 3, data.num_edges))
    weighted, repeated = data.clone(), data.clone()
    weighted.edge_weight, repeated.edge_index = repeats.float(), data.edge_index.repeat_interleave(repeats, dim=1)
    inputs = create_inputs(backend, "node", [weighted])
    network = build_network(model, inputs)
    assert_same_logits_and_gradients(
        network, network(create_batch(inputs)), compute_stock_logits(network, [repeated], "node")
    )


@parametrize_backends
def test_gcn_with_mean_aggregation(backend):
    data = create_node_task(directed=True)
    inputs = create_inputs(backend, "node", [data])
    network = build_network(GCN(depth=1, input_layer=False, normalization="mean"), inputs)
    layer, mean = network.last_layer, pyg.SimpleConv("mean", combine_root="self_loop")
    expected = mean(data.x @ layer.weight[0].cpu(), data.edge_index) + layer.bias[0].cpu()
    assert_same_logits_and_gradients(network, network(create_batch(inputs)), expected)
