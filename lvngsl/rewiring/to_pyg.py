"""Transfer the attributes of a PyG graph to its rewired graph."""

import copy

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from lvngsl.errors import UserError
from lvngsl.graph import find_arcs, list_arcs
from lvngsl.rewiring.rewired import Rewired


def build_rewired_data(data: Data, rewired: Rewired) -> Data:
    """Return a new ``Data`` with sorted arcs, whose node and arc attributes are reindexed accordingly."""
    device, arcs = data.edge_index.device, list_arcs(data)
    order = np.lexsort(rewired.arcs[::-1])
    origin = np.arange(data.num_nodes) if rewired.origin is None else rewired.origin
    parents = find_arcs(arcs, origin[rewired.arcs[:, order]], data.num_nodes)

    result = copy.copy(data)
    for key, value in data.items():
        if key == "edge_index":
            continue
        if _is_ambiguous(data, key):
            raise UserError(
                f"data.{key} may belong to the nodes or to the arcs, because there are {data.num_nodes} of each. "
                f"Rename it to node_{key} or edge_{key}."
            )
        if _is_per_arc(data, key):
            _check_duplicate_arcs(key, value, arcs, data.num_nodes)
            result[key] = _select_rows(value, parents, missing=int(key == "edge_weight"))
        elif rewired.origin is not None and _is_per_node(data, key):
            result[key] = _select_rows(value, origin, missing=-1 if key == "y" else 0)
        elif rewired.origin is not None and "index" in key:
            raise UserError(f"data.{key} holds node indices, which this rewiring changes. Remove it first.")

    result.num_nodes = rewired.num_nodes
    result.edge_index = torch.as_tensor(rewired.arcs[:, order], dtype=torch.long, device=device)
    if rewired.weights is not None:
        result.edge_weight = torch.as_tensor(rewired.weights[order], dtype=torch.float32, device=device)
    arc_kind = None if rewired.arc_kind is None else rewired.arc_kind[order]
    for key, labels in ("origin", rewired.origin), ("node_kind", rewired.node_kind), ("edge_type", arc_kind):
        if labels is not None:
            if key in data:
                raise UserError(f"This rewiring writes data.{key}, which already exists. Rename that attribute.")
            result[key] = torch.as_tensor(labels, dtype=torch.long, device=device)
    if rewired.features is not None:
        columns = torch.as_tensor(rewired.features, dtype=torch.float32, device=device)
        result.x = columns if result.x is None else torch.column_stack([result.x, columns])
    return result


def _is_ambiguous(data: Data, key: str) -> bool:
    """With as many arcs as nodes, PyG treats every attribute without ``edge`` in its name as a node attribute."""
    is_known = key in ("x", "y", "pos", "z", "batch", "origin") or "node" in key or key.endswith("_mask")
    return data.num_nodes == data.num_edges > 1 and not is_known and _is_per_node(data, key)


def _is_per_arc(data: Data, key: str) -> bool:
    return "index" not in key and key not in ("x", "pos") and data.is_edge_attr(key) and not _is_graph_label(data, key)


def _is_per_node(data: Data, key: str) -> bool:
    return "index" not in key and data.is_node_attr(key) and not _is_graph_label(data, key)


def _is_graph_label(data: Data, key: str) -> bool:
    """PyG classifies attributes by length, so it misclassifies the label of a graph with one node or one arc."""
    return key == "y" and isinstance(data.y, Tensor) and data.y.shape[:1] == (1,)


def _select_rows(values: Tensor | np.ndarray | list, rows: np.ndarray, missing: int) -> Tensor | np.ndarray | list:
    """Return ``values[rows]``, with ``missing`` (None in a list) where the row index is -1."""
    if isinstance(values, Tensor):
        return torch.cat([values, values.new_full((1, *values.shape[1:]), missing)])[torch.as_tensor(rows)]
    if isinstance(values, np.ndarray):
        return np.concatenate([values, np.full((1, *values.shape[1:]), missing, values.dtype)])[rows]
    return [values[row] if row >= 0 else None for row in rows]


def _check_duplicate_arcs(key: str, values: Tensor | np.ndarray | list, arcs: np.ndarray, node_count: int) -> None:
    first = find_arcs(arcs, arcs, node_count)
    duplicates = np.flatnonzero(first != np.arange(len(first)))
    if len(duplicates) and (
        key == "edge_weight" or any(torch.as_tensor(values[i] != values[first[i]]).any() for i in duplicates)
    ):
        source, target = arcs[:, duplicates[0]]
        raise UserError(
            f"The arc {source} -> {target} is listed twice, so its {key} is ambiguous. "
            "Merge repeated arcs first, for example with torch_geometric.transforms.RemoveDuplicatedEdges."
        )
