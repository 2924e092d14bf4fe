"""Read NetworkX's default edge list, whose lines end in a dictionary: ``0 1 {'weight': 2}``."""

import re
from pathlib import Path

from lvngsl.data.readers.streams import open_binary, read_bytes, translate_parser_errors
from lvngsl.data.readers.table import Table


def has_attribute_dictionaries(path: Path) -> bool:
    with open_binary(path) as file:
        return re.match(rb"[^\s,]+\s[^\s,]+\s\{.*\}\s*$", file.readline(10_000)) is not None


def read_edgelist(path: Path, encoding: str) -> Table:
    import networkx as nx  # a slow import, which other edge lists do not need

    from lvngsl.data.readers.networkx_graphs import convert_networkx_graph

    with translate_parser_errors(path, "a NetworkX edge list"):
        lines = read_bytes(path).decode(encoding).splitlines()
        graph = nx.parse_edgelist(lines, comments=None, create_using=nx.MultiDiGraph)  # evaluates only literals
    return convert_networkx_graph(path, graph)[1]
