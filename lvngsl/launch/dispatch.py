"""Runs experiments on this machine: divides their splits into stacks, and assigns the stacks to workers."""

import contextlib
import gc
import math
import sys
from collections import deque
from functools import partial
from typing import NamedTuple

import torch

from lvngsl.errors import PairingError
from lvngsl.experiment.experiment import Experiment, Trial, list_splits
from lvngsl.experiment.runtime import Runtime
from lvngsl.launch.failures import is_out_of_gpu_memory, record_failure
from lvngsl.launch.job import PendingSplits
from lvngsl.launch.prefetch import Prefetcher, create_rewirers
from lvngsl.launch.progress import SweepProgress
from lvngsl.launch.trials import group_trials, partition_trials
from lvngsl.parallel.progress import create_progress_bar
from lvngsl.parallel.workers import Outcome, Outcomes, Workers, WorkItem
from lvngsl.store.results import Result


class _Stage(NamedTuple):
    """The metadata of a work item that plans the stacks of ``trials``, or trains one stack."""

    trials: list[Trial]
    is_planning: bool = False
    shares_gpu: bool = False


def launch_locally(pending: PendingSplits, progress: SweepProgress, isolated: bool = True) -> None:
    """Train the ``pending`` splits of a command, and log each job when it finishes."""
    jobs = {job.experiment: job for job in pending}
    queue = deque(WorkItem(job.log_results) for job, splits in pending.items() if not splits)
    trials = [Trial(job.experiment, splits) for job, splits in pending.items() if splits]
    outcomes = dispatch(trials, next(iter(jobs)).runtime, queue, isolated)
    with progress.track_progress(pending), contextlib.closing(outcomes):
        for trial, message, error in outcomes:
            if trial is None:  # the outcome of log_results
                progress.print_once(f"W&B logging failed ({error})" if error else message)
            elif progress.record_splits(job := jobs[trial.experiment], trial.splits, error):
                queue.appendleft(WorkItem(job.log_results))


def run_experiment(experiment: Experiment) -> list[Result]:
    """Train the splits that have no stored result, and return the results of all splits."""
    if pending := experiment.find_pending_splits(experiment.indices):
        run_splits(experiment, pending)
    return list(experiment.load_results().values())


def run_splits(experiment: Experiment, splits: list[int]) -> None:
    """Train ``splits`` without logging, for callers in Python. The first failure is stored and raised."""
    total, runtime = len(experiment.indices), experiment.runtime
    bar = create_progress_bar(experiment.plan.title, total, "split", runtime.quiet, initial=total - len(splits))
    with bar, contextlib.closing(dispatch([Trial(experiment, splits)], runtime, deque(), isolated=False)) as outcomes:
        for trial, _, error in outcomes:
            if error:
                raise error
            bar.update(len(trial.splits))


def dispatch(trials: list[Trial], runtime: Runtime, queue: deque[WorkItem], isolated: bool) -> Outcomes:
    """Yield a ``Trial`` whenever its splits have ended and any failure is stored. The caller must close the generator.

    The caller's work items in ``queue`` need no GPU, and their outcomes are yielded too. Unless ``isolated``, work for
    a single worker runs in this process, where a debugger or a profiler can follow it.
    """
    for trial in trials:
        trial.experiment.require_writable_directory()
    runtime.report_unusable_gpu()
    workers, groups = runtime.create_pool(), group_trials(trials)
    prefetcher = Prefetcher(groups, workers)
    in_process = not (isolated or prefetcher.work_items) and _count_useful_workers(trials, workers) <= 1
    training_queue = queue if in_process or not workers.cpu_worker_count else deque()

    # Prefetching and planning come first. They fork, which is unsafe after logging has started threads in the worker.
    queue.extendleft(reversed(prefetcher.work_items))
    rewirers = create_rewirers(runtime.cores, len(groups), runtime.quiet)
    for remaining_count, group in enumerate(reversed(groups), 1):
        experiment, splits = group[0].experiment, list_splits(group)
        # The last groups are divided among more processes, so that no worker is idle at the end.
        process_count = math.ceil((len(workers.gpus) or workers.count) / remaining_count)
        # The stack size depends on free GPU memory, which is measured while nothing else runs on that GPU.
        gpu_limit = 1 if workers.gpus and experiment.plan.model.stackable else sys.maxsize
        plan_stacks = partial(experiment.plan_stacks, splits, rewirers, process_count)
        work_item = WorkItem(plan_stacks, _Stage(group, is_planning=True), gpu_limit=gpu_limit)
        prefetcher.enqueue_when_cached(work_item, experiment, splits[:1], training_queue)
    if prefetcher.work_items:  # the GPU workers import torch while they wait for the first graphs
        training_queue.extend(WorkItem(runtime.list_gpus, "start-up", gpu_limit=1) for _ in workers.gpus)

    cpu_queue = None if training_queue is queue else queue
    with contextlib.closing(workers.run(training_queue, cpu_queue, in_process)) as outcomes:
        for stage, value, error in outcomes:
            if isinstance(stage, str):  # a prefetch, whose metadata is the key of its graphs
                prefetcher.release_deferred(stage, training_queue)
            elif stage is None:  # a work item of the caller
                yield Outcome(None, value, error)
            elif stage.is_planning and not error:
                limits, stacks = value
                # At the front of the queue, so that experiments finish in order.
                for stack in reversed(partition_trials(stage.trials, map(len, stacks))):
                    work_item = _create_training_item(stack, limits.stack_count, limits.stack_count_per_gpu)
                    prefetcher.enqueue_when_cached(work_item, stack[0].experiment, list_splits(stack), training_queue)
            elif stage.shares_gpu and is_out_of_gpu_memory(error):  # other workers may have held the memory
                training_queue.appendleft(_create_training_item(stage.trials, sys.maxsize, gpu_limit=1))
            else:  # a stack has ended, or its planning has failed
                # All failures are stored first, because the caller may stop at the first that it receives.
                for trial in stage.trials:
                    if error and not isinstance(error, PairingError):
                        record_failure(trial.experiment, trial.splits, error)
                yield from (Outcome(trial, None, error) for trial in stage.trials)


def _count_useful_workers(trials: list[Trial], workers: Workers) -> int:
    is_one_per_gpu = workers.gpus and all(trial.experiment.plan.model.stackable for trial in trials)
    return min(len(workers.gpus) if is_one_per_gpu else workers.count, len(list_splits(trials)))


def _create_training_item(trials: list[Trial], limit: int, gpu_limit: int) -> WorkItem:
    return WorkItem(partial(_fit_stack, trials), _Stage(trials, shares_gpu=gpu_limit > 1), limit, gpu_limit)


def _fit_stack(trials: list[Trial]) -> None:
    """Train the pending splits of ``trials`` as one stack, or in halves if the GPU runs out of memory."""
    trials = [Trial(experiment, experiment.find_pending_splits(splits)) for experiment, splits in trials]
    trials = [trial for trial in trials if trial.splits]
    replica_count, stack_sizes = len(list_splits(trials)), []
    try:
        if trials:
            (experiment, splits), *other_trials = trials
            experiment.fit(splits, *other_trials)
    except RuntimeError as error:
        if replica_count == 1 or not is_out_of_gpu_memory(error):
            raise
        stack_sizes = [replica_count // 2, replica_count - replica_count // 2]
    # Outside the handler, whose traceback references the tensors. Memory left in torch's cache would not count as free.
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()
    for half in partition_trials(trials, stack_sizes):
        _fit_stack(half)
