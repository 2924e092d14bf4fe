from dataclasses import replace

from lvngsl.cli.tracking import NullLogger
from lvngsl.launch.job import Job
from lvngsl.launch.slurm import Slurm
from lvngsl.launch.status import print_status
from lvngsl.models import GIN
from lvngsl.rewiring import LVN
from lvngsl.store.results import Result
from tests.experiments import create_small_plan, open_experiment


def create_job(output_directory, max_epochs=4, **components):
    plan = create_small_plan("node", **components)
    plan = replace(plan, train=replace(plan.train, max_epochs=max_epochs))
    return Job("title", open_experiment(plan, output_directory, workers=2), NullLogger())


def store_result(job, split, seconds, epochs, **measured):
    job.directory.save(Result(job.directory.settings, split, "ok", 0, 0, 1, epochs, seconds, measured), {})


def test_dry_run_estimates_from_own_results(tmp_path, capsys):
    job = create_job(tmp_path)
    store_result(job, 0, 5400, 4, worker_memory_mb=1500, peak_memory_mb=10)
    print_status([job], None)
    output = capsys.readouterr().out
    assert "3.0 hours in total, or about 1.5 hours on 2 worker(s)" in output
    assert "1.50 GB per worker" in output
    print_status([job], Slurm(cpus=1))
    assert "3.0 hours for the longest Slurm job" in capsys.readouterr().out


def test_dry_run_extrapolates_from_the_same_model_and_rewiring(tmp_path, capsys):
    store_result(create_job(tmp_path, max_epochs=100), 0, 9999, 100)
    store_result(trial := create_job(tmp_path, rewiring=LVN(1, 2)), 0, 8, 4, peak_memory_mb=500)  # 200 s at 100 epochs
    store_result(trial, 1, 40, 2)  # stopped early
    print_status([create_job(tmp_path, 100, rewiring=LVN(2, 2)), create_job(tmp_path, model=GIN())], None)
    output = capsys.readouterr().out
    assert "6.0 minutes in total" in output
    assert "0.50 GB per worker" in output
    assert "1 configuration(s) use those of a similar one" in output
    assert "3 split(s) have no stored timing" in output
