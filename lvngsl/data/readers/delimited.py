"""Read delimited text, such as CSV or an edge list, detecting the separator and the header line."""

import codecs
import csv
import functools
import itertools
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lvngsl.data.readers.streams import read_bytes
from lvngsl.data.readers.table import NodeIds, RowLabels, Table, normalize_name, to_array
from lvngsl.errors import UserError

MAX_HEADER_LINES = 200
_SEPARATORS = "\t;|, "
_COMMENT_MARKS = ("#", "%", "```")
_COMMENT = r"^\s*[#%]($|[\s#%])"  # A hashtag or a URL-encoded id is no comment.
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n|\Z)")


def read_delimited(path: Path, header_names: Collection[str], encoding: str, node_ids: NodeIds | None = None) -> Table:
    """The first line with all of ``header_names`` is the header. Without such a line, the table has no header.

    Values are strings. An edge list is read with its ``node_ids``: if those are integers, so may its columns be,
    which is faster, and a first line that starts with a node such as ``#tag`` is no comment.
    """
    content = _convert_to_utf8(path, read_bytes(path), encoding)
    matches = list(itertools.islice(_LINE.finditer(content), MAX_HEADER_LINES))
    lines = [match[1].decode(errors="replace") for match in matches]
    if header := _find_header(lines, header_names):
        line_index, separator, names = header
    else:
        line_index, separator, names = _find_first_row(path, lines, node_ids)
    first_index = line_index + bool(header)
    start = matches[first_index].start() if first_index < len(matches) else matches[-1].end()
    body, has_quotes = memoryview(content)[start:] or memoryview(b"\n"), content.find(b'"', start) >= 0
    first_row = _split_line("".join(lines[first_index : first_index + 1]), separator)
    parse_integers = node_ids is not None and node_ids.numbers is not None
    integer_columns = [index for index, text in enumerate(first_row) if parse_integers and text.isdecimal()]
    parse_rows = functools.partial(_parse_rows, path, first_index, has_quotes, [] if has_quotes else integer_columns)

    try:
        data, rows, comment_count = parse_rows(body, separator, len(names))
    except UserError as error:
        if separator not in " \t":
            raise
        try:  # A single blank can enclose an empty value, so runs of blanks are tried second.
            names, separator = list(filter(None, names)), " "
            data, rows, comment_count = parse_rows(_collapse_blanks(body), " ", len(names))
        except UserError:
            raise error from None
    if header:
        table = Table.from_columns(str(path), names, data.columns, rows)
    else:
        columns = [column for name, column in zip(names, data.columns, strict=True) if name or not _is_blank(column)]
        table = Table.from_headerless_columns(str(path), columns, rows)
    table.separator = separator
    if has_quotes and len(data):
        _check_quotes(table, data, content)
    if skipped_count := sum(bool(line.strip(_SEPARATORS)) for line in lines[:line_index]) + comment_count:
        table.add_note(f"skipped {skipped_count:,} title or comment line(s)")
    return table


def _convert_to_utf8(path: Path, content: bytes, encoding: str) -> bytes:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    if encoding == "utf-8" and content.isascii() and b"\0" not in content[:100]:
        return content
    try:
        if "\0" in (text := content.decode(encoding))[:100]:
            raise UnicodeError("it contains NUL characters")
    except (UnicodeError, LookupError) as error:
        hint = "Save it as 'CSV UTF-8', or set dataset.encoding, for example to cp1252 or utf-16-le."
        raise UserError(f"{path} is not {encoding} text ({error}). {hint}") from None
    return text.removeprefix("\ufeff").encode()


def _split_line(line: str, separator: str) -> list[str]:
    try:
        if separator == " ":
            line = line.replace("\t", " ").strip()
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # A field exceeds the module's size limit.
        return line.split(separator)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(_COMMENT_MARKS)


def _find_header(lines: list[str], header_names: Collection[str]) -> tuple[int, str, list[str]] | None:
    """Return the header's line index, its separator and its column names. It may be a comment, as SNAP's is."""
    expected = set(map(normalize_name, header_names))
    candidates = [(index, line) for index, line in enumerate(lines) if expected]
    candidates += [(index, line.lstrip("#% \t")) for index, line in reversed(candidates) if _is_comment(line)]
    for (index, line), separator in itertools.product(candidates, _SEPARATORS):
        if not all(name.split()[0] in line.casefold() for name in expected if name):
            continue
        if expected <= set(map(normalize_name, names := _split_line(line, separator))):
            # A title such as "id and label of each node" is not a header: the next row has another field count.
            next_row = next((row for row in lines[index + 1 :] if row.strip() and not _is_comment(row)), line)
            field_counts = len(_split_line(next_row, separator)), len(next_row.split(separator))
            if len(names) in field_counts or not (separator == " " or _is_comment(lines[index])):
                return index, separator, names
    return None


def _find_first_row(path: Path, lines: list[str], node_ids: NodeIds | None) -> tuple[int, str, list[str]]:
    """Return the index, the separator and the fields of the first line that is neither blank nor a comment."""
    for index, line in enumerate(lines):  # noqa: B007
        first_field = re.split(f"[{_SEPARATORS}]", line.strip())[0]
        if line.strip(_SEPARATORS) and (not _is_comment(line) or (node_ids and node_ids.contains(first_field))):
            break
    else:
        raise UserError(f"{path} is empty, or starts with over {MAX_HEADER_LINES} comment lines. Export it again.")
    if re.match(r"\s*<(!|\?xml|html|graphml|gexf)", line, re.IGNORECASE):
        hint = "Download the raw file, not the page that shows it. A GraphML or GEXF file needs that suffix."
        raise UserError(f"{path} is an HTML or XML page, not a table. {hint}")
    if re.fullmatch(r"\s*\S+(\s+\S+)+\s*", line) and not re.search("[;|,]", line) and "\t" not in line.strip():
        return index, " ", _split_line(line, " ")
    separator = next((separator for separator in _SEPARATORS if len(_split_line(line, separator)) > 1), ",")
    if separator == "\t" and " " in line and all(len(field.split()) <= 1 for field in line.split("\t")):
        separator = " "
    return index, separator, _split_line(line, separator)


def _is_blank(column: pa.ChunkedArray) -> bool:
    return not pc.any(pc.not_equal(column.cast(pa.string()), "")).as_py()


def _collapse_blanks(body: memoryview) -> memoryview:
    """Replace each run of spaces and tabs outside quotes by one space, or by nothing at either end of a line."""
    codes = np.frombuffer(bytearray().join([b"\n", body, b"\n"]), np.uint8)
    is_blank = (codes == ord(" ")) | (codes == ord("\t"))
    if (is_quote := codes == ord('"')).any():
        is_blank &= ~np.logical_xor.accumulate(is_quote)
    np.putmask(codes, is_blank, ord(" "))
    if (is_repeat := is_blank & np.roll(is_blank, 1)).any():
        codes, is_blank = codes[~is_repeat], is_blank[~is_repeat]
    is_line_end = (codes == ord("\n")) | (codes == ord("\r"))
    return codes[~(is_blank & (np.roll(is_line_end, 1) | np.roll(is_line_end, -1)))][1:].data


def _parse_rows(
    path: Path,
    rows_above: int,
    has_quotes: bool,
    integer_columns: list[int],
    body: memoryview,
    separator: str,
    width: int,
) -> tuple[pa.Table, RowLabels, int]:
    """Return the fields, the row numbers as a spreadsheet shows them, and the count of comments."""
    skipped = []

    def skip_blank_or_comment(row: Any) -> str:
        skipped.append(row)
        return "error" if row.text.strip(f" \t\x1a{separator}") and not _is_comment(row.text) else "skip"

    names = list(map(str, range(width)))
    block_size = 1 << 24 if len(integer_columns) not in (2, 3) else 1 << 20  # Small blocks stay in the CPU cache.
    read_options = pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size)
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=has_quotes,
        ignore_empty_lines=False,
        invalid_row_handler=skip_blank_or_comment,
    )
    types = dict.fromkeys(names, pa.string()) | {str(index): pa.int32() for index in integer_columns}
    convert_options = pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False, null_values=[""])
    try:
        data = pyarrow.csv.read_csv(pa.BufferReader(body), read_options, parse_options, convert_options)
    except pa.ArrowInvalid as error:
        if integer_columns and "conversion error" in str(error):
            return _parse_rows(path, rows_above, has_quotes, [], body, separator, width)
        if not skipped or "columns, got" not in str(error):
            raise UserError(f"{path} cannot be parsed ({error}). Look for an unclosed quotation mark.") from None
        row = skipped[-1]
        raise UserError(
            f"{path}, row {rows_above + row.number}: {row.actual_columns} field(s), but the first row has {width}. "
            f"Correct or remove the row, close each quotation mark, and quote any value that contains {separator!r}."
        ) from None
    numbers: RowLabels = range(rows_above + 1, rows_above + len(data) + len(skipped) + 1)
    if skipped:
        numbers = np.delete(to_array(numbers), [row.number - 1 for row in skipped])
    comment_count = sum(_is_comment(row.text) for row in skipped)

    # Blank rows and comments sort before "&", which is much faster to test than a pattern.
    is_candidate = data[0].is_null() if 0 in integer_columns else pc.less(data[0], "&")
    if pc.any(is_candidate).as_py():
        indices = np.flatnonzero(is_candidate)
        candidates = [column.cast(pa.string()).fill_null("") for column in data.filter(is_candidate).columns]
        is_comment = np.asarray(pc.match_substring_regex(candidates[0], _COMMENT))
        is_blank = np.all([pc.equal(pc.utf8_trim_whitespace(column), "") for column in candidates], axis=0)
        is_kept = np.ones(len(data), bool)
        is_kept[indices[is_comment | is_blank]] = False
        data, numbers = data.filter(is_kept), to_array(numbers)[is_kept]
        comment_count += int(is_comment.sum())
    return data, numbers, comment_count


def _check_quotes(table: Table, data: pa.Table, content: bytes) -> None:
    """Raise if a quoted value has absorbed the following rows, and note the other values that span lines."""
    if re.search("[\r\n]", data.columns[-1][-1].as_py()) and not content.rstrip().endswith(b'"'):
        raise table.build_row_error(-1, "a quotation mark is never closed. Close or remove it.")
    multiline_count, separators_per_row = 0, data.num_columns - 1
    for column in data.columns:
        for index in np.flatnonzero(pc.or_(pc.match_substring(column, "\n"), pc.match_substring(column, "\r"))):
            counts = np.array([line.count(table.separator) for line in column[index].as_py().splitlines() if line])
            has_whole_rows = len(counts) > 1 and counts.sum() == (len(counts) - 1) * separators_per_row
            if has_whole_rows or 2 * np.count_nonzero(counts == separators_per_row) > len(counts):
                problem = f"a quotation mark encloses {len(counts) - 1:,} further line(s) that look like rows."
                raise table.build_row_error(int(index), f"{problem} Close or remove it, or remove the line breaks.")
            multiline_count += 1
    if multiline_count:
        table.add_note(f"{multiline_count:,} quoted value(s) contain a line break")
