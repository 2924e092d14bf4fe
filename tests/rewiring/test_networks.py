"""The methods that change the network, against direct versions in stock PyG."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch
from torch_geometric.nn import global_mean_pool
from torch_geometric.utils import scatter

from lvngsl.models import GAT, GCN, GIN, SAGE, Cheb, GATv2
from lvngsl.models.convolution import evaluate_output
from lvngsl.models.inputs import Inputs
from lvngsl.models.panda_layer import Hidden, PandaConvolution
from lvngsl.rewiring import LASER, LVN, PANDA, LastLayerFA, VirtualNode
from scripts.benchmark.stock_layers import FullyAdjacentConv, PandaConv, SnapshotConv
from tests.graphs import load_reference_graph, parametrize_references, to_data
from tests.networks import (
    KERNELS,
    StockLayerAdapter,
    apply_stock_encoder,
    assert_same_logits_and_gradients,
    build_network,
    compute_stock_hidden,
    create_batch,
    create_graph_task,
    create_inputs,
    create_node_task,
    parametrize_backends,
)

SIZE = {"width": 16, "depth": 3}
BACKBONES = [kind(**SIZE) for kind in (GCN, GIN, SAGE, GAT, GATv2)]
parametrize_tasks = pytest.mark.parametrize("task", ["graph", "node"])


def run_network(backend, task, rewiring, model):
    originals = create_graph_task(6) if task == "graph" else [create_node_task()]
    graphs = [rewiring(data) for data in originals]
    inputs = create_inputs(backend, task, graphs, originals)
    network = build_network(model, inputs, rewiring=rewiring)
    return network, network(create_batch(inputs)), Batch.from_data_list(graphs)


def pool_graphs(x, data, task):
    return x if task == "node" else global_mean_pool(x, data.batch)


@parametrize_backends
@parametrize_tasks
@pytest.mark.parametrize(
    ("rewiring", "embedding_count"),
    [(LVN(3, 3, mode="replace"), 3), (LVN(3, 4, directed=True, mode="add"), 4), (VirtualNode(2), 2)],
    ids=["lvn", "lvn_directed", "virtual_node"],
)
def test_virtual_nodes_match_pyg(backend, task, rewiring, embedding_count):
    network, ours, data = run_network(backend, task, rewiring, GCN(**SIZE))
    x, vectors = apply_stock_encoder(network, data), network.encoder.weight[0, -embedding_count:].cpu()[data.node_kind]
    x = torch.where(data.node_kind[:, None] < 0, x, x + vectors if getattr(rewiring, "mode", "") == "add" else vectors)
    x = StockLayerAdapter(network.last_layer, network.model)(compute_stock_hidden(network, x, data), data.edge_index)
    if task == "node":
        x = scatter(x[data.origin >= 0], data.origin[data.origin >= 0], reduce="mean")
    assert_same_logits_and_gradients(network, ours, pool_graphs(x, data, task))


@parametrize_backends
@parametrize_tasks
@pytest.mark.parametrize("model", BACKBONES, ids=lambda model: model.name)
def test_laser_matches_pyg(backend, task, model):
    network, ours, data = run_network(backend, task, LASER(3, 0.5), model)
    x = compute_stock_hidden(network, apply_stock_encoder(network, data), data)
    outputs = [
        StockLayerAdapter(layer, model)(x, data.edge_index[:, data.edge_type == k])
        for k, layer in enumerate(network.last_layer.layers)
    ]
    assert data.edge_type.unique().tolist() == [0, 1, 2]
    assert_same_logits_and_gradients(network, ours, pool_graphs(sum(outputs), data, task))


@parametrize_backends
@pytest.mark.parametrize("model", [*BACKBONES, Cheb(**SIZE, terms=3)], ids=lambda model: model.name)
def test_last_layer_fa_equals_an_explicit_complete_graph(backend, model):
    network, ours, data = run_network(backend, "graph", LastLayerFA(), model)
    complete = ((data.batch[:, None] == data.batch) & ~torch.eye(data.num_nodes, dtype=bool)).nonzero().T
    x = StockLayerAdapter(network.last_layer.layer, model)(
        compute_stock_hidden(network, apply_stock_encoder(network, data), data), complete
    )
    assert_same_logits_and_gradients(network, ours, pool_graphs(x, data, "graph"))


@parametrize_backends
@pytest.mark.parametrize("rewiring", [LASER(2, 0.3), LastLayerFA()], ids=lambda r: r.name)
def test_benchmark_reference_layers_match(backend, rewiring):
    network, ours, data = run_network(backend, "graph", rewiring, GCN(**SIZE))
    if rewiring.name == "laser":
        conv, layers = SnapshotConv(16, 3, 2), network.last_layer.layers
        weights = {
            f"convs.{k}.{name}": value
            for k in (0, 1)
            for name, value in StockLayerAdapter(layers[k], GCN()).weights.items()
        }
    else:
        conv, layer = FullyAdjacentConv(16, 3), network.last_layer.layer
        weights = {"weight": layer.weight[0].cpu().T, "bias": layer.bias[0, 0].cpu()}
    x = torch.func.functional_call(
        conv, weights, (compute_stock_hidden(network, apply_stock_encoder(network, data), data), data)
    )
    assert_same_logits_and_gradients(network, ours, pool_graphs(x, data, "graph"))


@parametrize_backends
@parametrize_tasks
@pytest.mark.parametrize("rewiring", [PANDA(3, 1.75), PANDA(0, 2), PANDA(100, 1.25)], ids=["some", "none", "all"])
def test_panda_matches_pyg(backend, task, rewiring):
    network, ours, data = run_network(backend, task, rewiring, GCN(**SIZE))
    x = apply_stock_encoder(network, data)
    for number, layer in enumerate(network.layers):
        conv = PandaConv(layer.narrow_weight.shape[1:], layer.wide_weight.shape[1:])
        weights = {
            name.replace("_", "."): (p[0, 0] if "bias" in name else p[0].T).cpu()
            for name, p in layer.named_parameters()
        }
        x = torch.func.functional_call(conv, weights, (x.relu() if number else x, data.edge_index, data.node_kind == 0))
    assert network.layers[0].wide_weight.shape[2] == int(16 * rewiring.factor)
    assert_same_logits_and_gradients(network, ours, pool_graphs(x, data, task))


@parametrize_backends
@parametrize_references
def test_panda_layer_matches_the_reference(backend, reference):
    case, graph = reference["panda_layer"], load_reference_graph(reference)
    is_wide = np.isin(np.arange(graph.num_nodes), case["wide_nodes"])
    data = to_data(graph, x=torch.ones(graph.num_nodes, 1), node_kind=torch.tensor(is_wide - 1))
    layer = PandaConvolution((2, 3), (4, 5))
    given = {
        "narrow_weight": case["W_low"],
        "wide_weight": case["W_high"],
        "up_bias": [case["b_U"]],
        "score_bias": [case["b_V"]],
        "up_weight": np.transpose(case["U"]),
        "score_weight": np.transpose(case["V"]),
    }
    layer.load_state_dict({name: torch.tensor(value)[None] for name, value in given.items()})

    def rows(values, wide, width):
        return torch.tensor([row[:width] for row, kind in zip(values, is_wide, strict=True) if kind == wide]).reshape(
            -1, width
        )

    x = Hidden(
        torch.tensor([row[:2] for row in case["x"]])[None].to(backend.device),
        rows(case["x"], True, 4)[None].to(backend.device),
    )
    batch = create_batch(create_inputs(backend, "node", [data]))
    out = Hidden(*(evaluate_output(part.operator.rows, part) for part in layer.to(backend.device)(x, batch)))
    torch.testing.assert_close(out.narrow[0].cpu()[~is_wide], rows(case["expected"], False, 3))
    torch.testing.assert_close(out.wide[0].cpu(), rows(case["expected"], True, 5))


def test_last_layer_fa_aggregates_nodes_outside_readout_mask():
    graphs = create_graph_task(6)
    data, plain = Batch.from_data_list(graphs), create_inputs(KERNELS, "graph", graphs)
    mask = np.isin(np.arange(data.num_nodes), plain.graphs.offsets)
    masked = Inputs(KERNELS, "graph", plain.graphs, plain.features, plain.graphs.offsets, readout_mask=mask)
    network = build_network(GCN(**SIZE), plain, rewiring=LastLayerFA())
    # On a complete graph, GCN gives all nodes the same output.
    torch.testing.assert_close(network(create_batch(masked)), network(create_batch(plain)))
