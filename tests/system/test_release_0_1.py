"""Compatibility with the files that release 0.1 wrote in ``release_0_1``. The tests use the public interface."""

import io
import json
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import entry_points
from pathlib import Path

import pandas as pd
import pytest

import lvngsl
from lvngsl.store.keys import fill_added_settings
from lvngsl.store.results import read_result

RELEASE_DIRECTORY = Path(__file__).parents[1] / "release_0_1"
STORED_OUTPUTS = RELEASE_DIRECTORY / "outputs"
METHODS_DIRECTORY = RELEASE_DIRECTORY / "methods"
COMMANDS = tomllib.loads((RELEASE_DIRECTORY / "commands.toml").read_text())
REUSABLE_RUNS = COMMANDS["built_in"] | {"two_hop": COMMANDS["plugins"]["two_hop"]}


@pytest.fixture
def run_command(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(METHODS_DIRECTORY)])

    def run_entry_point(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        entry_points(group="console_scripts")[name].load()()

    yield run_entry_point
    sys.modules.pop("hub_clique", None)


def build_arguments(overrides, output_directory):
    settings = ["protocol=lvn_paper", *COMMANDS["common"].split(), *overrides.split(), f"output_dir={output_directory}"]
    return ["--config-dir", str(METHODS_DIRECTORY), *settings]


def snapshot_results(output_directory):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in output_directory.rglob("split_*")}


def assert_predictions_match(model, weights_path):
    expected = pd.read_csv(weights_path.with_name("split_000.predictions.csv"))
    actual = pd.read_csv(io.StringIO(model.predictions().to_csv(index=False)))
    pd.testing.assert_frame_equal(actual, expected, atol=1e-5)


@pytest.mark.parametrize("name", REUSABLE_RUNS)
def test_training_reproduces_stored_keys_and_loss_curves(name, run_command, tmp_path):
    run_command("lvngsl-train", *build_arguments(REUSABLE_RUNS[name], tmp_path))
    paths = list(tmp_path.rglob("split_*.json"))
    assert len(paths) == 2
    for path in paths:
        stored_path = STORED_OUTPUTS / path.relative_to(tmp_path)
        assert stored_path.exists(), f"The result key of {name} has changed."
        actual, expected = json.loads(path.read_text()), json.loads(stored_path.read_text())
        assert fill_added_settings(actual["settings"]) == fill_added_settings(expected["settings"])
        # Release 0.1 stored the sum of the batch losses, which reading converts to their mean.
        train_size = expected["measured"]["train_size"]
        batch_count = len(range(0, train_size, expected["settings"]["train.batch_size"] or train_size))
        expected["curves"]["train_loss"] = [total / batch_count for total in expected["curves"]["train_loss"]]
        assert read_result(stored_path).curves == expected["curves"]
        for curve in "train_loss", "val_loss", "lr":
            assert actual["curves"][curve] == pytest.approx(expected["curves"][curve], rel=1e-4)


def test_rerun_reuses_stored_results(run_command, tmp_path):
    shutil.copytree(STORED_OUTPUTS, tmp_path, dirs_exist_ok=True)
    expected = snapshot_results(tmp_path)
    for overrides in REUSABLE_RUNS.values():
        run_command("lvngsl-train", *build_arguments(overrides, tmp_path))
    assert snapshot_results(tmp_path) == expected


@pytest.mark.parametrize("source", ["outputs", "splits.csv"])
@pytest.mark.parametrize(("output_format", "expected_file"), [("csv", "report.csv"), ("splits", "splits.csv")])
def test_report_of_stored_results_is_unchanged(source, output_format, expected_file, run_command, capsys):
    run_command("lvngsl-report", RELEASE_DIRECTORY / source, "--format", output_format)
    actual, expected = pd.read_csv(io.StringIO(capsys.readouterr().out)), pd.read_csv(RELEASE_DIRECTORY / expected_file)
    pd.testing.assert_frame_equal(actual[expected.columns], expected)


@pytest.mark.parametrize("dataset", ["bottleneck", "karate"])
def test_stored_weights_reproduce_stored_predictions(dataset, tmp_path):
    (weights_path,) = STORED_OUTPUTS.glob(f"results/{dataset}/lvn-*/split_000.weights.safetensors")
    assert_predictions_match(lvngsl.load(weights_path, output_dir=tmp_path, device="cpu"), weights_path)


@pytest.mark.usefixtures("run_command")
def test_stored_weights_of_user_method_load_with_warning(tmp_path):
    from hub_clique import HubClique

    (weights_path,) = STORED_OUTPUTS.glob("results/karate/hub_clique-*/split_000.weights.safetensors")
    with pytest.warns(UserWarning, match="rewiring.version=.* cannot be verified"):
        model = lvngsl.load(weights_path, rewiring=HubClique(), output_dir=tmp_path, device="cpu")
    assert_predictions_match(model, weights_path)
    with pytest.raises(Exception, match=r"rewiring\.num_hubs=3, not 4"):
        lvngsl.load(weights_path, rewiring=HubClique(num_hubs=4), output_dir=tmp_path, device="cpu")


@pytest.mark.slow
def test_user_method_retrains_once_and_prints_no_deprecation_warning(tmp_path):
    shutil.copytree(STORED_OUTPUTS, tmp_path, dirs_exist_ok=True)
    snapshots = [snapshot_results(tmp_path)]
    # TwoHop makes the command import PyG, which calls a deprecated function of torch and imports Triton.
    arguments = build_arguments("dataset=karate rewiring=hub_clique,two_hop", tmp_path)
    for _ in range(2):
        process = subprocess.run(
            [Path(sys.executable).with_name("lvngsl-train"), "-m", *arguments], capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        assert not re.search("DeprecationWarning|FutureWarning|nanobind: leaked", process.stderr), process.stderr
        snapshots.append(snapshot_results(tmp_path))
    assert [path.parent.name.split("-")[0] for path in snapshots[1].keys() - snapshots[0].keys()] == ["hub_clique"] * 2
    assert snapshots[1] == snapshots[2]
