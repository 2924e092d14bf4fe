"""One configuration in one process: load the data, transform the graphs, train splits, and store their results."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from lvngsl.data.dataset import Dataset
from lvngsl.data.handle import DatasetHandle
from lvngsl.data.overview import report_dataset
from lvngsl.data.splits import Split, compute_duplicate_share
from lvngsl.errors import UserError
from lvngsl.experiment import artifacts, sizing, transforms
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.experiment.scoring import evaluate_split
from lvngsl.experiment.stacking import build_stack, repeat_for_trials
from lvngsl.experiment.transforms import PreparedGraphs
from lvngsl.parallel.workers import Workers
from lvngsl.store.cache import Cache, CacheMissError, ReadOnlyCache
from lvngsl.store.files import translate_disk_errors
from lvngsl.store.provenance import collect_sources, describe_environment
from lvngsl.store.results import Result, ResultDirectory, find_pending_splits
from lvngsl.training import loop
from lvngsl.training.checkpoints import Checkpoints
from lvngsl.training.memory import MemoryMeter
from lvngsl.training.process import configure_training_process
from lvngsl.training.single_replica import SingleReplicaStack
from lvngsl.training.stack import Stack


class Trial(NamedTuple):
    """An experiment and the indices of the splits to train."""

    experiment: "Experiment"
    splits: list[int]


def list_splits(trials: Iterable[Trial]) -> list[int]:
    """Return the split index of each replica, trial by trial."""
    return [split for trial in trials for split in trial.splits]


@dataclass(frozen=True, eq=False)
class Experiment:
    plan: Plan
    runtime: Runtime
    data: DatasetHandle
    directory: ResultDirectory
    provenance: dict[str, Any]

    @classmethod
    def open(
        cls,
        plan: Plan,
        runtime: Runtime,
        provenance: dict[str, Any] | None = None,
        datasets: dict[str, DatasetHandle] | None = None,
    ) -> "Experiment":
        """Validate ``plan`` and load its dataset. A sweep passes ``datasets`` to load each dataset only once."""
        plan, datasets = plan.resolve_defaults(), {} if datasets is None else datasets
        if (source := repr([plan.dataset, runtime.data_dir])) not in datasets:
            datasets[source] = DatasetHandle.open(plan.dataset, runtime.data_dir, runtime.cache)
        data = datasets[source]
        plan = replace(plan, split=plan.split.for_dataset(data.dataset))
        plan.split.draw(data.dataset, plan.seed, 0)  # raises now if the dataset is too small
        overview = report_dataset(plan.dataset, data.dataset, plan.split, plan.seed, runtime.quiet)
        artifacts.report_escaped_names(runtime, data.dataset)
        directory = ResultDirectory(runtime.output_dir, plan.settings(data.dataset), collect_sources(vars(plan)))
        return cls(plan, runtime, data, directory, describe_environment() | overview | (provenance or {}))

    def require_writable_directory(self) -> None:
        """Raise a ``UserError`` now if a result could not be stored. This creates no directory."""
        with translate_disk_errors(path := self.directory.path):
            nearest = next(directory for directory in (path, *path.parents) if directory.exists())
            with tempfile.TemporaryFile(dir=nearest) as file:
                file.write(b"0")  # a full disk may still accept an empty file

    def plan_stacks(
        self, indices: list[int], rewirers: Workers, processes: int
    ) -> tuple[sizing.Limits, list[list[int]]]:
        """Return the memory limits, and ``indices`` divided into enough consecutive stacks to occupy ``processes``.

        The limits depend on the size of the rewired graphs, so this first rewires them, in the pool ``rewirers``.
        """
        graphs = self.prepare(indices[0], rewirers).graphs
        limits = sizing.estimate_stack_limits(self.plan, self.runtime, self.dataset, graphs)
        return limits, sizing.partition_splits(indices, limits.stack_size, min(processes, limits.stack_count))

    def fit(self, indices: list[int], *other_trials: Trial) -> None:
        """Train the splits ``indices`` and those of ``other_trials`` as one stack, and store each when it stops.

        ``other_trials`` must be in this experiment's group, as ``group_trials`` defines it. If the network cannot be
        stacked, the splits train one at a time.
        """
        runtime, trials = self.runtime, [Trial(self, indices), *other_trials]
        splits = {index: self.draw_split(index) for index in dict.fromkeys(list_splits(trials))}
        prepared = self._prepare_stack(list(splits), Workers())
        if len(list_splits(trials)) > 1 and not self._is_stackable(indices[0], prepared[indices[0]]):
            for trial in trials:
                for index in trial.splits:
                    trial.experiment.fit([index])
            return

        def build_trial_stack() -> Stack:
            stack = self.build_stack(splits, list(prepared.values()))
            if not other_trials:
                return stack
            return repeat_for_trials(stack, [(trial.experiment.plan, trial.splits) for trial in trials])

        meter = MemoryMeter(runtime.get_device())
        with (
            meter.exclude_compilation(),
            configure_training_process(),
            runtime.select_device(),
            runtime.configure_determinism(),
            Checkpoints([trial.experiment.directory for trial in trials], runtime.checkpoint_minutes) as checkpoints,
        ):
            for stopped in loop.fit(checkpoints.resume(build_trial_stack()), checkpoints.save_if_due):
                (replica,) = stopped.replicas
                index = replica.history.split
                measured = prepared.get(index, prepared[indices[0]]).measured  # without an attack, all share the first
                measured = measured | meter.measure(len(list_splits(trials)))
                with meter.suspend():
                    trials[replica.trial].experiment._save_result(stopped, splits[index], measured)

    def _is_stackable(self, index: int, graphs: PreparedGraphs) -> bool:
        """A user's method may add any module, so only the built network shows whether it can be stacked."""
        with self.runtime.select_device():
            return not isinstance(self.build_stack({index: self.draw_split(index)}, [graphs]), SingleReplicaStack)

    def _save_result(self, stopped: Stack, split: Split, measured: dict[str, float]) -> None:
        measured = measured | {"test_duplicate_share": compute_duplicate_share(self.dataset, split)}
        result = evaluate_split(stopped, split, self.dataset, self.directory.settings, measured, self.provenance)
        result.measured["parameter_count"] = sum(weight.numel() for weight in stopped.network.parameters())
        if bias_note := self.provenance.get("selection_bias"):  # reports show measured.note as a footnote
            result.measured["note"] = f"{result.measured.get('note', '')} {bias_note}".strip()
        suffixes = artifacts.get_suffixes_to_write(self.runtime, self.directory, result)
        files = artifacts.serialize_artifacts(suffixes, stopped, split, self.dataset)
        self.directory.save(artifacts.attach_digests(result, files), files)

    def draw_split(self, index: int) -> Split:
        return self.plan.split.draw(self.dataset, self.plan.seed, index)

    def prepare(self, index: int, workers: Workers, cache: Cache | None = None) -> PreparedGraphs:
        """Return the attacked and rewired graphs of split ``index``."""
        return transforms.apply_transforms(self.plan, self.dataset, index, cache or self.runtime.cache, workers)

    def is_prepared(self, index: int) -> bool:
        """Return whether ``prepare`` would succeed for split ``index`` without running an attack or a rewiring."""
        try:
            self.prepare(index, Workers(), ReadOnlyCache(self.runtime.cache.directory))
        except (CacheMissError, UserError):
            return False
        return True

    def _prepare_stack(self, indices: Sequence[int], workers: Workers) -> dict[int, PreparedGraphs]:
        """Return the graphs of each split or, without an attack, only those of the first, which all splits share."""
        return {index: self.prepare(index, workers) for index in (indices if self.plan.has_attack else indices[:1])}

    def build_initial_stack(self, indices: Sequence[int], workers: Workers | None = None) -> Stack:
        """Return the stack that ``fit`` would start from. ``workers`` rewire any graphs that are not cached."""
        versions = list(self._prepare_stack(indices, workers or Workers()).values())
        return self.build_stack({index: self.draw_split(index) for index in indices}, versions)

    def build_stack(self, splits: dict[int, Split], versions: Sequence[PreparedGraphs]) -> Stack:
        return build_stack(self.plan, self.dataset, self.runtime.create_backend(), splits, versions)

    @property
    def dataset(self) -> Dataset:
        return self.data.dataset

    @property
    def indices(self) -> range:
        return range(self.plan.split.count)

    def load_results(self, indices: Iterable[int] | None = None) -> dict[int, Result]:
        suffixes = artifacts.get_requested_suffixes(self.runtime)
        results = self.directory.load_many(self.indices if indices is None else indices, suffixes)
        return artifacts.drop_damaged_results(results, self.directory, suffixes)

    def find_pending_splits(self, indices: Sequence[int]) -> list[int]:
        return find_pending_splits(indices, self.load_results(indices))
