from pathlib import Path

import numpy as np
import pyarrow.parquet

from lvngsl.data.readers.streams import translate_parser_errors
from lvngsl.data.readers.table import Table


def read_parquet(path: Path) -> Table:
    with translate_parser_errors(path, "a readable Parquet file"):
        data = pyarrow.parquet.read_table(path)
    return Table.from_columns(str(path), data.column_names, data.columns, np.arange(1, len(data) + 1))
