import json
from pathlib import Path

import networkx as nx

from lvngsl.data.readers.networkx_graphs import convert_networkx_graph
from lvngsl.data.readers.streams import read_bytes, translate_parser_errors
from lvngsl.data.readers.table import Table


def read_node_link(path: Path) -> tuple[Table, Table]:
    """Read NetworkX's and D3's JSON: a list of ``nodes``, and one of ``edges`` or ``links``."""
    with translate_parser_errors(path, "node-link JSON, with the lists 'nodes' and 'edges' or 'links'"):
        data = json.loads(read_bytes(path)) | {"graph": {}, "directed": True, "multigraph": True}
        graph = nx.node_link_graph(data, edges="links" if "links" in data else "edges")
        ids = [node.get("id", index) for index, node in enumerate(data["nodes"])]
    return convert_networkx_graph(path, graph, [tuple(node) if isinstance(node, list) else node for node in ids])
