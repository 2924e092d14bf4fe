"""Runs jobs on a Slurm cluster, through submitit."""

import contextlib
import io
import math
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.launch.dispatch import launch_locally
from lvngsl.launch.job import Job, JobSplits, PendingSplits
from lvngsl.launch.progress import SweepFailedError, SweepProgress
from lvngsl.launch.slurm_monitor import JobMonitor
from lvngsl.launch.slurm_queue import query_queue, subtract_queued
from lvngsl.parallel import process

_QUEUE_LIMIT_ERROR = re.compile(r"Submit\w*Limit|temporarily unavailable")
"""Matches sbatch's message for a limit on submitted jobs, such as QOSMaxSubmitJobPerUserLimit, or for MaxJobCount."""
_ALLOCATION_VARIABLE = re.compile(r"(SLURM_(?!CONF|CLUSTERS$|JWT$)|SLURMD_|SRUN_|SUBMITIT_|WANDB_SERVICE$)")
"""Matches the variables that describe the current allocation or process. The exceptions locate the controller."""


@component
class Slurm:
    """Run a sweep on a Slurm cluster through submitit, with one job for each configuration that has missing splits.

    Args:
        partition: The partition to submit to. ``None`` uses the cluster's default.
        account: The account to charge.
        qos: The quality of service to request.
        constraint: The features that a node must have.
        gpus: The number of GPUs of each job.
        cpus: The number of CPU cores of each job.
        mem_gb: The memory of each job, in GiB. It is not requested if it is ``None``, or if ``sbatch`` has
            ``mem_per_cpu`` or ``mem_per_gpu``.
        timeout_min: The time limit of each job, in minutes.
        warning_s: The number of seconds before its time limit at which a job writes checkpoints and requeues itself.
        max_timeouts: The number of times that a job may requeue itself at its time limit. Preemptions are not counted.
        splits_per_job: The maximum number of splits in one job. ``None`` keeps each configuration in one job.
        max_array_size: The maximum number of jobs in one array. A larger sweep is submitted as several arrays.
        array_parallelism: The number of jobs of one array that may run at once.
        setup: Shell lines that each job runs first, such as ``module load cuda``.
        sbatch: Any other flags of ``sbatch``, as in ``+hydra.launcher.sbatch.exclude=node7``. ``True`` gives a flag
            without a value, and ``False`` or ``None`` omits the flag.
        wait: Whether the command waits for the jobs. Otherwise it submits them and returns.
    """

    partition: str | None = None
    account: str | int | None = None
    qos: str | None = None
    constraint: str | None = None
    gpus: NonNegativeInt = 0
    cpus: PositiveInt = 4
    mem_gb: PositiveFloat | None = 16
    timeout_min: PositiveInt = 240
    warning_s: PositiveInt = 120
    max_timeouts: NonNegativeInt = 100
    splits_per_job: PositiveInt | None = None
    max_array_size: PositiveInt = 1000
    array_parallelism: PositiveInt = 256
    setup: tuple[str, ...] = ()
    sbatch: dict[str, Any] = field(default_factory=dict)
    wait: bool = True

    def __post_init__(self) -> None:
        if self.warning_s >= 60 * self.timeout_min:
            raise UserError(f"hydra.launcher.warning_s={self.warning_s} must be below 60 × timeout_min. Lower it.")
        if "clusters" in self.sbatch:
            raise UserError("squeue would not see the jobs of hydra.launcher.sbatch.clusters. Export SLURM_CLUSTERS.")

    def create_shards(self, pending: PendingSplits) -> list[JobSplits]:
        sizes = {job: self.splits_per_job or len(splits) for job, splits in pending.items() if splits}
        return [(job, list(splits)) for job, size in sizes.items() for splits in batched(pending[job], size)]

    def launch(self, pending: PendingSplits, progress: SweepProgress, code_paths: list[Path]) -> None:
        """Submit the splits of ``pending``. Wait for those that an earlier command queued, without resubmitting them.

        Ctrl-C and ``fail_fast`` cancel the Slurm jobs that this command submitted. Any other exit leaves them running.
        """
        for job in pending:
            if pending[job]:
                job.experiment.require_writable_directory()
        log_directory = next(iter(pending)).experiment.runtime.output_dir / "slurm"
        unsubmitted, submitted = subtract_queued(pending)
        adopted = {_import_submitit().SlurmJob(log_directory, slurm_id): shard for slurm_id, shard in submitted}
        if adopted:
            progress.print_once(f"{len(adopted)} Slurm job(s) of an earlier command are still in the queue.")
        monitor = JobMonitor(adopted, progress)
        with progress.track_progress(pending):
            try:
                if shards := self.create_shards(unsubmitted):
                    self._submit_shards(self._create_executor(log_directory, code_paths), shards, monitor)
                for job in pending:
                    progress.print_once(None if pending[job] else job.log_results())
                while self.wait and monitor.queued:
                    monitor.poll()
            except (KeyboardInterrupt, SweepFailedError):
                monitor.cancel_submitted_jobs()
                raise

    def _submit_shards(self, executor: Any, shards: list[JobSplits], monitor: JobMonitor) -> None:
        """Slurm rejects a whole array that exceeds a limit, so a rejected array is halved until the queue is full."""
        array_size = self.max_array_size
        while array := shards[:array_size]:
            try:
                # submitit echoes sbatch's stderr, which would show each rejection that this loop handles.
                with _hide_allocation_variables(), contextlib.redirect_stderr(io.StringIO()) as warnings:
                    slurm_jobs = executor.submit_array([Shard(job, splits, self.warning_s) for job, splits in array])
            except RuntimeError as error:
                array_size = len(array) // 2 or self._wait_for_capacity(monitor, len(shards), str(error))
            else:
                monitor.add_jobs(dict(zip(slurm_jobs, array, strict=True)))
                monitor.progress.print_once(warnings.getvalue().strip())
                message = f"Submitted {len(array)} Slurm job(s), from {slurm_jobs[0].job_id}."
                monitor.progress.print_once(f"{message} Logs are in {executor.folder}.")
                shards = shards[len(array) :]

    def _wait_for_capacity(self, monitor: JobMonitor, shard_count: int, rejection: str) -> int:
        """Wait after Slurm has rejected a single job, and return the size of the next array to try."""
        if not (monitor.queued or (_QUEUE_LIMIT_ERROR.search(rejection) and query_queue())):
            raise UserError(f"Slurm rejected the jobs. Check the hydra.launcher settings.\n{rejection}") from None
        if not self.wait:
            hint = "Run the command again later, or set hydra.launcher.wait=true."
            raise UserError(f"Slurm rejected the last {shard_count} job(s). {hint}\n{rejection}") from None
        monitor.progress.print_once("Slurm accepts no more jobs. The rest will be submitted as queued jobs end.")
        while not (ended_count := monitor.poll()) and monitor.queued:
            pass
        return min(max(ended_count, 1), self.max_array_size)

    def _create_executor(self, log_directory: Path, code_paths: list[Path]) -> Any:
        try:
            executor = _import_submitit().SlurmExecutor(log_directory, max_num_timeout=self.max_timeouts)
        except RuntimeError:
            raise UserError("srun was not found. Use a Slurm login node, or remove hydra/launcher=slurm.") from None
        exports = [f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{shlex.quote(str(path))}' for path in code_paths]
        flags = {"requeue": True} | {name.replace("-", "_"): value for name, value in self.sbatch.items()}
        flags = {name: value for name, value in flags.items() if value is not False and value is not None}
        has_memory_flag = not flags.keys().isdisjoint({"mem_per_cpu", "mem_per_gpu"})  # each excludes --mem
        executor.update_parameters(
            job_name="lvngsl",
            partition=self.partition,
            account=self.account,
            qos=self.qos,
            constraint=self.constraint,
            gres=f"gpu:{self.gpus}" if self.gpus else None,
            cpus_per_task=self.cpus,
            srun_args=[f"--cpus-per-task={self.cpus}"],  # since Slurm 22.05 srun does not inherit it
            mem=None if has_memory_flag or self.mem_gb is None else f"{math.ceil(1024 * self.mem_gb)}M",
            time=self.timeout_min,
            signal_delay_s=self.warning_s,
            array_parallelism=self.array_parallelism,
            stderr_to_stdout=True,
            setup=[*self.setup, *exports],
            additional_parameters=flags,
        )
        return executor


@dataclass(frozen=True)
class Shard:
    """The callable that one Slurm job runs. It trains ``splits`` of ``job``."""

    job: Job
    splits: list[int]
    warning_s: int

    def __call__(self) -> str | None:
        """Return the message of a ``PairingError``, if one occurred. Other failures are stored as results."""
        launch_locally({self.job: self.splits}, progress := SweepProgress(is_single_run=True))
        return progress.skipped.get(self.job.title)

    def checkpoint(self) -> Any:
        """Stop the workers at a checkpoint. submitit calls this on the warning signal, then requeues the job."""
        process.stop_workers(list(process.busy_workers), 0.75 * self.warning_s)
        return _import_submitit().helpers.DelayedSubmission(self)


def _import_submitit() -> Any:
    try:
        import submitit
    except ImportError:
        raise UserError("hydra/launcher=slurm needs submitit: pip install 'lvngsl[slurm]'") from None
    return submitit


@contextlib.contextmanager
def _hide_allocation_variables() -> Iterator[None]:
    """sbatch exports its environment to the job. submitit's ``clean_env`` would also hide SLURM_CONF and SBATCH_*."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if _ALLOCATION_VARIABLE.match(name)}
    try:
        yield
    finally:
        os.environ.update(hidden)
