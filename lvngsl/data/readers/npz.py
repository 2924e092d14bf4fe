"""Read NumPy's ``.npz`` and ``.npy`` files, without pickle."""

import contextlib
import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from lvngsl.data.readers.streams import MEMORY_HINT, read_bytes, translate_parser_errors
from lvngsl.errors import require_memory

_CSR_PARTS = ("data", "indices", "indptr", "shape")


def read_npy(path: Path) -> np.ndarray:
    with translate_parser_errors(path, "an .npy file of a plain array"):
        return np.lib.format.read_array(io.BytesIO(read_bytes(path)), allow_pickle=False)


def read_npz(path: Path) -> dict[str, Any]:
    """Return the arrays by name, with None for a pickled one. ``adj_data``, ``adj_indices``, ... become one matrix."""
    with (
        translate_parser_errors(path, "an .npz archive of plain arrays"),
        io.BytesIO(read_bytes(path)) as file,
        np.lib.npyio.NpzFile(file, allow_pickle=False) as archive,
    ):
        uncompressed_size = sum(member.file_size for member in zipfile.ZipFile(file).filelist)
        require_memory(2.0 * uncompressed_size, f"Reading {path}", MEMORY_HINT)
        if {"format", "data", "shape"} <= set(archive):
            matrix = sparse.load_npz(io.BytesIO(file.getvalue()))
            if matrix.format in ("csr", "csc", "bsr"):
                matrix.check_format()
            return {"adjacency": matrix}
        arrays: dict[str, Any] = dict.fromkeys(archive)
        for name in archive:
            with contextlib.suppress(ValueError):
                arrays[name] = np.asarray(archive[name])
        for prefix in [name.removesuffix("indptr") for name in arrays if name.endswith(("_indptr", ".indptr"))]:
            *csr, shape = (arrays.pop(prefix + part) for part in _CSR_PARTS)
            arrays[prefix[:-1]] = matrix = sparse.csr_array(tuple(csr), shape=tuple(shape))
            matrix.check_format()  # SciPy's kernels do not check indices.
    return arrays
