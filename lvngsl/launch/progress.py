"""Records and prints the finished, skipped and failed jobs of a sweep."""

import contextlib
import sys
import traceback
from collections.abc import Iterable, Iterator

from lvngsl.errors import PairingError, UserError
from lvngsl.launch.failures import is_out_of_memory
from lvngsl.launch.job import Job, PendingSplits
from lvngsl.launch.summary import UNDEFINED_ERROR, Summary
from lvngsl.parallel.process import WorkerKilledError, format_error
from lvngsl.parallel.progress import create_progress_bar, print_message
from lvngsl.store.results import find_pending_splits


class SweepFailedError(UserError):
    pass


class SweepProgress:
    def __init__(self, is_single_run: bool = False, fail_fast: bool = False) -> None:
        """With ``is_single_run``, which Slurm shards also set, a failure is reported only by ``close``."""
        self.is_single_run, self.fail_fast = is_single_run, fail_fast
        self.val_scores: dict[str, float] = {}  # mean by result key, for jobs whose splits all succeeded
        self.failed: dict[str, str] = {}  # reason by job title
        self.skipped: dict[str, str] = {}
        self._printed_messages: set[str] = set()

    def find_pending_work(self, jobs: Iterable[Job]) -> PendingSplits:
        """Report the finished ``jobs``, and return those that must still be trained or logged."""
        pending = {}
        for job in jobs:
            results = job.experiment.load_results()
            if not (splits := find_pending_splits(job.experiment.indices, results)):
                self._report_job(job, summary := Summary(list(results.values())))
            if splits or not job.logger.has_logged(summary, job.directory):
                pending[job] = splits
        return pending

    @contextlib.contextmanager
    def track_progress(self, pending: PendingSplits) -> Iterator[None]:
        """Show a progress bar. ``record_splits`` must be called within this context."""
        first_job, self._remaining_counts = next(iter(pending)), {job: len(splits) for job, splits in pending.items()}
        label = first_job.title if len(pending) == 1 else f"{len(pending)} configurations"
        total = sum(self._remaining_counts.values())
        with create_progress_bar(label, total, "split", first_job.experiment.runtime.quiet) as self._bar:
            yield

    def record_splits(self, job: Job, splits: list[int], error: BaseException | None = None) -> bool:
        """Record that ``splits`` have ended. Return whether ``job`` has now finished and must be logged."""
        self._bar.update(len(splits))
        self._remaining_counts[job] -= len(splits)
        if isinstance(error, PairingError):
            self.skipped[job.title] = str(error)
        if job.title in self.skipped:
            return False
        if error is not None:
            reason = format_error(error)
            if is_out_of_memory(error):
                reason = f"Memory ran out. Lower stack_size, train.batch_size or model.width. {reason}"
            elif not isinstance(error, UserError | WorkerKilledError):
                self.print_once("".join(traceback.format_exception(error)).rstrip())
            self._report_failure(job, reason)
        if self._remaining_counts[job]:
            self._report_failed_splits(job, Summary(list(job.experiment.load_results(splits).values())))
            return False
        self._report_job(job, summary := Summary(list(job.experiment.load_results().values())))
        missing_count = len(job.experiment.indices) - len(summary.results)
        if missing_count and not (self.is_single_run or job.title in self.failed):
            self._report_failure(job, f"{missing_count} split(s) have no result file.")
        return not job.logger.has_logged(summary, job.directory)

    def print_once(self, message: str | None) -> None:
        if message and message not in self._printed_messages:
            self._printed_messages.add(message)
            print_message(message, sys.stderr)

    def close(self) -> None:
        """List the skipped jobs, and raise ``SweepFailedError`` if any job failed."""
        for reason in dict.fromkeys(self.skipped.values()):
            titles = [title for title in self.skipped if self.skipped[title] == reason]
            self.print_once("\n  ".join([f"Skipped {len(titles)}: {reason}", *titles]))
        if self.failed:
            heading = [] if self.is_single_run else [f"{len(self.failed)} configuration(s) failed."]
            lines = [f"{title}: {reason}" for title, reason in self.failed.items()]
            raise SweepFailedError("\n  ".join(heading + lines))

    def _report_job(self, job: Job, summary: Summary) -> None:
        if any(result.is_final for result in summary.results):
            print_message(f"{job.title}: {summary}", sys.stdout)
        self._report_failed_splits(job, summary)
        if not summary.failed and len(summary.results) == len(job.experiment.indices):
            if summary.succeeded:
                self.val_scores[job.directory.key], _ = summary.estimate_score("val", summary.metric)
            else:
                self._report_failure(job, UNDEFINED_ERROR)

    def _report_failed_splits(self, job: Job, summary: Summary) -> None:
        for result in summary.failed:
            self._report_failure(job, result.provenance.get("error", "Training diverged. Lower train.lr."))

    def _report_failure(self, job: Job, reason: str) -> None:
        self.failed.setdefault(job.title, reason)
        if self.fail_fast:
            self.close()
        if not self.is_single_run:
            self.print_once(f"FAILED {job.title}: {reason}")
