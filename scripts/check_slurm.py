"""Runs sweeps on a one-node Slurm without accounting, and interferes with their jobs. Start it with check_slurm.sh."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from lvngsl.store.results import find_results
from scripts.check_kills import read_outcomes
from tests.wandb_runs import read_offline_runs

FIXTURES = Path(__file__).absolute().with_name("check_slurm_fixtures")
TRAIN = [sys.executable, "-m", "lvngsl.train", "--config-dir", str(FIXTURES)]
TRAIN += ["-m", "dataset=karate", "model=throttled", "seed=range(4)", "split.count=2", "device=cpu", "quiet=true"]
TRAIN += ["train.max_epochs=150", "train.patience=150"]
SLURM = ["hydra/launcher=slurm", "hydra.launcher.cpus=1", "logger.mode=offline", "logger.curve_points=3"]
TIMEOUT_SECONDS = 240

CONFIGURATION = """\
ClusterName=check
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={directory}/munge.sock
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
JobSubmitPlugins=lua
KillWait=2
MessageTimeout=30
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000 State=UNKNOWN
PartitionName=debug Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""


def read_output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def wait_until[T](description: str, get_value: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := get_value()):
        assert time.monotonic() < deadline, (
            f"Timed out waiting for {description}.\n{read_output('squeue', '-t', 'all')}"
        )
        time.sleep(0.2)
    return value


def start_slurm(directory: Path) -> None:
    assert os.getppid() <= 2, "Start this with check_slurm.sh, which confines the daemons and ends them."
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)  # for name resolution
    for name in "state", "spool":
        (directory / name).mkdir()
    (directory / "key").touch(0o600)
    (directory / "key").write_bytes(os.urandom(1024))
    shutil.copy(FIXTURES / "job_submit.lua", directory)
    host = socket.gethostname().partition(".")[0]
    (directory / "slurm.conf").write_text(CONFIGURATION.format(host=host, directory=directory))
    os.environ["SLURM_CONF"] = str(directory / "slurm.conf")

    files = {"socket": "munge.sock", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
    with (directory / "daemons.out").open("w") as log:
        options = [f"--{flag}={directory / name}" for flag, name in files.items()]
        subprocess.Popen(["munged", "-F", "-f", *options], stdout=log, stderr=log)
        wait_until("munge", (directory / "munge.sock").exists)
        for daemon in "slurmctld", "slurmd":
            subprocess.Popen([daemon, "-D"], stdout=log, stderr=log)
    wait_until("an idle node", lambda: read_output("sinfo", "-h", "-o", "%T") == "idle")


def read_statuses(output_directory: Path) -> dict[tuple[int, int], str]:
    """Return the status of each stored result by its seed and split."""
    return {(result.settings["seed"], result.split): result.status for result in find_results(output_directory)}


def read_wandb_outcomes(output_directory: Path) -> list[tuple[int, int]]:
    """Return the seed and the exit code of each W&B run."""
    return sorted((run.config["seed"], run.exit_code) for run in read_offline_runs(output_directory))


def check_interrupted_jobs(output_directory: Path, throttle: Path) -> None:
    """Suspend, requeue, kill and cancel one job each. No job can finish while the directory ``throttle`` exists."""
    throttle.mkdir()
    command = [*TRAIN, *SLURM, "hydra.launcher.mem_gb=3", f"output_dir={output_directory}"]
    sweep = subprocess.Popen(command, env=os.environ | {"THROTTLE_DIRECTORY": str(throttle)})
    wait_until("four jobs in training", lambda: len(list(throttle.iterdir())) == 4)
    process_ids = dict(path.name.split() for path in sorted(throttle.iterdir()))  # in the order of the seeds
    suspended, requeued, killed, cancelled = process_ids

    subprocess.run(["scontrol", "suspend", suspended], check=True)
    subprocess.run(["scancel", "--signal=USR2", requeued], check=True)
    wait_until("the requeue", lambda: read_output("squeue", "-h", "-j", requeued, "-o", "%T") == "PENDING")
    assert list(output_directory.rglob("*.checkpoint.npz")), "The warning signal left no checkpoint."
    os.kill(int(process_ids[killed]), signal.SIGKILL)
    subprocess.run(["scancel", cancelled], check=True)
    lost = {(seed, split): "killed" for seed in (2, 3) for split in (0, 1)}
    wait_until("the failure records", lambda: read_statuses(output_directory).items() >= lost.items())
    assert read_statuses(output_directory) == lost, "A suspended or requeued job was treated as ended."

    throttle.rename(throttle.with_suffix(".old"))
    subprocess.run(["scontrol", "resume", suspended], check=True)
    subprocess.run(["scontrol", "update", f"JobId={requeued}", "StartTime=now"], check=True)  # skips a 2-minute hold
    assert sweep.wait(TIMEOUT_SECONDS) == 1
    assert read_statuses(output_directory) == lost | {(seed, split): "ok" for seed in (0, 1) for split in (0, 1)}
    resumed = [result for result in find_results(output_directory) if result.provenance.get("resumed_at")]
    assert [result.settings["seed"] for result in resumed] == [1]
    assert read_wandb_outcomes(output_directory) == [(0, 0), (1, 0), (2, 1), (3, 1)]
    print("The suspended and the requeued job finished. The killed and the cancelled job were reported.")


def check_submission_limit(output_directory: Path) -> None:
    """Train the four lost splits as four jobs under a limit of two, as if from inside another allocation."""
    flags = [f"+hydra.launcher.sbatch.{flag}" for flag in ("comment=limited", "mem_per_cpu=3G", "exclusive=false")]
    command = [*TRAIN, *SLURM, *flags, "hydra.launcher.splits_per_job=1", f"output_dir={output_directory}"]
    allocation = {"SLURM_JOB_ID": "999", "SLURM_MEM_PER_NODE": "8000", "SLURM_NTASKS": "8"}
    sweep = subprocess.run(
        command, env=os.environ | allocation, stderr=subprocess.PIPE, text=True, timeout=TIMEOUT_SECONDS, check=False
    )
    print(sweep.stderr, end="", file=sys.stderr)
    assert sweep.returncode == 0
    assert "Slurm accepts no more jobs" in sweep.stderr
    assert read_wandb_outcomes(output_directory) == [(seed, 0) for seed in range(4)]
    print("The same sweep finished under a submission limit.")


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        directory = Path(name)
        try:
            start_slurm(directory)
            subprocess.run([*TRAIN, "logger=none", "workers=1", f"output_dir={directory / 'local'}"], check=True)
            check_interrupted_jobs(directory / "slurm", directory / "throttle")
            check_submission_limit(directory / "slurm")
            assert read_outcomes(directory / "slurm") == read_outcomes(directory / "local")
        except BaseException:
            for log in sorted(directory.rglob("*.out")):
                print(f"--- {log}", *log.read_text().splitlines()[-12:], sep="\n", file=sys.stderr)
            raise
    print("Slurm gave the same results as this machine, and one W&B run for each configuration.")


if __name__ == "__main__":
    main()
