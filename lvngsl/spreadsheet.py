"""Escapes the text in a CSV file that a spreadsheet program would run as a formula."""

import re
from typing import Any

_FORMULA = re.compile(r"'*([=+@\t\r]|-(?![\d.]+(e[+-]?\d+)?$))")


def escape_formula(value: Any) -> Any:
    """Return ``value`` with a leading apostrophe if it is such text, and unchanged otherwise."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unescape_formula(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text
