import numpy as np
import pytest
import torch
from torch_geometric import transforms
from torch_geometric.utils import to_dense_adj

from lvngsl.attacks import UniformNoise
from lvngsl.errors import UserError
from lvngsl.launch.dispatch import run_experiment
from lvngsl.plugins import PyGTransform
from tests.experiments import build_initial_stack, create_small_plan, open_experiment
from tests.networks import create_graph_task, create_node_task


def create_inputs(data, rewiring, directory):
    return build_initial_stack(
        open_experiment(create_small_plan("node", data, rewiring=rewiring), directory), [0]
    ).inputs


@pytest.mark.parametrize(
    ("transform", "discard"),
    [
        (transforms.TwoHop(), ()),
        (transforms.LocalDegreeProfile(), ()),
        (transforms.VirtualNode(), ["edge_type"]),
        (transforms.HalfHop(alpha=0.3), ["slow_node_mask"]),
        (transforms.GDC(sparsification_kwargs={"method": "threshold", "eps": 0.02}), ()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_network_inputs_equal_pyg_transform_output(transform, discard, tmp_path):
    data = create_node_task().coalesce()
    inputs, expected = create_inputs(data, PyGTransform(transform, discard=discard), tmp_path), transform(data.clone())
    adjacency = to_dense_adj(expected.edge_index, edge_attr=expected.edge_attr, max_num_nodes=len(expected.x))[0]
    np.testing.assert_allclose(inputs.graphs.adjacency.toarray().T, adjacency, atol=1e-6)
    np.testing.assert_allclose(inputs.features.toarray(), expected.x, atol=1e-6)
    assert inputs.graphs.origin.tolist() == [*range(60), *[-1] * (len(expected.x) - 60)]


def test_arcs_keep_weights_unless_transform_sets_them(tmp_path):
    def double_weights(data):
        data.edge_weight = 2 * data.edge_weight
        return data

    data = create_node_task().coalesce()
    data.edge_weight = 2 + torch.arange(data.num_edges) / 10
    input_adjacency = to_dense_adj(data.edge_index, edge_attr=data.edge_weight, max_num_nodes=60)[0].numpy().T
    assert (
        create_inputs(data, PyGTransform(double_weights), tmp_path).graphs.adjacency.toarray() == 2 * input_adjacency
    ).all()
    two_hop = create_inputs(data, PyGTransform(transforms.TwoHop), tmp_path).graphs.adjacency.toarray()
    assert (two_hop[input_adjacency > 0] == input_adjacency[input_adjacency > 0]).all()
    assert set(two_hop[input_adjacency == 0]) == {0, 1}


def test_cache_key_depends_on_features_seed_and_closure(tmp_path):
    def create_noise_transform(scale):
        return lambda data: data.update({"x": data.x + scale * torch.rand(1)})

    def compute_features(data, rewiring, directory=tmp_path):
        return create_inputs(data, rewiring, directory).features.toarray().tobytes()

    data, other = create_node_task(), create_node_task()
    other.x = other.x + 1
    first = compute_features(data, PyGTransform(create_noise_transform(1)))
    assert compute_features(data, PyGTransform(create_noise_transform(1)), tmp_path / "again") == first
    variants = [
        (other, PyGTransform(create_noise_transform(1))),
        (data, PyGTransform(create_noise_transform(2))),
        (data, PyGTransform(create_noise_transform(1), seed=1)),
    ]
    assert len({first, *(compute_features(*pair) for pair in variants)}) == 4


def test_graphs_with_new_nodes_train_under_attack(tmp_path):
    rewiring = PyGTransform("torch_geometric.transforms.HalfHop", {"p": 0.2}, discard=["slow_node_mask"])
    results = run_experiment(
        open_experiment(
            create_small_plan("graph", create_graph_task(), rewiring=rewiring, attack=UniformNoise("add")), tmp_path
        )
    )
    assert {
        (result.status, result.settings["rewiring.name"], result.settings["rewiring.options.p"]) for result in results
    } == {("ok", "half_hop", 0.2)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([transforms.VirtualNode], r"writes edge_type.*discard: \[edge_type\]"),
        ([lambda data: data.subgraph(torch.arange(9))], "removed nodes"),
        ([lambda data: None], "did not return a Data"),
        ([lambda data: data.update({"edge_index": data.edge_index + 9})], "arcs beyond"),
        ([lambda data: data.update({"edge_weight": -torch.ones(data.num_edges)})], "must return edge_weight"),
        ([transforms.HalfHop, {"alpah": 1}], "Did you mean 'alpha'"),
        (["nowhere.Method"], "Cannot import 'nowhere.Method'"),
    ],
)
def test_unsupported_transform_output_raises(arguments, message, tmp_path):
    with pytest.raises(UserError, match=message):
        create_inputs(create_node_task(), PyGTransform(*arguments), tmp_path)
