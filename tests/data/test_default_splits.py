"""How a user's own splits and duplicate graphs decide the splits of an experiment."""

import json

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import lvngsl
from lvngsl.api.experiments import _open_experiment
from lvngsl.data import Files, InMemory, KFold, RandomSplit
from lvngsl.data.handle import DatasetHandle
from lvngsl.errors import UserError


def create_copies(distinct_count=12):
    arcs = torch.tensor([[0], [1]])
    originals = [index % distinct_count for index in range(60)]
    return [Data(x=torch.tensor([[1.0], [index]]), edge_index=arcs, y=index % 2) for index in originals]


def create_masked_ring():
    nodes = torch.arange(20)
    masks = {"train_mask": nodes < 10, "val_mask": (nodes >= 10) & (nodes < 15), "test_mask": nodes >= 15}
    return Data(edge_index=torch.stack([nodes, nodes.roll(1)]), y=nodes % 2, **masks)


def test_given_split_is_default_unless_another_is_requested(tmp_path):
    experiment = _open_experiment(create_masked_ring(), output_dir=tmp_path)
    assert (experiment.plan.split.name, experiment.draw_split(3).test.tolist()) == ("public", [15, 16, 17, 18, 19])
    for settings in {"split": RandomSplit()}, {"protocol": "lvn_paper"}:
        experiment = _open_experiment(create_masked_ring(), output_dir=tmp_path, **settings)
        assert "not using the 1 given split(s) under split=random" in experiment.provenance["overview"]


@pytest.mark.parametrize("splitter", [RandomSplit(), KFold(folds=3)])
def test_identical_graphs_stay_in_one_subset(splitter, tmp_path):
    experiment = _open_experiment(create_copies(), split=splitter, output_dir=tmp_path)
    for index in range(4):
        split = experiment.draw_split(index)
        assert sorted(np.concatenate(split)) == list(range(60))
        assert sorted(original for subset in split for original in set(subset % 12)) == list(range(12))
    assert experiment.directory.settings["split.group_duplicates"]


def test_too_few_distinct_graphs_are_not_grouped(tmp_path):
    overview = _open_experiment(create_copies(2), output_dir=tmp_path).provenance["overview"]
    assert "100% of the test graphs have a copy in training" in overview


def test_result_stores_overview_notices_and_duplicate_share(tmp_path, capsys):
    settings = {"split": RandomSplit(1), "train": lvngsl.Training(max_epochs=1), "protocol": "lvn_paper"}
    for _ in "trained", "reused":
        lvngsl.run(create_copies(), **settings, output_dir=tmp_path, workers=1, device="cpu", quiet=True)
    result = json.loads(next(tmp_path.rglob("split_000.json")).read_text())
    assert result["measured"]["test_duplicate_share"] == 1
    assert result["provenance"]["notices"] == ["60 edge(s) listed in one direction now run both ways"]
    assert result["provenance"]["overview"] in capsys.readouterr().err


def test_twin_nodes_match_brute_force():
    arcs = torch.tensor(np.random.default_rng(0).integers([[4], [40]], size=(2, 45)))
    dataset = InMemory(Data(edge_index=arcs, y=torch.arange(40) % 2)).load(None, None)
    neighbours = [dataset.graphs.as_graph().neighbours(node).tolist() for node in range(40)]
    expected = [neighbours.index(others) if others else node for node, others in enumerate(neighbours)]
    assert dataset.originals.tolist() == expected != list(range(40))


def test_split_seed_replaces_run_seed():
    dataset = InMemory(create_masked_ring()).load(None, None)
    expected = RandomSplit().draw(dataset, 7, 0).test.tolist()
    assert RandomSplit(seed=7).draw(dataset, 1, 0).test.tolist() == expected
    assert RandomSplit().draw(dataset, 1, 0).test.tolist() != expected


def test_memory_error_while_reading_becomes_user_error(monkeypatch):
    monkeypatch.setattr(Files, "load", lambda *_: bytearray(2**62))
    with pytest.raises(UserError, match="Memory ran out while reading 2024"):
        DatasetHandle.open(Files(path="graph.npz", name=2024), None, None)
