"""Convert an adjacency matrix or an edge index, from a table or an array, to a table of edges."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from lvngsl.data.readers.arrays import convert_adjacency
from lvngsl.data.readers.numeric import is_number, parse_numbers, require_finite
from lvngsl.data.readers.table import Table
from lvngsl.errors import UserError


def convert_edge_array(file: str, array: Any, ids: pa.ChunkedArray) -> Table:
    """Convert a matrix with a row and a column per node, or a ``[2, m]`` or ``[m, 2]`` array of node ids."""
    shape, is_numeric = np.shape(array), getattr(array, "dtype", np.dtype(object)).kind in "biuf"
    if is_numeric and shape == (len(ids), len(ids)):
        ordered_ids = _order_ids(ids)
        return _build_edge_table(file, array, ordered_ids, ordered_ids)
    if is_numeric and len(shape) == 2 and 2 in shape and not sparse.issparse(array):
        columns = [pa.chunked_array([values]) for values in (array if shape[0] == 2 else array.T)]
        return Table.from_columns(file, ["source", "target"], columns, np.arange(len(columns[0])), "edge")
    expected = f"an adjacency matrix of the {len(ids):,} nodes, or an edge list with two rows or two columns"
    raise UserError(f"{file} holds an array of shape {shape}, but must hold real numbers: {expected}.")


def convert_matrix_table(table: Table, ids: pa.ChunkedArray, decimal: str | None) -> Table | None:
    """Return the edges of a headerless ``table`` that is an adjacency matrix, with or without ids, or else None."""
    node_count, names = len(ids), list(table.columns)
    header_count, index_count = len(table.rows) - node_count, len(names) - node_count
    if node_count < 3 or not {header_count, index_count} <= {0, 1}:
        return None
    first_row, first_column = table.get_first_row(), table.get_text(names[0], may_be_empty=True)
    row_ids = first_column[header_count:] if index_count else None
    column_ids = pa.chunked_array([first_row[index_count:]]) if header_count else None
    for given_ids in row_ids, column_ids:
        if given_ids is not None and len(given_ids.unique()) < node_count:
            return None
    diagonal = [
        str(table.columns[name][header_count + index].as_py()) for index, name in enumerate(names[index_count:])
    ]
    if node_count == 3 and not all(is_number(text) and not text.strip("0., ") for text in diagonal):
        return None  # It is as likely to be three weighted edges.
    if column_ids is not None and not pc.all(pc.is_in(column_ids, ids)).as_py():
        return None

    table.select_rows(slice(header_count, None))
    decimal, columns = decimal or ("," if table.separator == ";" else "."), []
    for name in names[index_count:]:
        is_empty = np.asarray(pc.equal(table.get_text(name, may_be_empty=True), ""))
        values = np.where(is_empty, 0, parse_numbers(table, name, decimal))
        columns.append(
            sparse.csr_array(require_finite(table, name, values, decimal, " in this adjacency matrix")[None])
        )
    default_ids = next((given for given in (row_ids, column_ids) if given is not None), None) or _order_ids(ids)
    edges = _build_edge_table(table.file, sparse.vstack(columns).T, row_ids or default_ids, column_ids or default_ids)
    edges.notes[:0] = table.notes
    return edges


def _order_ids(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the id of each matrix row: by value if the ids count from 0 or 1, and otherwise in the table's order."""
    for start in 0, 1:
        numbers = pa.chunked_array([np.arange(start, start + len(ids))]).cast(pa.string())
        if pc.all(pc.is_in(numbers, ids)).as_py():
            return numbers
    return ids


def _build_edge_table(file: str, matrix: Any, row_ids: pa.ChunkedArray, column_ids: pa.ChunkedArray) -> Table:
    (rows, columns), weights = convert_adjacency(matrix)
    values = {"source": row_ids.take(rows), "target": column_ids.take(columns)}
    values |= {} if weights is None else {"weight": pa.chunked_array([weights.astype(np.float64)])}
    table = Table(file, values, rows + 1, "matrix row")
    table.add_note("read as an adjacency matrix")
    return table
