"""Finds the splits that are in Slurm's queue. Each submitted job has a marker file in its result directory."""

import contextlib
import os
import subprocess
from collections.abc import Iterator

import orjson

from lvngsl.errors import UserError
from lvngsl.experiment import artifacts
from lvngsl.launch.job import Job, JobSplits, PendingSplits
from lvngsl.store.files import write_atomically

_MARKER_PREFIX = ".slurm-"


class QueueError(UserError):
    """``squeue`` is missing, or the Slurm controller did not answer."""


def write_marker(job: Job, slurm_id: str, splits: list[int]) -> None:
    with write_atomically(job.directory.path / f"{_MARKER_PREFIX}{slurm_id}") as file:
        file.write(orjson.dumps({"splits": splits, "files": artifacts.get_requested_suffixes(job.experiment.runtime)}))


def remove_marker(job: Job, slurm_id: str) -> None:
    (job.directory.path / f"{_MARKER_PREFIX}{slurm_id}").unlink(missing_ok=True)


def subtract_queued(pending: PendingSplits) -> tuple[PendingSplits, list[tuple[str, JobSplits]]]:
    """Return the splits that no queued Slurm job will train, and the ID and splits of those that train the rest."""
    markers = [(job, *marker) for job in pending if pending[job] for marker in _read_markers(job)]
    queued_ids = query_queue() if markers else {}
    remaining, queued = dict(pending), []
    for job, slurm_id, queued_splits in markers:
        if slurm_id not in queued_ids:  # it ended while no command was waiting for it
            remove_marker(job, slurm_id)
        elif splits := [split for split in remaining[job] if split in queued_splits]:
            queued.append((slurm_id, (job, splits)))
            remaining[job] = [split for split in remaining[job] if split not in queued_splits]
    return remaining, queued


def _read_markers(job: Job) -> Iterator[tuple[str, set[int]]]:
    """Yield each Slurm ID with its splits, or with none if it will not write the ``keep_*`` files requested now."""
    suffixes = set(artifacts.get_requested_suffixes(job.experiment.runtime))
    for path in sorted(job.directory.path.glob(f"{_MARKER_PREFIX}*")):
        with contextlib.suppress(FileNotFoundError):  # another command may remove the marker concurrently
            marker = orjson.loads(path.read_bytes())
            splits = marker["splits"] if suffixes <= set(marker["files"]) else ()
            yield path.name.removeprefix(_MARKER_PREFIX), set(splits)


def query_queue(*flags: str) -> dict[str, str]:
    """Return the state of each of the user's jobs that ``squeue`` lists, by ID. A job that it omits has ended."""
    command = ["squeue", "--noheader", "--all", "--array", "--format=%i %T", f"--user={os.getuid()}", *flags]
    # Variables such as SQUEUE_PARTITION would hide jobs.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        output = subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        cause = str(getattr(error, "stderr", "") or error).strip()
        raise QueueError(f"squeue could not list the jobs ({cause}). Try again on a Slurm login node.") from None
    return {slurm_id: state for slurm_id, _, state in (line.partition(" ") for line in output.splitlines())}
