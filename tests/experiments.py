"""Helpers that build small experiments, and run ``lvngsl-train`` in the test process."""

import sys
from collections import deque
from operator import attrgetter
from pathlib import Path

import pytest
import torch

from lvngsl import train
from lvngsl.data import InMemory, RandomSplit
from lvngsl.experiment.experiment import Experiment, Trial
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.launch.dispatch import dispatch
from lvngsl.models import GCN
from lvngsl.training.settings import Training
from tests.networks import create_graph_task, create_node_task

QUICK_OVERRIDES = ["dataset=karate", "split.count=2", "train.max_epochs=2", "logger=none", "workers=1"]
requires_fork = pytest.mark.skipif(
    sys.platform != "linux" or torch.cuda.is_available(), reason="requires workers that are forked from the test"
)
requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a GPU")


def simulate_gpus(monkeypatch, gpus=("0",), free_bytes=80e9):
    """Schedule work as for ``gpus``. Training stays on the runtime's device."""
    monkeypatch.setattr(Runtime, "list_gpus", lambda self: gpus)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free_bytes, free_bytes))


def dispatch_experiments(experiments, isolated=False):
    """Train all splits of ``experiments`` in one dispatch, and return the outcomes."""
    trials = [Trial(experiment, list(experiment.indices)) for experiment in experiments]
    return list(dispatch(trials, experiments[0].runtime, deque(), isolated))


def create_small_plan(task, data=None, **components):
    data = data or (create_graph_task() if task == "graph" else create_node_task())
    # Without decay some gradients are pure rounding error, which Adam would scale up to full steps.
    training = Training(max_epochs=4, lr=0.01, weight_decay=0.01, batch_size=10 if task == "graph" else None)
    return Plan(InMemory(data), **{"split": RandomSplit(3), "model": GCN(16, 3), "train": training, **components})


def open_experiment(plan, output_directory, **runtime):
    return Experiment.open(
        plan, Runtime(**{"output_dir": Path(output_directory), "workers": 1, "device": "cpu", "quiet": True, **runtime})
    )


def build_initial_stack(experiment, indices):
    return experiment.build_initial_stack(indices)


def get_outcomes(results):
    """Return the fields of ``results`` that must not depend on the runtime settings."""
    return list(map(attrgetter("split", "status", "val_acc", "test_acc", "best_epoch", "epochs", "curves"), results))


def run_cli(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["lvngsl-train", *map(str, arguments)])
    train.main()
