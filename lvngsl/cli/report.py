"""``lvngsl-report``: prints tables and statistics from result files."""

import argparse
import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

from lvngsl.errors import UserError, exit_on_user_error
from lvngsl.metrics import METRICS

FORMATS = ("terminal", "markdown", "latex", "csv", "html", "splits")
TABLES = ("scores", "tests", "settings", "cost")
_EXAMPLES = """examples:
  lvngsl-report outputs --format markdown
  lvngsl-report --baseline gcn --where dataset=mutag,enzymes
  lvngsl-report --where dataset=cora --columns attack.ratio --spread std
  lvngsl-report --table scores --baseline gcn --format latex --label tab:scores > scores.tex
  lvngsl-report --columns model.depth --figure depth.pdf
  lvngsl-report --select --paper --format html > report.html"""


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="lvngsl-report",
        description="Compare the methods in stored results. Every format prints to standard output.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="result directories or splits CSV files (default: outputs)")
    add("--format", choices=FORMATS, default="terminal", help="csv has a row per cell, and splits a row per split")
    add("--baseline", metavar="METHOD", help="add paired tests against it: gcn, rewiring=none, gcn,train.lr=0.01")
    add("--select", action="store_true", help="after a search: one row per method, chosen per split on validation")
    add("--paper", action="store_true", help="add the published scores, and whether ours agree")
    add("--where", action="append", default=[], metavar="KEY=A,B", help="keep these results (or KEY!=A,B); repeatable")
    add("--rows", default="", metavar="KEYS", help="settings that start each row label")
    add("--columns", default="", metavar="KEYS", help="settings as columns: dataset (default), method, any other")
    add("--spread", choices=("ci95", "std"), default="ci95", help="the ±: 95%% interval (default) or deviation")
    add("--metric", choices=tuple(METRICS), help="the score to compare (default: each dataset's train.metric)")
    add("--table", choices=TABLES, help="print only this table, with printed names such as FoSR and MUTAG")
    add("--decimals", type=int, metavar="N", help="decimals of a score (default: 2 for percentages, otherwise 4)")
    add("--caption", metavar="TEXT", help="the caption of the first table, as plain text")
    add("--label", metavar="KEY", help="the LaTeX label of the first table")
    add("--names", type=Path, metavar="FILE", help="a YAML file of printed names, with lines like 'my_method: Ours'")
    add("--figure", type=Path, metavar="FILE", help="also plot the score against one or two settings: .pdf, .svg, .png")
    return parser.parse_intermixed_args(argv)


def main(argv: Sequence[str] | None = None) -> None:
    options = vars(parse_arguments(argv))
    from lvngsl.report.build import build_report  # after parsing, so that --help does not wait for pandas

    with exit_on_user_error():
        text = build_report(options.pop("paths") or [Path("outputs")], **options)
        _write_output(text)


def _write_output(text: str) -> None:
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    except OSError as error:
        with contextlib.suppress(OSError):
            sys.stdout.close()  # Otherwise Python flushes the buffer again at exit, and prints that error.
        if not isinstance(error, BrokenPipeError):  # which is raised when piped to `head`
            raise UserError(
                f"Cannot write the report: {error.strerror}. Free some space, or write it elsewhere."
            ) from None
