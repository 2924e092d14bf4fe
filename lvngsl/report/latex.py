"""Format a table as LaTeX floats that compile with pdflatex. Names are escaped, so they stay text."""

import itertools
import math
import re
from collections.abc import Iterator

import numpy as np
from tabulate import LATEX_ESCAPE_RULES

from lvngsl.errors import UserError
from lvngsl.report.formats import list_notes, to_printable
from lvngsl.report.notes import INVALID_BASELINE, NOT_LEARNED, SIGNIFICANT
from lvngsl.report.tables import Entry, Table

_GREEK_COMMANDS = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho varsigma sigma tau "
    "upsilon phi chi psi omega"
)
_MARKS = {SIGNIFICANT: "*", NOT_LEARNED: r"\dagger", INVALID_BASELINE: r"\ddagger"}
_ESCAPES = str.maketrans(
    LATEX_ESCAPE_RULES
    | {"±": r"$\pm$", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {mark: f"${_MARKS[mark]}$" for mark in (NOT_LEARNED, INVALID_BASELINE)}
    | {chr(code): rf"$\{command}$" for code, command in enumerate(_GREEK_COMMANDS.split(), 0x3B1)}
)
_PAGE_LINES = 40
_BLOCK_CHARACTERS = 120
"""A wider table continues in another block of columns, as scaling it to the line width would make it illegible."""
_NUMBER = re.compile(r"[-+<]?\d|-$")


def format_latex(table: Table) -> str:
    """Return a float per page. It requires booktabs, and is scaled down to the line width if graphicx is loaded."""
    if not re.fullmatch(r"[\w:.+/-]*", table.label, re.ASCII):
        raise UserError(f"--label '{table.label}' may contain only ASCII letters, digits and the characters _:.+/-")
    blocks = [
        (columns, table.rows[start : start + _PAGE_LINES])
        for columns in _divide_columns(table)
        for start in range(0, max(len(table.rows), 1), _PAGE_LINES)
    ]
    pages = list(itertools.batched(blocks, max(1, _PAGE_LINES // (len(table.rows) + 3))))
    notes = list_notes(table)
    notes += ["The best score is bold."] * any(entry.rank == 1 for row in table.rows for entry in row)
    floats = []
    for index, page in enumerate(pages):
        caption = f"{table.title}, continued." if index else table.caption or f"{table.title}."
        lines = [r"\begin{table}[htbp]", r"\centering\small\providecommand{\resizebox}[3]{#3}"]
        lines.append(rf"\caption{{{_escape(caption)}}}" + rf"\label{{{table.label}}}" * bool(table.label and not index))
        for columns, rows in page:
            lines.append(r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%")
            lines += _format_tabular(table, columns, rows)
            lines[-1] += r"}\par"
        if notes:
            lines.append(rf"\smallskip\parbox{{\linewidth}}{{\footnotesize\raggedright {_escape(' '.join(notes))}}}")
        floats.append("\n".join([*lines, r"\end{table}", ""]))
    return "% Requires \\usepackage{booktabs,graphicx}.\n" + "\n".join(floats)


def _divide_columns(table: Table) -> Iterator[list[int]]:
    """Yield the column indices of blocks of about equal width. Each block repeats the label columns."""
    widths = [max(len(str(text)) for text in column) + 2 for column in zip(table.header, *table.rows, strict=True)]
    labels, values = range(table.label_count), range(table.label_count, len(widths))
    available_width = max(_BLOCK_CHARACTERS - sum(widths[: table.label_count]), _BLOCK_CHARACTERS // 2)
    block_count = math.ceil(sum(widths[table.label_count :]) / available_width) or 1
    for block in np.array_split(values, min(block_count, len(values)) or 1):
        yield [*labels, *block.tolist()]


def _format_tabular(table: Table, columns: list[int], rows: list[list[Entry]]) -> list[str]:
    is_numeric = [all(_NUMBER.match(row[index].text) for row in rows) for index in columns]
    is_numeric[: table.label_count] = [False] * table.label_count
    grid = [[_escape(table.header[index]) for index in columns]]
    grid += [
        [_format_entry(row[index], numeric) for index, numeric in zip(columns, is_numeric, strict=True)] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    header, *body = (" & ".join(map(str.ljust, row, widths)) + r" \\" for row in grid)
    alignment = "".join("r" if numeric else "l" for numeric in is_numeric)
    return [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _format_entry(entry: Entry, is_numeric: bool) -> str:
    text = re.sub(r"^-(?=\d)", "$-$", _escape(entry.text)) if is_numeric else _escape(entry.text)
    text = rf"\textbf{{{text}}}" if entry.rank == 1 else text
    if not entry.marks:
        return text
    marks = f"$^{{{''.join(_MARKS[mark] for mark in entry.marks)}}}$"
    return text + (rf"\rlap{{{marks}}}" if is_numeric else marks)  # \rlap keeps the digits of a column aligned


def _escape(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", to_printable(text).translate(_ESCAPES))
