"""Compare the intervals, paired tests and ranks of random result sets with a plain SciPy computation."""

import io
import itertools
import math
import tempfile
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from lvngsl.metrics import METRICS, Metric
from lvngsl.report.build import build_report

MODELS, TEST_RATIO = ["gcn", "gin", "gat"], 10 / 90
DATASETS = st.tuples(st.sampled_from(["accuracy", "mae"]), st.sampled_from([None, 1, 2, 3]))
"""A metric, and the number of given splits, which is None for random splits."""
RESULT_SETS = st.lists(DATASETS, min_size=2, max_size=3), st.sampled_from([0, 0.1, 0.3]), st.integers(0, 2**32)


def draw_results(datasets, gap_rate, seed):
    """Return the scores by (dataset, attack, model) and split. None is a failed split. Scores often tie."""
    rng, results = np.random.default_rng(seed), {}
    for key in itertools.product(range(len(datasets)), ["none", "prbcd"], MODELS):
        splits = [split for split in range(6) if rng.random() >= gap_rate]
        if splits and (rng.random() >= gap_rate or key[:2] == (0, "none")):
            results[key] = {split: None if rng.random() < gap_rate / 3 else int(rng.integers(6)) for split in splits}
    return {(0, "none", model): {0: 1} for model in MODELS} | results


def run_report(datasets, results):
    rows = []
    for (dataset, attack, model), scores in results.items():
        metric, given_count = datasets[dataset]
        for split, score in scores.items():
            row = {"dataset": f"d{dataset}", "rewiring": "none", "model": model, "attack": attack, "split": split}
            row |= {"status": "diverged" if score is None else "ok", "best_epoch": 1, "epochs": 1, "seconds": 1}
            row |= {"val_acc": None, "test_acc": None, "metric": metric, "val_score": score, "test_score": score}
            row |= {"split.name": "public" if given_count else "random", "split.train": 0.8, "split.val": 0.1}
            rows.append(row | {"measured.split_digest": f"d{dataset}-{split % (given_count or 99)}"})
    with tempfile.TemporaryDirectory() as directory, mock.patch.dict(METRICS, mae=Metric("MAE", "", -1)):
        pd.DataFrame(rows).to_csv(path := Path(directory, "splits.csv"), index=False)
        report = pd.read_csv(io.StringIO(build_report([path], "csv", baseline="gcn")))
    return {(int(row.dataset[1:]), row.attack, row.model): row for row in report.itertuples()}


def average_repeats(scores, given_count):
    repeats = defaultdict(list)
    for split, score in scores.items():
        repeats[split % (given_count or 99)].append(score)
    return [np.mean(values) for values in repeats.values()] if len(repeats) > 1 else list(scores.values())


def compute_expected_test(differences, test_ratio):
    """Return the mean, the interval's half-width and p."""
    count, mean = len(differences), np.mean(differences) if differences else math.nan
    if count < 2 or np.ptp(differences) < 1e-9:
        return mean, math.nan, 1 if count > 1 and abs(mean) < 1e-9 else math.nan
    test, inflation = stats.ttest_1samp(differences, 0), math.sqrt(1 + count * test_ratio)
    half_width = (test.confidence_interval().high - mean) * inflation
    return mean, half_width, 2 * stats.t.sf(abs(test.statistic) / inflation, count - 1)


def assert_close(actual, expected):
    assert list(actual) == pytest.approx(list(expected), abs=1e-5, nan_ok=True)


def check_report(datasets, gap_rate, seed):
    results = draw_results(datasets, gap_rate, seed)
    cells, p_values = run_report(datasets, results), defaultdict(dict)
    finished = {key: {k: score for k, score in scores.items() if score is not None} for key, scores in results.items()}
    assert cells.keys() == results.keys()
    for key, cell in cells.items():
        (dataset, attack, model), scores, (_, given_count) = key, finished[key], datasets[key[0]]
        values = average_repeats(scores, given_count)
        half_width = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if len(values) > 1 else math.nan
        expected = [np.mean(values) if values else math.nan, half_width, len(results[key]) - len(scores)]
        assert_close([cell.mean, cell.ci95, cell.failed], expected)

        baseline = finished.get((dataset, attack, "gcn"), {}) if model != "gcn" else {}
        differences = average_repeats({k: scores[k] - baseline[k] for k in scores.keys() & baseline}, given_count)
        expected = compute_expected_test(differences, 0 if given_count else TEST_RATIO)
        assert_close([cell.difference, cell.difference_ci95, cell.p], expected)
        if not math.isnan(expected[2]):
            p_values[dataset][key] = expected[2]

    for family in p_values.values():
        ordered = sorted(family.values())
        for key, p in family.items():
            adjusted = max((len(ordered) - index) * other for index, other in enumerate(ordered) if other <= p)
            assert_close([cells[key].p_holm], [min(adjusted, 1)])
    for attack in "none", "prbcd":
        check_ranks(datasets, {key: value for key, value in results.items() if key[1] == attack}, cells)


def check_ranks(datasets, results, cells):
    losses = pd.DataFrame(index=MODELS, columns=range(len(datasets)), dtype=float)
    for dataset, (metric, given_count) in enumerate(datasets):
        ranked = {key: scores for key, scores in results.items() if key[0] == dataset and None not in scores.values()}
        shared = [split for split in range(6) if all(split in scores for scores in ranked.values())]
        for key, scores in ranked.items() if shared else ():
            mean = np.mean(average_repeats({split: scores[split] for split in shared}, given_count))
            losses.loc[key[2], dataset] = round(mean if metric == "mae" else -mean, 9)
    ranks = losses.apply(stats.rankdata, method="min", nan_policy="omit")
    ranks.loc[:, losses.count() < 2] = math.nan
    assert_close([cells[key].place for key in results], [ranks.loc[key[2], key[0]] for key in results])
    if losses.notna().all(axis=None):
        average_ranks = losses.apply(stats.rankdata).mean(axis=1)
        assert_close([cells[key].average_rank for key in results], [average_ranks[key[2]] for key in results])


@settings(max_examples=4, deadline=None, derandomize=True, database=None)
@given(*RESULT_SETS)
def test_report_matches_scipy_on_random_result_sets(datasets, gap_rate, seed):
    check_report(datasets, gap_rate, seed)


@pytest.mark.slow
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(*RESULT_SETS)
def test_report_matches_scipy_on_many_random_result_sets(datasets, gap_rate, seed):
    check_report(datasets, gap_rate, seed)
