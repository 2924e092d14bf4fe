import functools
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from lvngsl.data.dataset import Dataset, DatasetSource
from lvngsl.data.readers.streams import MEMORY_HINT
from lvngsl.errors import UserError
from lvngsl.store.cache import Cache

_loaded_datasets: weakref.WeakValueDictionary[str, Dataset] = weakref.WeakValueDictionary()
"""Datasets by digest. A forked worker finds its parent's here, and shares their memory pages."""


class DatasetHandle:
    """Pickled as a loader function and the expected digest. The dataset is loaded on first use."""

    def __init__(self, read: Callable[[], Dataset], digest: str, dataset: Dataset | None = None) -> None:
        self._read, self._digest, self._dataset = read, digest, dataset

    @classmethod
    def open(cls, source: DatasetSource, data_dir: Path, cache: Cache) -> Self:
        read = functools.partial(source.load, data_dir, cache)
        try:
            dataset = read()
        except MemoryError:
            raise UserError(f"Memory ran out while reading {source.settings()['name']}. {MEMORY_HINT}") from None
        _loaded_datasets[dataset.digest] = dataset
        return cls(read, dataset.digest, dataset)

    @property
    def dataset(self) -> Dataset:
        if self._dataset is None:
            dataset = _loaded_datasets.get(self._digest) or self._read()
            if dataset.digest != self._digest:
                raise UserError("The dataset's files changed during the run. Start it again.")
            self._dataset = dataset
        return self._dataset

    def __reduce__(self) -> tuple[Any, ...]:
        return DatasetHandle, (self._read, self._digest)
