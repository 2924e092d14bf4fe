import numpy as np
import pytest
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToSparseTensor

from lvngsl.data import InMemory, PublicSplit, PyGDataset
from lvngsl.errors import UserError
from lvngsl.rewiring import FoSR

ARCS = torch.tensor([[0, 1, 2, 3], [1, 2, 3, 0]])


def create_ring(**changes):
    fields = {"x": torch.eye(4), "edge_index": ARCS, "edge_weight": torch.arange(2.0, 6), "y": torch.arange(4) // 2}
    return Data(**fields | changes)


def load(data):
    return InMemory(data).load(None, None)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_array_types_give_same_dataset():
    variants = [
        create_ring(x=np.eye(4), edge_index=ARCS.numpy(), y=np.array([0.0, 0, 1, 1])),
        create_ring(x=torch.eye(4).to_sparse(), edge_index=ARCS.tolist(), y=torch.eye(2)[[0, 0, 1, 1]]),
        ToSparseTensor()(create_ring()),
    ]
    assert {load(data).digest for data in variants} == {load(create_ring()).digest}


def test_text_and_signed_labels_are_classes():
    dataset = load(create_ring(y=["b", "a", None, "b"]))
    assert (dataset.labels.tolist(), dataset.names.classes) == ([1, 0, -1, 1], ["a", "b"])
    graphs = [create_ring(y=-1), create_ring(y=1, edge_index=torch.tensor([[], []]), edge_weight=torch.tensor([]))]
    assert load(graphs).names.classes == ["-1", "1"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge_index": ARCS + 1}, "edge_index names nodes 1 to 4"),
        ({"x": torch.eye(4)[:, :2]}, "x has width 2, but in graph 0 it has width 4"),
        ({"x": torch.full((4, 4), torch.nan)}, "x must hold finite"),
        ({"x": list("abcd")}, "x must hold real numbers"),
        ({"edge_weight": None}, "edge_weight is absent"),
        ({"y": None}, "y is missing"),
    ],
)
def test_invalid_field_error_names_graph_and_field(changes, message):
    with pytest.raises(UserError, match=f"Graph 2: data.{message}"):
        load([create_ring(y=0), create_ring(y=1), create_ring(**{"y": 0} | changes)])


def test_heterogeneous_graph_raises():
    with pytest.raises(UserError, match="has the type HeteroData"):
        load(HeteroData())


def test_masks_without_val_mask_take_validation_from_training():
    dataset = load(create_ring(train_mask=torch.arange(4) < 3, test_mask=torch.tensor([3])))
    train, val, test = PublicSplit().draw(dataset, 0, 0)
    assert (sorted([*train, *val]), len(val), test.tolist()) == ([0, 1, 2], 1, [3])
    assert "not using data.train_mask" in load(create_ring(train_mask=torch.arange(4) < 3)).notes[-1]


def test_rewiring_rejects_attribute_that_fits_nodes_and_arcs():
    with pytest.raises(UserError, match=r"data\.weight may belong to the nodes or to the arcs"):
        FoSR(num_edges=1)(create_ring(weight=torch.ones(4)))


def test_pyg_class_uses_own_root_declared_classes_and_current_raw_files(tmp_path):
    (raw := tmp_path / "root/raw").mkdir(parents=True)
    (raw / "elliptic_txs_features.csv").write_text("0,1,0.5\n1,1,0.5\n2,40,0.5\n")
    (raw / "elliptic_txs_edgelist.csv").write_text("txId1,txId2\n0,1\n")
    (data_directory := tmp_path / "file").touch()  # Nothing can be created below it.
    source = PyGDataset("EllipticBitcoinDataset", options={"root": str(raw.parent)})
    for classes, expected in (["1", "2", "unknown"], [1, 0, -1]), (["unknown", "2", "1"], [-1, 0, 1]):
        (raw / "elliptic_txs_classes.csv").write_text("txId,class\n0,{}\n1,{}\n2,{}\n".format(*classes))
        assert source.load(data_directory, None).labels.tolist() == expected
