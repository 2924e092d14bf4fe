"""Convert a NetworkX graph to a node table and an edge table. The readers of graph formats share this."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pyarrow as pa

from lvngsl.data.readers.table import Table, normalize_name
from lvngsl.errors import UserError

Attributes = Mapping[str, Any]


def convert_networkx_graph(
    path: Path, graph: nx.Graph, ids: Iterable[Any] | None = None, layout_names: Iterable[str] = ()
) -> tuple[Table, Table]:
    """Return nodes with the column ``id``, and edges with ``source`` and ``target``. Attributes are more columns.

    ``ids`` are the nodes that the file declares, if NetworkX may have merged or added some. ``layout_names`` are the
    format's drawing attributes, which are left out.
    """
    node_default, edge_default = graph.graph.get("node_default", {}), graph.graph.get("edge_default", {})
    nodes = [(node_default | graph.nodes.get(node, {}), {"id": node}) for node in (graph if ids is None else ids)]
    edges = [(edge_default | values, {"source": u, "target": v}) for u, v, values in graph.edges(data=True)]
    if not edges:
        raise UserError(f"{path} holds no edges. Export it again.")
    if 0 < (unweighted_count := sum("weight" not in values for values, _ in edges)) < len(edges):
        edges = [({"weight": 1} | values, keys) for values, keys in edges]
    node_table, edge_table = _build_table(path, nodes, "node"), _build_table(path, edges, "edge")
    if 0 < unweighted_count < len(edges):
        edge_table.add_note(f"{unweighted_count:,} edge(s) without a weight get the weight 1")
    if drawing_names := [name for name in layout_names if node_table.columns.pop(name, None) is not None]:
        node_table.add_note(f"not using the drawing attribute(s) {', '.join(drawing_names)}")
    return node_table, edge_table


def _build_table(path: Path, items: Sequence[tuple[Attributes, Attributes]], unit: str) -> Table:
    """Each of ``items`` is a pair: its attributes, and its identifying keys, which replace attributes of that name."""
    names = dict.fromkeys(name for values, keys in items for name in values if normalize_name(name) not in keys)
    records, all_names = [{**values, **keys} for values, keys in items], [*names, *items[0][1]]
    texts = [["" if record.get(name) is None else str(record[name]) for record in records] for name in all_names]
    rows = np.array([" to ".join(f"'{key}'" for key in keys.values()) for _, keys in items], object)
    columns = [pa.chunked_array([values], pa.string()) for values in texts]
    return Table.from_columns(str(path), all_names, columns, rows, unit)
