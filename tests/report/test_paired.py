import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lvngsl.errors import UserError
from lvngsl.report.build import build_report
from lvngsl.report.paired import apply_holm_correction, run_t_test
from tests.report.synthetic import read_cells, write_results

BASE, BETTER = [60, 70, 80], [61, 72, 83]


def read_lvn_cell(directory, **options):
    return read_cells(directory, **{"baseline": "gcn"} | options)["gcn + lvn", "mutag"]


@pytest.mark.parametrize(
    ("protocol", "ratio"),
    [
        ({"measured": {"train_size": 50, "val_size": 10, "test_size": 40}}, 2 / 3),
        ({"measured": {}}, 1 / 9),
        ({"measured": {}, "split__name": "kfold", "split__folds": 5, "split__train": None}, 1 / 4),
        ({"split__name": "public"}, 0),
    ],
)
def test_corrected_t_test_matches_hand_computation(tmp_path, protocol, ratio):
    """The differences have mean 2 and variance 1. With two degrees of freedom, p = 1 - t / sqrt(2 + t^2)."""
    write_results(tmp_path, BASE, **protocol)
    write_results(tmp_path, BETTER, rewiring="lvn", **protocol)
    error, cell = (1 / 3 + ratio) ** 0.5, read_lvn_cell(tmp_path)
    t = 2 / error
    actual = [float(cell[name]) for name in ("difference", "difference_ci95", "p")]
    assert actual == pytest.approx([2, 4.302653 * error, 1 - t / (2 + t**2) ** 0.5], abs=1e-5)
    assert ("Nadeau and Bengio" if ratio else "that graph or split only") in build_report([tmp_path], baseline="gcn")


def test_t_test_without_correction_matches_scipy():
    a, b = np.random.default_rng(0).normal(size=(2, 5, 12))
    assert run_t_test(pd.DataFrame(a - b), 0)["p"].tolist() == pytest.approx(stats.ttest_rel(a, b, axis=1).pvalue)


def test_t_test_on_constant_differences_is_not_significant():
    p = run_t_test(pd.DataFrame([[0, 0, 0], [5, 5, 5], [5, np.nan, np.nan]]), 0.1)["p"]
    assert p[0] == 1 and p[1:].isna().all()


def test_holm_correction_matches_hand_computation():
    adjusted = apply_holm_correction(pd.Series([0.04, 0.01, np.nan, 0.03, 0.6, 0.7]))
    assert adjusted.tolist() == pytest.approx([0.12, 0.05, np.nan, 0.12, 1, 1], nan_ok=True)


def test_holm_correction_applies_within_each_dataset(tmp_path):
    for dataset, rewirings in {"mutag": ["lvn", "fosr"], "texas": ["lvn"]}.items():
        write_results(tmp_path, BASE, dataset)
        for rewiring in rewirings:
            write_results(tmp_path, BETTER, dataset, rewiring)
    table = read_cells(tmp_path, baseline="gcn")
    assert [float(cell["p_holm"]) / float(cell["p"]) for cell in table.values() if cell["p"]] == [2, 2, 1]


@pytest.mark.parametrize("test_count", [20, 40])
def test_corrected_t_test_controls_false_positives_on_overlapping_splits(test_count):
    """Two nearest-mean classifiers, each on its own equally useful features, over 30 splits of 200 items."""
    rng, labels, differences = np.random.default_rng(0), np.resize([-1, 1], 200), []
    for _ in range(600):
        features = rng.normal(size=(2, 200, 20)) + 0.15 * labels[:, None]
        order = rng.random((30, 200)).argsort(axis=1)
        is_test, is_train = order < test_count, order >= 2 * test_count  # a validation set as large as the test set
        directions = (is_train * labels) @ features
        is_correct = np.sign(directions @ features.mT) == labels
        first, second = 100 * (is_correct & is_test).sum(axis=2) / test_count
        differences.append(first - second)
    corrected, plain = (
        run_t_test(pd.DataFrame(differences), ratio)["p"] for ratio in (test_count / (200 - test_count), 0)
    )
    assert (corrected < 0.05).mean() < 0.065 and (plain < 0.05).mean() > 0.25


def test_pairs_include_only_splits_that_both_methods_finished(tmp_path):
    write_results(tmp_path, [10, "diverged", 30, 40, 50])
    write_results(tmp_path, [11, 99, 33, "diverged"], rewiring="lvn")
    assert [float(read_lvn_cell(tmp_path)[name]) for name in ("pairs", "difference")] == [2, 2]


@pytest.mark.parametrize("change", [{"seed": 1}, {"dataset__digest": "other"}, {"split__train": 0.7}])
def test_results_on_different_splits_are_not_paired(tmp_path, change):
    write_results(tmp_path, BASE)
    write_results(tmp_path, BETTER, rewiring="lvn", **change)
    assert "no shared splits" in build_report([tmp_path], baseline="gcn")
    assert {cell["p"] for cell in read_cells(tmp_path, baseline="gcn").values()} == {""}


def test_each_row_is_compared_with_the_nearest_baseline(tmp_path):
    for model in ("gcn", "gin"):
        for rewiring in ("none", "lvn"):
            write_results(tmp_path, BASE, model=model, rewiring=rewiring)
            write_results(tmp_path, BASE, model=model, rewiring=rewiring, attack__name="prbcd")

    def read_baselines(option):
        return {
            row: cell["baseline"]
            for (row, _), cell in read_cells(tmp_path, baseline=option).items()
            if cell["baseline"]
        }

    assert all(row.replace(" + lvn", "") == baseline for row, baseline in read_baselines("rewiring=none").items())
    assert read_baselines("attack=none")["gin + lvn, attack=prbcd"] == "gin + lvn"
    assert read_baselines("gcn + lvn")["gin"] == "gcn + lvn"


def test_ambiguous_baseline_raises(tmp_path):
    write_results(tmp_path, BETTER, rewiring="lvn")
    write_results(tmp_path, BASE, train__lr=0.1)
    write_results(tmp_path, BETTER, train__lr=0.2)
    for option, message in [("gcn", "train.lr=0.1"), ("gcnn", "Did you mean 'gcn'"), ("model=gcn", "every result")]:
        with pytest.raises(UserError, match=message):
            read_lvn_cell(tmp_path, baseline=option)
    assert float(read_lvn_cell(tmp_path, baseline="gcn,train.lr=0.1")["difference"]) == 2


@pytest.mark.parametrize("key", ["attack.ratio", "model.depth"])
def test_baseline_is_never_taken_from_another_column(tmp_path, key):
    write_results(tmp_path, BASE, **{key: 1})
    for value in 1, 2:
        write_results(tmp_path, BETTER, rewiring="lvn", **{key: value})
    cells = read_cells(tmp_path, baseline="gcn", columns=key)
    assert [cells["mutag, gcn + lvn", f"{key}={value}"]["difference"] for value in (1, 2)] == ["2.0", ""]
    assert "no baseline" in build_report([tmp_path], baseline="gcn", columns=key)
    named = read_cells(tmp_path, baseline=f"gcn,{key}=1", columns=key)["mutag, gcn + lvn", f"{key}=2"]
    assert named["baseline"] == f"mutag, gcn ({key}=1)"


@pytest.mark.parametrize(
    ("baseline_digests", "digests", "difference"), [("abc", "abc", "2.0"), ("abc", "xyz", ""), ("abc", None, "2.0")]
)
def test_pairing_ignores_feature_scaling_but_not_other_splits(tmp_path, baseline_digests, digests, difference):
    write_results(tmp_path, BASE, measured={"split_digest": list(baseline_digests)}, dataset__scale_rows=True)
    measured = {"split_digest": list(digests)} if digests else {}
    write_results(tmp_path, BETTER, model="prognn", measured=measured, dataset__scale_rows=False, dataset__digest="raw")
    assert read_cells(tmp_path, baseline="gcn")["prognn, dataset.scale_rows=false", "mutag"]["difference"] == difference
