"""Finds and digests the files that a user's method depends on: its source files, and the data files that it names."""

import ast
import glob
import hashlib
import importlib.machinery
import importlib.util
import itertools
import marshal
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import xxhash

from lvngsl.errors import UserError

_LIBRARIES = {"matplotlib", "networkx", "numba", "numpy", "pandas", "pydantic", "scipy", "sklearn", "torch"}
_LIBRARIES |= {"torch_geometric", "triton"}
"""Large dependencies of lvngsl. As for built-in methods, their files are not part of a key."""
_CODE_SUFFIXES = (".py", *importlib.machinery.EXTENSION_SUFFIXES)
_DYNAMIC_IMPORT = re.compile(rb"import_module|__import__|spec_from_file_location|runpy|\bexec\(")
_FORMAT_FIELD = re.compile(r"\{[^{}]*\}|%\d*[sd]|^(?=\.\w+$)")
_MAX_FILE_COUNT = 100_000
_BYTECODE_HEADER_BYTES = 16


def is_installed(file: str | Path) -> bool:
    directories = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return any(map(Path(file).is_relative_to, directories))


def is_library(module_name: str, file: str | Path) -> bool:
    return module_name.partition(".")[0] in _LIBRARIES and is_installed(file)


def digest_file(path: Path) -> str:
    if not os.access(path, os.R_OK):  # For example, a module in a ZIP archive.
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def digest_named_paths(value: Any) -> list[str]:
    """Return a digest of each file or directory that the setting ``value`` names."""
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [digest for item in items for digest in digest_named_paths(item)]
    if not isinstance(value, str | Path) or not str(value).strip(os.sep):
        return []
    path = Path(os.path.expanduser(value))  # noqa: PTH111  (Path raises for an unknown user)
    if os.path.isdir(path):  # noqa: PTH112  (Path raises for a long string)
        digests = [f"{file.relative_to(path)} {digest_file(file)}" for file in list_files(path)]
        return [xxhash.xxh3_64_hexdigest(os.fsencode("\n".join(digests)))[:12]] if digests else []
    return [digest_file(path)[:12]] if os.path.isfile(path) else []  # noqa: PTH113


def list_files(directory: Path) -> list[Path]:
    """Return the files below ``directory``, without hidden files, bytecode and lvngsl's output directories."""
    files: list[Path] = []
    for parent, subdirectories, names in directory.walk(follow_symlinks=True):
        if "results" in subdirectories and any(parent.glob("results/*/*/split_*")):
            subdirectories.clear()
            continue
        subdirectories[:] = [name for name in subdirectories if not name.startswith((".", "__pycache__"))]
        files += [parent / name for name in names if not name.startswith(".")]
        if len(files) > _MAX_FILE_COUNT:
            raise UserError(
                f"Your method depends on {directory}, which has more than {_MAX_FILE_COUNT:,} files to digest. "
                "Give it a directory that holds only the files that it reads."
            )
    return sorted(filter(Path.is_file, files))


def get_import_root(file: Path) -> Path:
    """Return the directory from which ``file`` is imported: its own, or the parent of its top-level package."""
    return next(parent for parent in file.parents if not (parent / "__init__.py").exists() or str(parent) in sys.path)


def find_imported_sources(entry_file: Path) -> list[Path]:
    """Return ``entry_file`` and the files that it imports, also indirectly or inside functions, without running any.

    The imports of an installed package are followed only if it contains ``entry_file``.
    """
    files = [entry_file]
    for file in files:
        if is_readable_source(file) and (not is_installed(file) or _get_package(file) == _get_package(entry_file)):
            files += [path for path in dict.fromkeys(_find_imported_files(file)) if path not in files]
    return files


def is_readable_source(file: Path) -> bool:
    return file.suffix == ".py" and file.is_file()


def expand_to_packages(sources: list[Path]) -> set[Path]:
    """Add all code of each package in ``sources``, and of each directory from which code is imported by name."""
    directories = {package for package in map(_get_package, sources) if package.is_dir()}
    for file in sources:
        if is_readable_source(file) and not is_installed(file) and _DYNAMIC_IMPORT.search(file.read_bytes()):
            directories.add(file.parent)
    files = itertools.chain.from_iterable(map(list_files, directories))
    return {*sources, *(file for file in files if file.name.endswith(_CODE_SUFFIXES))}


def list_strings(node: ast.AST) -> Iterator[str]:
    """Yield the string literals below ``node``. The fields of an f-string become ``*``."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"):
        for child in ast.iter_child_nodes(node):
            yield from list_strings(child)


def find_named_files(strings: Iterable[str], directories: Iterable[Path]) -> set[Path]:
    """Return the files that ``strings`` name, in ``directories`` or in a subdirectory that another string names.

    A string that ends in a file extension may be a pattern, such as ``part_*.txt``, ``part_{}.txt`` or ``.txt``.
    """
    names = {os.path.expanduser(string) for string in strings if _is_path(string)}  # noqa: PTH111
    names |= {name.removeprefix("*").lstrip(os.sep) for name in names if name.startswith((os.sep, f"*{os.sep}"))}
    roots = set(directories)
    for _ in range(2):
        roots |= {root / name for root in roots for name in names if os.path.isdir(root / name)}  # noqa: PTH112
    patterns = {_FORMAT_FIELD.sub("*", name) for name in names if re.search(r"\.\w+$", name)}
    matches = [root / match for root in roots for text in patterns for match in glob.glob(text, root_dir=root)]  # noqa: PTH207
    candidates = [*matches, *(root / name for root in roots for name in names)]
    return {path.resolve() for path in candidates if os.path.isfile(path)}  # noqa: PTH113


def delete_outdated_bytecode(source: Path) -> bool:
    """Delete the cached bytecode of ``source`` if Python would load it although ``source`` has changed.

    Python compares only the size and the second of modification. Return whether the bytecode was outdated.
    """
    cache_path = Path(importlib.util.cache_from_source(str(source)))
    try:
        cached, status = cache_path.read_bytes(), source.stat()
        stamp = b"".join((int(value) & 0xFFFFFFFF).to_bytes(4, "little") for value in (status.st_mtime, status.st_size))
        if cached[:_BYTECODE_HEADER_BYTES] != importlib.util.MAGIC_NUMBER + bytes(4) + stamp:
            return False
        current = compile(source.read_bytes(), source, "exec", dont_inherit=True)
        # The bytecode is only compared, never run.
        is_outdated = marshal.loads(cached[_BYTECODE_HEADER_BYTES:]) != current
    except (OSError, SyntaxError, EOFError, ValueError):  # The import reports these.
        return False
    if is_outdated and os.access(cache_path.parent, os.W_OK):
        cache_path.unlink(missing_ok=True)
    return is_outdated


def _is_path(string: str) -> bool:
    return 0 < len(string) < 256 and string.isprintable() and bool(string.strip(os.sep))


def _get_package(file: Path) -> Path:
    """Return the directory of the top-level package of ``file``, or ``file`` if it is in no package."""
    root = get_import_root(file)
    return root / file.relative_to(root).parts[0]


def _find_imported_files(file: Path) -> Iterator[Path]:
    for node in ast.walk(parse_source(file)):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
        for alias in node.names:
            parts = f"{package}.{alias.name}".strip(".").split(".")
            for root in file.parents[level - 1 : level] if level else _find_roots(parts[0]):
                for stem in (root.joinpath(*parts[: depth + 1]) for depth in range(len(parts))):
                    candidates = [stem / "__init__.py", *(Path(f"{stem}{suffix}") for suffix in _CODE_SUFFIXES)]
                    yield from filter(Path.is_file, candidates)


def parse_source(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), file)
    except SyntaxError as error:
        raise UserError(f"Your method imports {file}, which has a syntax error in line {error.lineno}.") from error


def _find_roots(name: str) -> list[Path]:
    """Return the directories that contain the top-level module ``name``, unless it is a library."""
    if name in ("lvngsl", "__main__", *sys.stdlib_module_names):
        return []
    module = sys.modules.get(name)
    if not (spec := getattr(module, "__spec__", None) if module else importlib.util.find_spec(name)):
        return []
    locations = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    return [Path(location).parent for location in locations if not is_library(name, location)]
