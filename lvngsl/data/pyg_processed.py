"""Keeps a user's PyG dataset class from reusing files that it processed with other code, options or raw data."""

import functools
import inspect
from pathlib import Path
from typing import Any

from lvngsl.code_digest import register_and_digest, to_json_value
from lvngsl.store.cache import compute_key
from lvngsl.user_files import digest_named_paths


def isolate_processed_files(loader: Any, options: dict[str, Any]) -> Any:
    """Return a subclass of ``loader`` whose ``processed_dir`` is named after all that ``process`` depends on.

    PyG skips ``process`` whenever its output exists. Functions and PyG's own classes are returned unchanged.
    """
    process = getattr(loader, "process", None)
    if inspect.isroutine(loader) or process is None or process.__module__.startswith("torch_geometric."):
        return loader
    other_options = {name: value for name, value in options.items() if name != "root"}

    def get_processed_directory(dataset: Any) -> str:
        inputs = [to_json_value(other_options), digest_named_paths([other_options, dataset.raw_dir])]
        return str(Path(loader.processed_dir.__get__(dataset), compute_key([register_and_digest(loader), inputs])[:16]))

    # PyG first reads the property after the download, so the raw files exist by then.
    return type(loader)(
        loader.__name__, (loader,), {"processed_dir": functools.cached_property(get_processed_directory)}
    )
