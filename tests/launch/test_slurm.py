"""Slurm submission, with fake executables. scripts/check_slurm.sh tests against a real Slurm."""

import os
import pickle
import re
from unittest.mock import Mock

import cloudpickle
import pytest

from lvngsl.launch import slurm, slurm_monitor
from lvngsl.store.results import find_results
from tests.experiments import QUICK_OVERRIDES, run_cli

pytest.importorskip("submitit")


def write_fake_executable(path, body):
    path.touch(0o700)
    path.write_text(f"#!/bin/sh\n{body}\n")


@pytest.fixture(autouse=True)
def _skip_poll_interval(monkeypatch):
    monkeypatch.setattr(slurm_monitor, "_MAX_POLL_SECONDS", 0)


@pytest.fixture
def submit(monkeypatch, tmp_path):
    def run_sweep(*settings, sbatch_prologue="", overrides=()):
        sbatch = f'{sbatch_prologue}\ncp "$1" {tmp_path}/$$.sbatch\necho "Submitted batch job $$"'
        write_fake_executable(tmp_path / "srun", "")
        write_fake_executable(tmp_path / "sbatch", sbatch)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        launcher = [f"hydra.launcher.{setting}" for setting in ("splits_per_job=1", "max_array_size=4", *settings)]
        sweep = ["seed=0,1,2", "device=cuda", f"output_dir={tmp_path}", *overrides]
        run_cli(monkeypatch, *QUICK_OVERRIDES, *sweep, "hydra/launcher=slurm", *launcher)
        return [path.read_text().replace("#SBATCH ", "").splitlines() for path in tmp_path.glob("*.sbatch")]

    return run_sweep


def test_slurm_large_grid_submits_several_arrays_with_requested_resources(submit):
    scripts = submit("gpus=1", "mem_gb=1.5", "timeout_min=30", "wait=false")
    assert {line for lines in scripts for line in lines if "--array" in line} == {"--array=0-1%2", "--array=0-3%4"}
    assert {"--gres=gpu:1", "--mem=1536M", "--time=30", "--signal=USR2@120", "--requeue"} < set(scripts[0])


@pytest.mark.parametrize(
    ("override", "expected"),
    [("hydra.launcher.mem_gb=null", []), ("+hydra.launcher.sbatch.mem-per-cpu=2G", ["--mem-per-cpu=2G"])],
)
def test_slurm_script_omits_unset_and_conflicting_flags(submit, override, expected):
    flags = [f"+hydra.launcher.sbatch.{flag}" for flag in ("exclusive=false", "nice=0", "exclude=null")]
    (script,) = submit("wait=false", "max_array_size=6", overrides=[override, *flags])
    assert [line for line in script if re.match("--(mem|excl|nice)", line)] == [*expected, "--nice=0"]


def test_slurm_jobs_do_not_inherit_the_allocation(submit, monkeypatch, tmp_path):
    hidden = {"SLURM_JOB_ID", "SLURM_MEM_PER_CPU", "SLURMD_NODENAME", "SRUN_CPUS_PER_TASK", "WANDB_SERVICE"}
    kept = {"SLURM_CONF", "SBATCH_ACCOUNT", "WANDB_PROJECT"}
    for name in hidden | kept:
        monkeypatch.setenv(name, "1")
    submit("wait=false", "max_array_size=6", sbatch_prologue=f"env > {tmp_path}/environment")
    exported = {line.partition("=")[0] for line in (tmp_path / "environment").read_text().splitlines()}
    assert exported & (hidden | kept) == kept
    assert hidden <= set(os.environ)


def test_slurm_queued_splits_are_not_resubmitted(submit, tmp_path, capsys):
    def set_queued_ids(*job_ids):
        write_fake_executable(tmp_path / "squeue", f"printf '%s RUNNING\\n' {' '.join(job_ids)}")

    def read_marker_ids():
        return {path.name.removeprefix(".slurm-") for path in tmp_path.rglob(".slurm-*")}

    assert len(submit("wait=false")) == 2
    lost, *waiting = read_marker_ids()
    set_queued_ids(*waiting, lost)
    assert len(submit("wait=false")) == 2
    assert "6 Slurm job(s) of an earlier command" in capsys.readouterr().err
    set_queued_ids(*waiting)
    assert len(submit("wait=false")) == 3
    assert len(read_marker_ids()) == 6 and read_marker_ids() > set(waiting) and lost not in read_marker_ids()
    set_queued_ids(*read_marker_ids())
    assert len(submit("wait=false", overrides=["keep_weights=true"])) == 5  # the queued jobs would write no weights


def test_slurm_adopted_jobs_are_awaited_and_not_cancelled(submit, monkeypatch, tmp_path):
    def interrupt_waiting(monitor):
        awaited.extend(slurm_job.job_id for slurm_job in monitor.queued)
        raise KeyboardInterrupt

    submit("wait=false")
    awaited, job_ids = [], sorted(path.name.removeprefix(".slurm-") for path in tmp_path.rglob(".slurm-*"))
    write_fake_executable(tmp_path / "squeue", f"printf '%s RUNNING\\n' {' '.join(job_ids)}")
    write_fake_executable(tmp_path / "scancel", f"touch {tmp_path}/cancelled")
    monkeypatch.setattr(slurm_monitor.JobMonitor, "poll", interrupt_waiting)
    with pytest.raises(SystemExit, match="130"):
        submit()
    assert sorted(awaited) == job_ids and len(job_ids) == 6
    assert not (tmp_path / "cancelled").exists()


def test_slurm_rejection_exits_with_one_message(submit):
    with pytest.raises(SystemExit, match=r"Slurm rejected.*\n.*no such partition"):
        submit("partition=x", sbatch_prologue="echo no such partition >&2; exit 1")


class FakeCluster:
    """Runs each shard at submission, and keeps its job in the queue through ``states``, one for each query."""

    def __init__(self, monkeypatch, states=("RUNNING",), limit=100, lost_split=None, other_job_count=0):
        self.states, self.limit, self.lost_split = states, limit, lost_split
        self.queue = {f"other{index}": list(states) for index in range(other_job_count)}
        self.submitted_splits, self.folder = [], "logs"
        monkeypatch.setattr(slurm.Slurm, "_create_executor", lambda *_: self)
        monkeypatch.setattr(slurm_monitor, "query_queue", self.advance_queue)
        monkeypatch.setattr(slurm, "query_queue", lambda: self.queue)

    def submit_array(self, shards):
        if len(self.queue) + len(shards) > self.limit:
            raise RuntimeError("sbatch: error: AssocMaxSubmitJobLimit")
        return [*map(self.start_job, shards)]

    def start_job(self, shard):
        self.submitted_splits += shard.splits
        is_lost = shard.splits == [self.lost_split]
        result = None if is_lost else pickle.loads(cloudpickle.dumps(shard))()
        job = Mock(job_id=str(shard.splits[0]), exception=lambda: None, result=lambda: result)
        job.paths.result_pickle.exists.return_value = not is_lost
        self.queue[job.job_id] = list(self.states)
        return job

    def advance_queue(self, *flags):
        if flags:
            return {str(self.lost_split): "PREEMPTED"}
        self.queue = {job_id: states for job_id, states in self.queue.items() if states}
        states = {job_id: states.pop(0) for job_id, states in self.queue.items()}
        if "unreachable" in states.values():
            raise slurm_monitor.QueueError
        return states


def run_sharded(monkeypatch, output_directory, *overrides):
    launcher = ["hydra/launcher=slurm", "hydra.launcher.splits_per_job=1", *overrides]
    run_cli(monkeypatch, *QUICK_OVERRIDES, *launcher, "split.count=3", f"output_dir={output_directory}")


def test_slurm_job_ends_only_when_it_leaves_the_queue(monkeypatch, tmp_path):
    cluster = FakeCluster(monkeypatch, ["SUSPENDED", "unreachable", "PENDING", "COMPLETING"], lost_split=1)
    with pytest.raises(SystemExit, match="Slurm job 1 ended as PREEMPTED"):
        run_sharded(monkeypatch, tmp_path)
    assert cluster.queue == {}
    assert [result.status for result in find_results(tmp_path)] == ["ok", "killed", "ok"]


@pytest.mark.parametrize("other_job_count", [0, 2])
def test_slurm_submission_limit_delays_jobs_and_submits_each_once(other_job_count, monkeypatch, tmp_path):
    cluster = FakeCluster(monkeypatch, ["RUNNING", "COMPLETING"], limit=2, other_job_count=other_job_count)
    run_sharded(monkeypatch, tmp_path)
    assert cluster.submitted_splits == [0, 1, 2]
    assert [result.status for result in find_results(tmp_path)] == ["ok"] * 3


def test_slurm_submission_limit_without_waiting_counts_the_rejected_jobs(monkeypatch, tmp_path):
    FakeCluster(monkeypatch, limit=1)
    with pytest.raises(SystemExit, match=r"rejected the last 2 job\(s\)"):
        run_sharded(monkeypatch, tmp_path, "hydra.launcher.wait=false")
