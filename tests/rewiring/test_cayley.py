import functools
import itertools

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from torch_geometric.data import Batch
from torch_geometric.nn import global_mean_pool

from lvngsl.errors import PairingError
from lvngsl.models import GCN, GIN
from lvngsl.rewiring import CGP, EGP
from lvngsl.rewiring.cayley import build_cayley_graph, find_modulus
from tests.experiments import create_small_plan, open_experiment
from tests.graphs import from_networkx, graphs, to_arc_set, to_networkx
from tests.networks import (
    StockLayerAdapter,
    apply_stock_encoder,
    assert_same_logits_and_gradients,
    create_batch,
    create_graph_task,
)

GENERATORS = np.array([[[1, 1], [0, 1]], [[1, -1], [0, 1]], [[1, 0], [1, 1]], [[1, 0], [-1, 1]]])


@functools.cache
def build_reference_graph(node_count):
    """Enumerate the matrices of determinant 1, and number them by NetworkX's breadth-first search."""
    for q in itertools.count(2):
        matrices = [m for m in itertools.product(range(q), repeat=4) if (m[0] * m[3] - m[1] * m[2]) % q == 1]
        if len(matrices) >= node_count:
            break
    network = nx.DiGraph((m, tuple((np.reshape(m, (2, 2)) @ g % q).flat)) for m in matrices for g in GENERATORS)
    return nx.relabel_nodes(network, {m: index for index, m in enumerate(nx.bfs_tree(network, (1, 0, 0, 1)))})


def test_cayley_graphs_have_group_orders():
    sizes = [6, 24, 48, 120, 144, 336, 384, 648, 720]
    assert [build_cayley_graph(q).num_nodes for q in range(2, 11)] == sizes
    assert [find_modulus(size) for size in sizes] == list(range(2, 11))
    assert [find_modulus(size) for size in (1, 7, 145)] == [2, 3, 7]


def test_egp_on_60_nodes_has_82_edges_and_diameter_7():
    expander = nx.Graph(EGP().rewire(from_networkx(nx.empty_graph(60))).arcs.T.tolist())
    assert (len(expander), expander.number_of_edges(), nx.diameter(expander)) == (60, 82, 7)


@given(graphs(max_nodes=30))
def test_egp_and_cgp_match_reference(graph):
    cayley, size = build_reference_graph(graph.num_nodes), graph.num_nodes
    loops = {(v, v) for v in range(size, len(cayley))}
    for method, expected, extra_arcs in (EGP(), cayley.subgraph(range(size)), set()), (CGP(), cayley, loops):
        result = method.rewire(graph)
        assert result.num_nodes == len(expected)
        assert to_arc_set(result.arcs[:, result.arc_kind != 0]) == set(expected.edges)
        input_arcs = set(to_networkx(graph).to_directed().edges)
        assert to_arc_set(result.arcs[:, result.arc_kind != 1]) == input_arcs | extra_arcs


@pytest.mark.parametrize(("method", "model"), [(EGP(), GCN(16, 3)), (CGP(), GIN(16, 4))], ids=["egp", "cgp"])
def test_layers_alternate_and_pooling_excludes_extra_nodes(method, model, tmp_path):
    originals = create_graph_task(12)
    plan = create_small_plan("graph", originals, rewiring=method, model=model)
    stack = open_experiment(plan, tmp_path).build_initial_stack([0])
    network, data = stack.network, Batch.from_data_list([method(graph) for graph in originals])
    x = apply_stock_encoder(network, data)
    for index, layer in enumerate(network.layers):
        arcs = data.edge_index[:, data.edge_type != (0 if index % 2 else 1)]
        x = StockLayerAdapter(layer.layer, model)(x.relu() if index else x, arcs)
    is_real = data.get("origin", torch.zeros(len(x))) >= 0
    expected = global_mean_pool(x[is_real], data.batch[is_real])
    assert_same_logits_and_gradients(network, network(create_batch(stack.inputs)), expected)


def test_egp_with_one_layer_raises():
    with pytest.raises(PairingError, match=r"model\.depth=1"):
        EGP().validate_model(GCN(depth=1))
