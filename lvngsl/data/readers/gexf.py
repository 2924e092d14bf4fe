import io
from pathlib import Path

import networkx as nx

from lvngsl.data.readers.networkx_graphs import convert_networkx_graph
from lvngsl.data.readers.streams import read_bytes, translate_parser_errors
from lvngsl.data.readers.table import Table


def read_gexf(path: Path) -> tuple[Table, Table]:
    with translate_parser_errors(path, "a GEXF file"):
        graph = nx.read_gexf(io.BytesIO(read_bytes(path)))
    return convert_networkx_graph(path, graph, layout_names=["viz"])
