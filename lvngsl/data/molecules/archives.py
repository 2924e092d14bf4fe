"""Downloads a benchmark's archive, and caches the dataset that is read from its files."""

import shutil
import tempfile
import urllib.request
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from filelock import FileLock

from lvngsl.data.dataset import Dataset
from lvngsl.errors import UserError
from lvngsl.store.cache import Cache

_READER_VERSION = 1  # Increment it when the same files would give another dataset, to invalidate the cache.
_TIMEOUT_SECONDS = 60


def download_archive(url: str, member: str, directory: Path) -> None:
    """Extract the subdirectory ``member`` of a zip archive as ``directory``, unless that holds files. It is atomic."""
    if any(directory.glob("*")):
        return
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory.parent / ".download.lock")
        with lock, tempfile.TemporaryDirectory(dir=directory.parent) as temporary:
            if not any(directory.glob("*")):
                archive_path = Path(temporary, "archive.zip")
                with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response, archive_path.open("wb") as file:
                    shutil.copyfileobj(response, file)
                shutil.unpack_archive(archive_path, temporary)
                Path(temporary, member).replace(directory)
    except Exception as error:  # urllib, http, zlib and zipfile raise different exception types.
        raise UserError(
            f"Could not download {url} ({type(error).__name__}: {error}).\nPut the content of its directory {member} "
            f"into {directory.absolute()},\nor set data_dir (or LVNGSL_DATA) to a PyG root that holds it."
        ) from error


def load_cached_dataset(directory: Path, cache: Cache, read: Callable[[Path], Dataset]) -> Dataset:
    """Return ``read(directory)``, from the cache if no file in ``directory`` has changed."""

    def read_checked() -> Dataset:
        try:
            return read(directory)
        except MemoryError:
            raise
        except Exception as error:  # Each file format raises its own exception types.
            raise UserError(
                f"The files in {directory} are incomplete or damaged ({type(error).__name__}: {error}). "
                "Delete that directory to download them again."
            ) from error

    paths = sorted(path for path in directory.resolve().rglob("*") if path.is_file())
    description = [_READER_VERSION, [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]]
    return Dataset.from_arrays(cache.get("dataset", description, lambda: read_checked().arrays()))


def build_split_masks(subsets: Iterable[np.ndarray], item_count: int) -> np.ndarray:
    """Return the ``[3, items]`` masks of the training, validation and test indices in ``subsets``."""
    masks = np.zeros((3, item_count), bool)
    for mask, indices in zip(masks, subsets, strict=True):
        mask[indices] = True
    return masks
