"""Replayed training on molecules equals eager training on the portable backend."""

import pytest

from lvngsl.data import RandomSplit
from lvngsl.encodings import RWSE
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.models import GINE, GatedGCN
from lvngsl.rewiring import VirtualNode
from lvngsl.training import loop
from lvngsl.training.settings import Training
from tests.experiments import open_experiment
from tests.molecules import FixedSource, create_molecule_dataset
from tests.networks import PORTABLE
from tests.training.test_triton_replay import HAS_GPU, REPLAYING, SPLITS, assert_same_training


@pytest.mark.slow
@pytest.mark.parametrize(
    ("objective", "metric", "model"),
    [
        ("multilabel", "ap", GINE(6, 1, 0.2, head="mlp", head_depth=3)),
        ("regression", "mae", GatedGCN(6, 2, 0.2, residual="identity", norm="batch")),
    ],
    ids=["gine", "gatedgcn"],
)
def test_triton_replay_equals_eager_training_on_molecules(objective, metric, model, tmp_path, monkeypatch):
    source = FixedSource(create_molecule_dataset(objective, 12))
    train = Training(lr=0.01, weight_decay=0.01, batch_size=4, metric=metric)
    plan = Plan(source, RandomSplit(5, 0.33, 0.33), rewiring=VirtualNode(), model=model, train=train, encoding=RWSE(2))
    stacks = []
    for backend in REPLAYING, PORTABLE:
        monkeypatch.setattr(Runtime, "create_backend", lambda _, backend=backend: backend)
        stacks.append(open_experiment(plan, tmp_path).build_initial_stack(SPLITS))
        for _ in range(4):
            loop.run_epochs(stacks[-1])
    assert_same_training(*stacks)
    assert HAS_GPU or stacks[0].replay.cuda_graphs.replayed_keys > {"finish"}
