"""Regression and multi-label targets from ``dataset=files`` and from PyG objects."""

import numpy as np
import pytest
import torch

import lvngsl
from lvngsl.data import InMemory, RandomSplit
from lvngsl.data.overview import format_overview
from lvngsl.errors import UserError
from tests.networks import create_graph_task, create_node_task

EDGES = "source,target\na,b\nb,c\n"


def test_node_table_with_several_regression_targets(load_files):
    nodes = "id;mass;charge;size\na;1,5;-1;3\nb;N/A;-999;4\nc;-2,25;;5\n"
    dataset = load_files(nodes, EDGES, label_column=("mass", "charge"), objective="regression", unlabelled=(-999,))
    np.testing.assert_array_equal(dataset.values, [[1.5, -1], [np.nan, np.nan], [-2.25, np.nan]])
    assert (dataset.labels.tolist(), dataset.features.toarray().tolist()) == ([0, -1, 0], [[3], [4], [5]])
    assert "regression target(s): 'mass' -2.25 to 1.5 (1 missing)" in format_overview("files", dataset)


def test_column_of_label_vectors(load_files):
    dataset = load_files('id,label\na,"[1, 1]"\nb,"[0, 1]"\nc,"[0, 0]"\n', EDGES, objective="multilabel")
    assert dataset.values.tolist() == [[1, 1], [0, 1], [0, 0]]


@pytest.mark.parametrize(("task", "objective"), [("node", "regression"), ("graph", "multilabel")])
def test_pyg_objects_train_on_numeric_targets(task, objective, tmp_path):
    graphs = [create_node_task()] if task == "node" else create_graph_task(40)
    for graph in graphs:
        graph.y = -graph.x[:, :2] if task == "node" else (graph.x[:1, :2] > 0).float()
    graphs[0].y[0, 0] = torch.nan
    source, runtime = InMemory(graphs, objective=objective), {"output_dir": tmp_path, "workers": 1, "quiet": True}
    np.testing.assert_array_equal(source.load(tmp_path, None).values, torch.cat([graph.y for graph in graphs]))
    train = lvngsl.Training(max_epochs=2)
    results = lvngsl.run(source, split=RandomSplit(1, 0.4, 0.3), train=train, keep_weights=True, **runtime)
    assert results["measured.test_rmse" if task == "node" else "measured.test_roc_auc"].item() > 0
    predictions = lvngsl.load(next(tmp_path.rglob("*.safetensors")), source, **runtime).predictions()
    np.testing.assert_array_equal(predictions["label_1"], source.load(tmp_path, None).values[:, 1])


def test_infinite_target_names_its_graph():
    graphs = create_graph_task(3)
    graphs[2].y = torch.tensor([torch.inf])
    with pytest.raises(UserError, match=r"Graph 2: data\.y is inf, but must be finite"):
        InMemory(graphs, objective="regression")
