"""VN-GSL's sparse layer against the paper's dense equation."""

import pytest
import torch
from torch_geometric.utils import to_dense_adj

from lvngsl import ops
from lvngsl.errors import PairingError
from lvngsl.models import VNGSL, vngsl
from tests.networks import (
    KERNELS,
    assert_same_logits_and_gradients,
    build_network,
    create_batch,
    create_dropout_keys,
    create_inputs,
    create_node_task,
    parametrize_backends,
)


def product(factors):
    return (factors.left[0] @ factors.middle[0] @ factors.right[0].T).cpu()


def dense_graph(layer, data, noise=0):
    settings = layer.settings
    given = to_dense_adj(data.edge_index, max_num_nodes=data.num_nodes)[0].T + torch.eye(data.num_nodes)
    scores, support = given, given != 0
    if settings.discover:
        shares = (product(layer.discovery) / settings.temperature).softmax(1)
        found = shares > settings.discover_threshold
        scores, support = scores + shares * found, support | found
    if settings.reweight:
        scores = scores + given * product(layer.reweighting)
    shares = ((scores + noise) / settings.temperature).masked_fill(~support, -torch.inf).softmax(1)
    return shares * (shares > settings.prune_threshold) if settings.prune else shares


def dense_logits(network, data):
    x = data.x
    for number, layer in enumerate(network.layers):
        x = dense_graph(layer, data) @ (x.relu() if number else x) @ layer.weight[0].cpu()
        x = x if layer.bias is None else x + layer.bias[0].cpu()
    return x


def sharp_network(inputs, **settings):
    """Factors large enough to discover edges without noise."""
    network = build_network(VNGSL(**{"width": 16, "depth": 2, "input_layer": False, "rank": 4, **settings}), inputs)
    for name, parameter in network.named_parameters():
        if name.endswith(("left", "right")):
            parameter.data *= 9 if "discovery" in name else 4
    return network


@parametrize_backends
@pytest.mark.parametrize(
    "settings",
    [
        {"discover_threshold": 0.6, "prune_threshold": 0.05},
        {"discover_threshold": 0.15, "temperature": 0.7, "prune": False},
        {"discover_threshold": 0.6, "reweight": False, "bias": False},
        {"discover": False},
        {"discover": False, "reweight": False, "prune": False},
    ],
    ids=str,
)
def test_vngsl_matches_dense_equation(backend, settings):
    data = create_node_task(directed=True)
    inputs = create_inputs(backend, "node", [data])
    network = sharp_network(inputs, **settings)
    assert_same_logits_and_gradients(network, network(create_batch(inputs)), dense_logits(network, data))
    with torch.no_grad():
        counts = network.collect_diagnostics(create_batch(inputs))
    assert (counts["layer1.added_edges"] > 0) == settings.get("discover", True)
    assert counts["layer1.initial_edges"] == data.num_edges + data.num_nodes
    assert counts["layer2.eval_final_edges"] == dense_graph(network.layers[1], data).count_nonzero()


@parametrize_backends
def test_training_noise_enters_the_second_softmax(backend, monkeypatch):
    data, drawn = create_node_task(), []
    inputs = create_inputs(backend, "node", [data])
    layer = sharp_network(inputs, discover=False, temperature=1.3).layers[0]
    monkeypatch.setattr(vngsl.ops, "gumbel", lambda *args, real=ops.gumbel: drawn.append(real(*args)) or drawn[-1])
    graph = layer.compute_graph(create_batch(inputs).with_dropout_keys(create_dropout_keys(backend, [5], [1])))
    ends, noise = tuple(end.cpu() for end in graph.endpoints), torch.zeros(60, 60)
    noise[ends] = drawn[0].flatten().cpu()
    torch.testing.assert_close(graph.values.flatten().cpu(), dense_graph(layer, data, noise)[ends])


def test_fully_pruned_row_outputs_bias():
    inputs = create_inputs(KERNELS, "node", [create_node_task(density=1)])
    network = build_network(VNGSL(depth=1, input_layer=False, prune_threshold=0.05), inputs)
    assert torch.equal(network(create_batch(inputs))[0, 0], network.last_layer.bias[0, 0])


def test_graph_task_raises_pairing_error():
    with pytest.raises(PairingError, match="model=vngsl cannot classify graphs"):
        VNGSL().for_task("graph")
