import dataclasses

import pytest

from lvngsl.launch.summary import Summary
from lvngsl.models.base import Model
from lvngsl.report.build import build_report
from lvngsl.report.settings import BACKBONE
from tests.report.synthetic import SIZES, read_cells, write_results


def test_report_mean_and_spreads_match_hand_computation(tmp_path):
    write_results(tmp_path, [70, 80, 90])  # t(0.975, 2) = 4.3027, and 4.3027 * 10 / sqrt(3) = 24.84
    assert "80.00 ± 24.84" in (text := build_report([tmp_path])) and "95% interval (Student's t) over 3 splits" in text
    assert "80.00 ± 10.00" in (text := build_report([tmp_path], spread="std")) and "standard deviation" in text


def test_ranks_are_shared_by_tied_scores(tmp_path):
    for model, on_x, on_y in [("a", [0.1, 0.2], [3]), ("b", [0.3, 0], [2]), ("c", [0, 0], [4])]:
        write_results(tmp_path, on_x, "x", model=model)
        write_results(tmp_path, on_y, "y", model=model)
    write_results(tmp_path, [9], "only_a", model="a")
    table = read_cells(tmp_path)
    assert [table[model, "x"]["place"] for model in "abc"] == ["1", "1", "3"]
    assert [float(table[model, "x"]["average_rank"]) for model in "abc"] == [1.75, 2.25, 2]
    assert "average rank covers x, y only" in (text := build_report([tmp_path])) and "n=2" in text


@pytest.mark.parametrize("format", ["terminal", "markdown", "latex", "html"])
def test_report_shows_failures_notes_and_costs(tmp_path, format):
    write_results(tmp_path, [70, "diverged", 80], measured=SIZES | {"peak_memory_mb": 512, "note": "More labels."})
    write_results(tmp_path, ["timeout"] * 3, model="gin", train__lr=0.1)
    text = build_report([tmp_path], format, baseline="gcn", paper=True)
    for part in ["n=2, 1 failed", "diverged", "timeout", "3 of 3", "More labels.", "1.50", "512", "in train.lr"]:
        assert part in text


def test_report_with_only_failures_counts_them(tmp_path):
    write_results(tmp_path, ["diverged"])
    write_results(tmp_path, ["diverged"], model="gin")
    assert "1 failed" in build_report([tmp_path], "html", baseline="gcn", paper=True, select=True)


def test_report_notes_differences_only_in_comparable_settings(tmp_path):
    write_results(tmp_path, [70, 71], model="idgl", model__sparsity=0.1, model__width=16)
    write_results(tmp_path, [70, 71], model="prognn", model__sparsity=0.2, model__width=32, train__lr=0.1)
    write_results(tmp_path, [70, 71], model="gat", model__heads=1)
    write_results(tmp_path, [70, 71], model="gat", rewiring="fosr", model__heads=2)
    assert "also differ in model.heads, model.width, train.lr." in build_report([tmp_path])
    assert [f"model.{field.name}" for field in dataclasses.fields(Model)] == BACKBONE


@pytest.mark.parametrize(
    ("digests", "estimate", "note"),
    [
        ("abca", "80.00 ± 24.84", "± covers 3 distinct splits"),  # The means are 70, 80 and 90.
        ("aaaa", "77.50 ± 20.02", "± covers the seeds only"),
        (None, "77.50 ± 20.02", "do not record which runs repeat"),
    ],
)
def test_repeats_of_a_split_are_averaged_before_the_interval(tmp_path, digests, estimate, note):
    measured = {"split_digest": list(digests)} if digests else {}
    store = write_results(tmp_path, [60, 80, 90, 80], measured=measured, split__name="public", train__metric="accuracy")
    assert estimate in (text := build_report([tmp_path], "markdown")) and note in text
    assert estimate in str(Summary(list(store.load_many(range(4)).values())))


def test_ranks_use_shared_splits_and_exclude_cells_with_failures(tmp_path):
    write_results(tmp_path, [96, 70, 70])
    write_results(tmp_path, [80], model="gin")
    write_results(tmp_path, [99, "diverged", "diverged"], model="gat")
    assert {row: cell["place"] for (row, _), cell in read_cells(tmp_path).items()} == {
        "gat": "",
        "gcn": "1",
        "gin": "2",
    }
    assert "only the 1 split that all ranked methods have" in build_report([tmp_path])


def test_report_prints_notices_and_duplicate_share_of_each_dataset(tmp_path):
    notices = ["Dropped edge attributes.", "Added reverse arcs."]
    write_results(tmp_path, [1, 2], "chameleon", measured={"test_duplicate_share": [0.5, 0.54]}, notices=notices)
    write_results(tmp_path, [1, 2], "cora", measured={"test_duplicate_share": 0})
    text = build_report([tmp_path])
    assert "chameleon: Dropped edge attributes. Added reverse arcs." in text and "cora:" not in text
    assert "chameleon: 52% of the test items have a copy in the training set." in text
    (path := tmp_path / "splits.csv").write_text(build_report([tmp_path], "splits"))
    assert build_report([path]) == text
