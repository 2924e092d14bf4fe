"""The output of ``dry_run=true``."""

import math
from collections import Counter

from lvngsl.launch.estimates import estimate_costs
from lvngsl.launch.job import Job, PendingSplits
from lvngsl.launch.slurm import Slurm
from lvngsl.launch.slurm_queue import subtract_queued
from lvngsl.store.results import find_pending_splits


def print_status(jobs: list[Job], slurm: Slurm | None) -> None:
    """List the ``jobs`` that have missing or failed splits, and estimate the cost of training those."""
    total_counts, pending = Counter[str](), {}
    for job in jobs:
        results = job.experiment.load_results()
        counts = Counter("done" if result.status == "ok" else result.status for result in results.values())
        counts += Counter(missing=len(job.experiment.indices) - len(results))
        total_counts += counts
        pending[job] = find_pending_splits(job.experiment.indices, results)
        if set(counts) != {"done"}:
            print(f"{job.title}: {_format_counts(counts)}")
    print(f"{len(jobs)} configuration(s), {total_counts.total()} splits: {_format_counts(total_counts)}.")
    slurm_suffix = ""
    if slurm:
        pending, queued = subtract_queued(pending)
        slurm_suffix = f" in {len(slurm.create_shards(pending))} Slurm job(s)"
        slurm_suffix += f", beside {len(queued)} already in the queue" if queued else ""
    print(f"Without dry_run, {sum(map(len, pending.values()))} split(s) would be trained{slurm_suffix}.")
    _print_estimates({job: splits for job, splits in pending.items() if splits}, slurm)


def _print_estimates(pending: PendingSplits, slurm: Slurm | None) -> None:
    if estimates := estimate_costs(list(pending)):
        shards = slurm.create_shards(pending) if slurm else pending.items()
        # The split count and the seconds per split of each configuration or Slurm job.
        loads = [(len(splits), estimates[job].seconds_per_split) for job, splits in shards if job in estimates]
        total_seconds = sum(count * seconds for count, seconds in loads)
        if slurm:
            worker_count = slurm.gpus or slurm.cpus
            longest_seconds = max(math.ceil(count / worker_count) * seconds for count, seconds in loads)
            duration = f"{_format_duration(longest_seconds)} for the longest Slurm job"
        else:
            pool = next(iter(pending)).experiment.runtime.create_pool()
            worker_count = min(len(pool.gpus) or pool.count, sum(count for count, _ in loads))
            duration = f"{_format_duration(total_seconds / worker_count)} on {worker_count} worker(s)"
        print(f"Estimated training time: {_format_duration(total_seconds)} in total, or about {duration}.")
        memory_gb = max(estimate.worker_memory_mb for estimate in estimates.values()) / 1000
        print(f"Estimated peak memory: {memory_gb:.2f} GB per worker.")
        devices = " and ".join(sorted({estimate.device for estimate in estimates.values()}))
        extrapolated_count = sum(estimate.is_extrapolated for estimate in estimates.values())
        source = f"; {extrapolated_count} configuration(s) use those of a similar one" if extrapolated_count else ""
        print(f"The timings are from results stored on {devices}{source}. Attacks and rewirings are not included.")
    if unknown_count := sum(len(splits) for job, splits in pending.items() if job not in estimates):
        hint = "To estimate their cost, first run with split.count=1."
        print(f"{unknown_count} split(s) have no stored timing for their dataset and model. {hint}")


def _format_duration(seconds: float) -> str:
    unit, length = ("hours", 3600) if seconds >= 3600 else ("minutes", 60) if seconds >= 60 else ("seconds", 1)
    return f"{seconds / length:,.1f} {unit}"


def _format_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
