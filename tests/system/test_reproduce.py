"""The committed results, the commands that extend them, and the docs that show them."""

import dataclasses
import itertools
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lvngsl.errors import UserError
from lvngsl.launch.dispatch import run_experiment
from lvngsl.models import GCN
from lvngsl.report.load import read_results
from lvngsl.rewiring.lvn import LVN
from lvngsl.store.results import find_results
from lvngsl.training.settings import Training
from scripts.reproduce import __main__ as commands
from scripts.reproduce import best_of_three, blocks
from scripts.reproduce.definition import EXPERIMENTS, Definition
from scripts.reproduce.pages import FIGURE, RESULTS, Pages
from scripts.reproduce.record import Record, compute_identities, compute_plan_identity, concat_results
from tests.experiments import create_small_plan, open_experiment
from tests.report.synthetic import write_results

PLANS = [
    create_small_plan("graph").resolve_defaults(),
    create_small_plan("graph", rewiring=LVN(2, 2)).resolve_defaults(),
]


@pytest.fixture(scope="module")
def definitions():
    return {name: Definition(name) for name in EXPERIMENTS}


@pytest.fixture(scope="module")
def trained_splits(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    for plan in PLANS:
        run_experiment(open_experiment(plan, directory))
    return read_results([directory])


def merge_and_write(record, candidates, plans=PLANS, name="table"):
    merged = record.merge_splits(name, plans, concat_results([record.read_all(), candidates]))
    record.write(name, merged.splits)
    return merged.added, merged.stale


@pytest.mark.slow
def test_docs_match_the_committed_results(definitions):
    assert Pages(commands.ROOT, definitions).find_outdated() == [], "Run: python -m scripts.reproduce docs"


def test_table_v_probes_the_networks_of_table_iii(definitions):
    def select_lvn_points(points):
        return [point | {"experiment": ""} for point in points if point["rewiring"] == "rewiring=lvn"]

    assert all(
        point in select_lvn_points(definitions["lvn_table3"].points)
        for point in select_lvn_points(definitions["lvn_table5"].points)
    )
    assert [definitions[f"lvn_table{number}"].size for number in (3, 4, 5)] == [(60, 3000), (48, 2400), (12, 600)]


@pytest.mark.slow
def test_search_definition_lists_the_trials_that_the_search_trains(tmp_path, monkeypatch):
    overrides = "dataset=karate rewiring=none,lvn search.budget=2 split.count=2 train.max_epochs=2 workers=1"
    definition = Definition("tuned", [*overrides.split(), "model=gcn", "logger=none", f"output_dir={tmp_path}"])
    monkeypatch.setattr(sys, "argv", ["lvngsl-train"])
    definition.train()
    splits = read_results([tmp_path / "results"])
    assert len(splits) == 8
    assert set(compute_identities(splits)) == set(map(compute_plan_identity, definition.compose_plans()))


def test_search_table_omits_splits_with_missing_trials(tmp_path):
    for lr, scores in (0.1, [70, 80, 10]), (0.01, [70, 80]):
        write_results(tmp_path, scores, "mutag", train__lr=lr)
    (table,) = blocks.build_tables(Definition("tuned", ["search.budget=2"]), read_results([tmp_path]))
    assert [table.rows[0][0].text, table.rows[0][1].text[:5]] == ["gcn", "75.00"]
    assert table.rows[1][1].text == "not run"


@given(st.lists(st.integers(0, 20), min_size=4, max_size=12))
def test_best_of_three_is_the_mean_over_all_triples(scores):
    expected = np.mean([max(triple) for triple in itertools.combinations(scores, 3)])
    assert best_of_three.compute_pseudo_values(np.array(scores, float)).mean() == pytest.approx(expected)


def test_best_of_three_interval_has_nominal_coverage():
    values = np.array([best_of_three.compute_pseudo_values(row) for row in np.random.default_rng(0).random((200, 30))])
    errors = (values.mean(1) - 3 / 4) / stats.sem(values, axis=1)
    assert 0.9 < np.mean(abs(errors) < stats.t.ppf(0.975, 29)) < 0.99


def test_merge_of_overlapping_parts_gives_the_same_file(tmp_path, trained_splits):
    whole, parts = Record(tmp_path / "whole"), Record(tmp_path / "parts")
    assert merge_and_write(whole, trained_splits) == (6, 0)
    assert [merge_and_write(parts, part) for part in (trained_splits[4:], trained_splits[1:5], trained_splits)] == [
        (2, 0),
        (3, 0),
        (1, 0),
    ]
    assert parts.get_path("table").read_text() == whole.get_path("table").read_text()
    assert whole.read("table")["test_acc"].tolist() == pytest.approx(trained_splits["test_acc"].tolist())


def test_merge_replaces_only_retryable_failures(tmp_path, trained_splits):
    record, killed = (
        Record(tmp_path),
        trained_splits[:1].assign(status="killed", val_acc=float("nan"), test_acc=float("nan")),
    )
    merge_and_write(record, killed)
    assert record.read("table")["status"].tolist() == ["killed"]
    for candidates in trained_splits[:1], killed, trained_splits[:1].assign(test_acc=1.0):
        merge_and_write(record, candidates)
    assert record.read("table")["test_acc"].tolist() == pytest.approx([trained_splits["test_acc"][0]])


def test_merge_drops_rows_of_other_versions_or_settings(tmp_path, trained_splits, monkeypatch):
    merge_and_write(record := Record(tmp_path), trained_splits)
    monkeypatch.setattr(LVN, "version", LVN.version + 1)
    assert merge_and_write(record, trained_splits) == (0, 3) and set(record.read("table")["rewiring"]) == {"none"}
    changed = dataclasses.replace(PLANS[0], train=Training(lr=0.5)).resolve_defaults()
    assert merge_and_write(record, trained_splits, [changed]) == (0, 3) and not record.get_path("table").exists()


def test_merge_with_different_dataset_digest_raises(tmp_path, trained_splits):
    merge_and_write(record := Record(tmp_path), trained_splits[:1])
    with pytest.raises(UserError, match="other data"):
        merge_and_write(record, trained_splits[1:].assign(**{"dataset.digest": "changed"}))


def test_merge_copies_identical_configurations_between_experiments(tmp_path, trained_splits):
    merge_and_write(record := Record(tmp_path), trained_splits)
    assert merge_and_write(record, trained_splits[:0], PLANS[1:], "other") == (3, 0)


def test_training_skips_splits_restored_from_csv(tmp_path, trained_splits):
    merge_and_write(record := Record(tmp_path / "docs"), trained_splits[trained_splits["split"] != 1])
    record.restore(PLANS, tmp_path / "clone")
    results = run_experiment(open_experiment(PLANS[1], tmp_path / "clone"))
    assert [bool(result.curves) for result in results] == [False, True, False]
    assert [result.test_acc for result in results] == pytest.approx(trained_splits["test_acc"][3:].tolist())
    assert merge_and_write(record, read_results([tmp_path / "clone"])) == (1, 0)


def test_plan_identity_distinguishes_unset_settings():
    plan = PLANS[0]
    assert len({compute_plan_identity(dataclasses.replace(plan, model=GCN(width))) for width in (None, 16, 64)}) == 3


def test_run_command_writes_report_without_changing_docs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(commands, "ROOT", tmp_path / "checkout")
    monkeypatch.setattr(sys, "argv", ["reproduce"])
    narrow = ["dataset=karate", "model=gcn", "rewiring=none,lvn", "split.count=2", "train.max_epochs=2", "workers=1"]
    commands.main(["run", "controlled", *narrow, f"output_dir={tmp_path}"])
    assert len(read_results([tmp_path / "controlled.csv"])) == len(list(find_results(tmp_path))) == 4
    assert "Difference from the baseline" in (tmp_path / "controlled.md").read_text()
    assert "gcn + lvn" in capsys.readouterr().out and not (tmp_path / "checkout").exists()


def test_pages_update_when_results_change(tmp_path, definitions):
    record, page = Record(tmp_path / RESULTS), tmp_path / "docs/reproduction.md"
    subset = {name: definitions[name] for name in ("vngsl_robustness", "tuned")}

    def commit_scores(scores):
        measured = {"attack.edges_added": 5, "attack.edges_removed": 0}
        write_results(
            tmp_path / "runs", scores, "cora", measured=measured, attack__name="local_add", attack__ratio=0.05
        )
        record.write("vngsl_robustness", read_results([tmp_path / "runs"]))

    commit_scores([70, 72])
    page.write_text("before\n<!-- generated: vngsl_robustness -->\nold\n<!-- end generated -->\nafter\n")
    (tmp_path / "README.md").write_text("no markers\n")
    assert Pages(tmp_path, subset).update() == ["docs/reproduction.md", FIGURE]
    text = page.read_text()
    assert text.startswith("before\n") and text.endswith("-->\nafter\n") and "old" not in text
    assert "71.00 ± 1.41" in text and "not run" in text and "(results/vngsl_robustness.svg)" in text
    assert Pages(tmp_path, subset).find_outdated() == []
    commit_scores([70, 74])
    assert Pages(tmp_path, subset).find_outdated() == ["docs/reproduction.md", FIGURE]
