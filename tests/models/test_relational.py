"""R-GCN and R-GIN against stock PyG, on graphs whose added arcs are known."""

import dataclasses

import pytest
import torch
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric.data import Batch

from lvngsl.attacks import UniformNoise
from lvngsl.models import RGCN, RGIN
from lvngsl.parallel.workers import Workers
from lvngsl.rewiring import DIGL, FoSR, LastLayerFA, NoRewiring
from tests.experiments import create_small_plan, open_experiment
from tests.graphs import to_arc_set
from tests.networks import (
    apply_stock_encoder,
    assert_same_logits_and_gradients,
    create_batch,
    create_dropout_keys,
    create_graph_task,
)


def apply_stock_layer(layer, x, arcs, types):
    if hasattr(layer, "weights"):
        weights = {"weight": torch.cat(list(layer.weights)), "root": layer.root_weight[0], "bias": layer.bias[0, 0]}
        return torch.func.functional_call(pyg.RGCNConv(layer.in_width, layer.out_width, 2), weights, (x, arcs, types))
    total = x @ layer.root_weight[0] + layer.bias[0]
    for relation, part in enumerate([layer.original, layer.added]):
        sums = pyg.GINConv(torch.nn.Identity())(x, arcs[:, types == relation]) @ part.inner_weight[0]
        hidden = functional.batch_norm(sums, None, None, part.norm.weight[0, 0], part.norm.bias[0, 0], training=True)
        total = total + hidden.relu() @ part.weight[0]
    return total


@pytest.mark.parametrize("kernels", [True, False])
@pytest.mark.parametrize("rewiring", [NoRewiring(), FoSR(3), LastLayerFA()], ids=lambda method: method.name)
@pytest.mark.parametrize("model", [RGCN(16, 2, 0), RGIN(16, 2, 0)], ids=lambda model: model.name)
def test_relational_model_matches_pyg(model, rewiring, kernels, tmp_path):
    graphs = create_graph_task(12)
    plan = create_small_plan("graph", graphs, rewiring=rewiring, model=model)
    stack = open_experiment(plan, tmp_path, kernels=kernels).build_initial_stack([0])
    network, data = stack.network, Batch.from_data_list([rewiring(graph) for graph in graphs])
    input_arcs, x = to_arc_set(Batch.from_data_list(graphs).edge_index), apply_stock_encoder(network, data)
    complete = ((data.batch[:, None] == data.batch) & ~torch.eye(data.num_nodes, dtype=bool)).nonzero().T
    for index, layer in enumerate(network.layers):
        arcs = complete if hasattr(layer, "layer") else data.edge_index
        types = torch.tensor([tuple(arc) not in input_arcs for arc in arcs.T.tolist()]).long()
        x = apply_stock_layer(getattr(layer, "layer", layer), x.relu() if index else x, arcs, types)
    batch = create_batch(stack.inputs).with_dropout_keys(create_dropout_keys(stack.inputs.backend, [0], [0]))
    assert_same_logits_and_gradients(network, network(batch), pyg.global_mean_pool(x, data.batch))


def test_arcs_of_attack_count_as_original(tmp_path):
    plan = create_small_plan("node", attack=UniformNoise("add", 0.5))
    attacked, rewired = (
        open_experiment(dataclasses.replace(plan, rewiring=method), tmp_path).prepare(0, Workers()).graphs
        for method in (NoRewiring(), DIGL(eps=1e-6))
    )
    assert attacked.is_added is None
    assert to_arc_set(rewired.arcs[:, ~rewired.is_added]) == to_arc_set(attacked.arcs)
