import dataclasses

import numpy as np
import pytest
import torch

from lvngsl.launch.dispatch import run_experiment
from lvngsl.models import GAT, GCN, layer_graphs
from lvngsl.rewiring import DropEdge
from tests.experiments import create_small_plan, get_outcomes, open_experiment
from tests.graphs import to_arc_set
from tests.networks import (
    KERNELS,
    assert_same_logits_and_gradients,
    build_network,
    compute_stock_logits,
    create_batch,
    create_dropout_keys,
    create_graph_task,
    create_inputs,
    create_node_task,
    parametrize_backends,
)


def sample_arcs(inputs, seeds, steps, ids=None):
    keys = create_dropout_keys(inputs.backend, seeds, steps)
    return layer_graphs._sample_arcs(create_batch(inputs, ids), keys, 0.6).inputs.graphs


@parametrize_backends
@pytest.mark.parametrize("task", ["graph", "node"])
@pytest.mark.parametrize("model", [GCN(16, 3, 0), GAT(16, 2, 0), GCN(16, 2, 0, input_layer=False)])
def test_training_equals_pyg_on_sample_and_evaluation_on_whole_graph(backend, task, model):
    graphs = create_graph_task(6) if task == "graph" else [create_node_task()]
    inputs = create_inputs(backend, task, graphs)
    plain = build_network(model, inputs)
    network = build_network(model, inputs, rewiring=DropEdge(0.6))
    torch.testing.assert_close(network(create_batch(inputs)), plain(create_batch(inputs)))
    assert not network.is_capturable(inputs)

    logits = network(create_batch(inputs).with_dropout_keys(create_dropout_keys(backend, [3], [5])))
    sample = sample_arcs(inputs, [3], [5])
    for index, data in enumerate(graphs):
        data.edge_index = torch.tensor(sample.slice_graphs(index, index + 1).arcs).long()
    network.layers = torch.nn.ModuleList(layer.layer for layer in network.layers)
    assert_same_logits_and_gradients(network, logits, compute_stock_logits(network, graphs, task))


def test_sample_keeps_exact_share_of_arcs_uniformly():
    inputs = create_inputs(KERNELS, "node", [create_node_task(20, density=0.2)])
    arcs, step_count = sorted(to_arc_set(inputs.graphs.arcs)), 400
    samples = sample_arcs(inputs, [0] * step_count, range(step_count), [[0]] * step_count)
    kept = [to_arc_set(samples.slice_graphs(step, step + 1).arcs) for step in range(step_count)]
    assert all(len(sample) == len(arcs) * 6 // 10 and sample <= set(arcs) for sample in kept)
    np.testing.assert_allclose([np.mean([arc in sample for sample in kept]) for arc in arcs], 0.6, atol=0.1)


@pytest.mark.parametrize("task", ["graph", "node"])
def test_stacked_training_equals_single_training(task, tmp_path):
    plan = create_small_plan(task, rewiring=DropEdge())
    plan = dataclasses.replace(plan, model=GCN(16, 3, residual="linear", norm="batch", head="linear"))
    single, stacked = (run_experiment(open_experiment(plan, tmp_path / str(n), stack_size=n)) for n in (1, 3))
    assert get_outcomes(single) == get_outcomes(stacked)
