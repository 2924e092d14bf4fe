"""Test labels choose nothing."""

import pytest
import torch

from lvngsl import models
from lvngsl.attacks import PRBCD
from lvngsl.data import PublicSplit
from lvngsl.launch.dispatch import run_experiment
from lvngsl.training.settings import Training
from tests.experiments import create_small_plan, open_experiment
from tests.networks import create_node_task

CASES = {name: {"model": getattr(models, name)(width=8, depth=2)} for name in models.__all__}
CASES["PRBCD"] = {"attack": PRBCD(steps=3, block_size=500)}


@pytest.mark.parametrize("parts", CASES.values(), ids=CASES)
def test_test_labels_do_not_affect_weights_or_best_epoch(parts, tmp_path):
    data, part = create_node_task(), torch.arange(60) % 4
    data.train_mask, data.val_mask, data.test_mask = part < 2, part == 2, part == 3
    changed = data.clone()
    changed.y[data.test_mask] = (data.y[data.test_mask] + 1) % 3
    seen = []
    for version in data, changed:
        plan = create_small_plan("node", version, split=PublicSplit(1), train=Training(lr=0.01, max_epochs=6), **parts)
        experiment = open_experiment(plan, tmp_path, keep_weights=True)
        (result,) = run_experiment(experiment)
        seen.append(
            (result.best_epoch, result.curves, experiment.directory.get_path(0, ".weights.safetensors").read_bytes())
        )
    assert seen[0] == seen[1]
