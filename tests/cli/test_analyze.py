"""``lvngsl-analyze``, its YAML files and its output files."""

import sys

import hydra
import pandas as pd
import pytest
from omegaconf import OmegaConf

from lvngsl.analysis.base import Findings, to_table
from lvngsl.analysis.output import Panel, save_panels
from lvngsl.cli import analyze as cli
from lvngsl.cli import config
from lvngsl.store.results import find_results
from tests.wandb_runs import read_offline_runs


def run_analyze(monkeypatch, output_directory, *arguments):
    settings = [f"output_dir={output_directory}", "workers=1", "device=cpu", "quiet=true"]
    settings += [] if any(argument.startswith("logger") for argument in arguments) else ["logger=none"]
    monkeypatch.setattr(sys, "argv", ["lvngsl-analyze", *arguments, *settings])
    cli.main()


@pytest.mark.parametrize(
    "path", sorted((config.BUILTIN_CONFIG_DIRECTORY / "analysis").glob("*.yaml")), ids=lambda path: path.stem
)
def test_analysis_yaml_matches_class_name_and_defaults(path):
    analysis = hydra.utils.instantiate(OmegaConf.load(path), _convert_="all")
    assert analysis.name == path.stem and analysis == type(analysis)()


def test_analyze_sweep_writes_combined_table(monkeypatch, tmp_path, capsys):
    run_analyze(monkeypatch, tmp_path, "-m", "analysis=statistics", "dataset=karate", "split.train=0.3,0.5")
    directory = tmp_path / "analysis" / "statistics"
    assert len(list(directory.glob("karate-*.csv"))) == 2
    rows = pd.read_csv(next(directory.glob("sweep-*.csv")))[["variant", "train"]]
    assert rows.to_numpy().tolist() == [["split.train=0.3", 10], ["split.train=0.5", 17]]
    assert capsys.readouterr().out.count("Node classification datasets") == 1


def test_analyze_run_twice_writes_files_and_logs_once(monkeypatch, tmp_path):
    for _ in range(2):
        run_analyze(
            monkeypatch, tmp_path, "analysis=resistance", "dataset=karate", "rewiring=lvn", "logger.mode=offline"
        )
    files = {path.suffix: path.read_bytes() for path in (tmp_path / "analysis" / "resistance").glob("karate-*")}
    assert set(files) == {".csv", ".md", ".tex", ".pdf", ".png"}
    assert files[".pdf"].startswith(b"%PDF") and b"/Type3" not in files[".pdf"] and files[".png"].startswith(b"\x89PNG")
    (run,) = read_offline_runs(tmp_path)
    assert (run.exit_code, run.config["rewiring.group_size"]) == (0, 4)
    assert {".png", ".pdf", ".csv", ".json"} <= {path.suffix for path in (run.directory / "files").rglob("*")}


@pytest.mark.slow
def test_file_names_keep_release_0_1_keys_and_differ_by_protocol(monkeypatch, tmp_path):
    variants = ["protocol=lvn_paper", "protocol=standard", "model.residual=none", "protocol=lvn_paper model.norm=layer"]
    for variant in variants:
        run_analyze(monkeypatch, tmp_path, "analysis=statistics", "dataset=karate", *variant.split())
    stems = {path.stem for path in tmp_path.glob("analysis/statistics/*.csv")}
    assert len(stems) == len(variants) and "karate-0cb71440" in stems  # as release 0.1 named it


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "analysis=drift,similarity,probe,sensitivity,smoothing rewiring=lvn dataset=karate",
        "analysis=drift,similarity,probe,sensitivity,smoothing rewiring=lvn dataset=bottleneck",
        "analysis=tsne,edge_weights model=vngsl dataset=karate",
    ],
)
def test_analyses_of_trained_networks_run_under_the_default_protocol(arguments, monkeypatch, tmp_path):
    analyses, *overrides = arguments.split()
    overrides += ["split.count=2", "train.max_epochs=2", "model.width=8"]
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    for name in analyses.removeprefix("analysis=").split(","):
        options = ["analysis.perplexity=3"] * (name == "tsne")
        run_analyze(monkeypatch, tmp_path, f"analysis={name}", *overrides, *options)
        (path,) = tmp_path.glob(f"analysis/{name}/*.csv")
        assert pd.read_csv(path).notna().all(axis=None)
    assert "linear" in {result.settings["model.head"] for result in find_results(tmp_path)}


def test_save_escapes_markup_in_dataset_names(tmp_path):
    name = r"=a_b & <script> $\bad{$"
    data = pd.DataFrame({"dataset": [name]})
    findings = Findings(data, [to_table("Names", data)], lambda panel, _: panel.subplots(), (3, 1))
    files = {path.suffix: path for path in save_panels([Panel(findings, name)], tmp_path / "names")}
    assert files[".csv"].read_text() == f"dataset\n'{name}\n"
    assert "<script>" not in files[".md"].read_text()
    assert r"=a\_b \& " in files[".tex"].read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("seed=1", "Choose from: ablation, cost"),
        ("analysis=resistence", "Did you mean 'resistance'"),
        ("analysis=walks +analysis.max_lenght=3", "no setting 'analysis.max_lenght'"),
        ("analysis=walks analysis.num_central=[]", "analysis.num_central=[] is not valid"),
        ("analysis=probe", "Add rewiring=lvn"),
        ("analysis=walks rewiring=lvn_directed rewiring.published=true", "Set rewiring.published=false"),
        ("analysis=resistance rewiring=lvn analysis.num_central=[33]", "leave no pair"),
        ("analysis=edge_weights", "Add model=vngsl"),
        ("analysis=drawing analysis.graph=1", "has 1 graph(s)"),
        ("analysis=tsne train.max_epochs=1", "more than the 8 points"),
        ("analysis=ablation experiment=vngsl_ablation", "is for lvngsl-train"),
        ("analysis=cost", "holds no results"),
    ],
)
def test_analyze_invalid_setting_exits_with_one_message(arguments, message, monkeypatch, tmp_path, capsys):
    with pytest.raises(SystemExit) as exit_info:
        run_analyze(monkeypatch, tmp_path, "dataset=karate", *arguments.split())
    assert message in str(exit_info.value)
    assert not capsys.readouterr().err and not (tmp_path / "analysis").exists()
