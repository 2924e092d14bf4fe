"""The Python interface, and the files that a run exports."""

import io

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score, roc_auc_score
from torch_geometric import nn, transforms

import lvngsl
from lvngsl import Training, models
from lvngsl.attacks import UniformNoise
from lvngsl.cli.config import BUILTIN_CONFIG_DIRECTORY
from lvngsl.data import Files, KFold, RandomSplit
from lvngsl.errors import UserError
from lvngsl.plugins import PyGModule
from lvngsl.report.splits_csv import write_csv
from lvngsl.rewiring import LVN, VirtualNode
from tests.networks import create_graph_task, create_node_task


@pytest.fixture
def run_settings(tmp_path):
    training, runtime_settings = Training(lr=0.02, max_epochs=3), {"output_dir": tmp_path, "workers": 1, "quiet": True}
    return {"split": RandomSplit(1), "train": training, "model": models.GCN(8, 2), **runtime_settings}


@pytest.fixture
def star_dataset(tmp_path):
    (tmp_path / "n.csv").write_text("id,label\n007,a\n7,b\nNA,a\n=1+1,b\nv,a\nw,\n")
    (tmp_path / "e.csv").write_text("source,target\n007,7\n007,NA\n")
    return Files(tmp_path / "n.csv", tmp_path / "e.csv")


def get_artifact_path(table, name):
    return table.folder[0] / f"split_000.{name}"


def test_compare_returns_a_row_per_method(run_settings):
    data, run_settings = (
        create_node_task(),
        run_settings | {"split": RandomSplit(3), "train": Training(max_epochs=3, metric="macro_f1")},
    )
    methods = ["none", transforms.LocalDegreeProfile(), models.MLP(8, 2), {"rewiring": LVN(2, 2)}]
    table = lvngsl.compare(data, methods, **run_settings)
    assert table.index.tolist() == ["gcn", "gcn + local_degree_profile", "mlp", "gcn + lvn"]
    plain, lvn = (
        lvngsl.run(data, rewiring=rewiring, **run_settings)["measured.test_macro_f1"] for rewiring in (None, LVN(2, 2))
    )
    assert table.loc["gcn + lvn", ["mean", "difference"]].tolist() == pytest.approx([lvn.mean(), (lvn - plain).mean()])


def test_preset_returns_the_datasets_published_settings():
    assert lvngsl.preset("lvn", "texas", seed=3).centrality == "tree"
    assert lvngsl.preset("lvn", "mine", seed=3) == LVN(seed=3)
    for path in (BUILTIN_CONFIG_DIRECTORY / "rewiring").glob("*.yaml"):
        assert lvngsl.preset(path.stem, "mutag").name == path.stem


@pytest.mark.parametrize("metric", ["macro_f1", "roc_auc"])
def test_metric_selects_the_epoch_and_matches_predictions(metric, run_settings):
    training = Training(lr=0.05, max_epochs=12, metric=metric)
    table = lvngsl.run(
        create_node_task(),
        **run_settings | {"train": training, "split": RandomSplit(2, 0.4, 0.3)},
        keep_predictions=True,
    )
    result = lvngsl.store.results.read_result(get_artifact_path(table, "json"))
    curve = result.curves[f"val_{metric}"]
    assert (result.best_epoch, result.measured[f"val_{metric}"]) == (np.argmax(curve) + 1, pytest.approx(max(curve)))
    assert result.val_acc == result.curves["val_acc"][result.best_epoch - 1]
    test = pd.read_csv(get_artifact_path(table, "predictions.csv")).query("part == 'test'")
    expected = (
        roc_auc_score(test.label, test.filter(like="p_"), multi_class="ovr"),
        f1_score(test.label, test.predicted, average="macro"),
    )
    assert [result.measured["test_roc_auc"], result.measured["test_macro_f1"]] == pytest.approx(
        100 * np.array(expected)
    )


def test_roc_auc_with_one_class_raises(star_dataset, run_settings):
    with pytest.raises(UserError, match="holds one class"):
        lvngsl.run(star_dataset, **run_settings | {"train": Training(metric="roc_auc")})


def test_exports_use_the_users_names(star_dataset, run_settings):
    table = lvngsl.run(star_dataset, rewiring=LVN(1, 2), keep_predictions=True, keep_graph=True, **run_settings)
    predictions = pd.read_csv(get_artifact_path(table, "predictions.csv"), dtype={"node": str}, keep_default_na=False)
    assert predictions.node.tolist() == ["007", "7", "NA", "'=1+1", "v", "w"]
    assert predictions.label.tolist() == [*"ababa", ""]
    assert predictions.predicted.tolist() == np.where(predictions.p_b > predictions.p_a, "b", "a").tolist()
    spokes = {(f"007#{copy}", leaf) for copy in (0, 1) for leaf in ("7", "NA")}
    arcs = set(
        map(tuple, np.loadtxt(get_artifact_path(table, "graph.csv"), str, delimiter=",", comments=None, skiprows=1))
    )
    assert arcs == spokes | {pair[::-1] for pair in spokes}


def test_rewired_edges_names_nodes_within_their_graph(tmp_path):
    tables = {
        "nodes": "graph,id\ng,a\nh,b\ng,c\ni,d\n",
        "edges": "source,target\na,c\n",
        "graphs": "graph,label\nh,0\ng,1\ni,1\n",
    }
    for name, text in tables.items():
        (tmp_path / name).write_text(text)
    source = Files(*(tmp_path / name for name in tables))
    edges = lvngsl.rewired_edges(source, VirtualNode(), output_dir=tmp_path, workers=1, split=KFold(1, 3))
    assert sorted(map(" ".join, edges.query("source < target").to_numpy())) == [
        "g #0 a",
        "g #0 c",
        "g a c",
        "h #0 b",
        "i #0 d",
    ]


@pytest.mark.parametrize(
    ("data", "built_in", "custom"),
    [
        (create_graph_task, {"rewiring": LVN(2, 2, directed=True), "attack": UniformNoise("add")}, {}),
        (create_node_task, {"model": models.VNGSL(8, 2)}, {}),
        (
            create_node_task,
            {},
            {
                "model": PyGModule(8, 2, module=nn.GIN, options={"norm": "batch"}),
                "rewiring": transforms.LocalDegreeProfile(),
            },
        ),
    ],
)
def test_loaded_model_gives_the_same_predictions(data, built_in, custom, run_settings, tmp_path):
    table = lvngsl.run(
        data(), **run_settings | built_in | custom, keep_weights=True, keep_predictions=True, keep_graph=True
    )
    trained = lvngsl.load(
        get_artifact_path(table, "weights.safetensors"), data(), **custom, output_dir=tmp_path / "new", workers=1
    )
    # A user's module may sum with atomic operations on a GPU, so only the CPU repeats to the bit.
    tolerance = {"check_exact": True} if not torch.cuda.is_available() else {"rtol": 1e-4, "atol": 1e-6}
    for frame, name in (trained.predictions(), "predictions.csv"), (trained.edges(), "graph.csv"):
        reloaded, stored = pd.read_csv(io.StringIO(write_csv(frame))), pd.read_csv(get_artifact_path(table, name))
        pd.testing.assert_frame_equal(reloaded, stored, **tolerance)


def test_load_rebuilds_builtin_dataset_settings(run_settings, tmp_path):
    weights = get_artifact_path(
        lvngsl.run(lvngsl.data.Bottleneck(20), **run_settings, keep_weights=True), "weights.safetensors"
    )
    assert len(lvngsl.load(weights, output_dir=tmp_path).predictions()) == 20


def test_load_raises_on_mismatched_data_settings_or_weights(run_settings, tmp_path):
    weights = get_artifact_path(lvngsl.run("karate", **run_settings, keep_weights=True), "weights.safetensors")
    assert len(lvngsl.load(weights, output_dir=tmp_path).predictions()) == 34
    for changes, message in [
        ({"dataset": create_node_task()}, "other data"),
        ({"model": models.GCN(9, 2)}, "width=8, not 9"),
    ]:
        with pytest.raises(UserError, match=message):
            lvngsl.load(weights, **changes, output_dir=tmp_path)
    weights.write_bytes(b"\x80\x04N.")
    with pytest.raises(UserError, match="Cannot load"):
        lvngsl.load(weights)
