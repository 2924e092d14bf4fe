"""Kills a sweep at random moments and starts it again: python -m scripts.check_kills [KILLS]"""

import contextlib
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from lvngsl import train
from lvngsl.store.cache import read_arrays
from lvngsl.store.results import find_results
from tests.wandb_runs import read_offline_runs

SWEEP = ["dataset=karate,bottleneck", "rewiring=lvn,fosr", "attack=none,uniform_add", "split.count=4", "stack_size=2"]
SWEEP += ["train.max_epochs=30", "logger.mode=offline", "logger.curve_points=10", "checkpoint_minutes=0.0001"]


def read_outcomes(directory: Path) -> dict[str, Any]:
    """Return the result fields that must be the same whether or not a run was interrupted."""
    names = "status", "val_acc", "test_acc", "best_epoch", "curves"
    return {
        f"{result.settings} {result.split}": [getattr(result, name) for name in names]
        for result in find_results(directory)
    }


def start_sweep(arguments: list[str]) -> BaseProcess:
    """Start lvngsl-train in a new process group. It is forked after the imports, so that kills hit real work."""
    import lvngsl.cli.sweep  # noqa: F401

    def run_command() -> None:
        os.setsid()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # and so does nohup
        sys.argv = ["lvngsl-train", "-m", "workers=2", "device=cpu", "quiet=true", *arguments]
        with Path(os.devnull).open("w") as sys.stdout:
            train.main()

    process = multiprocessing.get_context("fork").Process(target=run_command)
    process.start()
    return process


def time_sweep(arguments: list[str], directory: Path) -> float:
    start_time, process = time.monotonic(), start_sweep([*arguments, f"output_dir={directory}"])
    process.join()
    assert process.exitcode == 0
    return time.monotonic() - start_time


def kill_until_done(arguments: list[str], directory: Path, kills: int, delay_range: tuple[float, float]) -> int:
    """Return the number of kills delivered. They alternate between the whole process group and the parent alone."""
    finished: dict[Path, bytes] = {}
    for kill_count in range(kills + 1):
        process = start_sweep([*arguments, f"output_dir={directory}"])
        process.join(random.uniform(*delay_range) if kill_count < kills else None)
        if process.is_alive() and process.pid:
            with contextlib.suppress(ProcessLookupError):
                (os.kill if kill_count % 2 else os.killpg)(process.pid, signal.SIGKILL)
            wait([process.sentinel])  # the workers hold this pipe too, so it closes with the last of them
            process.join()
        assert all(path.read_bytes() == content for path, content in finished.items()), "A split was computed again."
        assert all(result.status == "ok" for result in find_results(directory))
        assert all(read_arrays(path) or not path.exists() for path in directory.rglob("*.npz")), "A file is damaged."
        finished = {path: path.read_bytes() for path in directory.rglob("split_*.json")}
        if process.exitcode != -signal.SIGKILL:
            break
    assert process.exitcode == 0
    return kill_count


def check_sweep(arguments: list[str], directory: Path, kills: int) -> int:
    """Check that ``kills`` kills change no result. Return the number of splits that resumed from a checkpoint."""
    full_seconds, idle_seconds = (
        time_sweep(arguments, directory / "reference"),
        time_sweep(arguments, directory / "reference"),
    )
    resumed, max_delay = 0, idle_seconds + 3 * (full_seconds - idle_seconds) / (kills + 3)
    while kills:
        killed_directory = Path(tempfile.mkdtemp(dir=directory))
        kills -= kill_until_done(arguments, killed_directory, kills, (idle_seconds / 2, max_delay))
        assert read_outcomes(killed_directory) == read_outcomes(directory / "reference")
        runs = read_offline_runs(killed_directory)
        assert [run.exit_code for run in runs] == [0] * len(read_offline_runs(directory / "reference"))
        resumed += sum(bool(result.provenance["resumed_at"]) for result in find_results(killed_directory))
        max_delay = max(max_delay / 2, idle_seconds)
    return resumed


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 20
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        time_sweep([*SWEEP, "train.max_epochs=2"], Path(scratch, "cold"))  # compiles the kernels
        resumed_count = check_sweep(SWEEP, Path(scratch), count)
    print(f"{count} kills changed no result and repeated no split; {resumed_count} splits resumed from a checkpoint.")
