import re
from pathlib import Path

import networkx as nx

from lvngsl.data.readers.networkx_graphs import convert_networkx_graph
from lvngsl.data.readers.streams import read_bytes, translate_parser_errors
from lvngsl.data.readers.table import Table
from lvngsl.errors import UserError


def read_pajek(path: Path, encoding: str) -> tuple[Table, Table]:
    """The nodes' ids are their vertex names."""
    with translate_parser_errors(path, "a Pajek file that lists its vertices"):
        text = read_bytes(path).decode(encoding).removeprefix("\ufeff")
        if section := re.search(r"^\*(edges|arcs)(list|\s+:)", text, re.IGNORECASE | re.MULTILINE):
            raise UserError(f"{path} has a section {section[0]}. Save it with one *Edges or *Arcs line per edge.")
        graph = nx.parse_pajek([line for line in text.splitlines() if line.strip() and not line.startswith("%")])
    return convert_networkx_graph(path, graph, layout_names=["x", "y", "shape", "ic", "bc", "x_fact", "y_fact"])
