"""GINE and GatedGCN equal stock PyG in logits and gradients, and edge features survive every transform."""

import dataclasses

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch as PyGBatch

from lvngsl import ops
from lvngsl.attacks import UniformNoise
from lvngsl.data import RandomSplit
from lvngsl.errors import PairingError
from lvngsl.experiment.plan import Plan
from lvngsl.launch.dispatch import run_experiment
from lvngsl.models import GCN, GINE, GatedGCN
from lvngsl.models.edge_features import get_adjacency, get_edge_features
from lvngsl.models.inputs import Inputs
from lvngsl.ops import edge_messages
from lvngsl.rewiring import LVN, RandomEdges, VirtualNode
from lvngsl.training.settings import Training
from scripts import pairings
from scripts.benchmark.molecules import convert_to_pyg
from scripts.benchmark.stock_edge_models import StockEdgeNetwork
from tests.experiments import open_experiment
from tests.molecules import FixedSource, create_molecule_dataset
from tests.networks import (
    KERNELS,
    PORTABLE,
    assert_same_logits_and_gradients,
    build_network,
    create_batch,
    create_dropout_keys,
    create_graph_task,
    create_inputs,
    parametrize_backends,
)


def map_parameters(network):
    """Return the parameters of ``StockEdgeNetwork`` as views of ours, so that gradients reach ours."""
    mapped = {}

    def add_linear(name, weight, bias):
        mapped.update({f"{name}.weight": weight[0].cpu().T, f"{name}.bias": bias[0].cpu().flatten()})

    def add_norm(name, norm):
        mapped.update({f"{name}.weight": norm.weight.cpu().flatten(), f"{name}.bias": norm.bias.cpu().flatten()})

    add_linear("encoder", network.encoder.weight[:, :-1], network.encoder.weight[:, -1])
    add_linear("head", network.head.output.weight, network.head.output.bias)
    for index, (layer, block) in enumerate(zip(network.layers, network.blocks, strict=True)):
        if network.model.name == "gine":  # The last two edge columns are the flag of added arcs and the bias.
            add_linear(f"convs.{index}.lin", layer.edge_weight[:, :-2], layer.edge_weight[:, -1])
            add_linear(f"convs.{index}.nn.0", layer.inner_weight, layer.inner_bias)
            add_linear(f"convs.{index}.nn.2", layer.weight, layer.bias)
        else:
            names = "root", "value", "target", "source"
            for name, *pair in zip(names, layer.weight.chunk(4, 2), layer.bias.chunk(4, 2), strict=True):
                add_linear(f"convs.{index}.{name}", *pair)
            add_linear(f"convs.{index}.edge", layer.edge_weight, 0 * layer.edge_weight[:, 0])
            if block.encoder_weight is not None:
                add_linear("edge_encoder", block.encoder_weight[:, :-2], block.encoder_weight[:, -1])
            if block.edge_norm is not None:
                add_norm(f"edge_norms.{index}", block.edge_norm)
            block = block.node_block
        add_norm(f"norms.{index}", block.norm)
        if block.projection is not None:
            add_linear(f"projections.{index}", block.projection.weight, block.projection.bias)
    return mapped


@parametrize_backends
@pytest.mark.parametrize(("width", "residual"), [(64, "linear"), (11, "identity")])
@pytest.mark.parametrize("model_type", [GINE, GatedGCN])
def test_edge_model_matches_pyg(backend, model_type, width, residual):
    dataset, ids = create_molecule_dataset("multilabel", 40), [5, 0, *range(39, 7, -1)]
    inputs = Inputs(backend, "graph", dataset.graphs, dataset.features, dataset.graphs.offsets)
    network = build_network(model_type(width, 3, 0.0, residual=residual, norm="batch", head="linear"), inputs)
    data, parameters = (
        PyGBatch.from_data_list([convert_to_pyg(dataset, index) for index in ids]),
        map_parameters(network),
    )
    stock = StockEdgeNetwork(network.model, data.num_features, data.num_edge_features, 3)
    assert parameters.keys() == dict(stock.named_parameters()).keys()
    batch = create_batch(inputs, [[*ids, -1]]).with_dropout_keys(create_dropout_keys(backend, [0], [0]))
    assert_same_logits_and_gradients(network, network(batch), torch.func.functional_call(stock, parameters, data))


@pytest.mark.parametrize(("density", "type_count"), [(0.4, 3), (0.9, 10**6), (0, 3)], ids=["few", "many", "edgeless"])
def test_kernels_match_portable_forms_on_weighted_directed_graphs(density, type_count):
    graphs, results = create_graph_task(12, density=density, directed=True, weighted=True), []
    for backend in KERNELS, PORTABLE:
        rng = np.random.default_rng(0)
        batch = create_batch(create_inputs(backend, "graph", graphs), [range(11, -1, -1), [3, 1, *[-1] * 10]])
        operator = batch.operator(get_adjacency)
        values = rng.integers(type_count, size=(len(operator.matrix.indices), 2)) / type_count
        shapes = (batch.nodes.size, 5), (5, 20), (1, 20), (operator.entries.size, 2), (2, 5)
        tensors = [
            torch.tensor(rng.normal(size=(2, *shape)), dtype=torch.float32, requires_grad=True) for shape in shapes
        ]
        store = ops.DenseFeatureStore(backend, values.astype(np.float32))
        sums = edge_messages.sum_rectified_messages(operator, tensors[0], store, tensors[4])
        means, gates = edge_messages.average_gated_messages(operator, *tensors)
        outputs = [batch.nodes.unpad(sums), batch.nodes.unpad(means), operator.entries.unpad(gates)]
        results.append([outputs, torch.autograd.grad(sum(output.sin().sum() for output in outputs), tensors)])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    "components",
    [
        {"rewiring": RandomEdges(3)},
        {"rewiring": VirtualNode()},
        {"rewiring": LVN(1, 2)},
        {"attack": UniformNoise("flip", 0.5)},
    ],
    ids=["random", "virtual_node", "lvn", "attack"],
)
def test_bonds_keep_their_features_and_added_edges_have_their_own_type(components, tmp_path):
    dataset = create_molecule_dataset("regression")
    inputs = open_experiment(Plan(FixedSource(dataset), **components), tmp_path).build_initial_stack([0]).inputs
    before, after = dataset.graphs, inputs.graphs
    bonds = dict(zip(zip(before.sources, before.targets, strict=True), before.arc_features.tolist(), strict=True))
    parents, added_count = after.find_input_nodes(before.offsets), 0
    for *arc, row in zip(parents[after.sources], parents[after.targets], get_edge_features(inputs).values, strict=True):
        if tuple(arc) in bonds:
            assert row.tolist() == [*bonds[tuple(arc)], 0, 1]
        else:
            assert row.tolist() == [0] * before.arc_features.shape[1] + ["rewiring" in components, 1]
            added_count += 1
    assert added_count or isinstance(components["rewiring"], LVN)


@pytest.mark.parametrize(
    ("model", "objective", "refused"),
    [
        pytest.param(GCN(8, 2), "regression", set(), marks=pytest.mark.slow),
        pytest.param(GCN(8, 2), "multilabel", set(), marks=pytest.mark.slow),
        (GINE(8, 2, residual="linear", norm="batch", head="linear"), "multilabel", {"panda"}),
        pytest.param(
            GatedGCN(8, 2),
            "regression",
            {"panda", "laser", "last_layer_fa", "egp", "cgp", "drop_edge"},
            marks=pytest.mark.slow,
        ),
    ],
    ids=["gcn-regression", "gcn-multilabel", "gine", "gatedgcn"],
)
def test_every_rewiring_trains_on_molecules_or_is_refused(model, objective, refused, tmp_path):
    source, train = FixedSource(create_molecule_dataset(objective)), Training(max_epochs=1)
    base, actually_refused = Plan(source, RandomSplit(2, 0.5, 0.25), model=model, train=train), set()
    for method in pairings.list_rewirings():
        try:
            experiment = open_experiment(dataclasses.replace(base, rewiring=method), tmp_path)
        except PairingError:
            actually_refused.add(method.name)
            continue
        assert [result.status for result in run_experiment(experiment)] == ["ok", "ok"], method.name
    assert actually_refused == refused
