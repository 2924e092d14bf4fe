"""The base of analyses of one split's trained network, which reuse stored weights."""

import dataclasses

import numpy as np
import safetensors.torch
from pydantic import NonNegativeInt

from lvngsl.analysis.base import Analysis
from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.launch.dispatch import run_experiment
from lvngsl.models.network import Network
from lvngsl.parallel.workers import Workers
from lvngsl.store.results import WEIGHTS_SUFFIX
from lvngsl.training.stack import Stack
from lvngsl.training.weights import Weights


@component
class SingleSplitAnalysis(Analysis):
    """Base class of analyses of one split's trained network.

    Args:
        split: The index of the split whose network is analysed.
    """

    split: NonNegativeInt = 0

    def build_untrained_stack(self, experiment: Experiment) -> Stack:
        return experiment.build_initial_stack([self.split], Workers(experiment.runtime.cores, experiment.runtime.quiet))

    def load_trained_stack(self, plan: Plan, runtime: Runtime) -> tuple[Experiment, Stack]:
        """Return the experiment and a stack of one, with an untrained ``network`` and the stored ``best_weights``."""
        splitter = dataclasses.replace(plan.split, count=self.split + 1)
        experiment = train_with_weights(dataclasses.replace(plan, split=splitter), runtime)
        stack = self.build_untrained_stack(experiment)
        return experiment, dataclasses.replace(stack, best_weights=load_weights(experiment, self.split))


def train_with_weights(plan: Plan, runtime: Runtime) -> Experiment:
    """Open the experiment, and train the splits whose best weights are not stored yet."""
    experiment = Experiment.open(plan, dataclasses.replace(runtime, keep_weights=True))
    run_experiment(experiment)
    return experiment


def load_weights(experiment: Experiment, split: int) -> Weights:
    path = experiment.directory.get_path(split, WEIGHTS_SUFFIX)
    if not path.exists():
        raise UserError(f"Split {split} of {experiment.plan.title} failed, so it has no weights. Lower train.lr.")
    try:
        return safetensors.torch.load_file(path, str(experiment.runtime.get_device()))
    except safetensors.SafetensorError:
        raise UserError(f"{path} is damaged. Delete it, and run the command again.") from None


def get_embeddings(network: Network, group_size: int) -> np.ndarray:
    """Return a copy of the first replica's LVN embeddings, of shape [group_size, width]."""
    return network.get_parameter("encoder.weight")[0, -group_size:].numpy(force=True).astype(float)
