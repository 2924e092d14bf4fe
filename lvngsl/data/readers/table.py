"""A table whose columns can be read as text, with errors that name the row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvngsl.data.readers.settings import Column
from lvngsl.errors import UserError, format_suggestion

RowLabels = np.ndarray | range
_MAX_NAMES_SHOWN = 8


def normalize_name(text: str) -> str:
    """Make column names match regardless of case and spacing."""
    return " ".join(text.split()).casefold()


def find_first(mask: pa.ChunkedArray | np.ndarray) -> int | None:
    mask = np.asarray(mask)
    return int(mask.argmax()) if mask.any() else None


def to_array(rows: RowLabels) -> np.ndarray:
    return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows


def format_names(names: Sequence[str]) -> str:
    hidden_count = len(names) - _MAX_NAMES_SHOWN
    return ", ".join(names[:_MAX_NAMES_SHOWN]) + f" and {hidden_count:,} more" * (hidden_count > 0)


class NodeIds(NamedTuple):
    texts: pa.ChunkedArray
    numbers: np.ndarray | None
    """The same ids as int64, if each is an integer in its plain spelling."""

    def contains(self, text: str) -> bool:
        return pc.index(self.texts, text).as_py() >= 0


@dataclass
class Table:
    file: str
    columns: dict[str, pa.ChunkedArray]
    rows: RowLabels
    """How errors refer to each row: its number in the file, or its id in a graph file."""
    unit: str = "row"
    separator: str = ","
    """The separator of a text file, which indicates whether its locale may write 1234 as 1.234."""
    has_header: bool = True
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_columns(
        cls, file: str, names: Sequence[str], columns: Sequence[pa.ChunkedArray], rows: RowLabels, unit: str = "row"
    ) -> Self:
        columns_by_name: dict[str, pa.ChunkedArray] = {}
        for number, (name, column) in enumerate(zip(map(normalize_name, names), columns, strict=True), 1):
            if name in columns_by_name:
                raise UserError(f"{file} has two columns named '{name}'. Rename or remove one.")
            if name and not name.startswith(("unnamed: ", "__index_level_")):
                columns_by_name[name] = column
            elif pc.any(pc.not_equal(column.cast(pa.string()), "")).as_py():
                columns_by_name[f"unnamed_{number}"] = column
        return cls(file, columns_by_name, rows, unit)

    @classmethod
    def from_headerless_columns(cls, file: str, columns: Sequence[pa.ChunkedArray], rows: RowLabels) -> Self:
        return cls(file, {f"column_{index}": column for index, column in enumerate(columns)}, rows, has_header=False)

    def add_note(self, text: str) -> None:
        self.notes.append(f"{Path(self.file).name}: {text}")

    def note_unused_columns(self, used: Iterable[str]) -> None:
        used_names = set(map(normalize_name, used))
        if unused := [name for name in self.columns if name not in used_names]:
            self.add_note(f"not using the column(s) {format_names(unused)}")

    def build_row_error(self, index: int, problem: str) -> UserError:
        return UserError(f"{self.file}, {self.unit} {self.rows[index]}: {problem}")

    def require_column(self, column: Column, setting: str) -> str:
        """Return the key of ``column``. An integer is a position, unless a column has that number as its name."""
        names, name = list(self.columns), normalize_name(str(column))
        if name in self.columns:
            return name
        if isinstance(column, int) and -len(names) <= column < len(names):
            return names[column]
        suggestion = f"It has {len(names)}." if isinstance(column, int) else format_suggestion(name, names[:20])
        raise UserError(f"{self.file} has no column {column!r}. Correct dataset.{setting}. {suggestion}")

    def get_text(self, name: str, may_be_empty: bool = False) -> pa.ChunkedArray:
        try:
            values = pc.utf8_trim_whitespace(self.columns[name].cast(pa.string())).fill_null("")
        except pa.ArrowException:
            problem = f"{self.file}: column '{name}' has the type {self.columns[name].type}."
            raise UserError(f"{problem} Give it one string or number per row.") from None
        if not may_be_empty and (index := find_first(pc.equal(values, ""))) is not None:
            raise self.build_row_error(index, f"'{name}' is empty. Fill it in, or remove the {self.unit}.")
        return values

    def get_first_row(self) -> list[str]:
        return [str(column[0].as_py()).strip() for column in self.columns.values()]

    def select_rows(self, selection: np.ndarray | slice) -> None:
        """Keep the rows of ``selection``, which is a slice or a Boolean mask."""
        self.rows = to_array(self.rows)[selection]
        for name, column in self.columns.items():
            self.columns[name] = column[selection] if isinstance(selection, slice) else column.filter(selection)
