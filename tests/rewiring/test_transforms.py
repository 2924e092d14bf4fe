"""How rewiring methods, used as PyG transforms, treat the other attributes of a ``Data``."""

import numpy as np
import pytest
import torch
from torch_geometric import transforms
from torch_geometric.data import Data
from torch_geometric.datasets import TUDataset
from torch_geometric.loader import DataLoader

from lvngsl.errors import UserError
from lvngsl.rewiring import (
    BORF,
    DIGL,
    EGP,
    GTR,
    LASER,
    LVN,
    PANDA,
    SDRF,
    DegreeFeatures,
    FoSR,
    ProxyAdd,
    ProxyDelete,
    RandomEdges,
    Rewired,
    VirtualNode,
)
from tests.data.test_datasets import write_toy
from tests.graphs import DEGENERATE_GRAPHS, parametrize_degenerate_graphs, to_arc_set, to_data
from tests.networks import create_node_task

METHODS = [
    FoSR(3),
    GTR(3),
    SDRF(4, remove_edges=True),
    BORF(),
    BORF(one_way=True),
    DIGL(0.2, 0.02),
    RandomEdges(3),
    LASER(3),
    LVN(2, 2),
    LVN(2, 2, directed=True),
    PANDA(),
    VirtualNode(2),
    DegreeFeatures(),
    EGP(),
    ProxyAdd(2),
    ProxyDelete(2),
]
parametrize_methods = pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)


def create_attributed_graph():
    """Return a directed graph with a self-loop on node 5, whose attribute values identify their node or arc."""
    data = create_node_task(14, density=0.15, directed=True)
    data.edge_index = torch.cat([data.edge_index, torch.tensor([[5], [5]])], dim=1)
    data.edge_attr, data.edge_weight = data.edge_index.T + 1, torch.arange(2.0, data.num_edges + 2)
    data.x, data.train_mask = torch.arange(1.0, 15)[:, None], torch.arange(14) % 2 == 0
    data.names = list("abcdefghijklmn")
    return data


@parametrize_methods
def test_transform_reindexes_node_and_arc_attributes(method):
    data = create_attributed_graph()
    before = data.clone()
    result = method(data)
    assert result.validate()
    assert data.to_dict().keys() == before.to_dict().keys()
    assert torch.equal(data.edge_index, before.edge_index) and torch.equal(data.x, before.x)

    origin = result.get("origin", torch.arange(14))
    assert result.x[:, 0].tolist() == (origin + 1).tolist()
    assert result.train_mask.tolist() == [node >= 0 and node % 2 == 0 for node in origin.tolist()]
    assert result.y.tolist() == [data.y[node] if node >= 0 else -1 for node in origin]
    assert result.names == [data.names[node] if node >= 0 else None for node in origin]

    input_columns = {tuple(arc): column for column, arc in enumerate(data.edge_index.T.tolist())}
    for column, (u, v) in enumerate(origin[result.edge_index].T.tolist()):
        parent = input_columns.get((u, v), input_columns.get((v, u)))
        assert result.edge_attr[column].tolist() == ([0, 0] if parent is None else data.edge_attr[parent].tolist())
        if method.name != "digl":
            assert result.edge_weight[column] == (1 if parent is None else data.edge_weight[parent])
    assert len(to_arc_set(result.edge_index)) == result.num_edges


@parametrize_methods
def test_transform_handles_self_loops_and_ignores_arc_direction(method):
    data = create_attributed_graph()
    result, reversed_result = method(data), method(Data(edge_index=data.edge_index.flip(0), num_nodes=14))
    assert torch.equal(result.edge_index, reversed_result.edge_index)
    loops = {u for u, v in to_arc_set(result.get("origin", torch.arange(14))[result.edge_index]) if u == v}
    assert loops == (set(range(14)) if method.name == "digl" else set() if "lvn" in method.name else {5})


@parametrize_methods
@parametrize_degenerate_graphs
def test_transform_preserves_graph_label(method, graph):
    result = method(to_data(graph, x=torch.ones(graph.num_nodes, 2), y=torch.tensor([1])))
    assert result.y.tolist() == [1]
    assert len(result.x) == result.num_nodes
    assert result.validate()


@parametrize_methods
def test_transform_works_in_compose_and_pre_transform(method, tmp_path):
    write_toy(tmp_path / "TOY/raw")
    pipeline = transforms.Compose([transforms.Constant(), method])
    plain = [pipeline(data) for data in TUDataset(tmp_path, "TOY")]
    stored = TUDataset(tmp_path, "TOY", pre_transform=pipeline, force_reload=True)
    assert [data.edge_index.tolist() for data in stored] == [data.edge_index.tolist() for data in plain]
    assert next(iter(DataLoader(stored, batch_size=2))).num_nodes == sum(data.num_nodes for data in plain)


def test_degree_features_appends_log_degree():
    result = DegreeFeatures()(Data(edge_index=torch.tensor([[0, 0], [1, 2]]), x=torch.ones(4, 1)))
    torch.testing.assert_close(result.x, torch.tensor([[1, 3.0], [1, 2], [1, 2], [1, 1]]).log() + torch.tensor([1, 0]))


def test_transform_with_untransferable_attribute_raises():
    duplicated = Data(edge_index=torch.tensor([[0, 0], [1, 1]]), edge_attr=torch.tensor([[1], [2]]), num_nodes=3)
    with pytest.raises(UserError, match="listed twice"):
        FoSR()(duplicated)
    with pytest.raises(UserError, match="edge_label_index holds node indices"):
        LVN()(Data(edge_index=duplicated.edge_index, edge_label_index=duplicated.edge_index, num_nodes=3))
    with pytest.raises(UserError, match="edge_type"):
        LASER()(Data(edge_index=duplicated.edge_index[:, :1], edge_type=torch.tensor([4]), num_nodes=3))
    with pytest.raises(UserError, match="names nodes 0 to 1"):
        FoSR()(Data(edge_index=duplicated.edge_index, num_nodes=1))


@pytest.mark.parametrize("arcs", [[[0], [3]], [[-1], [0]], [[0, 1]], [[0.0], [1.0]]])
def test_rewired_with_invalid_arcs_raises(arcs):
    with pytest.raises(UserError, match="A rewiring"):
        Rewired(3, np.array(arcs))


@pytest.mark.parametrize("origin", [None, [0, 1], [0, 1, 2], [0, -2, 1]])
def test_rewired_with_missing_or_invalid_origin_raises(origin):
    with pytest.raises(UserError, match="origin"):
        Rewired(3, np.array([[0], [1]]), origin=origin and np.array(origin)).validate(DEGENERATE_GRAPHS["one edge"])
