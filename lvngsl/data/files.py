import dataclasses
from pathlib import Path
from typing import Any, ClassVar

from lvngsl.component import component
from lvngsl.data.dataset import Dataset
from lvngsl.data.digests import digest_files
from lvngsl.data.readers.settings import ReaderSettings
from lvngsl.data.readers.streams import MEMORY_HINT, MEMORY_PER_FILE_BYTE
from lvngsl.errors import UserError, require_memory
from lvngsl.store.cache import Cache

_PATH_SETTINGS = ("nodes", "edges", "graphs", "path")
_DIRECTORY_PATTERNS = ("*.txt", "raw/*.txt", "raw/*.csv*", "split/*/*.csv*")
_READER_VERSION = 4


@component
class Files(ReaderSettings):
    """Read your own data: tables of ``nodes`` and ``edges``, and of ``graphs`` for a graph task, or one ``path``."""

    is_user_data: ClassVar[bool] = True

    def __post_init__(self) -> None:
        given = {name for name in _PATH_SETTINGS if getattr(self, name)}
        if given not in ({"nodes", "edges"}, {"nodes", "edges", "graphs"}, {"path"}):
            raise UserError(
                "dataset=files needs dataset.nodes and dataset.edges (and dataset.graphs to classify graphs), "
                "or else dataset.path alone: a file with a whole graph, or a TU or OGB directory."
            )
        for name in given:  # Workers keep the working directory in which they started.
            object.__setattr__(self, name, getattr(self, name).expanduser().absolute())

    def settings(self) -> dict[str, Any]:
        """Return the settings that distinguish two readings of the same files. The content has its own digest."""
        shown = {name: value for name, value in self._get_non_defaults().items() if name not in ("decimal", "encoding")}
        return {"name": self.name, **shown}

    def load(self, data_dir: Path, cache: Cache) -> Dataset:
        digests = {name: digest_input(path, name) for name in _PATH_SETTINGS if (path := getattr(self, name))}
        description = [_READER_VERSION, digests, self._get_non_defaults()]
        return Dataset.from_arrays(cache.get("dataset", description, lambda: self._read().arrays(with_notes=True)))

    def _get_non_defaults(self) -> dict[str, Any]:
        fields = [field for field in dataclasses.fields(self) if field.name not in (*_PATH_SETTINGS, "name")]
        return {field.name: value for field in fields if (value := getattr(self, field.name)) != field.default}

    def _read(self) -> Dataset:
        from lvngsl.data.readers.dispatch import read_dataset  # A cached dataset does not need Arrow.

        return read_dataset(self, list(self._get_non_defaults()))


def digest_input(path: Path, setting: str) -> dict[str, str]:
    is_directory = path.is_dir()
    if is_directory and setting != "path":
        raise UserError(f"dataset.{setting} is the directory {path}. Name a file, or give it as dataset.path.")
    paths = [file for pattern in _DIRECTORY_PATTERNS for file in path.glob(pattern)] if is_directory else [path]
    try:
        require_memory(
            MEMORY_PER_FILE_BYTE * sum(file.stat().st_size for file in paths), f"Reading {path}", MEMORY_HINT
        )
        return digest_files(paths, path if is_directory else path.parent)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}. Correct dataset.{setting}.") from None
