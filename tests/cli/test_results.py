"""``lvngsl-results``, and what a result records about its origin."""

import datetime
import io
import platform
import random
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

import lvngsl
from lvngsl.cli import commands, results
from lvngsl.store.provenance import describe_environment
from lvngsl.store.results import find_results
from tests.experiments import QUICK_OVERRIDES, run_cli

RELEASE_OUTPUTS = Path(__file__).parents[1] / "release_0_1/outputs"
CHOICES = [
    ["dataset=karate", "dataset=bottleneck dataset.num_graphs=30"],
    ["protocol=standard", "protocol=lvn_paper", "protocol=citation", "protocol.node.model.depth=2"],
    ["rewiring=none", "rewiring=lvn_directed rewiring.group_size=2", "rewiring=fosr rewiring.seed=5"],
    ["model=gcn model.width=8", "model=gin model.norm=layer", "model=sgc"],
    ["attack=none", "attack=uniform_flip attack.ratio=0.3"],
    ["split=random", "split=kfold split.folds=3"],
    ["seed=0", "seed=7 train.lr=1e-5", "train.schedule=cosine train.clip_norm=1"],
]


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def snapshot_results():
    return {path: path.stat().st_mtime_ns for path in Path("outputs").rglob("split_*")}


def assert_shown_commands_reuse_results(monkeypatch, capsys, *arguments, count=1):
    expected, _ = snapshot_results(), capsys.readouterr()
    results.main(["show", *arguments])
    lines = [line for line in capsys.readouterr().out.splitlines() if "lvngsl-train" in line]
    assert len(lines) == count
    for line in lines:
        run_cli(monkeypatch, *shlex.split(line)[1:], "logger=none", "workers=1")
        assert "test" in capsys.readouterr().out
    assert snapshot_results() == expected


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_shown_command_reuses_result_of_random_configuration(seed, monkeypatch, capsys):
    overrides = " ".join(map(random.Random(seed).choice, CHOICES)).split()
    run_cli(monkeypatch, *QUICK_OVERRIDES[1:], *overrides)
    assert_shown_commands_reuse_results(monkeypatch, capsys)


@pytest.mark.slow
def test_shown_command_reuses_result_of_user_files_after_winner_is_deleted(monkeypatch, capsys):
    files = {
        "my nodes.csv": "id,label,a\n" + "".join(f"{node},{node % 2},{node % 7}\n" for node in range(20)),
        "edges.csv": "source,target\n0,1\n2,3\n",
        "mine/scaling.py": "def scale(data, text): return data",
        "mine/rewiring/own.yaml": "_target_: lvngsl.plugins.PyGTransform\ntransform: scaling.scale\noptions: {text: a}",
        "mine/tuned_preset/files/random/own-gcn.yaml": "# @package _global_\ntuned_on: {}\ntrain: {lr: 0.3}",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    overrides = ["dataset=files", "dataset.nodes='my nodes.csv'", "dataset.edges=edges.csv", "rewiring=own"]
    run_cli(monkeypatch, "--config-dir", "mine", *QUICK_OVERRIDES[1:], *overrides, "rewiring.options.text='1,2; ls'")
    shutil.rmtree("mine/tuned_preset")
    assert_shown_commands_reuse_results(monkeypatch, capsys)
    del sys.modules["scaling"]


def test_shown_command_reuses_result_from_python(monkeypatch, capsys):
    settings = {"split": lvngsl.data.RandomSplit(2), "train": lvngsl.Training(max_epochs=2), "workers": 1}
    lvngsl.run("karate", rewiring=lvngsl.rewiring.LVN(num_central=2), seed=3, **settings)
    assert_shown_commands_reuse_results(monkeypatch, capsys)
    lvngsl.run("karate", model=lvngsl.models.SGC(activation="elu"), **settings)  # sgc.yaml has no activation.
    results.main(["show", "--where", "model=sgc"])
    assert "No command reproduces this result" in capsys.readouterr().out


@pytest.mark.slow
def test_shown_commands_reuse_results_of_release_0_1(monkeypatch, capsys):
    shutil.copytree(RELEASE_OUTPUTS, "outputs")
    assert_shown_commands_reuse_results(monkeypatch, capsys, count=12)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("a1e.,' \"\\=$[~é")


@given(st.recursive(SCALARS, lambda items: st.lists(items, max_size=3) | st.dictionaries(st.just("k"), items)))
def test_formatted_value_is_parsed_back_by_hydra(value):
    (override,) = OverridesParser.create().parse_overrides([f"key={commands._format_value(value)}"])
    assert repr(override.value()) == repr(value)


def test_list_prints_row_for_each_selected_configuration(capsys):
    shutil.copytree(RELEASE_OUTPUTS, "outputs")
    (directory,) = Path("outputs").glob("results/karate/lvn-*")
    (directory / "split_001.json").write_text("{")
    results.main(["list", "--where", "rewiring=lvn"])
    _, _, first, second = capsys.readouterr().out.splitlines()
    assert "bottleneck" in first
    assert second.startswith(directory.name[-20:]) and "1 damaged file" in second
    results.main(["list", "--where", f"key={directory.name[-20:]}", "--where", "train.lr=1e-2"])
    assert len(capsys.readouterr().out.splitlines()) == 3


@pytest.mark.parametrize(
    ("answer", "flags", "is_deleted"), [("y\n", [], True), ("\n", [], False), ("", [], False), ("", ["--yes"], True)]
)
def test_delete_removes_only_selected_configurations_after_confirmation(answer, flags, is_deleted, monkeypatch):
    shutil.copytree(RELEASE_OUTPUTS, "outputs")
    before = set(Path("outputs").glob("results/*/*"))
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    arguments = ["delete", "--where", "rewiring=lvn", "--where", "dataset!=karate", *flags]
    if is_deleted:
        expected = before - set(Path("outputs").glob("results/bottleneck/lvn-*"))
        results.main(arguments)
        assert set(Path("outputs").glob("results/*/*")) == expected != before
    else:
        with pytest.raises(SystemExit, match="Nothing was deleted"):
            results.main(arguments)
        assert set(Path("outputs").glob("results/*/*")) == before


def test_delete_ignores_directory_that_only_holds_copy_of_result():
    shutil.copy(next(RELEASE_OUTPUTS.rglob("split_000.json")), ".")
    with pytest.raises(SystemExit, match="holds no results"):
        results.main(["delete", ".", "--yes"])
    assert Path("split_000.json").exists()


def test_result_records_date_versions_and_parameter_count(monkeypatch):
    start = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
    run_cli(monkeypatch, *QUICK_OVERRIDES, "protocol=citation", "model.width=5", "model.depth=3")
    for result in find_results(Path("outputs")):
        # Karate has 34 features, and its two classes share one logit.
        assert result.measured["parameter_count"] == (34 * 5 + 5) + (5 * 5 + 5) + (5 + 1)
        assert datetime.datetime.fromisoformat(result.provenance["date"]) >= start
        assert result.provenance["python"] == platform.python_version()
        assert result.provenance["lvngsl"] == lvngsl.__version__


def test_environment_has_commit_of_working_directory():
    def run_git(*arguments):
        return subprocess.check_output(["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments])

    run_git("init", "-q")
    run_git("commit", "-q", "--allow-empty", "-m", "Start")
    assert describe_environment()["project_commit"] == run_git("rev-parse", "HEAD").decode().strip()
