"""Read ``dataset.edges``, and convert its rows to arcs between node indices."""

import contextlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvngsl.data.cleaning import find_first_duplicate
from lvngsl.data.readers.adjacency import convert_edge_array, convert_matrix_table
from lvngsl.data.readers.columns import EXCEL_SUFFIXES, build_header_error, name_columns, open_table
from lvngsl.data.readers.edgelist import has_attribute_dictionaries, read_edgelist
from lvngsl.data.readers.graph_formats import read_graph_tables, read_named_arrays
from lvngsl.data.readers.named_arrays import find_edge_array
from lvngsl.data.readers.numeric import detect_decimal_mark, is_number, parse_numbers, require_finite
from lvngsl.data.readers.settings import ReaderSettings
from lvngsl.data.readers.streams import get_format_suffix
from lvngsl.data.readers.table import NodeIds, Table, find_first, normalize_name
from lvngsl.errors import UserError
from lvngsl.spreadsheet import escape_formula

_WHOLE_NUMBER = r"^((0|[1-9]\d*)(\.0+)?|\d(\.\d+)?[eE]\+\d+)$"  # 7, 7.0 or 7.0e+00, but not 07
_MAX_LOOKUP_SLOTS_PER_NODE = 16


def read_node_ids(settings: ReaderSettings, nodes: Table) -> NodeIds:
    texts = nodes.get_text(normalize_name(settings.get_column_name("id")))
    with contextlib.suppress(pa.ArrowInvalid):
        if (
            texts[0].as_py().removeprefix("-").isdecimal()
            and (numbers := texts.cast(pa.int64())).cast(pa.string()) == texts
        ):
            return NodeIds(texts, np.asarray(numbers))
    return NodeIds(texts, None)


def read_edge_table(settings: ReaderSettings, path: Path, node_ids: NodeIds) -> Table:
    """Read a table, a graph file or a matrix. ``node_ids`` distinguish a header from the first edge."""
    ids = node_ids.texts
    if tables := read_graph_tables(path, settings.encoding):
        return tables[1]
    if (arrays := read_named_arrays(path)) is not None:
        return convert_edge_array(str(path), find_edge_array(path, arrays), ids)
    if get_format_suffix(path) not in EXCEL_SUFFIXES and has_attribute_dictionaries(path):
        return read_edgelist(path, settings.encoding)

    columns = {role: getattr(settings, f"{role}_column") for role in ("source", "target", "weight")}
    endpoints = {role: columns[role] for role in ("source", "target")}
    positions = {role: column for role, column in columns.items() if isinstance(column, int)}
    if not positions and all(map(is_number, endpoints.values())):
        table = open_table(settings, path, "edges", [])
        if not table.has_header:
            hint = "Give positions without quotes, as dataset.source_column=0, or rename the columns in the header."
            raise UserError(f"{path}: a header of numbers cannot be distinguished from an edge. {hint}")
    else:
        if settings.graphs:  # Graph ids are text, so they must not be parsed as integers.
            node_ids = NodeIds(ids, None)
        table = open_table(settings, path, "edges", [] if positions else list(endpoints.values()), node_ids)
    if not table.has_header and not positions:
        if list(endpoints.values()) != list(endpoints):
            raise build_header_error(table, endpoints)
        if edges := convert_matrix_table(table, ids, settings.decimal):
            return edges
        first_row = table.get_first_row()
        are_nodes = [is_number(text) or node_ids.contains(text) for text in first_row]
        if len(first_row) == 2 and not any(are_nodes) and len(table.rows) > 1:
            table.select_rows(slice(1, None))
            table.has_header = True
            table.add_note(f"read '{first_row[0]}' as the source and '{first_row[1]}' as the target")
        elif len(first_row) < 2 or not any(are_nodes[:2]):
            raise build_header_error(table, endpoints)
        elif len(first_row) > 2 and settings.weight_column == "weight":
            table.add_note("if column 2 holds edge weights, set dataset.weight_column=2")
        positions = {"source": 0, "target": 1}
    elif not table.has_header:
        graph_position = settings.graph_column if isinstance(settings.graph_column, int) else None
        positions = {"source": 0, "target": 1} | positions
        if graph_position is not None and len(table.columns) > len(positions):
            positions |= {} if graph_position in positions.values() else {"graph": graph_position}
    name_columns(settings, table, positions)
    return table


def find_indices(table: Table, name: str, keys: pa.ChunkedArray, ids: pa.ChunkedArray, expected: str) -> np.ndarray:
    """Return the index in ``ids`` of each of ``keys``, which come from the column ``name``."""
    indices = _look_up_texts(keys, ids)
    _require_known(table, name, indices, expected)
    return indices


def require_unique(table: Table, keys: pa.ChunkedArray, name: str, hint: str = "") -> None:
    first_indices = np.asarray(pc.index_in(keys, keys))
    if (index := find_first(first_indices != np.arange(len(keys)))) is not None:
        value, other_row = table.get_text(name)[index].as_py(), f"{table.unit} {table.rows[first_indices[index]]}"
        raise table.build_row_error(index, f"{name} {value!r} is also in {other_row}. Remove or rename one{hint}.")


def read_arcs(
    settings: ReaderSettings, nodes: Table, edges: Table, ids: NodeIds, graph_of_node: np.ndarray
) -> np.ndarray:
    """Return the ``[2, rows]`` node indices of ``edges``."""
    id_column, graph_column = (normalize_name(settings.get_column_name(role)) for role in ("id", "graph"))
    endpoints = [
        edges.require_column(settings.get_column_name(role), f"{role}_column") for role in ("source", "target")
    ]
    ids_are_per_graph = settings.task == "graph" and graph_column in edges.columns

    def build_keys(table: Table, values: pa.ChunkedArray) -> pa.ChunkedArray:
        if has_whole_number_ids:
            with contextlib.suppress(pa.ArrowInvalid):
                values = _cast_to_integers(values).cast(pa.string())
        if not pc.all(pc.string_is_ascii(values)).as_py():  # An accented letter may be one code point or two.
            values = pc.utf8_normalize(values, "NFD")
        return pc.binary_join_element_wise(table.get_text(graph_column), values, "\0") if ids_are_per_graph else values

    numbers = None if ids_are_per_graph else ids.numbers
    arcs = None if numbers is None else _look_up_integers(numbers, [edges.columns[name] for name in endpoints])
    if arcs is None:
        hint = f". If ids restart in each graph, give {edges.file} a '{graph_column}' column"
        if settings.task == "node":
            hint = ". If these are several graphs, give their labels in dataset.graphs" * (
                graph_column in nodes.columns
            )
        has_whole_number_ids = pc.all(pc.match_substring_regex(ids.texts, _WHOLE_NUMBER)).as_py()
        node_keys = build_keys(nodes, ids.texts)
        require_unique(nodes, node_keys, id_column, "" if ids_are_per_graph else hint)
        chunks = [chunk for name in endpoints for chunk in build_keys(edges, edges.get_text(name)).chunks]
        arcs = _look_up_texts(pa.chunked_array(chunks, pa.string()), node_keys).reshape(2, -1)
    if arcs.min(initial=0) < 0:
        is_known = (arcs >= 0).all(axis=0)
        if settings.unknown_nodes == "error" or not is_known.any():
            expected = f"a node {'of that graph ' * ids_are_per_graph}in {nodes.file}"
            for name, indices in zip(endpoints, arcs, strict=True):
                _require_known(edges, name, indices, expected, ", or set dataset.unknown_nodes=drop")
        arcs = arcs[:, is_known]
        edges.select_rows(is_known)
        edges.add_note(f"dropped {np.count_nonzero(~is_known):,} edge(s) of nodes that are not in the node table")
    if settings.task == "graph" and (index := find_first(graph_of_node[arcs[0]] != graph_of_node[arcs[1]])) is not None:
        raise edges.build_row_error(index, "the edge joins two graphs. Remove it, or correct its nodes.")
    edges.note_unused_columns([*endpoints, settings.get_column_name("weight"), graph_column * ids_are_per_graph])
    return arcs


def read_weights(settings: ReaderSettings, edges: Table, arcs: np.ndarray, node_count: int) -> np.ndarray | None:
    if settings.weight_column is None or (settings.weight_column == "weight" and "weight" not in edges.columns):
        return None
    name = edges.require_column(settings.get_column_name("weight"), "weight_column")
    decimal, hint = settings.decimal or detect_decimal_mark(edges, [name]), ", or set dataset.weight_column=null"
    weights = require_finite(edges, name, parse_numbers(edges, name, decimal, bool(settings.decimal)), decimal, hint)
    if (index := find_first(weights <= 0)) is not None:
        raise edges.build_row_error(index, f"'{name}' is {weights[index]:g}, but must be positive. Remove it{hint}.")
    if (index := find_first_duplicate(arcs, node_count)) is not None:
        raise edges.build_row_error(index, f"the edge is listed twice, so its weight is ambiguous. Merge them{hint}.")
    return weights


def _require_known(table: Table, name: str, indices: np.ndarray, expected: str, alternative: str = "") -> None:
    if (index := find_first(indices < 0)) is not None:
        problem = f"{name} {table.get_text(name)[index].as_py()!r} is not {expected}."
        hint = f"Add it there, or remove this {table.unit} ({np.count_nonzero(indices < 0):,} like it){alternative}."
        raise table.build_row_error(index, f"{problem} {hint}")


def _look_up_texts(keys: pa.ChunkedArray, ids: pa.ChunkedArray) -> np.ndarray:
    """Return the index in ``ids`` of each of ``keys``, or -1."""
    found = pc.index_in(keys, ids)
    if found.null_count:  # keep_graph escapes the ids that a spreadsheet would run as formulas
        escaped_ids = pa.array(["\0".join(map(escape_formula, key.split("\0"))) for key in ids.to_pylist()])
        found = min(found, pc.index_in(keys, escaped_ids), key=lambda indices: indices.null_count)
    return np.asarray(found.fill_null(-1))


def _look_up_integers(numbers: np.ndarray, columns: list[pa.ChunkedArray]) -> np.ndarray | None:
    """Return the index in ``numbers`` of each value, or -1. Return None if ids repeat or a value is no integer.

    This is several times faster than hashing strings, and accepts 7.0 for 7, as ``numpy.savetxt`` writes it.
    """
    try:
        columns = list(map(_cast_to_integers, columns))
    except pa.ArrowException:
        return None
    is_consecutive = (np.diff(numbers) == 1).all()
    if any(column.null_count for column in columns) or not (is_consecutive or np.diff(np.sort(numbers)).all()):
        return None
    if numbers.min() < 0 or (high := int(numbers.max())) > _MAX_LOOKUP_SLOTS_PER_NODE * len(numbers):
        return np.stack([pc.index_in(column.cast(pa.int64()), pa.array(numbers)).fill_null(-1) for column in columns])
    lookup = np.full(high + 2, -1, np.int32)  # The last slot is for values out of range.
    lookup[numbers] = np.arange(len(numbers))
    arcs = np.empty((len(columns), len(columns[0])), np.int32)
    for indices, column in zip(arcs, columns, strict=True):
        for chunk in column.chunks:
            output, indices, values = indices[: len(chunk)], indices[len(chunk) :], np.asarray(chunk)
            if is_consecutive and len(values) and numbers[0] <= values.min() and values.max() <= high:
                np.subtract(values, int(numbers[0]), out=output, casting="unsafe")
            else:
                lookup.take(np.minimum(values.astype(np.uint64), high + 1).view(np.int64), out=output, mode="clip")
    return arcs


def _cast_to_integers(values: pa.ChunkedArray) -> pa.ChunkedArray:
    with contextlib.suppress(pa.ArrowInvalid):
        return values if values.type == pa.int32() else values.cast(pa.int64())
    numbers = (pc.utf8_trim_whitespace(values) if pa.types.is_string(values.type) else values).cast(pa.float64())
    if (pc.max(pc.abs(numbers)).as_py() or 0) >= 2**53:
        raise pa.ArrowInvalid("The values exceed the integers that float64 represents exactly.")
    return numbers.cast(pa.int64())
