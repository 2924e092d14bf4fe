"""Builds a stack of untrained replicas from splits and their graphs."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse

from lvngsl.data.dataset import Dataset
from lvngsl.data.graphs import Graphs
from lvngsl.data.splits import Split
from lvngsl.experiment.objectives import create_objective
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.transforms import PreparedGraphs
from lvngsl.models.backbone import DROPOUT_SETTINGS
from lvngsl.models.inputs import Inputs
from lvngsl.ops import Backend
from lvngsl.training.batches import Subset
from lvngsl.training.history import History
from lvngsl.training.single_replica import SingleReplicaStack
from lvngsl.training.stack import Replica, Stack


def build_stack(
    plan: Plan, dataset: Dataset, backend: Backend, splits: dict[int, Split], versions: Sequence[PreparedGraphs]
) -> Stack:
    """``versions`` are the graphs of each split, or one version that they share. The stack gets no test label."""
    inputs, replicas = _create_inputs(plan, dataset, backend, versions), []
    for replica_index, (index, split) in enumerate(splits.items()):
        first_graph = replica_index % len(versions) * len(dataset.graphs)
        train, val = (Subset(items, dataset.targets[items], first_graph) for items in (split.train, split.val))
        replicas.append(Replica(train, val, History(index, plan.train.lr or 0)))
    objective = create_objective(dataset, plan.model, plan.train)
    build_network = functools.partial(plan.build_network, inputs, objective.output_width)
    with torch.random.fork_rng(devices=[]):
        stack_type = Stack if plan.model.stackable and build_network().is_stackable() else SingleReplicaStack
    return stack_type.initialize(inputs, objective, plan.train, plan.seed, replicas, build_network)


def repeat_for_trials(stack: Stack, trials: Sequence[tuple[Plan, list[int]]]) -> Stack:
    """Return a stack with a replica for each split of each trial, with that plan's learning rate, decay and dropout.

    ``stack`` is untrained, and holds each split once in order of first appearance. The trials of a split share its
    graphs and initial weights.
    """
    replica_indices = {replica.history.split: index for index, replica in enumerate(stack.replicas)}
    varying_rates = [name for name in DROPOUT_SETTINGS if len({getattr(plan.model, name) for plan, _ in trials}) > 1]
    replicas = [
        dataclasses.replace(
            stack.replicas[replica_indices[split]],
            history=History(split, plan.train.lr or 0),
            trial=trial_index,
            weight_decay=plan.train.weight_decay,
            dropout_rates={name: getattr(plan.model, name) for name in varying_rates},
        )
        for trial_index, (plan, splits) in enumerate(trials)
        for split in splits
    ]
    repeated = stack.select_replicas([replica_indices[replica.history.split] for replica in replicas])
    return dataclasses.replace(repeated, replicas=replicas)


def _create_inputs(plan: Plan, dataset: Dataset, backend: Backend, versions: Sequence[PreparedGraphs]) -> Inputs:
    """Concatenate the ``versions`` into one dataset."""
    graphs, features, offsets = versions[0].graphs, versions[0].features, dataset.graphs.offsets
    if len(versions) > 1:
        graphs = Graphs.join(version.graphs for version in versions)
        features = sparse.vstack([version.features for version in versions], format="csr")
        offsets = np.append(0, np.tile(np.diff(offsets), len(versions)).cumsum())
    readout_mask = None if dataset.readout_mask is None else np.tile(dataset.readout_mask, len(versions))
    return Inputs(backend, dataset.task, graphs, features, offsets, plan.adapt_features, readout_mask)
