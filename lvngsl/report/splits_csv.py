"""Write and read CSV files that may be opened and saved by a spreadsheet program."""

import csv
import re
from pathlib import Path

import pandas as pd

from lvngsl.errors import UserError
from lvngsl.report.settings import map_distinct
from lvngsl.spreadsheet import escape_formula, unescape_formula
from lvngsl.store.results import LABEL_GROUPS, OUTCOME_FIELDS

REQUIRED = [*LABEL_GROUPS, *OUTCOME_FIELDS]
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?%?")


def write_csv(frame: pd.DataFrame) -> str:
    texts = {key: map_distinct(frame[key].fillna(""), escape_formula) for key in frame.select_dtypes(exclude="number")}
    return frame.assign(**texts).rename(columns=escape_formula).to_csv(index=False, lineterminator="\n")


def read_csv(path: Path) -> pd.DataFrame:
    """Return every field as text, indexed by the path and line number of its row."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or pass a result directory.") from None
    start = next((i for i, line in enumerate(lines) if "test_acc" in line.lower()), 0)
    delimiter = max(",;\t|", key="".join(lines[start : start + 1]).count)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        header = [_normalize_column_name(name) for name in next(reader, [])]
        rows = {f"{path}, line {start + reader.line_num}": row for row in reader if "".join(row).strip()}
    except csv.Error as error:
        raise UserError(f"{path} is damaged at line {start + reader.line_num}: {error}.") from None

    if missing := [name for name in REQUIRED if name not in header]:
        raise UserError(f"{path} has no column {', '.join(missing)}. Write it with lvngsl-report --format splits.")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise UserError(f"{path} has two columns named {repeated[0]}. Remove one.")
    for location, row in rows.items():
        if len(row) < len(header) - header.count("") or "".join(row[len(header) :]).strip():
            raise UserError(f"{location} has {len(row)} fields, but the header has {len(header)}. Fix or remove it.")
    frame = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object).reindex(columns=range(len(header)))

    def parse_field(name: str, text: str) -> str:
        text = unescape_formula(text.strip())
        is_decimal = delimiter != "," and name not in LABEL_GROUPS and _DECIMAL_COMMA.fullmatch(text)
        return text.replace(",", ".") if is_decimal else text

    def parse_column(name: str) -> pd.Series:
        return map_distinct(frame[header.index(name)].fillna(""), lambda text: parse_field(name, text))

    return pd.DataFrame({name: parse_column(name) for name in header if name})


def _normalize_column_name(text: str) -> str:
    """Undo a spreadsheet's capitalisation. A name that starts in lower case is kept, as it may be a user's."""
    name = unescape_formula(text.strip())
    return name if name[:1].islower() else name.lower()
