import io

import pandas as pd
import pytest

import lvngsl
from lvngsl.data import RandomSplit
from lvngsl.errors import UserError
from lvngsl.metrics import METRICS, Metric
from lvngsl.report.build import build_report
from tests.report.synthetic import SIZES, read_cells, write_results


def test_report_with_macro_f1_shows_its_title_and_scores(tmp_path):
    training = lvngsl.Training(max_epochs=2)
    splits = lvngsl.run("karate", split=RandomSplit(3), train=training, output_dir=tmp_path, workers=1)
    text = build_report([tmp_path], metric="macro_f1")
    assert "Test macro F1 (%)" in text
    assert f"{splits['measured.test_macro_f1'].mean():.2f}" in text


@pytest.fixture
def write_errors(tmp_path, monkeypatch):
    """Register a lower-is-better metric without a unit, and return a function that writes results with it."""
    monkeypatch.setitem(METRICS, "mae", Metric("MAE", "", -1))

    def write_errors(val_error, test_error, accuracies=(50, 50), **settings):
        write_results(tmp_path, accuracies, measured=SIZES | {"val_mae": val_error, "test_mae": test_error}, **settings)

    return write_errors


def test_lower_is_better_metric_ranks_lowest_score_first(tmp_path, write_errors):
    for dataset in "mutag", "texas":
        write_errors(1, 300, [90, 90], dataset=dataset)
        write_errors(1, 200, [10, 10], dataset=dataset, model="gin")
    cells = read_cells(tmp_path, metric="mae", baseline="gcn")
    assert [cells[model, "mutag"]["place"] for model in ("gin", "gcn")] == ["1", "2"]
    assert [float(cells["gin", "mutag"][key]) for key in ("average_rank", "difference")] == [1, -100]
    text = build_report([tmp_path], "markdown", metric="mae", baseline="gcn")
    assert "### Test MAE\n" in text and "**200.0000 ± 0.0000** (1st)" in text and "(points)" not in text
    assert build_report([tmp_path], "splits", metric="mae") == build_report([tmp_path], "splits")


def test_lower_is_better_metric_selects_lowest_validation_score_of_successful_splits(tmp_path, write_errors):
    write_errors(3, 10, train__lr=0.1)
    write_errors(2, 20, train__lr=0.2)
    write_errors(0, 30, ["diverged", "diverged"], train__lr=0.3)
    assert float(read_cells(tmp_path, metric="mae", select=True)["gcn", "mutag"]["mean"]) == 20
    assert "Lower is better for MAE" in build_report([tmp_path], "markdown", metric="mae")


@pytest.fixture
def mixed_directory(tmp_path, write_errors):
    """GIN has the better ROC AUC on minesweeper and the better MAE on esol, whose results have no accuracy."""
    for model, auc, error in ("gcn", 70, 0.9), ("gin", 90, 0.5):
        measured = SIZES | {"val_roc_auc": 60, "test_roc_auc": [auc, auc + 2]}
        write_results(tmp_path, [80, 80], "minesweeper", model=model, measured=measured, train__metric="roc_auc")
        write_errors(1, [error, 2 * error], [None, None], dataset="esol", model=model, train__metric="mae")
    return tmp_path


def test_each_dataset_defaults_to_the_metric_that_selected_its_epochs(mixed_directory):
    cells = read_cells(mixed_directory, baseline="gcn")
    actual = {
        column: [cell[key] for key in ("metric", "mean", "place", "average_rank")]
        for (_, column), cell in cells.items()
    }
    assert actual == {"esol": ["mae", "0.75", "1", "1.0"], "minesweeper": ["roc_auc", "91.0", "1", "1.0"]}
    text = build_report([mixed_directory], baseline="gcn")
    assert all(part in text for part in ["esol, MAE", "minesweeper, ROC AUC (%)", "0.7500 ±", "91.00 ±", "-0.6000 ±"])
    assert "80.00" not in text and "esol, MAE" in build_report([mixed_directory], rows="dataset")
    assert read_cells(mixed_directory, metric="accuracy")["gin", "minesweeper"]["mean"] == "80.0"
    with pytest.raises(UserError, match=r"no measured\.test_macro_f1"):
        build_report([mixed_directory], metric="macro_f1")


def test_splits_format_has_score_columns_that_suffice_for_a_report(mixed_directory, tmp_path):
    splits = pd.read_csv(io.StringIO(build_report([mixed_directory], "splits")))
    assert splits.loc[0, ["metric", "val_score", "test_score"]].tolist() == ["mae", 1, 0.9]
    assert splits["test_acc"].isna().tolist() == [True] * 4 + [False] * 4
    splits.loc[:, :"test_score"].to_csv(path := tmp_path / "splits.csv", index=False)
    assert [cell["mean"] for cell in read_cells(path).values()] == ["1.35", "71.0", "0.75", "91.0"]


def test_undefined_scores_are_counted_and_keep_the_rank(tmp_path):
    for model, auc in ("gcn", 60), ("gin", 70):
        for lr in 0.1, 0.2:
            measured = SIZES | {"val_roc_auc": [None, 50, 50, 50], "test_roc_auc": [auc, None, auc + 2, 0]}
            write_results(tmp_path, [80, 80, 80, "undefined"], model=model, measured=measured, train__lr=lr)
    cell = read_cells(tmp_path, metric="roc_auc", select=True)["gin", "mutag"]
    assert [cell[key] for key in ("mean", "splits", "undefined", "failed", "place")] == ["71.0", "2", "2", "0", "1"]
    text = build_report([tmp_path], metric="roc_auc", select=True, baseline="gcn")
    assert "n=2, 2 undefined" in text and "nan" not in text
