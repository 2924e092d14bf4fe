import io
from pathlib import Path

import scipy.io
from scipy import sparse

from lvngsl.data.readers.streams import MEMORY_HINT, read_bytes, translate_parser_errors
from lvngsl.errors import require_memory


def read_matrix_market(path: Path) -> sparse.coo_array:
    with translate_parser_errors(path, "a Matrix Market file"):
        content = read_bytes(path)
        if content.startswith(b"%MatrixMarket"):  # Network Repository's files lack one percent sign.
            content = b"%" + content
        _, _, entry_count, *_ = scipy.io.mminfo(io.BytesIO(content))
        require_memory(16.0 * entry_count, f"Reading {path}", MEMORY_HINT)
        return sparse.coo_array(scipy.io.mmread(io.BytesIO(content), spmatrix=False))
