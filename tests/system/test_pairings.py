from pathlib import Path

import pytest

from lvngsl.api.presets import apply_protocol
from lvngsl.data import RandomSplit
from lvngsl.launch.dispatch import run_experiment
from lvngsl.training.settings import Training
from scripts import pairings
from tests.experiments import create_small_plan, open_experiment


def test_documented_pairing_table_is_current():
    assert pairings.format_table() in (Path(__file__).parents[2] / "docs/methods.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["standard", "lvn_paper"])
@pytest.mark.parametrize("model", pairings.list_models(), ids=lambda model: model.name)
def test_every_allowed_pairing_trains(model, protocol, tmp_path):
    allowed = [
        (method, task) for method in pairings.list_rewirings() for task in pairings.list_allowed_tasks(method, model)
    ]
    for method, task in allowed:
        plan = create_small_plan(task, rewiring=method, model=model, split=RandomSplit(1), train=Training(max_epochs=1))
        (result,) = run_experiment(open_experiment(apply_protocol(plan, protocol), tmp_path))
        assert result.status == "ok", (method.name, task)
    assert allowed
