"""Format tables for the terminal, Markdown and HTML. Names are escaped, so they are never interpreted as markup."""

import html
import re
import textwrap
from collections.abc import Callable

from tabulate import tabulate

from lvngsl.report.tables import Entry, Table

# An underscore inside a word is plain text already.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*|~$\[\]]|(?<![^\W_])_|_(?![^\W_])")


def format_for_terminal(table: Table) -> str:
    grid = _format_grid(table, "simple", str, ["{}", "{} (1st)", "{} (2nd)", "{} (3rd)"])
    notes = (textwrap.fill(to_printable(note), 120, break_on_hyphens=False) for note in list_notes(table))
    return "\n".join([_get_heading(table), "", grid, *notes, ""])


def format_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return html.escape(_MARKDOWN_SYNTAX.sub(r"\\\g<0>", text), quote=False)

    grid = _format_grid(table, "pipe", escape, ["{}", "**{}** (1st)", "{} (2nd)", "{} (3rd)"])
    notes = "".join(f"\n- {escape(to_printable(note))}" for note in list_notes(table))
    return f"### {escape(_get_heading(table))}\n\n{grid}\n{notes}".rstrip() + "\n"


def format_html(table: Table) -> str:
    templates = ["{}", "<b>{}</b> <small>1st</small>", "{} <small>2nd</small>", "{} <small>3rd</small>"]
    notes = "".join(f"<li>{html.escape(to_printable(note))}</li>" for note in list_notes(table))
    grid = _format_grid(table, "unsafehtml", html.escape, templates)
    return f"<h2>{html.escape(_get_heading(table))}</h2>\n<div>{grid}</div>\n<ul>{notes}</ul>\n"


def _format_grid(table: Table, style: str, escape: Callable[[str], str], templates: list[str]) -> str:
    """``templates[entry.rank]`` is the format string of an entry."""

    def format_entry(entry: Entry) -> str:
        text = templates[entry.rank].format(escape(to_printable(entry.text)))
        return f"{text} {escape(entry.marks)}" if entry.marks else text

    rows = [list(map(format_entry, row)) for row in table.rows]
    header = [escape(to_printable(name)) for name in table.header]
    return tabulate(rows or [["-"] * len(header)], header, style, disable_numparse=True)


def _get_heading(table: Table) -> str:
    return to_printable(table.caption or table.title)


def list_notes(table: Table) -> list[str]:
    """Return the notes. If a caption replaces the title, they start with the title, which names the metric."""
    return [f"{table.title}."] * bool(table.caption) + table.notes


def to_printable(text: str) -> str:
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)
