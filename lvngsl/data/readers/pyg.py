"""Convert PyG graphs to a ``Dataset``: symmetrised, without self-loops or duplicate arcs, with all components."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch_geometric.data import Data
from torch_geometric.data import Dataset as PyGBaseDataset
from torch_geometric.data.data import BaseData

from lvngsl.component import Task
from lvngsl.data.dataset import Dataset
from lvngsl.data.readers.arrays import MASK_NAMES, convert_graph_arrays
from lvngsl.data.readers.settings import LabelValues
from lvngsl.errors import UserError
from lvngsl.metrics import ObjectiveName

_FIELDS = ("x", "y", "edge_index", "edge_weight", "adj", "adj_t", "num_nodes", *MASK_NAMES)


def convert_pyg_graphs(
    source: Data | Sequence[Data],
    task: Task | None = None,
    unlabelled: LabelValues | None = None,
    class_count: int | None = None,
    objective: ObjectiveName = "classification",
) -> Dataset:
    """Labels in ``unlabelled``, or else those beyond a declared ``class_count``, mean that there is no label."""
    graphs = (
        list(source) if isinstance(source, Iterable | PyGBaseDataset) and not isinstance(source, BaseData) else [source]
    )
    for index, graph in enumerate(graphs or [None]):
        if not isinstance(graph, Data):
            expected = "Expected a homogeneous PyG Data, or a dataset or list of them"
            raise UserError(f"{expected}, but graph {index} has the type {type(graph).__name__}.")
    inferred: Task = "node" if len(graphs) == 1 else "graph"
    if task not in (None, inferred):
        raise UserError(f"{len(graphs):,} graph(s) make a {inferred} task. Set dataset.task={inferred}, not {task}.")
    names = {field: f"data.{field}" for field in _FIELDS} | ({"adj": "data.adj_t"} if "adj_t" in graphs[0] else {})
    fields = [_extract_fields(graph, inferred) for graph in graphs]
    if unlabelled is None and class_count and inferred == "node" and objective == "classification":
        unlabelled = _find_unknown_classes(class_count, np.asarray(fields[0].get("y", [])))
    dataset = convert_graph_arrays(fields, unlabelled, names, objective)
    unused = sorted(set(graphs[0].keys()) - set(_FIELDS))
    return dataset.with_notes([f"not using data.{', data.'.join(unused)}"] if unused else [])


def _find_unknown_classes(class_count: int, labels: np.ndarray) -> LabelValues | None:
    codes = np.unique(labels)
    if labels.dtype.kind != "i" or np.count_nonzero(codes >= 0) <= class_count:
        return None
    return tuple(codes[(codes < 0) | (codes >= class_count)].tolist())


def _extract_fields(data: Data, task: Task) -> dict[str, Any]:
    stored = data.to_dict()
    fields = {name: _to_array(stored[name]) for name in (*_FIELDS, "pos") if stored.get(name) is not None}
    if "adj_t" in fields:
        fields["adj"] = fields.pop("adj_t").T
    if sparse.issparse(fields.get("y")):
        fields["y"] = fields["y"].toarray()
    if "num_nodes" not in fields:
        fields["num_nodes"] = _count_nodes(fields, task)
    return fields


def _count_nodes(fields: dict[str, Any], task: Task) -> int:
    """Count the rows of a per-node field or, without one, the nodes up to the highest in ``edge_index``."""
    for name in "x", "adj", "pos", *["y"] * (task == "node"):
        if name in fields:
            values = fields[name]
            return len(values) if isinstance(values, list) else (*np.shape(values), 1)[0]
    return int(np.max(fields.get("edge_index", []), initial=-1)) + 1


def _to_array(value: Any) -> Any:
    if hasattr(value, "to_scipy"):  # torch_sparse.SparseTensor
        return value.to_scipy(layout="coo")
    if not isinstance(value, torch.Tensor):
        return value
    value = value.float() if value.dtype in (torch.bfloat16, torch.float16) else value
    if value.layout == torch.strided:
        return value.numpy(force=True)
    entries = value.to_sparse_coo().coalesce()
    if entries.sparse_dim() != 2 or entries.dense_dim():
        return entries.to_dense().numpy(force=True)
    return sparse.coo_array((entries.values().numpy(force=True), entries.indices().numpy(force=True)), value.shape)
