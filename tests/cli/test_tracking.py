import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
import wandb
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from lvngsl.cli import tracking
from lvngsl.errors import UserError
from lvngsl.experiment.experiment import Experiment
from lvngsl.launch.summary import Summary
from lvngsl.store.results import ResultDirectory, find_results
from tests.experiments import QUICK_OVERRIDES, requires_fork, run_cli
from tests.wandb_runs import read_offline_runs

LOGGED_RUN_OVERRIDES = ["dataset=karate", "rewiring=lvn", "split.count=3", "train.max_epochs=30", "workers=1"]


def assert_is_portable(run):
    """An artifact record would name a staged file by its absolute path."""
    assert "artifact" not in run.record_types
    assert not any(path.is_symlink() for path in run.directory.rglob("*"))
    tables = [row[key] for row in run.history for key in row if key in ("splits.path", "data.path")]
    assert tables and all((run.directory / "files" / path).is_file() for path in tables)


def test_wandb_offline_run_matches_stored_results(tmp_path, monkeypatch):
    command = [sys.executable, "-m", "lvngsl.train", *LOGGED_RUN_OVERRIDES, "logger.curve_points=5"]
    process = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True, stdin=subprocess.DEVNULL
    )
    assert [line for line in process.stderr.splitlines() if "W&B is offline" in line]

    results, (run,) = list(find_results(tmp_path / "outputs")), read_offline_runs(tmp_path / "outputs")
    accuracies = [result.test_acc for result in results]
    assert run.exit_code == 0
    assert run.config.items() >= results[0].settings.items()
    assert run.summary["test_acc"] == pytest.approx(np.mean(accuracies))
    assert run.summary["learned_nothing"] == ("learned nothing" in process.stdout)
    assert run.summary["test_acc_ci95"] == pytest.approx(stats.t.ppf(0.975, 2) * stats.sem(accuracies))
    table = json.loads(next(run.directory.rglob("splits_*.table.json")).read_text())
    assert [row[table["columns"].index("test_acc")] for row in table["data"]] == accuracies
    for result in results:
        curve = {row["epoch"]: row["curve/val_acc"] for row in run.history if row.get("split") == result.split}
        assert 5 <= len(curve) <= 6
        assert curve == {epoch: result.curves["val_acc"][epoch - 1] for epoch in curve}
        assert curve[result.best_epoch] == result.val_acc
    (*_, last) = [row for row in run.history if "mean/val_loss" in row]
    assert last["mean/val_loss"] == pytest.approx(np.mean([result.curves["val_loss"][-1] for result in results]))
    assert run.summary["measured/rewiring.edges_added"] == results[0].measured["rewiring.edges_added"] > 0
    assert run.summary["seconds"] > 0 and run.summary["measured/worker_memory_mb"] > 0
    assert_is_portable(run)

    run_cli(monkeypatch, *LOGGED_RUN_OVERRIDES, f"output_dir={tmp_path / 'outputs'}")
    assert len(read_offline_runs(tmp_path / "outputs")) == 1


def test_wandb_failure_keeps_results_and_rerun_uploads_them(tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(wandb, "init", lambda **_: 1 / 0)
        run_cli(monkeypatch, *LOGGED_RUN_OVERRIDES, f"output_dir={tmp_path}")
    assert "W&B logging failed" in capsys.readouterr().err
    assert len(list(find_results(tmp_path))) == 3
    run_cli(monkeypatch, *LOGGED_RUN_OVERRIDES, f"output_dir={tmp_path}")
    assert len(read_offline_runs(tmp_path)) == 1


@requires_fork
def test_wandb_run_of_failed_job_has_exit_code_1_until_rerun(tmp_path, monkeypatch):
    command = ["-m", *LOGGED_RUN_OVERRIDES, "seed=0,1", "logger.curve_points=2", f"output_dir={tmp_path}"]
    with monkeypatch.context() as patch:
        fit = Experiment.fit
        patch.setattr(Experiment, "fit", lambda self, splits: os._exit(9) if self.plan.seed else fit(self, splits))
        with pytest.raises(SystemExit, match="exit code 9"):
            run_cli(patch, *command)
    assert sorted((run.config["seed"], run.exit_code) for run in read_offline_runs(tmp_path)) == [(0, 0), (1, 1)]
    run_cli(monkeypatch, *command, "stack_size=2")
    runs = sorted((run.config["seed"], run.exit_code, run.summary["splits_ok"]) for run in read_offline_runs(tmp_path))
    assert runs == [(0, 0, 3), (1, 0, 3)]
    (group,) = {run.group for run in read_offline_runs(tmp_path)}
    assert group.startswith("sweep-")


@pytest.mark.parametrize("stalls", [True, False], ids=["stall", "503"])
@pytest.mark.slow
def test_wandb_server_failure_is_reported_once_and_training_continues(stalls, tmp_path, monkeypatch, capsys):
    test_finished, requests = threading.Event(), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.path)
            test_finished.wait() if stalls else self.send_error(503)

        def log_message(self, *_):
            pass

    wandb.teardown()  # or the workers would use this process's settings
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        try:
            run_cli(
                monkeypatch, "-m", *LOGGED_RUN_OVERRIDES, "seed=range(3)", "logger.timeout=1", f"output_dir={tmp_path}"
            )
        finally:
            test_finished.set()
            server.shutdown()
    assert "/graphql" in requests
    assert capsys.readouterr().err.count("W&B logging failed") == 1
    assert [result.status for result in find_results(tmp_path)] == ["ok"] * 9


def test_wandb_sweep_file_parameters_appear_in_results(tmp_path, monkeypatch):
    sweep = yaml.safe_load((Path(__file__).parents[2] / "scripts" / "wandb_sweep.yaml").read_text())
    values = {
        key: parameter["values"][-1] if "values" in parameter else parameter["max"]
        for key, parameter in sweep["parameters"].items()
    }
    program, *fixed, placeholder = sweep["command"]
    assert (program, placeholder) == ("lvngsl-train", "${args_no_hyphens}")
    sampled = [f"{key}={value}" for key, value in values.items()]
    run_cli(monkeypatch, *fixed, *sampled, *LOGGED_RUN_OVERRIDES, "logger.curve_points=2", f"output_dir={tmp_path}")
    (run,) = read_offline_runs(tmp_path)
    assert next(find_results(tmp_path)).settings.items() > values.items()
    assert run.config.items() > values.items()
    assert sweep["metric"]["name"] in run.summary


def test_wandb_reads_project_group_and_tags_from_the_environment(tmp_path, monkeypatch):
    for name, value in ("PROJECT", "2024"), ("RUN_GROUP", "mine"), ("TAGS", "a,b"):
        monkeypatch.setenv(f"WANDB_{name}", value)
    wandb.teardown()  # W&B reads the environment once
    run_cli(monkeypatch, "-m", *QUICK_OVERRIDES, "logger=wandb", f"output_dir={tmp_path}")
    wandb.teardown()
    (run,) = read_offline_runs(tmp_path)
    assert (run.project, run.group, run.tags) == ("2024", "mine", ["a", "b"])


@given(st.text("a/:#%?\\ .-", min_size=1, max_size=3) | st.sampled_from(["a" * 128, "a" * 129]), st.integers(0, 66))
@example("a", 64)
@example("a", 65)
def test_logger_rejects_exactly_the_names_that_wandb_rejects(project, tag_length):
    try:
        wandb.Settings(project=project, run_tags=["t" * tag_length])
    except (wandb.Error, ValueError):
        with pytest.raises(UserError, match=r"logger\.(project|tags)"):
            tracking.WandB(project, tags=["t" * tag_length])
    else:
        assert tracking.WandB(project, tags=["t" * tag_length]).project == project


def test_wandb_run_that_was_deleted_gets_a_new_id(tmp_path, monkeypatch):
    def start_run(id, **_):
        if is_down or id in deleted_ids:
            raise wandb.errors.CommError("The server is down, or the run was deleted.")
        started_ids.append(id)
        return MagicMock(id=id, settings=MagicMock(log_dir=tmp_path))

    def upload(state):
        tracking._connection_errors.clear()
        return tracking.WandB()._upload_once("title", {}, tmp_path / "marker", state, tmp_path, lambda _: 0)

    is_down, deleted_ids, started_ids = False, [], []
    monkeypatch.setattr(tracking, "_select_mode", lambda *_: ("online", None))
    monkeypatch.setattr(wandb, "init", start_run)
    assert upload("failed") is None
    is_down = True
    assert "W&B logging failed" in upload("failed again")
    is_down = False
    assert upload("failed again") is None
    deleted_ids += started_ids
    assert upload("finished") is upload("finished") is None
    first_id, resumed_id, new_id = started_ids
    assert first_id == resumed_id != new_id
    assert not tracking._connection_errors


def test_wandb_files_are_portable_and_an_added_setting_does_not_log_them_again(tmp_path):
    (table := tmp_path / "table[1].csv").write_text("a,b\n1,2\n")
    for settings in {"seed": 0}, {"seed": 0, "model.norm": "none", "model.head": None}:
        tracking.WandB(mode="offline").log_files("title", settings, [table], tmp_path)
    (run,) = read_offline_runs(tmp_path)
    assert_is_portable(run)
    assert (run.directory / "files" / table.name).read_text() == table.read_text()


def test_results_that_release_0_1_logged_are_not_logged_again(tmp_path):
    stored = Path(__file__).parents[1] / "release_0_1/outputs/results/karate/lvn-gcn-none-c3ccd380d42f55135fc1"
    results = list(find_results(stored))
    directory = ResultDirectory(tmp_path, results[0].settings)
    shutil.copytree(stored, directory.path)
    assert directory.path.name == stored.name
    assert not tracking.WandB().has_logged(Summary(results), directory)
    (directory.path / ".logged-e2bec42c433d").write_text(
        "run 144c3593e1e652265493c5d441d9831d"
    )  # as release 0.1 wrote it
    assert tracking.WandB().has_logged(Summary(results), directory)
