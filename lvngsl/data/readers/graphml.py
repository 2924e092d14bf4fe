import copy
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx

from lvngsl.data.readers.networkx_graphs import convert_networkx_graph
from lvngsl.data.readers.streams import read_bytes, translate_parser_errors
from lvngsl.data.readers.table import Table


def read_graphml(path: Path) -> tuple[Table, Table]:
    with translate_parser_errors(path, "a GraphML file of one graph"):
        root = ElementTree.fromstring(read_bytes(path))
        if (count := len(root.findall(".//{*}graph"))) != 1:
            raise nx.NetworkXError(f"it holds {count} graphs")
        for key in root.findall("{*}key"):
            if key.get("for", "all") == "all":  # NetworkX applies only the defaults of node keys and edge keys.
                key.set("for", "node")
                root.append(edge_key := copy.deepcopy(key))
                edge_key.attrib |= {"for": "edge", "id": f"{key.get('id')} of edges"}
        for element in root.iter():  # NetworkX requires the namespace, which some programs omit.
            if not element.tag.startswith("{"):
                element.tag = f"{{{nx.GraphMLReader.NS_GRAPHML}}}{element.tag}"
        graph = nx.parse_graphml(ElementTree.tostring(root, "unicode"), force_multigraph=True)
    has_yed_layout = any("yfiles.type" in key.attrib for key in root.findall("{*}key"))
    ids = [node.get("id", "") for node in root.iterfind(".//{*}node")]
    return convert_networkx_graph(path, graph, ids, ["x", "y", "shape_type"] * has_yed_layout)
