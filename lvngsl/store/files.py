import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from lvngsl.errors import UserError


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.partial")
    with translate_disk_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary_path.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


@contextmanager
def lock_path(path: Path) -> Iterator[None]:
    """Block until the lock of ``path`` is acquired. The operating system releases the lock of a killed process."""
    with translate_disk_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_suffix(".lock")).acquire()
    with lock:
        yield


@contextmanager
def translate_disk_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = "Free some space, or set output_dir and cache_dir to writable directories."
        raise UserError(f"Cannot write {path}: {error.strerror}. {hint}") from error
