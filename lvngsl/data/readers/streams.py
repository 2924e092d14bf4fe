"""Read a file's bytes, decompressed according to its suffix."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from lvngsl.errors import UserError, require_memory

MEMORY_PER_FILE_BYTE = 4
"""A lower bound on the peak memory of reading a file, relative to its uncompressed size."""
MEMORY_HINT = "Use a machine with more memory, or a smaller graph."
_CHUNK_SIZE = 1 << 26


def _open_zip_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(members) != 1:
            raise UserError(f"{path} holds {len(members)} files, not one. Extract it, and name the extracted files.")
        return archive.open(members[0])


_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip_member}


def get_format_suffix(path: Path) -> str:
    """Return the lowercase suffix before any compression suffix: ``.csv`` for ``edges.csv.gz``."""
    return (Path(path.stem) if path.suffix.lower() in _OPENERS else path).suffix.lower()


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    try:
        with _OPENERS[path.suffix.lower()](path) if path.suffix.lower() in _OPENERS else path.open("rb") as file:
            yield file
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        hint = "Download it again or, if it is not compressed, rename it."
        raise UserError(f"{path} is not a complete {path.suffix} file ({error}). {hint}") from None


def read_bytes(path: Path) -> bytes:
    if path.suffix.lower() not in _OPENERS:
        return path.read_bytes()
    chunks: list[bytes] = []
    with open_binary(path) as file:
        while chunk := file.read(_CHUNK_SIZE):
            require_memory(MEMORY_PER_FILE_BYTE * _CHUNK_SIZE * len(chunks), f"Reading {path}", MEMORY_HINT)
            chunks.append(chunk)
    return b"".join(chunks)


@contextmanager
def translate_parser_errors(path: Path, format_name: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, UserError):
        raise
    except Exception as error:  # The libraries' parsers raise many exception types on malformed input.
        hint = "Export it again, or download the raw file, not the page that shows it."
        raise UserError(f"{path} is not {format_name} ({type(error).__name__}: {error}). {hint}") from None
