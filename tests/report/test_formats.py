import base64
import csv
import io
import re
from xml.etree import ElementTree

import pytest

from lvngsl.report.build import build_report
from tests.report.synthetic import write_results

NAMES = ["=1+1", "_a_&b_c|", "<script>x</script>", "[$\\frac$]\n\x1b"]


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("outputs")
    for i, name in enumerate(NAMES):
        for dataset in ("@d", "<i>"):
            write_results(output_directory, [50 + i, 60 + 2 * i], dataset, model=name, measured={"note": "<u> & 5%"})
    return output_directory


def test_terminal_format_removes_control_characters(output_directory):
    text = build_report([output_directory])
    assert all(name in text for name in NAMES[:3]) and "\x1b" not in text and "(1st)" in text


def test_markdown_format_escapes_names(output_directory):
    text = build_report([output_directory], "markdown")
    assert r"\_a\_&amp;b_c\|" in text and "&lt;script&gt;" in text and "<" not in text and "** (1st)" in text
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in text.splitlines()[2:8]} == {5}


def test_latex_format_escapes_names(output_directory):
    text = build_report([output_directory], "latex")
    for part in [r"\_a\_\&b\_c\textbar{}", r"\ensuremath{<}script", r"{[}\$\textbackslash{}frac\${]}", r"\& 5\%"]:
        assert part in text
    assert text.count(r"\toprule") == text.count(r"\bottomrule") == 2 and r"\hline" not in text
    assert text.isascii() and text.count("{") == text.count("}")


def test_latex_format_splits_long_tables(tmp_path):
    for i in range(45):
        write_results(tmp_path, [i], model=f"m{i}")
    text = build_report([tmp_path], "latex")
    assert text.count("continued") == 2 and all(text.count(f"\nm{i} ") == 2 for i in range(45))


@pytest.mark.parametrize("format", ["csv", "splits"])
def test_csv_formats_escape_formulas(output_directory, format):
    fields = [
        field
        for row in csv.reader(io.StringIO(build_report([output_directory], format, baseline="=1+1")))
        for field in row
    ]
    assert "'=1+1" in fields and "'@d" in fields and not any(field.startswith(("=", "@", "+")) for field in fields)


def test_html_format_has_no_scripts_or_external_links(output_directory):
    page = build_report([output_directory], "html", baseline="=1+1")
    assert "&lt;script&gt;" in page and not re.search("<script|<i>|<u>|http", re.sub(r'base64,[^"]*', "", page))
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    figures = [ElementTree.fromstring(base64.b64decode(svg)) for svg in re.findall(r'base64,([^"]*)', page)]
    assert len(figures) == 3 and "Friedman" in page
    assert not any(element.tag.endswith("script") for figure in figures for element in figure.iter())
