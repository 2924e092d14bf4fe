"""Configuration directories: the built-in one, and the user's, which may also hold Python files."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from lvngsl.errors import UserError
from lvngsl.user_files import delete_outdated_bytecode

_PACKAGE = Path(__file__).resolve().parents[1]
BUILTIN_CONFIG_DIRECTORY = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""Inside the package in a wheel, beside it in a checkout."""


def is_built_in_option(group: str, option: str) -> bool:
    return (BUILTIN_CONFIG_DIRECTORY / group / f"{option}.yaml").is_file()


def register_config_directories(directories: Iterable[Path], choices: Mapping[str, str | None]) -> None:
    """Add ``directories`` to ``sys.path``. Raise if a built-in option shadows a file that ``choices`` selects."""
    files = [f"{group.partition('@')[0]}/{option}.yaml" for group, option in choices.items() if option]
    for directory in directories:
        if directory.resolve() == BUILTIN_CONFIG_DIRECTORY.resolve():
            continue
        for file in files:
            if (directory / file).is_file() and (BUILTIN_CONFIG_DIRECTORY / file).is_file():
                raise UserError(f"{directory / file} has the name of a built-in option, which shadows it. Rename it.")
        if str(directory.absolute()) not in sys.path:
            sys.path.append(str(directory.absolute()))  # Last, so that no file there shadows a library.
            for source in directory.glob("*.py"):
                delete_outdated_bytecode(source)
