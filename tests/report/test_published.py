import pandas as pd
import pytest

from lvngsl.report.build import build_report
from lvngsl.report.published import load_published_tables
from tests.report.synthetic import read_cells, write_results


def test_published_scores_reproduce_the_lvn_papers_average_ranks():
    (table,) = (table for table in load_published_tables()["accuracy"] if table["source"] == "LVN, Table IV")
    means = pd.DataFrame([[mean for mean, _ in row["scores"]] for row in table["rows"]])
    assert means.rank(ascending=False).mean(axis=1).round(2).tolist() == [5, 3, 4.83, 4.5, 4.5, 5.83, 3.17, 5.17]


def test_published_rows_have_all_scores_and_known_notes():
    data = load_published_tables()
    for table in data["accuracy"]:
        for row in table["rows"]:
            assert len(row["scores"]) == len(table["datasets"]) and set(row.get("notes", [])) <= set(data["notes"])


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ([74, 75, 76], "agrees"),
        ([77, 78, 79], "ours higher"),
        ([60, 61, 62], "ours lower"),
        ([71], "cannot tell"),
        ([70, 73], "cannot tell"),
        ([20, 23], "ours lower"),
    ],
)
def test_verdict_depends_on_interval_overlap(tmp_path, scores, verdict):
    write_results(tmp_path, scores)  # the paper has 71.4 ± 3.125, and our interval is ± 2.48
    assert read_cells(tmp_path, paper=True)["gcn", "mutag"]["verdict"] == verdict


def test_published_score_is_matched_by_protocol(tmp_path):
    write_results(tmp_path, [80, 81, 82], "cora", split__name="public")
    write_results(tmp_path, [80, 81, 82], "cora", split__train=0.6, split__val=0.2)
    write_results(tmp_path, [80, 81, 82], "chameleon", split__name="public")
    write_results(tmp_path, [80, 81, 82], "collab", "borf")
    for published in (False, True):
        write_results(tmp_path, [80, 81, 82], "mutag", "lvn", rewiring__published=published)
    actual = {(cell["paper_mean"], cell["our_spread"][:4]) for cell in read_cells(tmp_path, paper=True).values()}
    assert actual == {
        ("81.36", "1.0"),
        ("87.59", "2.48"),
        ("82.333", "2.48"),
        ("82.67", "2.48"),
        ("", "2.48"),
        ("", ""),
    }
    assert (
        "highest test accuracy of three splits" in (text := build_report([tmp_path], paper=True))
        and "out of memory" in text
    )


def test_control_configuration_matches_no_published_score(tmp_path):
    for reweight, score in (True, 84), (False, 70):
        write_results(tmp_path, [score] * 2, "cora", model="vngsl", split__name="public", model__reweight=reweight)
    write_results(tmp_path, [60] * 2, "cora", split__name="public", model__normalization="mean")
    actual = {cell["mean"]: cell["paper_mean"] for cell in read_cells(tmp_path, paper=True).values()}
    assert actual == {"84.0": "84.68", "70.0": "", "60.0": ""}
