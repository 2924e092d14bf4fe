"""The readers of OGB and LRGB on small local archives, and each benchmark's default split and metric."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from lvngsl.api import experiments
from lvngsl.data import OGB, Peptides, named
from lvngsl.data.molecules import ogb, peptides
from lvngsl.data.molecules.graphs import Molecules, build_graphs
from lvngsl.data.molecules.scaffolds import split_by_scaffold
from lvngsl.errors import UserError
from lvngsl.store.cache import Cache
from tests.cli.test_config import compose_plan
from tests.graphs import requires_real_data

ATOM_CODES = np.array([[5, 0], [7, 0], [5, 1], [7, 0]]).repeat([1, 8], axis=1)
OGB_TABLES = {
    "raw/num-node-list": [3, 1],
    "raw/num-edge-list": [2, 0],
    "raw/node-feat": ATOM_CODES,
    "raw/edge": [[2, 0], [1, 2]],
    "raw/edge-feat": [[0, 0, 0], [3, 0, 0]],
    "raw/graph-label": [["1", ""], ["0", "1"]],
    "split/scaffold/train": [1],
    "split/scaffold/valid": [0],
    "split/scaffold/test": [0],
}


def assert_example_graphs(dataset):
    graphs = dataset.graphs
    assert (graphs.offsets[:3].tolist(), graphs.sources[:4].tolist()) == ([0, 3, 4], [2, 2, 0, 1])
    assert graphs.arc_features[:4].tolist() == [[1, 0, 1, 1], [0, 1, 1, 1]] * 2
    assert dataset.features[:4, :4].toarray().tolist() == [[1, 0, 1, 0], [0, 1, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0]]


def test_ogb_downloads_once_and_reads_missing_labels(tmp_path, monkeypatch):
    server_directory, cache = tmp_path / "server", Cache(tmp_path / "cache")
    monkeypatch.setattr(ogb, "OGB_URL", server_directory.as_uri())
    with pytest.raises(UserError, match=r"Could not download .*clintox\.zip"):
        OGB("molclintox").load(tmp_path, cache)
    for name, rows in OGB_TABLES.items():
        (path := server_directory / f"clintox/{name}.csv.gz").parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, rows, "%s", ",")
    shutil.make_archive(server_directory / "clintox", "zip", server_directory, "clintox")
    dataset = OGB("ogbg-molclintox").load(tmp_path, cache)
    assert_example_graphs(dataset)
    np.testing.assert_array_equal(dataset.values, [[1, np.nan], [0, 1]])
    assert dataset.scaffold_split.tolist() == [[False, True], [True, False], [True, False]]

    shutil.rmtree(server_directory)
    assert OGB("molclintox").load(tmp_path, cache).digest == dataset.digest
    np.savetxt(tmp_path / "ogbg_molclintox/raw/edge.csv.gz", [[2, 0], [1, 3]], "%s", ",")
    with pytest.raises(UserError, match="a bond has an atom outside its molecule"):
        OGB("molclintox").load(tmp_path, cache)


def test_ogb_rejects_other_names():
    with pytest.raises(UserError, match="Did you mean 'moltox21'"):
        OGB("ogbg-moltox")


def test_peptides_reads_lrgb_tensors(tmp_path, monkeypatch):
    x, arcs = torch.tensor(ATOM_CODES), torch.tensor([[2, 0, 1, 2], [0, 2, 2, 1]])
    bond_codes = torch.tensor(OGB_TABLES["raw/edge-feat"]).repeat_interleave(2, dim=0)
    path_graph, atom = (
        (x[:3], bond_codes, arcs, torch.ones(1, 11)),
        (x[3:], bond_codes[:0], arcs[:, :0], torch.zeros(1, 11)),
    )
    (tmp_path / "peptidesstruct").mkdir()
    for subset, graphs in {"train": [path_graph, atom], "val": [atom], "test": [path_graph]}.items():
        torch.save(graphs, tmp_path / f"peptidesstruct/{subset}.pt")
    archive_path = Path(shutil.make_archive(tmp_path / "archive", "zip", tmp_path, "peptidesstruct"))
    monkeypatch.setitem(peptides.PEPTIDES_URLS, "peptides_struct", archive_path.as_uri())
    dataset = Peptides("peptides_struct").load(tmp_path, Cache(tmp_path / "cache"))
    assert_example_graphs(dataset)
    assert (dataset.objective, dataset.values[:, 10].tolist()) == ("regression", [1, 0, 0, 1])
    assert dataset.public_splits[0].argmax(axis=0).tolist() == [0, 0, 1, 2]


def test_inconsistent_atom_count_is_rejected():
    no_bonds = np.zeros((0, 2), int), np.zeros((0, 3), int)
    with pytest.raises(ValueError, match="do not match"):
        build_graphs(Molecules.from_bonds(np.array([3]), np.array([0]), ATOM_CODES, *no_bonds))


def test_scaffold_split_takes_large_groups_first_and_breaks_ties_by_last_row():
    subsets = split_by_scaffold(["x", "", "b", "", "y", "", "b", "z", "", ""]).argmax(axis=0)
    assert subsets.tolist() == [2, 0, 0, 0, 1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("name", "split", "count", "metric"),
    [
        ("molesol", "scaffold", 10, "rmse"),
        ("molhiv", "scaffold", 10, "roc_auc"),
        ("peptides_func", "public", 4, "ap"),
        ("peptides_struct", "public", 4, "mae"),
        ("tolokers", "public", 10, "roc_auc"),
        ("roman_empire", "public", 10, "accuracy"),
        ("photo", "random", 50, "accuracy"),
    ],
)
def test_command_line_and_python_select_own_split_and_metric(name, split, count, metric, monkeypatch):
    monkeypatch.setattr(experiments.Experiment, "open", lambda plan, *_: plan)
    from_command, from_python = compose_plan(f"dataset={name}"), experiments._open_experiment(name)
    plan = from_command.resolve_defaults()
    assert (plan.split.name, plan.split.count, plan.train.metric, plan.model.head) == (split, count, metric, "linear")
    assert from_python.resolve_defaults() == plan


@requires_real_data
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "node_count", "arc_count", "sizes"),
    [("molbace", 51_577, 111_536, [1210, 151, 152]), ("peptides_func", 2_344_859, 4_773_974, [10_873, 2331, 2331])],
)
def test_benchmark_has_published_sizes(name, node_count, arc_count, sizes, tmp_path):
    source, data_directory = named(name), Path(os.environ["LVNGSL_DATA"])
    if not source.get_directory(data_directory).exists():
        pytest.skip(f"LVNGSL_DATA lacks {name}")
    dataset = source.load(data_directory, Cache(tmp_path))
    assert (dataset.graphs.num_nodes, len(dataset.graphs.sources)) == (node_count, arc_count)
    assert list(map(len, source.default_split.draw(dataset, 0, 0))) == sizes
