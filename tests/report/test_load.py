import csv
import io
import shutil

import pytest

from lvngsl.errors import UserError
from lvngsl.report.build import build_report
from lvngsl.report.splits_csv import REQUIRED
from tests.report.synthetic import SIZES, read_cells, write_results

OPTIONS = {"baseline": "gcn", "paper": True}


@pytest.fixture
def directory(tmp_path):
    directory = tmp_path / "outputs"
    for dataset in ("mutag", "007"):
        write_results(directory, [200 / 3, 70, 800 / 11], dataset)
        for lr in (1e-5, 0.01):
            measured = SIZES | {"note": "Uses, in part, more labels.", "peak_memory_mb": 312.5}
            write_results(
                directory,
                [80, "diverged", 75 + lr],
                dataset,
                "=own",
                measured=measured,
                train__lr=lr,
                rewiring__k=[1, 2],
            )
    return directory


def read_split_rows(directory):
    return list(csv.reader(io.StringIO(build_report([directory], "splits"))))


def save_csv(path, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def test_splits_format_has_a_row_per_split_with_exact_scores(directory):
    header, *rows = read_split_rows(directory)
    assert header[:11] == REQUIRED and "train.lr" in header and len(rows) == 18
    assert rows[0][:11] == ["007", "none", "gcn", "none", "0", "ok", "50.0", repr(200 / 3), "3", "10", "1.5"]
    assert rows[4][4:9] == ["1", "diverged", "", "", ""]


@pytest.mark.parametrize("format", ["markdown", "csv", "splits"])
def test_splits_csv_gives_same_report_as_directory(directory, tmp_path, format):
    header, *rows = read_split_rows(directory)
    path = save_csv(tmp_path / "splits.csv", [header, *reversed(rows)])
    assert build_report([path], format, **OPTIONS) == build_report([directory], format, **OPTIONS)


def test_spreadsheet_round_trip_preserves_report(directory, tmp_path):
    def reformat_value(text):
        try:
            return f"{float(text):.10G}".replace(".", ",")
        except ValueError:
            return text.upper() if text in ("true", "ok", "random") else text

    header, *rows = read_split_rows(directory)
    body = [[row[0], *map(reformat_value, row[1:]), ""] for row in rows]
    path = save_csv(
        tmp_path / "s.csv",
        [["Results"], [], [*map(str.title, header), ""], *body, ["", ""]],
        "utf-8-sig",
        delimiter=";",
    )
    assert build_report([path], **OPTIONS) == build_report([directory], **OPTIONS)


def test_csv_with_only_required_columns_gives_same_scores(directory, tmp_path):
    rows = read_split_rows(directory)
    lr = rows[0].index("train.lr")
    path = save_csv(tmp_path / "splits.csv", [[*row[:11], row[lr]] for row in rows])
    minimal, complete = read_cells(path, baseline="gcn"), read_cells(directory, baseline="gcn")
    for name in ("mean", "ci95", "failed", "place", "average_rank", "difference"):
        assert {key: cell[name] for key, cell in minimal.items()} == {key: cell[name] for key, cell in complete.items()}
    assert "assuming random 60/20/20" in build_report([path], baseline="gcn").replace("\n", " ")


def test_duplicate_splits_count_once_and_conflicts_raise(directory, tmp_path):
    copy = shutil.copytree(directory, tmp_path / "copy")
    assert build_report([directory, copy, save_csv(tmp_path / "s.csv", read_split_rows(directory))]) == build_report(
        [directory]
    )
    write_results(copy, [1])
    with pytest.raises(UserError, match=r"split_000\.json and .*copy.*different outcomes"):
        build_report([directory, copy])


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:-20],
        lambda text: text.replace('"dataset.name"', '"other"'),
        lambda text: text.replace('"test_acc":70', '"test_acc":null'),
        lambda text: text.replace('"test_acc":70', '"test_acc":"high"'),
    ],
)
def test_damaged_result_error_names_the_file(tmp_path, damage):
    file = write_results(tmp_path, [60, 70]).get_path(1)
    file.write_text(damage(file.read_text()))
    with pytest.raises(UserError, match=r"split_001\.json"):
        build_report([tmp_path])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mutag,none,gcn,none,1,ok,50", "line 3 has 7 fields"),
        ("mutag,none,gcn,none,1,ok,50,70,5,3,10,1", "line 3 has 12 fields"),
        ("mutag,none,gcn,none,1,ok,50,170,3,10,1", "line 3: test_acc is '170'"),
        ("mutag,none,gcn,none,1.5,ok,50,70,3,10,1", "line 3: split is '1.5'"),
        (",none,gcn,none,1,ok,50,70,3,10,1", "line 3: dataset is empty"),
        ('"mutag,none,gcn,none,1,ok,50,70,3,10,1', "damaged at line 3"),
        ("mutag,none,gcn,none,0,ok,50,71,3,10,1", "line 2 and .*line 3 hold the same split"),
    ],
)
def test_damaged_csv_error_names_the_line(tmp_path, line, message):
    (path := tmp_path / "s.csv").write_text(f"{','.join(REQUIRED)}\nmutag,none,gcn,none,0,ok,50,70,3,10,1\n{line}\n")
    with pytest.raises(UserError, match=message):
        build_report([path])


def test_path_without_results_raises(tmp_path):
    for path, message in [
        (tmp_path, "holds no results"),
        (tmp_path / "absent", "Cannot read"),
        (save_csv(tmp_path / "header.csv", [REQUIRED]), "holds no results"),
        (save_csv(tmp_path / "other.csv", [REQUIRED[1:]]), "no column dataset"),
        (save_csv(tmp_path / "wide.csv", [REQUIRED], "utf-16"), "not UTF-8"),
    ]:
        with pytest.raises(UserError, match=message):
            build_report([path])
