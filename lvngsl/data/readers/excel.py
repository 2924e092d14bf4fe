import io
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from lvngsl.data.readers.delimited import MAX_HEADER_LINES
from lvngsl.data.readers.streams import read_bytes, translate_parser_errors
from lvngsl.data.readers.table import Table, normalize_name
from lvngsl.errors import UserError


def read_excel(path: Path, header_names: Collection[str], sheet_name: str) -> Table:
    """Read the sheet ``sheet_name``, or else the sheet with all of ``header_names`` in a row, or else the only one."""
    with translate_parser_errors(path, "an Excel workbook"):
        sheets = pd.read_excel(io.BytesIO(read_bytes(path)), None, header=None, dtype=str, na_filter=False)
    sheets = {name: sheet[(sheet != "").any(axis=1)] for name, sheet in sheets.items() if sheet.size}
    sheets = {name: sheet for name, sheet in sheets.items() if normalize_name(name) == sheet_name} or sheets
    header_indices = {name: _find_header(sheet, header_names) for name, sheet in sheets.items()}
    if len(names := [name for name in sheets if header_indices[name] is not None] or list(sheets)) != 1:
        raise UserError(f"{path} has {len(names)} sheets that may hold the {sheet_name}. Name one '{sheet_name}'.")
    sheet, header_index = sheets[names[0]].fillna("#N/A"), header_indices[names[0]]  # pandas reads errors as NaN.
    body = sheet if header_index is None else sheet.iloc[header_index + 1 :]
    columns, rows = [pa.chunked_array([body[key].tolist()], pa.string()) for key in body], np.array(body.index + 1)
    if header_index is None:
        return Table.from_headerless_columns(str(path), columns, rows)
    table = Table.from_columns(str(path), sheet.iloc[header_index].tolist(), columns, rows)
    if header_index:
        table.add_note(f"skipped {header_index} row(s) above the header")
    return table


def _find_header(sheet: pd.DataFrame, header_names: Collection[str]) -> int | None:
    expected, rows = set(map(normalize_name, header_names)), sheet.head(MAX_HEADER_LINES).fillna("").to_numpy()
    return next((index for index, row in enumerate(rows) if expected and expected <= {*map(normalize_name, row)}), None)
