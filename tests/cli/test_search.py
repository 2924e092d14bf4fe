import math
from collections import Counter
from operator import attrgetter

import numpy as np
import pytest

from lvngsl.cli import config, spaces
from lvngsl.cli.grid import Grid, expand_axis
from lvngsl.errors import UserError
from lvngsl.experiment.experiment import Experiment
from lvngsl.metrics import METRICS
from lvngsl.store.results import find_results
from tests.experiments import QUICK_OVERRIDES, requires_fork, run_cli

SPACE_PATHS = sorted((config.BUILTIN_CONFIG_DIRECTORY / "space").glob("*.yaml"))
METHODS_WITH_SPACE = [
    path.stem
    for path in SPACE_PATHS
    if path.stem not in ("backbone", "vngsl_paper") and not path.read_text().startswith("defaults")
]


@pytest.fixture(scope="module")
def grid():
    return Grid.from_arguments([])


def build_space(grid, *overrides):
    point = {override.partition("=")[0]: override for override in overrides}
    plan = config.build_components(grid.resolve_settings(point))[0]
    return point, spaces.build_space(grid, point, plan, "backbone")


def test_search_space_sizes_match_papers(grid):
    lvn_spaces = grid.load_search_space("lvn", "graph"), grid.load_search_space("lvn_directed", "node")
    vngsl_space = grid.load_search_space("vngsl", "node") | grid.load_search_space("vngsl_paper", "node")
    assert list(map(spaces.count_points, [*lvn_spaces, vngsl_space])) == [3 * 8 * 8 * 2, 3 * 9 * 8 * 2, 8 * 10 * 7 * 27]


@pytest.mark.parametrize(("dataset", "task"), [("bottleneck", "graph"), ("karate", "node")])
def test_shared_space_contains_standard_protocol_and_exceeds_default_budget(dataset, task, grid):
    space = grid.load_search_space("backbone", task)
    plan = config.build_components(grid.resolve_settings({"dataset": f"dataset={dataset}"}))[0].resolve_defaults()
    for key, axis in space.items():
        assert attrgetter(key)(plan) in axis.sweep_iterator(), key
    assert spaces.count_points({key: axis for key, axis in space.items() if key.startswith("train.")}) >= 50


def test_shared_space_omits_settings_that_model_does_not_use(grid):
    assert set(build_space(grid, "model=sgc")[1]) == {"model.width", "model.depth", "train.lr", "train.weight_decay"}
    geom_gcn_space = build_space(grid, "model=geom_gcn", "dataset=karate")[1]
    assert set(geom_gcn_space) == {"model.depth", "model.dropout", "train.lr", "train.weight_decay"}


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["bottleneck", "karate"])
def test_every_method_accepts_sampled_settings(dataset, grid):
    paths = [path for group in ("model", "rewiring") for path in (config.BUILTIN_CONFIG_DIRECTORY / group).iterdir()]
    for path in paths:
        try:
            fixed, space = build_space(grid, f"dataset={dataset}", f"{path.parent.name}={path.stem}")
            config.build_components(grid.resolve_settings(fixed))[0].resolve_defaults()
        except UserError:  # The method does not support this task, or has a required setting.
            continue
        assert spaces.count_points(space) >= 50
        for index in range(3):
            point = fixed | spaces.sample_point(space, 0, index)
            config.build_components(grid.resolve_settings(point))[0].resolve_defaults()


@pytest.mark.parametrize("method", METHODS_WITH_SPACE)
def test_search_space_bounds_build_valid_plans(method, grid):
    group = "model" if (config.BUILTIN_CONFIG_DIRECTORY / "model" / f"{method}.yaml").exists() else "rewiring"
    space = grid.load_search_space(method, "node")
    assert space
    for end in 0, -1:
        point = {group: f"{group}={method}"} | {key: expand_axis(axis)[end] for key, axis in space.items()}
        assert getattr(config.build_components(grid.resolve_settings(point))[0], group).name == method


def test_grid_search_uses_equal_budgets_and_saves_best_trial_as_preset(monkeypatch, tmp_path, capsys):
    search = ["search=grid", "search.budget=3", f"search.save={tmp_path}/mine", "rewiring=none,lvn,fosr"]
    run_cli(monkeypatch, *QUICK_OVERRIDES, *search, f"output_dir={tmp_path}/search")
    results = list(find_results(tmp_path / "search"))
    assert Counter(result.settings["rewiring.name"] for result in results) == {"none": 6, "lvn": 6, "fosr": 6}
    backbones = Counter(
        tuple(value for key, value in result.settings.items() if key.startswith(("model.", "train.")))
        for result in results
    )
    assert list(backbones.values()) == [6, 6, 6]  # Three backbones, each with three methods and two splits.

    trials = [result for result in results if result.settings["rewiring.name"] == "lvn"]
    tuned_arguments = [
        "--config-dir",
        tmp_path / "mine",
        *QUICK_OVERRIDES,
        "rewiring=lvn",
        f"output_dir={tmp_path}/tuned",
    ]
    run_cli(monkeypatch, *tuned_arguments)
    tuned = list(find_results(tmp_path / "tuned"))
    assert tuned[0].provenance["presets"] == ["tuned_preset/karate/random/lvn-gcn"]
    assert tuned[0].settings in [trial.settings for trial in trials]
    means = np.reshape([trial.val_acc for trial in trials], (3, 2)).mean(axis=1)
    assert np.mean([result.val_acc for result in tuned]) == pytest.approx(means.max())
    assert "Best mean validation score of 3: karate lvn gcn" in capsys.readouterr().out

    run_cli(monkeypatch, *tuned_arguments, "split=kfold", f"output_dir={tmp_path}/other")
    assert next(find_results(tmp_path / "other")).provenance["presets"] == []


@pytest.mark.parametrize(
    ("options", "uses_tpe"),
    [(["split.count=2"], False), (["split.count=1"], True), (["split.count=2", "search.sampler=tpe"], True)],
)
@pytest.mark.slow
def test_optuna_uses_random_sampler_when_splits_overlap(options, uses_tpe, monkeypatch, tmp_path, capsys):
    optuna, studies = pytest.importorskip("optuna"), []
    create_study = optuna.create_study
    monkeypatch.setattr(optuna, "create_study", lambda **kwargs: studies.append(create_study(**kwargs)) or studies[-1])
    search = ["search=optuna", "search.budget=1", "train.lr=0.1,0.2", "split=kfold", *options]
    run_cli(monkeypatch, *QUICK_OVERRIDES, *search, f"output_dir={tmp_path}")
    assert [isinstance(study.sampler, optuna.samplers.RandomSampler) for study in studies] == [not uses_tpe]
    assert ("even the selected score is biased" in capsys.readouterr().out) == ("search.sampler=tpe" in options)


@pytest.mark.slow
def test_optuna_with_larger_budget_reuses_stored_trials(monkeypatch, tmp_path):
    pytest.importorskip("optuna")
    search = ["search=optuna", "search.batch=6", "train.lr=tag(log,interval(0.001,0.1))", "model.depth=2"]

    def run_search(budget):
        run_cli(
            monkeypatch, *QUICK_OVERRIDES, *search, "split.count=1", f"search.budget={budget}", f"output_dir={tmp_path}"
        )
        return {result.settings["train.lr"]: result.seconds for result in find_results(tmp_path)}

    before, after = run_search(13), run_search(14)  # the sampler starts to use the scores after ten trials
    assert (len(before), len(after)) == (13, 14)
    assert before.items() < after.items()
    assert all(0.001 <= lr <= 0.1 for lr in after)


@requires_fork
@pytest.mark.parametrize(("sign", "select_best"), [(1, max), (-1, min)])
def test_optuna_follows_metric_direction_and_ranks_failures_last(sign, select_best, monkeypatch, tmp_path, capsys):
    optuna, studies = pytest.importorskip("optuna"), []
    create_study, fit = optuna.create_study, Experiment.fit
    monkeypatch.setattr(optuna, "create_study", lambda **kwargs: studies.append(create_study(**kwargs)) or studies[-1])
    monkeypatch.setattr(
        Experiment, "fit", lambda self, splits: 1 / 0 if self.plan.train.lr > 0.1 else fit(self, splits)
    )
    monkeypatch.setitem(METRICS, "accuracy", METRICS["accuracy"]._replace(sign=sign))
    search = ["search=optuna", "search.space=null", "train.lr=0.00001,0.03,0.5", "split.count=1", "train.max_epochs=9"]
    with pytest.raises(SystemExit, match="ZeroDivisionError"):
        run_cli(monkeypatch, *QUICK_OVERRIDES, *search, f"output_dir={tmp_path}")
    scores = {result.val_acc for result in find_results(tmp_path) if result.status == "ok"}
    assert len(scores) > 1
    assert {trial.value for trial in studies[0].trials} - {None} == {*scores, -sign * math.inf}
    assert studies[0].best_value == select_best(scores)
    assert f"({select_best(scores):.2f})\n" in capsys.readouterr().out


@pytest.mark.parametrize("search", [pytest.param("grid", marks=pytest.mark.slow), "optuna"])
def test_budget_counts_distinct_settings(search, monkeypatch, tmp_path, capsys):
    pytest.importorskip("optuna")
    # The two spellings of 0.01 are one setting, so GCN has 2 settings and virtual_node has 2 * 4.
    overrides = ["rewiring=none,virtual_node", "train.lr=0.01,'1e-2',0.02", "model.width=4", "split.count=1"]
    options = [f"search={search}", "search.budget=7", "search.space=null", f"output_dir={tmp_path}"]
    run_cli(monkeypatch, *QUICK_OVERRIDES, *overrides, *options)
    counts = Counter(result.settings["rewiring.name"] for result in find_results(tmp_path))
    assert counts == {"none": 2, "virtual_node": 7}
    assert "has only 2 distinct setting(s) to try, but another method tries 7" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("search=optuna train.lr=interval(0.1,0.01)", "LOW below HIGH"),
        ("search=optuna train.weight_decay=tag(log,interval(0,0.1))", "logarithmic interval above 0"),
        ("search=grid search.budget=null", "search.budget=null allows 10,000"),
        ("search=grid search.space=backbon", "Did you mean 'backbone'"),
    ],
)
def test_invalid_search_exits_before_training(overrides, message, monkeypatch, tmp_path):
    pytest.importorskip("optuna")
    with pytest.raises(SystemExit, match=message):
        run_cli(monkeypatch, *QUICK_OVERRIDES, *overrides.split(), f"output_dir={tmp_path}")
    assert not list(find_results(tmp_path))
