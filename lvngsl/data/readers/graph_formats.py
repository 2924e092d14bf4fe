"""Choose the reader of a file that holds a whole graph, by its suffix."""

from pathlib import Path
from typing import Any

from lvngsl.data.readers.streams import get_format_suffix
from lvngsl.data.readers.table import Table

# The readers are imported on use, because NetworkX and scipy.io take longer to import than a small table to read.


def read_graph_tables(path: Path, encoding: str) -> tuple[Table, Table] | None:
    """Return the nodes and the edges, or None if the suffix of ``path`` is not that of a graph format."""
    match get_format_suffix(path):
        case ".graphml" | ".xml":
            from lvngsl.data.readers.graphml import read_graphml

            return read_graphml(path)
        case ".gexf":
            from lvngsl.data.readers.gexf import read_gexf

            return read_gexf(path)
        case ".gml":
            from lvngsl.data.readers.gml import read_gml

            return read_gml(path, encoding)
        case ".net" | ".paj":
            from lvngsl.data.readers.pajek import read_pajek

            return read_pajek(path, encoding)
        case ".json":
            from lvngsl.data.readers.node_link import read_node_link

            return read_node_link(path)
    return None


def read_named_arrays(path: Path) -> dict[str, Any] | None:
    """Return the arrays by name, or None if the suffix of ``path`` is not that of an array format."""
    match get_format_suffix(path):
        case ".npz":
            from lvngsl.data.readers.npz import read_npz

            return read_npz(path)
        case ".npy":
            from lvngsl.data.readers.npz import read_npy

            return {"adjacency": read_npy(path)}
        case ".mat":
            from lvngsl.data.readers.matlab import read_matlab

            return read_matlab(path)
        case ".mtx":
            from lvngsl.data.readers.matrix_market import read_matrix_market

            return {"adjacency": read_matrix_market(path)}
    return None
