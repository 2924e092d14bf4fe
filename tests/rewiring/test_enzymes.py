import os

import pytest

import lvngsl
from lvngsl.data import RandomSplit
from lvngsl.models import GCN, RGCN, RGIN
from lvngsl.rewiring import LVN, Chain, FoSR
from lvngsl.store.results import find_results
from tests.graphs import requires_real_data

REWIRINGS = ["egp", "cgp", "proxy_add", "proxy_delete", "comfy", "drop_edge"]


@pytest.mark.slow
@requires_real_data
@pytest.mark.parametrize("rewiring", [*REWIRINGS, pytest.param(Chain([FoSR(), LVN()]), id="chain")])
def test_rewiring_lowers_training_loss_on_enzymes_with_each_backbone(rewiring, tmp_path):
    runtime = {"data_dir": os.environ["LVNGSL_DATA"], "output_dir": tmp_path, "workers": 1, "quiet": True}
    train = lvngsl.Training(max_epochs=3, lr=0.01)
    for model in GCN(16), RGCN(16), RGIN(16):
        lvngsl.run("enzymes", rewiring=rewiring, model=model, split=RandomSplit(2), train=train, **runtime)
    results = list(find_results(tmp_path))
    assert [result.status for result in results] == ["ok"] * 6
    assert all(result.curves["train_loss"][-1] < result.curves["train_loss"][0] for result in results)
