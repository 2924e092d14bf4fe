import io
from pathlib import Path
from typing import Any

import scipy.io

from lvngsl.data.readers.streams import read_bytes, translate_parser_errors
from lvngsl.errors import UserError


def read_matlab(path: Path) -> dict[str, Any]:
    """Return the variables of a ``.mat`` file. A cell array of strings becomes an array of strings."""
    with translate_parser_errors(path, "a MATLAB file"):
        try:
            variables = scipy.io.loadmat(io.BytesIO(read_bytes(path)), squeeze_me=True, spmatrix=False)
        except NotImplementedError:
            raise UserError(f"{path} has MATLAB's format 7.3. Save it with save(..., '-v7').") from None
    return {name: values for name, values in variables.items() if not name.startswith("__")}
