import pandas as pd
import pytest

from lvngsl.errors import UserError
from lvngsl.report.cells import Cells
from lvngsl.report.labels import Layout
from lvngsl.report.load import read_results
from scripts.reproduce import coverage
from tests.report.synthetic import write_results


def load_cells(directory):
    return Cells.from_frame(read_results([directory]), Layout())


def get_row_texts(table):
    return [[entry.text for entry in row] for row in table.rows]


def test_paper_table_shows_our_score_above_published_score(tmp_path):
    write_results(tmp_path, [74, 75, 76])  # the paper has 71.4 ± 3.125, and our interval is ± 2.48
    write_results(tmp_path, [60, 61, 62, "diverged"], "proteins")
    write_results(tmp_path, [50, 51, 52], "mutag", "random")
    extra_rows = {"Random": {"rewiring": "random", "dataset": ["mutag", "collab"]}}
    table = coverage.build_paper_table("LVN, Table III", load_cells(tmp_path), extra_rows)
    ours, published, *_, control = (dict(zip(table.header, line, strict=True)) for line in get_row_texts(table))
    assert (ours["mutag"], published["mutag"], published["from"]) == ("75.00 ± 2.48 (3)", "71.40 ± 3.12", "paper")
    assert (ours["proteins"], ours["collab"]) == ("61.00 ± 2.48 (3, 1 failed) ▼", "not run")
    assert (control["mutag"], control["collab"], control["enzymes"]) == ("51.00 ± 2.48 (3)", "not run", "-")
    assert "60 cells, agrees: 1; not run: 58; ours lower: 1." in table.notes[2]


def test_paper_table_raises_if_two_configurations_match_a_cell(tmp_path):
    for lr in 0.1, 0.01:
        write_results(tmp_path, [74, 75], train__lr=lr)
    with pytest.raises(UserError, match="Several configurations"):
        coverage.build_paper_table("LVN, Table III", load_cells(tmp_path), {})


def test_planned_table_marks_missing_cells_as_not_run(tmp_path):
    write_results(tmp_path, [70], "mutag")
    write_results(tmp_path, [60], "texas")
    planned = [("mutag", "none"), ("texas", "none"), ("cora", "none"), ("mutag", "laser")]
    planned = pd.DataFrame(planned, columns=["dataset", "rewiring"]).assign(model="gcn", attack="none")
    table = coverage.build_planned_table(planned, Layout(), load_cells(tmp_path), "ci95")
    assert get_row_texts(table) == [["gcn", "70.00", "60.00"], ["gcn + laser", "not run", "-"]]
    assert table.notes[-1] == "Not run: cora."
