"""Saved winners, and their precedence among the other sources of settings."""

import shlex
import sys
from pathlib import Path

import hydra
import pytest
from omegaconf import OmegaConf

from lvngsl.cli import config, winners
from lvngsl.report.build import build_report
from lvngsl.store.results import find_results
from tests.experiments import QUICK_OVERRIDES, run_cli

SEARCH = ["search=grid", "search.space=null", "search.save=mine", "output_dir=search"]


@pytest.fixture
def train(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    winners._warn_once.cache_clear()
    Path("mine").mkdir()
    return lambda *overrides: run_cli(
        monkeypatch, "--config-dir", "mine", *QUICK_OVERRIDES, "model.width=4", *overrides
    )


def write_preset(name, text):
    (path := Path("mine", f"{name}.yaml")).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"# @package _global_\n{text}")


def compose_plan(*overrides):
    with hydra.initialize_config_dir(str(config.BUILTIN_CONFIG_DIRECTORY), version_base="1.3"):
        composed = hydra.compose("config", [*overrides, f"hydra.searchpath=['file://{Path('mine').absolute()}']"])
    return config.build_components(OmegaConf.to_container(composed, resolve=True))[0].resolve_defaults()


@pytest.mark.usefixtures("train")
def test_settings_follow_documented_precedence():
    write_preset("tuned_preset/cora/public/lvn-gat-citation", "train: {lr: 0.3}\nrewiring: {num_central: 3}")
    write_preset("experiment/own", "train: {lr: 0.2}\nrewiring: {num_central: 2}")
    base = ["dataset=cora", "split=public", "rewiring=lvn", "model=gat"]
    without_presets = ["~tuned_preset", "~preset", "~model_preset"]
    expected_values = [
        (["experiment=own", "train.lr=0.1", "rewiring.num_central=1"], (0.1, 1)),
        (["experiment=own"], (0.2, 2)),
        ([], (0.3, 3)),
        (["~tuned_preset"], (0.005, 15)),  # The presets of GAT and LVN.
        (without_presets, (0.01, 5)),  # The protocol's rate, and the group's default.
    ]
    for overrides, expected in expected_values:
        plan = compose_plan(*base, *overrides)
        assert (plan.train.lr, plan.rewiring.num_central) == expected


@pytest.mark.slow
def test_winner_applies_only_to_its_protocol_and_attack(train):
    attack = ["attack=uniform_add", "attack.ratio=0.5"]
    train(*SEARCH, "train.lr=0.21,0.22")
    train(*SEARCH, "train.lr=0.31,0.32", *attack)
    assert compose_plan("dataset=karate").train.lr in (0.21, 0.22)
    assert compose_plan("dataset=karate", *attack).train.lr in (0.31, 0.32)
    assert compose_plan("dataset=karate", "protocol=lvn_paper").train.lr == 0.001
    with pytest.raises(SystemExit, match=r"tuned under .*attack\.ratio=0\.5, but this run has .*attack\.ratio=0\.1"):
        train("attack=uniform_add")
    with pytest.raises(SystemExit, match="other attack settings"):
        train(*SEARCH, "train.lr=0.31,0.32", "attack=uniform_add")


@pytest.mark.slow
def test_search_ignores_earlier_winner(train):
    write_preset("tuned_preset/karate/random/none-gcn", "model: {activation: elu}\ntuned_on: {attack: attack=none}")
    train(*SEARCH, "train.lr=0.1,0.2")
    assert {result.settings["model.activation"] for result in find_results(Path("search"))} == {"relu"}


@pytest.mark.parametrize(
    ("search_count", "override", "is_biased"),
    [(2, "seed=0", True), pytest.param(1, "seed=1", True, marks=pytest.mark.slow), (1, "seed=0", False)],
)
def test_winner_is_marked_unless_search_held_out_its_test_set(search_count, override, is_biased, train, capsys):
    train(*SEARCH, "train.lr=0.1,0.2", f"split.count={search_count}")
    capsys.readouterr()
    train("split.count=1", override)
    assert ("biased" in capsys.readouterr().err) == is_biased
    assert ("biased" in build_report([Path("outputs")])) == is_biased


@pytest.mark.slow
def test_winner_of_release_0_1_applies_after_printed_rename(train):
    write_preset("tuned_preset/karate/random/none-gcn", "train: {lr: 0.3}")
    with pytest.raises(SystemExit, match="belongs to protocol=lvn_paper") as exit_info:
        train("protocol=lvn_paper")
    _, source, destination = shlex.split(str(exit_info.value).partition("with: ")[2])
    Path(source).rename(destination)
    train("protocol=lvn_paper")
    assert {result.settings["train.lr"] for result in find_results(Path("outputs"))} == {0.3}
    assert compose_plan("dataset=karate").train.lr != 0.3
