"""Estimates the time and memory of untrained splits from the stored results of similar configurations."""

import contextlib
import functools
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from lvngsl.launch.job import Job
from lvngsl.store.results import DamagedResultError, Result, read_result

_MAX_RESULTS_PER_DIRECTORY = 5
_REQUIRED_SETTINGS = ("dataset.digest", "model.name")
"""A result that differs in one of these says nothing about the cost."""


class Estimate(NamedTuple):
    seconds_per_split: float
    worker_memory_mb: float
    device: str
    is_extrapolated: bool
    """Whether it comes from another configuration."""


def estimate_costs(jobs: list[Job]) -> dict[Job, Estimate]:
    """Return an estimate for each of ``jobs`` that has a stored result with the same dataset and model."""
    read_samples = functools.cache(_read_samples)
    return {job: estimate for job in jobs if (estimate := _estimate_cost(job, read_samples))}


def _estimate_cost(job: Job, read_samples: Callable[[Path], dict[Path, list[Result]]]) -> Estimate | None:
    settings, samples = job.directory.settings, read_samples(job.directory.path.parent)
    if results := samples.get(job.directory.path):
        return _summarize_results(results, settings, is_extrapolated=False)
    candidates = [
        results
        for results in samples.values()
        if all(results[0].settings[name] == settings[name] for name in _REQUIRED_SETTINGS)
    ]
    nearest = min(candidates, key=lambda results: _measure_distance(results[0].settings, settings), default=None)
    return _summarize_results(nearest, settings, is_extrapolated=True) if nearest else None


def _read_samples(dataset_directory: Path) -> dict[Path, list[Result]]:
    """Return the first successful results of each configuration that has any, by its directory."""
    samples: dict[Path, list[Result]] = {}
    for directory in sorted(dataset_directory.glob("*")):
        for path in sorted(directory.glob("split_*.json"))[:_MAX_RESULTS_PER_DIRECTORY]:
            with contextlib.suppress(DamagedResultError):
                if (result := read_result(path)).status == "ok":
                    samples.setdefault(directory, []).append(result)
    return samples


def _measure_distance(stored: dict[str, Any], settings: dict[str, Any]) -> tuple[int, ...]:
    """Order by whether the rewiring differs, then by the differing settings of the model, then by all others."""
    differing = [name for name, value in settings.items() if stored.get(name) != value]
    return "rewiring.name" in differing, sum(name.startswith("model.") for name in differing), len(differing)


def _summarize_results(results: list[Result], settings: dict[str, Any], is_extrapolated: bool) -> Estimate:
    def estimate_seconds(result: Result) -> float:
        """A split that its own epoch limit stopped, as in a short trial run, is assumed to reach the new limit."""
        limit, has_stopped_early = settings["train.max_epochs"], result.epochs < result.settings["train.max_epochs"]
        return result.seconds / result.epochs * (min(result.epochs, limit) if has_stopped_early else limit)

    # In release 0.1, peak_memory_mb was the memory of the whole worker.
    memory = max(
        result.measured.get("worker_memory_mb", result.measured.get("peak_memory_mb", 0)) for result in results
    )
    device = results[0].provenance.get("gpu", "a CPU")
    return Estimate(statistics.fmean(map(estimate_seconds, results)), memory, device, is_extrapolated)
