"""Follows submitted Slurm jobs until they leave the queue, and records how each ended.

submitit's ``done`` is unsuitable: it needs an accounting database, and it is true for a suspended job and for one that
still counts against a submission limit.
"""

import subprocess
import time
from typing import Any

from lvngsl.errors import PairingError
from lvngsl.launch.failures import record_failure
from lvngsl.launch.job import Job, JobSplits
from lvngsl.launch.progress import SweepProgress
from lvngsl.launch.slurm_queue import QueueError, query_queue, remove_marker, write_marker
from lvngsl.parallel.process import WorkerKilledError
from lvngsl.store.results import find_pending_splits

_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 1, 30


class JobMonitor:
    def __init__(self, adopted: dict[Any, JobSplits], progress: SweepProgress) -> None:
        """``adopted`` has the queued jobs of an earlier command. Its keys are submitit's job objects."""
        self.queued, self.progress = dict(adopted), progress
        self._adopted, self._start_time = set(adopted), time.monotonic()

    def add_jobs(self, submitted: dict[Any, JobSplits]) -> None:
        self.queued |= submitted
        for slurm_job, (job, splits) in submitted.items():
            write_marker(job, slurm_job.job_id, splits)

    def cancel_submitted_jobs(self) -> None:
        slurm_jobs = [slurm_job for slurm_job in self.queued if slurm_job not in self._adopted]
        if array_ids := {slurm_job.job_id.partition("_")[0] for slurm_job in slurm_jobs}:
            subprocess.run(["scancel", *array_ids], check=False)
        for slurm_job in slurm_jobs:
            remove_marker(self.queued[slurm_job][0], slurm_job.job_id)

    def poll(self) -> int:
        """Sleep, record the jobs that have left the queue, and return their number."""
        # The interval grows with the time already waited, because each query loads the cluster's controller.
        time.sleep(min(_MIN_POLL_SECONDS + (time.monotonic() - self._start_time) / 50, _MAX_POLL_SECONDS))
        try:
            queued_ids = query_queue()
            ended = [slurm_job for slurm_job in self.queued if slurm_job.job_id not in queued_ids]
            final_states = query_queue("--states=all") if ended else {}  # Slurm keeps them for a few minutes
        except QueueError:
            self.progress.print_once("squeue failed. The command keeps waiting for its jobs.")
            return 0
        for slurm_job in ended:
            job, splits = self.queued.pop(slurm_job)
            remove_marker(job, slurm_job.job_id)
            error = _record_outcome(slurm_job, job, splits, final_states.get(slurm_job.job_id, "UNKNOWN"))
            if self.progress.record_splits(job, splits, error):
                self.progress.print_once(job.log_results())  # the compute node may have no network access
        return len(ended)


def _record_outcome(slurm_job: Any, job: Job, splits: list[int], state: str) -> Exception | None:
    """Return the error of an ended job, if it has one. Splits that it left without a result are stored as killed."""
    if slurm_job.paths.result_pickle.exists() and not slurm_job.exception():
        return PairingError(reason) if (reason := slurm_job.result()) else None
    if not find_pending_splits(splits, job.experiment.load_results(splits)):
        return None
    error = WorkerKilledError(f"Slurm job {slurm_job.job_id} ended as {state}. See {slurm_job.paths.stdout}.")
    record_failure(job.experiment, splits, error)
    return error
