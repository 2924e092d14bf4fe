import re
import shutil
import subprocess

import pytest

from lvngsl.errors import UserError
from lvngsl.report.build import build_report
from tests.report.synthetic import NOT_LEARNED, SIZES, write_results


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("outputs")
    write_results(directory, [60, 70, 65], measured=SIZES | {"parameter_count": 12345})
    write_results(directory, [80, 91, 85], rewiring="fosr", val=[9, 9, 1], rewiring__num_edges=10)
    write_results(directory, [70, 71, 86], rewiring="fosr", val=[1, 1, 9], rewiring__num_edges=40)
    write_results(directory, [60, 71, 62], rewiring="hub_clique")
    (directory / "names.yaml").write_text("hub_clique: 'Hub_1 & 5%'\nrewiring.num_edges: edges λ\n")
    return directory


def read_latex_rows(text):
    return [[field.strip() for field in line[:-2].split(" & ")] for line in text.splitlines() if line.endswith("\\\\")]


def test_score_table_has_printed_names_caption_label_and_marks(directory):
    options = {"caption": "A_b", "label": "tab:main_1", "names": directory / "names.yaml", "decimals": 1}
    text = build_report([directory], "latex", table="scores", baseline="gcn", select=True, **options)
    assert text.count(r"\begin{table}") == 1 and r"\caption{A\_b}\label{tab:main_1}" in text
    assert read_latex_rows(text) == [
        ["method", "MUTAG"],
        ["GCN", r"65.0 $\pm$ 12.4"],
        ["GCN + FoSR", r"\textbf{85.7 $\pm$ 13.7}\rlap{$^{*}$}"],
        [r"GCN + Hub\_1 \& 5\%", r"64.3 $\pm$ 14.6"],
    ]


def test_settings_table_shows_the_most_frequent_choice_and_the_values_tried(directory):
    text = build_report([directory], "latex", table="settings")
    assert read_latex_rows(text)[1:] == [["GCN + FoSR", r"rewiring.num\_edges", "10 (2/3)", "10, 40"]]
    assert "train.lr=0.001" in text


def test_cost_table_shows_recorded_parameter_counts(directory):
    header, baseline, other, *_ = read_latex_rows(build_report([directory], "latex", table="cost"))
    assert header[2:] == ["training (s)", "epoch (ms)", "parameters"]
    assert baseline[2:] == ["1.50", "150.00", "12,345"] and other[-1] == "-"


@pytest.mark.parametrize(("format", "expected"), [("markdown", r"### &lt;b&gt;\*"), ("html", "<h2>&lt;b&gt;*</h2>")])
def test_caption_is_escaped(directory, format, expected):
    assert expected in build_report([directory], format, table="scores", caption="<b>*")


def test_printed_name_is_not_applied_if_a_user_dataset_has_it(tmp_path):
    for dataset in "mutag", "MUTAG":
        write_results(tmp_path, [1], dataset)
    assert read_latex_rows(build_report([tmp_path], "latex", table="scores"))[0] == ["method", "MUTAG", "mutag"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "tests"}, "requires a baseline"),
        ({"table": "cost", "format": "csv"}, "has no --table"),
        ({"table": "cost", "paper": True}, "prints only one"),
        ({"decimals": -1}, "from 0 to 10"),
        ({"label": "a"}, "requires --format latex"),
        ({"label": "a}b", "format": "latex"}, "may contain only"),
    ],
)
def test_invalid_table_options_raise_user_error(directory, options, message):
    with pytest.raises(UserError, match=message):
        build_report([directory], **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "Cannot read"), ("a: b: c", "not valid YAML"), ("- a", "must map"), ("gcn + hub_clique: GCN", "distinct")],
)
def test_invalid_names_file_raises_user_error(directory, tmp_path, text, message):
    if text:
        (tmp_path / "names.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        build_report([directory], names=tmp_path / "names.yaml")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_and_fits_the_page(tmp_path):
    for index in range(12):
        for model in "gcn", "a_b & 5% #1 $x^2$ {~}\\", "[λ] (<é>)", "*":
            write_results(
                tmp_path, [index, 50, 70], f"data_{index}", model=model, measured=NOT_LEARNED, train__lr=index
            )
    for table in "scores", "tests", "settings", "cost":
        text = build_report([tmp_path], "latex", table=table, baseline="gcn", caption="5% & a_b", label=f"t:{table}")
        (tmp_path / f"{table}.tex").write_text(text)
    inputs = "".join(rf"\input{{{path.stem}}}\clearpage" for path in tmp_path.glob("*.tex"))
    document = rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{inputs}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document)
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0 and not re.search("Overfull|Float too large", process.stdout), process.stdout
