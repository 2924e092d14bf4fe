"""Open the tables of ``dataset.nodes`` and ``dataset.graphs``, and name the columns of a table without a header."""

from collections.abc import Mapping
from pathlib import Path

from lvngsl.data.readers.delimited import read_delimited
from lvngsl.data.readers.numeric import is_number
from lvngsl.data.readers.parquet import read_parquet
from lvngsl.data.readers.settings import COLUMN_ROLES, Column, ReaderSettings
from lvngsl.data.readers.streams import get_format_suffix
from lvngsl.data.readers.table import NodeIds, Table, normalize_name
from lvngsl.errors import UserError

EXCEL_SUFFIXES = (".xlsx", ".xlsm")
_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".gpickle")


def reject_pickle(path: Path) -> None:
    if get_format_suffix(path) in _PICKLE_SUFFIXES:
        hint = "Load it yourself and pass the graphs to lvngsl.run, or save its arrays with numpy.savez."
        raise UserError(f"{path} is a pickle. Pickles are never loaded, because they can run code. {hint}")


def open_table(
    settings: ReaderSettings, path: Path, kind: str, header_names: list[str], node_ids: NodeIds | None = None
) -> Table:
    """Read the table of ``kind`` (nodes, edges or graphs). It has a header if a row has all of ``header_names``."""
    reject_pickle(path)
    if (suffix := get_format_suffix(path)) in (".parquet", ".pq"):
        table = read_parquet(path)
    elif suffix in EXCEL_SUFFIXES:
        from lvngsl.data.readers.excel import read_excel  # imports pandas

        table = read_excel(path, header_names, kind)
    elif suffix in (".xls", ".ods", ".numbers"):
        raise UserError(f"{path} has the unsupported format {suffix}. Save it as .xlsx or as CSV.")
    else:
        table = read_delimited(path, header_names, settings.encoding, node_ids)
    if not len(table.rows):
        raise UserError(f"{path} has a header but no rows. Export it again.")
    return table


def read_item_table(settings: ReaderSettings, path: Path, kind: str) -> Table:
    """Read the table of ``kind``, which is nodes or graphs."""
    has_labels = kind == "graphs" or settings.graphs is None
    key_role, other_role = ("graph" if kind == "graphs" else "id"), ("label" if has_labels else "graph")
    columns = {role: getattr(settings, f"{role}_column") for role in (key_role, other_role, *["split"] * has_labels)}
    if kind == "graphs" and isinstance(columns["graph"], int):  # That position refers to the node table.
        columns["graph"] = "graph"
    positions = {role: column for role, column in columns.items() if isinstance(column, int)}
    names = [columns[key_role], *(settings.label_columns if has_labels else [columns["graph"]])]
    has_positions = bool(positions) or any(isinstance(name, int) for name in names)
    table = open_table(settings, path, kind, [] if has_positions else names)
    if not table.has_header and not has_positions:
        first_row = table.get_first_row()
        if len(first_row) != 2 or not all(map(is_number, first_row)):
            raise build_header_error(table, {role: columns[role] for role in (key_role, other_role)})
    if not table.has_header:
        defaults = {key_role: int(positions.get(other_role) == 0), other_role: -1}
        positions = {
            role: index for role, index in defaults.items() if not isinstance(columns[role], tuple)
        } | positions
    name_columns(settings, table, positions)
    for role in key_role, other_role:
        if not isinstance(columns[role], tuple):
            table.require_column(settings.get_column_name(role), f"{role}_column")
    return table


def build_header_error(table: Table, columns: Mapping[str, Column | tuple[Column, ...]]) -> UserError:
    """Return the error for a table in which no row has the names ``columns``, which are keyed by role."""
    first_row, (first_role, second_role) = table.get_first_row(), columns
    first_setting, second_setting = f"dataset.{first_role}_column", f"dataset.{second_role}_column"
    second_position = 1 if first_role == "source" else -1
    return UserError(
        f"{table.file} has no header with the columns {' and '.join(map(str, columns.values()))}; its first row is "
        f"{', '.join(first_row)[:120]!r}. Name your columns in {first_setting} and {second_setting}. If it has no "
        f"header, give their positions, such as {first_setting}=0 {second_setting}={second_position}."
    )


def name_columns(settings: ReaderSettings, table: Table, positions: Mapping[str, int]) -> None:
    """Rename the column at each of ``positions`` to the name that ``settings`` uses for its role."""
    if not positions:
        return
    keys = {role: table.require_column(position, f"{role}_column") for role, position in positions.items()}
    if len(set(keys.values())) < len(keys):
        described = ", ".join(f"dataset.{role}_column={position}" for role, position in positions.items())
        raise UserError(f"{table.file} has {len(table.columns)} column(s), and {described} use one twice. Change one.")
    if not table.has_header:
        for role, key in keys.items():
            if normalize_name(str(table.columns[key][0].as_py())) == role in COLUMN_ROLES:
                raise table.build_row_error(0, "this is a header. Give the columns by name, not by position.")
        described = ", ".join(f"{key.replace('_', ' ')} is the {role}" for role, key in keys.items())
        table.add_note(f"no header; {described}")
    new_names = {key: normalize_name(settings.get_column_name(role)) for role, key in keys.items()}
    table.columns = {
        new_names.get(key, key): column
        for key, column in table.columns.items()
        if key in new_names or key not in new_names.values()
    }
