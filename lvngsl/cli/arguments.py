"""Rewrite a command line so that Hydra reads it as it was meant."""

import re
from pathlib import Path

_FLAGS_WITH_VALUE = ("--config-dir", "-cd", "--config-path", "-cp", "--config-name", "-cn", "--package", "-p")
_TEXT_OVERRIDE = re.compile(r"(\+*(?:(?:output|data|cache)_dir|dataset\.(?:nodes|edges|graphs|path|name)))=(.+)")
_COLUMN_OVERRIDE = re.compile(r"(\+*dataset\.\w+_column)=(.+)")
_HYDRA_SYNTAX = re.compile(r"""null|['"\[].*|.*\$\{.*|.*\\[ ,()=\[\]].*|(choice|glob|range|sort|shuffle|str)\(.*\)""")
_PLAIN_TEXT = re.compile(r"(?!(true|false|inf|nan)$)[a-z/][\w./-]*", re.ASCII | re.IGNORECASE)


def normalize_arguments(arguments: list[str]) -> list[str]:
    """Return the overrides, then the flags, because argparse rejects a flag between two overrides."""
    overrides, flags = [], []
    arguments = [argument.removesuffix("\r") for argument in arguments if argument != "\r"]  # from a CRLF script
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        if re.match(r"~|[^-].*=", argument) and previous not in _FLAGS_WITH_VALUE:
            overrides.append(_quote_text(argument))
        else:
            flags.append(argument)
    if any(re.match(r"split=.*\brandom\b", override) for override in overrides):
        # The default split is also named random, and the composed configuration does not record which was typed.
        overrides += ["split.use_given=false"] * all("split.use_given=" not in override for override in overrides)
    return [*overrides, *flags]


def _quote_text(override: str) -> str:
    """Quote a path or a name. Hydra would read ``2024_01`` as a number, and reject ``données`` and ``edges (1)``."""
    match = _TEXT_OVERRIDE.fullmatch(override) or _COLUMN_OVERRIDE.fullmatch(override)
    if not match or _HYDRA_SYNTAX.fullmatch(match[2]):
        return override
    key, value = match.groups()
    options = [value] if Path(value[:255]).exists() else [option.strip() for option in value.split(",")]
    is_position = re.compile(r"-?\d+|null" if key.endswith("_column") else "null").fullmatch
    quoted = [
        option if _PLAIN_TEXT.fullmatch(option) or is_position(option) else "'{}'".format(option.replace("'", r"\'"))
        for option in options
    ]
    return f"{key}={','.join(quoted)}"
