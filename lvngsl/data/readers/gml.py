import re
from pathlib import Path

import networkx as nx

from lvngsl.data.readers.networkx_graphs import convert_networkx_graph
from lvngsl.data.readers.streams import read_bytes, translate_parser_errors
from lvngsl.data.readers.table import Table


def read_gml(path: Path, encoding: str) -> tuple[Table, Table]:
    """The nodes' ids are their ``label`` attributes if those are distinct, as NetworkX writes them."""
    with translate_parser_errors(path, "a GML file"):
        text = read_bytes(path).decode(encoding).removeprefix("\ufeff")
        if not re.search(r"\bmultigraph\s+\d", text):  # NetworkX rejects repeated edges, which public files have.
            text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
        graph = nx.parse_gml(text, label="id")
    names = {node: str(name) for node, name in graph.nodes(data="label") if name is not None}
    if len(set(names.values())) == len(graph):
        graph = nx.relabel_nodes(graph, names)
    return convert_networkx_graph(path, graph, layout_names=["graphics", "labelgraphics"])
