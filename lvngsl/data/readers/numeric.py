"""Read a table's columns as numbers or as vectors of numbers."""

import contextlib
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvngsl.data.readers.table import Table, find_first, to_array

_NUMBER = r"^[+-]?(\d+{mark}?\d*|{mark}\d+)([eE][+-]?\d+)?$"
_MAY_BE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED_NUMBER = re.compile(r"[+-]?(\d+,\d+([eE][+-]?\d+)?|[1-9]\d{0,2}([., ]\d{3})+([.,]\d+)?)")
_VECTOR_SEPARATOR = r"[\s,;|]+"
_SAMPLE_SIZE = 100


def is_number(text: str) -> bool:
    return re.match(_NUMBER.format(mark="[.,]"), text) is not None


def detect_decimal_mark(table: Table, names: Iterable[str]) -> str:
    """Return the decimal mark of the columns ``names``. Raise if all values are ambiguous, as 1,234 is."""
    texts = {name: table.columns[name] for name in names if pa.types.is_string(table.columns[name].type)}
    for mark in "," if table.separator == "," else ",.":
        ambiguity_error = None
        for name, values in texts.items():
            if any(_proves_decimal_mark(text or "", mark) for text in values[:_SAMPLE_SIZE].to_pylist()):
                return mark
            if not pc.any(has_mark := pc.match_substring(values, mark)).as_py():
                continue
            values = table.get_text(name, may_be_empty=True)
            is_valid = np.asarray(_match_numbers(values, mark))
            has_mark = np.asarray(has_mark.fill_null(False)) & is_valid
            if (has_mark & ~np.asarray(pc.match_substring_regex(values, _MAY_BE_THOUSANDS))).any():
                return mark
            # Programs print three decimals in every row, whereas a thousands mark is absent below 1000.
            is_fixed_point = mark == "." and table.separator != ";" and (has_mark == is_valid).all()
            if not ambiguity_error and not is_fixed_point and (index := find_first(has_mark)) is not None:
                ambiguity_error = table.build_row_error(
                    index,
                    f"'{name}' is {values[index]}, where '{mark}' may mark decimals or thousands. Set "
                    f"\"dataset.decimal='{mark}'\" if decimals, or \"dataset.decimal='{_get_other_mark(mark)}'\" "
                    "if thousands.",
                )
        if ambiguity_error:
            raise ambiguity_error
    return "."


def parse_numbers(table: Table, name: str, decimal: str, is_decimal_given: bool = False) -> np.ndarray:
    """Return the column ``name`` as float64, with NaN for each value that is no number. True and false are 1 and 0."""
    column = table.columns[name]
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        if decimal == "." and pa.types.is_string(column.type):
            with contextlib.suppress(pa.ArrowInvalid):  # The usual case needs no pattern matching.
                return np.asarray(column.cast(pa.float64()).fill_null(np.nan))
        text = table.get_text(name, may_be_empty=True)
        if not pc.all(_match_numbers(text, decimal)).as_py():
            text = _remove_thousands_marks(pc.replace_substring(text, "−", "-"), decimal, is_decimal_given)
            booleans = pc.index_in(pc.ascii_lower(text), pa.array(["false", "true"])).cast(pa.string())
            text = pc.if_else(_match_numbers(text, decimal), text, booleans)
        column = text if decimal == "." else pc.replace_substring(text, ",", ".")
    return np.asarray(column.cast(pa.float64(), safe=False).fill_null(np.nan))


def require_finite(table: Table, name: str, values: np.ndarray, decimal: str, hint: str) -> np.ndarray:
    """Return ``values``, the parsed column ``name``, as float32. Raise on the first one that is not finite."""
    if (index := find_first(~(np.abs(values) <= np.finfo(np.float32).max))) is not None:
        text = table.get_text(name, may_be_empty=True)[index].as_py()
        found, expected = f"'{text[:40]}'" if text else "empty", f"a finite number, such as 1234{decimal}5"
        raise table.build_row_error(index, f"'{name}' is {found}, but must be {expected}. Correct it{hint}.")
    return values.astype(np.float32)


def is_vector_column(table: Table, name: str) -> bool:
    """Return whether the column holds lists, or text such as ``[1, 2]`` or ``0.5 1.5`` that is not one number."""
    column = table.columns[name]
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return hasattr(column.type, "value_field")
    if is_number(first := (column[0].as_py() or "").strip()) or not first:
        return False
    sample = [(text or "").strip() for text in column[:_SAMPLE_SIZE].to_pylist()]
    has_numbers = all(map(is_number, re.split(_VECTOR_SEPARATOR, first.strip("[]() \n"))))
    has_vectors = any(re.search(r"[\s,;|\[]", text) and not _GROUPED_NUMBER.fullmatch(text) for text in sample)
    return has_numbers and has_vectors


def parse_vectors(table: Table, name: str) -> np.ndarray:
    """Return the column ``name`` as a float32 matrix with a row per vector."""
    lists = table.columns[name]
    if is_text := not hasattr(lists.type, "value_field"):
        text = pc.utf8_trim(table.get_text(name), "[]() \n")
        lists = pc.split_pattern(pc.replace_substring_regex(text, _VECTOR_SEPARATOR, " "), " ")
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    if (index := find_first(lengths != lengths[0])) is not None:
        problem = f"'{name}' has {lengths[index]} value(s), but {table.unit} {table.rows[0]} has {lengths[0]}."
        raise table.build_row_error(index, f"{problem} Give all vectors one length, or list it in dataset.ignore.")
    elements = Table(
        table.file, {name: pc.list_flatten(lists)}, np.repeat(to_array(table.rows), lengths[0]), table.unit
    )
    hint = ", or list the column in dataset.ignore" + ". NumPy's str() abbreviates long vectors" * is_text
    return require_finite(elements, name, parse_numbers(elements, name, "."), ".", hint).reshape(len(lengths), -1)


def _proves_decimal_mark(text: str, mark: str) -> bool:
    return mark in text and is_number(text) and not re.match(_MAY_BE_THOUSANDS, text)


def _get_other_mark(mark: str) -> str:
    return "." if mark == "," else ","


def _remove_thousands_marks(text: pa.ChunkedArray, decimal: str, is_decimal_given: bool) -> pa.ChunkedArray:
    """Remove the marks from 1 234, 1'234, 1,234.5 and 1,234,567, and from 1,234 only if ``is_decimal_given``."""
    other_mark = _get_other_mark(decimal)
    marks = f"[{other_mark} '\u2019\u00a0\u202f]"
    is_grouped = pc.match_substring_regex(text, rf"^[+-]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{decimal}]\d+)?$")
    if not is_decimal_given:
        is_grouped = pc.and_not(is_grouped, pc.match_substring_regex(text, _MAY_BE_THOUSANDS))
    return pc.if_else(is_grouped, pc.replace_substring_regex(text, marks, ""), text)


def _match_numbers(values: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(values, _NUMBER.format(mark=f"[{mark}]"))
