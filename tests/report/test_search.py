from lvngsl.report.build import build_report
from tests.report.synthetic import read_cells, read_row_labels, write_results


def test_selection_uses_each_splits_validation_score(tmp_path):
    write_results(tmp_path, [10, 90, 30, 40], val=[9, 1, 5, 1], train__lr=0.01)
    write_results(
        tmp_path, [90, 20, 90, "diverged"], val=[1, 2, 5, 9], train__lr=0.1
    )  # the tie must not see the test score
    write_results(tmp_path, [20, 20, 20, 20], model="gin")
    table = read_cells(tmp_path, select=True, baseline="gin")
    actual = [float(table["gcn", "mutag"][name]) for name in ("mean", "difference", "tried", "lowest", "failed_trials")]
    assert actual == [25, 5, 2, 42.5, 1]
    assert table["gin", "mutag"]["tried"] == "1"
    for select in (False, True):
        assert all(part in build_report([tmp_path], select=select) for part in ["25.00 ±", "66.67", "diverged"])


def test_selection_excludes_conditions_and_layout_keys(tmp_path):
    for seed in (0, 1):
        for depth in (2, 4):
            for lr in (0.1, 0.2):
                write_results(tmp_path, [10 * seed + depth + lr], val=[lr], seed=seed, model__depth=depth, train__lr=lr)
    assert read_row_labels(tmp_path, select=True) == ["gcn, seed=0", "gcn, seed=1"]
    table = read_cells(tmp_path, select=True, columns="model.depth")
    assert [(cell["mean"], cell["lowest"]) for cell in table.values()] == [(f"{n}.2", f"{n}.1") for n in (2, 4, 12, 14)]


def test_unfinished_search_reports_its_run_count(tmp_path):
    write_results(tmp_path, [1, 2, 3])
    write_results(tmp_path, [1], train__lr=0.1)
    assert "4 of 6" in build_report([tmp_path])
