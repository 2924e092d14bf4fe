"""A disk cache of arrays, keyed by a description of all inputs of their computation."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import orjson
import xxhash

from lvngsl.store.files import lock_path, write_atomically

Arrays = dict[str, np.ndarray]
_LAYOUT_VERSION = 1


def compute_digest(arrays: Arrays) -> str:
    state = xxhash.xxh3_128()
    for name, values in sorted(arrays.items()):
        state.update(f"{name} {values.dtype.str} {values.shape}".encode())
        state.update(np.ascontiguousarray(values).view(np.uint8).ravel().data)
    return state.hexdigest()


def compute_key(description: Any) -> str:
    return xxhash.xxh3_128_hexdigest(orjson.dumps(description, option=orjson.OPT_SORT_KEYS))


@dataclass(frozen=True)
class Cache:
    directory: Path

    def get(self, kind: str, description: Any, build: Callable[[], Arrays]) -> Arrays:
        """Return the cached arrays, calling ``build`` if there are none. Concurrent callers build an item once."""
        path = self.get_path(kind, description)
        if (arrays := read_arrays(path)) is not None:
            return arrays
        with lock_path(path):
            if (arrays := read_arrays(path)) is None:
                arrays = build()
                write_arrays(path, arrays)
        return arrays

    def get_path(self, kind: str, description: Any) -> Path:
        return self.directory / kind / f"{compute_key([_LAYOUT_VERSION, description])}.npz"


class CacheMissError(LookupError):
    pass


class ReadOnlyCache(Cache):
    """A cache that raises ``CacheMissError`` instead of building an item."""

    def get(self, kind: str, description: Any, build: Callable[[], Arrays]) -> Arrays:
        if (arrays := read_arrays(path := self.get_path(kind, description))) is None:
            raise CacheMissError(path)
        return arrays


def write_arrays(path: Path, arrays: Arrays) -> None:
    with write_atomically(path) as file:
        np.savez(file, **cast(dict[str, Any], arrays))


def read_arrays(path: Path) -> Arrays | None:
    """Return None if the file is absent or damaged. The archive's checksums detect damage."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return dict(archive)
    except MemoryError:
        raise
    except Exception:  # Damaged headers raise many exception types, from zipfile, NumPy and the tokenizer
        return None
