"""The YAML files and the command line."""

import dataclasses
import subprocess
import sys

import hydra
import pytest
from omegaconf import OmegaConf

from lvngsl.cli import config
from lvngsl.data import named
from lvngsl.groups import COMPONENT_GROUPS
from lvngsl.store.results import find_results
from tests.experiments import QUICK_OVERRIDES, run_cli

LVN_PAPER_DATASETS = ["mutag", "enzymes", "proteins", "imdb_binary", "reddit_binary", "collab"]
LVN_PAPER_DATASETS += ["cora", "citeseer", "texas", "cornell", "wisconsin", "chameleon"]


def list_options(group):
    return sorted(
        str(path.relative_to(config.BUILTIN_CONFIG_DIRECTORY / group).with_suffix(""))
        for path in (config.BUILTIN_CONFIG_DIRECTORY / group).rglob("*.yaml")
    )


def compose_plan(*overrides):
    with hydra.initialize_config_dir(str(config.BUILTIN_CONFIG_DIRECTORY), version_base="1.3"):
        composed = hydra.compose("config", list(overrides))
    return config.build_components(OmegaConf.to_container(composed, resolve=True))[0]


@pytest.mark.parametrize(
    ("group", "option"),
    [(group, option) for group in COMPONENT_GROUPS if group != "dataset" for option in list_options(group)],
)
def test_component_yaml_matches_class_name_and_defaults(group, option):
    component = getattr(compose_plan(f"{group}={option}", "protocol=standard"), group)
    defaults = {field.name: field.default for field in dataclasses.fields(component)}
    assert component.name == option
    assert {name for name, value in vars(component).items() if value != defaults[name]} <= {"directed", "operation"}


@pytest.mark.parametrize(
    "name", [name for name in list_options("dataset") if name not in ("tu", "files", "pyg", "ogb", "smiles")]
)
def test_dataset_yaml_matches_python_dataset_of_same_name(name):
    assert compose_plan(f"dataset={name}").dataset.settings() == named(name).settings()
    assert named(name).settings()["name"] == name


def test_rewiring_presets_cover_paper_datasets_and_are_valid():
    presets = set(list_options("preset"))
    for method in "lvn", "lvn_directed", "fosr", "sdrf", "panda", "gtr", "random":
        assert {f"{method}/{dataset}" for dataset in LVN_PAPER_DATASETS} <= presets
    methods = {
        method: compose_plan(f"rewiring={method}").rewiring for method in {preset.split("/")[0] for preset in presets}
    }
    for preset in presets:
        (method, dataset), path = preset.split("/"), config.BUILTIN_CONFIG_DIRECTORY / "preset" / f"{preset}.yaml"
        assert dataset in list_options("dataset")
        assert path.read_text().startswith("# @package rewiring\n")
        assert dataclasses.replace(methods[method], **OmegaConf.load(path)).name == method


@pytest.mark.parametrize("preset", list_options("model_preset/citation"))
def test_model_preset_builds_valid_plan(preset):
    model, _, dataset = preset.partition("/")
    plan = compose_plan(f"model={model}", f"dataset={dataset or 'cora'}", "split=public").resolve_defaults()
    assert plan.model.name == model


def test_command_line_overrides_presets_and_protocol():
    assert compose_plan("dataset=texas", "rewiring=lvn").rewiring.centrality == "tree"
    assert (
        compose_plan("dataset=texas", "rewiring=lvn", "rewiring.centrality=pagerank").rewiring.centrality == "pagerank"
    )
    assert compose_plan("dataset=texas", "rewiring=lvn", "~preset").rewiring.centrality == "degree"
    citation = compose_plan("dataset=cora", "split=public", "train.lr=0.3")
    assert (citation.model.depth, citation.model.width, citation.model.input_layer, citation.train.lr) == (
        2,
        16,
        False,
        0.3,
    )
    assert compose_plan("dataset=cora", "split=public", "protocol=standard").resolve_defaults().model.depth == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train.lrr=1", "no setting 'train.lrr'. Did you mean 'lr'"),
        ("+train.lrr=1", "no setting 'train.lrr'"),
        ("++model.widht=3", "Did you mean 'width'"),
        ("rewiring=LVN", "no rewiring 'LVN'. Did you mean 'lvn'"),
        ("rewiring=fosr rewiring.group_size=2", "no setting 'rewiring.group_size'"),
        ("train.lr=-1", "train.lr=-1 is not valid"),
        ("model.dropout=1", "model.dropout=1 is not valid"),
        ("rewiring=lvn rewiring.group_size=100000", "less than or equal to 1024"),
        ("seed=x", "seed='x' is not valid"),
        ("device=tpu", "Use auto, cpu, cuda"),
        ("train.batch_size=8", "whole graph"),
        ("split.train=0.9 split.val=0.1", "leave no test set"),
        ("split.val=0.01", "leaves the val set empty"),
        ("split=public", "no public split"),
        ("model=gen train.patience=20", "before it first estimates a graph"),
        ("rewiring=last_layer_fa", "cannot classify nodes"),
        ("rewiring=lvn model=mlp", "does not read the graph"),
        ("dataset=tu", "dataset.name is required"),
        ("dataset=tu dataset.name=../x", "dataset.name='../x' is not valid"),
    ],
)
def test_train_invalid_setting_exits_with_one_message(arguments, message, monkeypatch, tmp_path, capsys):
    with pytest.raises(SystemExit) as exit_info:
        run_cli(monkeypatch, *QUICK_OVERRIDES, f"output_dir={tmp_path}", *arguments.split())
    assert message in str(exit_info.value)
    assert not capsys.readouterr().err
    assert not list(find_results(tmp_path))


def test_sweep_prints_and_stores_every_configuration(monkeypatch, tmp_path, capsys):
    run_cli(monkeypatch, "-m", *QUICK_OVERRIDES, f"output_dir={tmp_path}", "rewiring=none,lvn", "++train.lr=0.02")
    printed = capsys.readouterr().out
    assert "karate gcn: test" in printed
    assert "karate lvn gcn: test" in printed
    assert "95% interval, 2 splits" in printed
    assert [result.settings["train.lr"] for result in find_results(tmp_path)] == [0.02] * 4


def test_unknown_key_is_rejected_without_importing_torch(tmp_path):
    script = "import sys, lvngsl.train\ntry: lvngsl.train.main()\nfinally: print('torch' in sys.modules)"
    process = subprocess.run(
        [sys.executable, "-c", script, "+train.lrr=1"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (process.returncode, process.stdout, len(process.stderr.splitlines())) == (1, "False\n", 1)
