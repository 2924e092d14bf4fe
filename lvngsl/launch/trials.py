"""Groups the experiments that can train as one stack on a GPU, such as the trials of a search."""

import itertools
from collections.abc import Hashable, Iterable

from lvngsl.experiment.experiment import Experiment, Trial
from lvngsl.models.backbone import DROPOUT_SETTINGS
from lvngsl.store.cache import compute_key

_OPTIMIZER_SETTINGS = ("train.lr", "train.weight_decay")


def group_trials(trials: Iterable[Trial]) -> list[list[Trial]]:
    """Return the groups of trials that can share a stack, in order of first appearance."""
    groups: dict[Hashable, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(_get_group_key(trial.experiment), []).append(trial)
    return list(groups.values())


def partition_trials(trials: Iterable[Trial], stack_sizes: Iterable[int]) -> list[list[Trial]]:
    """Divide the replicas of ``trials`` into consecutive stacks of ``stack_sizes`` replicas."""
    replicas = ((experiment, split) for experiment, splits in trials for split in splits)
    stacks = []
    for stack_size in stack_sizes:
        splits_by_experiment: dict[Experiment, list[int]] = {}
        for experiment, split in itertools.islice(replicas, stack_size):
            splits_by_experiment.setdefault(experiment, []).append(split)
        stacks.append([Trial(*item) for item in splits_by_experiment.items()])
    return stacks


def _get_group_key(experiment: Experiment) -> Hashable:
    plan, runtime = experiment.plan, experiment.runtime
    if not (plan.model.stackable and runtime.list_gpus()):
        return experiment
    settings = {name: value for name, value in experiment.directory.settings.items() if name not in _OPTIMIZER_SETTINGS}
    # User code may read a dropout rate as one number for the whole stack.
    if plan.model.get_user_code() is None and plan.rewiring.get_user_code() is None:
        # A rate of zero draws no dropout key, which shifts the keys of the later layers.
        settings |= {f"model.{name}": getattr(plan.model, name) > 0 for name in DROPOUT_SETTINGS}
    return compute_key(settings), experiment.indices, runtime
