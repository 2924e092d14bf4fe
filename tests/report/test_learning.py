import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

from lvngsl.launch.summary import Summary
from lvngsl.metrics import METRICS, Metric
from lvngsl.report.build import build_report
from lvngsl.report.learning import CHECK_COLUMNS, has_learned_nothing
from tests.report.synthetic import NOT_LEARNED, read_cells, write_results


@pytest.mark.parametrize(
    ("selected_gain", "median_gain", "expected"),
    [
        (0, 0, True),
        (8, 1, True),  # The best epoch is above the constant by chance.
        (8, 6, False),  # The gain is small, but most epochs have it.
        (20, -3, False),  # The model learned, and later overfitted.
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_check_allows_for_noise_in_both_directions(monkeypatch, sign, selected_gain, median_gain, expected):
    monkeypatch.setitem(METRICS, "custom", Metric("custom", "", sign))
    values = np.array([[50 + sign * selected_gain], [50], [50 - sign * 4], [50], [50 + sign * median_gain], [5]], float)
    assert (
        has_learned_nothing("custom", dict(zip(["measured.val_custom", *CHECK_COLUMNS], values, strict=True)))
        is expected
    )


@pytest.mark.parametrize(("split_count", "expected"), [(1, True), (50, False)])
def test_accuracy_gain_that_many_splits_share_is_not_chance(split_count, expected):
    values = np.tile([[82.0], [68], [68], [60], [70], [8]], split_count)
    assert has_learned_nothing("accuracy", dict(zip(["val_acc", *CHECK_COLUMNS], values, strict=True))) is expected


@pytest.mark.parametrize("class_count", [2, 5])
@pytest.mark.parametrize("is_constant", [True, False])
def test_results_of_release_0_1_are_flagged_only_if_they_predict_one_class(tmp_path, class_count, is_constant):
    labels = np.random.default_rng(0).integers(class_count, size=(3, 100))
    predictions = np.where(np.arange(100) < (0 if is_constant else 30), labels, 1)
    pairs = list(zip(labels, predictions, strict=True))
    measured = {"val_macro_f1": [100 * f1_score(*pair, average="macro") for pair in pairs]}
    write_results(tmp_path, [50] * 3, val=[100 * accuracy_score(*pair) for pair in pairs], measured=measured)
    assert read_cells(tmp_path)["gcn", "mutag"]["learned_nothing"] == str(is_constant)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("outputs")
    write_results(directory, [48, 50, 49], measured=NOT_LEARNED, train__metric="accuracy")
    write_results(directory, [78, 81, 80], rewiring="lvn", val=[80] * 3, measured=NOT_LEARNED, train__metric="accuracy")
    return directory


@pytest.mark.parametrize(
    ("table", "format"), [("scores", "latex"), ("tests", "html"), ("settings", "markdown"), ("cost", "terminal")]
)
def test_every_table_names_a_method_that_learned_nothing(directory, table, format):
    text = build_report([directory], format, table=table, baseline="gcn")
    assert "learned nothing" in text.lower()
    assert ("The baseline learned nothing" in text) == (table in ("scores", "tests"))


def test_gain_over_a_baseline_that_learned_nothing_has_no_significance_mark(directory):
    text, cells = build_report([directory], baseline="gcn"), read_cells(directory, baseline="gcn")
    assert float(cells["gcn + lvn", "mutag"]["p_holm"]) < 0.05 and "*" not in text
    assert "49.00 ± 2.48 †" in text and "(1st) ‡" in text and "(2nd)" not in text
    flags = [(cell["learned_nothing"], cell["baseline_learned_nothing"]) for cell in cells.values()]
    assert flags == [("True", ""), ("False", "True")]


def test_selection_among_trials_that_learned_nothing_is_flagged(tmp_path):
    write_results(tmp_path, [50, 50], val=[65, 45], measured=NOT_LEARNED, train__lr=0.1)
    write_results(tmp_path, [50, 50], val=[45, 65], measured=NOT_LEARNED, train__lr=0.2)
    assert read_cells(tmp_path, select=True)["gcn", "mutag"]["learned_nothing"] == "True"


def test_training_summary_names_the_constant_score(tmp_path):
    store = write_results(tmp_path, [50], measured=NOT_LEARNED, train__metric="accuracy")
    assert "learned nothing" in (text := str(Summary([store.load(0)]))) and "scores 47.00" in text
