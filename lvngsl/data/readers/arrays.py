"""Convert graphs that are given as arrays, under PyG's field names, to a ``Dataset``."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lvngsl.component import Task
from lvngsl.data.cleaning import canonicalize_edges, find_first_duplicate, format_change_counts
from lvngsl.data.dataset import Dataset, Names
from lvngsl.data.readers.labels import LabelError, encode_label_array
from lvngsl.data.readers.numeric_targets import encode_targets
from lvngsl.data.readers.settings import LabelValues
from lvngsl.errors import UserError
from lvngsl.metrics import ObjectiveName

MASK_NAMES = ("train_mask", "val_mask", "test_mask")
Fields = Mapping[str, Any]
"""``num_nodes``, ``y``, and ``edge_index`` or ``adj``; optionally ``x``, ``edge_weight`` and the masks."""


class _FieldError(Exception):
    """The arguments are the name of a field, and the rest of a sentence that says what is wrong with it."""


class _Graph(NamedTuple):
    node_count: int
    arcs: np.ndarray
    edge_weight: np.ndarray | None
    x: Any
    y: np.ndarray


def convert_graph_arrays(
    graphs: Sequence[Fields],
    unlabelled: LabelValues | None,
    names: Mapping[str, str],
    objective: ObjectiveName = "classification",
) -> Dataset:
    """One graph is a node task, and several are a graph task. ``names`` are the user's names of the fields."""
    task: Task = "node" if len(graphs) == 1 else "graph"

    def build_error(graph_index: int | None, field: str, problem: str) -> UserError:
        location = f"Graph {graph_index}: " if task == "graph" and graph_index is not None else ""
        return UserError(f"{location}{names.get(field, field)} {problem}")

    parts: list[_Graph] = []
    try:
        for fields in graphs:
            graph = _validate_graph(fields, task)
            _require_same_widths(graph, parts[0] if parts else graph)
            parts.append(graph)
        splits = _convert_masks(graphs[0]) if task == "node" else np.zeros((0, 3, len(graphs)), bool)
        y, has_classes = np.concatenate([graph.y for graph in parts]), objective == "classification"
        labels = encode_label_array(y, unlabelled, task) if has_classes else encode_targets(y, objective, unlabelled)
    except _FieldError as error:
        raise build_error(len(parts), *error.args) from None
    except LabelError as error:
        raise build_error(error.index, "y", error.problem) from None

    offsets = np.cumsum([0, *(graph.node_count for graph in parts)])
    arcs = np.hstack([graph.arcs + offset for graph, offset in zip(parts, offsets, strict=False)])
    weights = None if parts[0].edge_weight is None else np.concatenate([graph.edge_weight for graph in parts])
    structure, changes = canonicalize_edges(arcs, weights, offsets)
    notes = [*labels.notes, *format_change_counts(changes)]
    if len(splits) == 0 and (masks := [names.get(name, name) for name in MASK_NAMES if name in graphs[0]]):
        notes.append(f"not using {', '.join(masks)}: a given split needs a train_mask and a test_mask of nodes")
    has_default_names = has_classes and labels.classes == list(map(str, range(len(labels.classes))))
    return Dataset(
        task,
        structure,
        _concatenate_features(parts),
        labels.indices,
        splits,
        None if has_default_names else Names(labels.classes).pack(),
        tuple(notes),
        feature_names=() if parts[0].x is None else (names.get("x", "x"),),
        label_name=names.get("y", "y"),
        objective=objective,
        values=labels.values,
    )


def convert_adjacency(matrix: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the arcs from row to column of the non-zero entries, and their weights unless all are 1."""
    entries = sparse.coo_array(matrix)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    return np.array(entries.coords, np.int64), None if (entries.data == 1).all() else entries.data


def _validate_graph(fields: Fields, task: Task) -> _Graph:
    if not (node_count := fields.get("num_nodes")):
        raise _FieldError("num_nodes", "is 0 or unknown. Give each graph at least one node.")
    arcs, weights = _validate_edges(fields, node_count)
    x = fields.get("x")
    if x is not None and (x := _require_numbers("x", x)).shape[:1] != (node_count,) and 0 not in x.shape:
        raise _FieldError("x", f"has the shape {x.shape}, but must have a row for each of the {node_count:,} nodes.")
    if x is not None and 0 not in x.shape:
        with np.errstate(over="ignore"):
            x = (x if sparse.issparse(x) else x.reshape(node_count, -1)).astype(np.float32, copy=False)
        if not np.isfinite(x.tocoo().data if sparse.issparse(x) else x).all():
            raise _FieldError("x", "must hold finite numbers. Fill in or drop the missing values.")
    else:
        x = None
    if fields.get("y") is None:
        raise _FieldError("y", f"is missing. Give a label for each {task}, or NaN for an unlabelled one.")
    y = np.asarray(fields["y"])
    if not y.size or (task == "node" and y.shape[:1] != (node_count,)):
        raise _FieldError("y", f"has the shape {y.shape}, but must hold one label per {task} ({node_count:,} nodes).")
    return _Graph(node_count, arcs, weights, x, y.reshape(node_count if task == "node" else 1, -1))


def _require_numbers(field: str, values: Any) -> Any:
    try:
        values = values if sparse.issparse(values) else np.asarray(values)
    except ValueError:
        raise _FieldError(field, "has rows of different lengths. Give a rectangular array.") from None
    if values.dtype.kind not in "biuf":
        raise _FieldError(field, f"must hold real numbers, but has the type {values.dtype}. Convert it.")
    return values


def _validate_edges(fields: Fields, node_count: int) -> tuple[np.ndarray, np.ndarray | None]:
    weights, weight_field = fields.get("edge_weight"), "edge_weight"
    if fields.get("edge_index") is not None:
        arcs = _require_numbers("edge_index", fields["edge_index"])
        arcs = arcs if arcs.size else np.zeros((2, 0), np.int64)
        if arcs.ndim != 2 or len(arcs) != 2 or (arcs.dtype.kind == "f" and (arcs != arcs.round()).any()):
            problem = f"must hold integers in two rows, sources and targets, but has the shape {arcs.shape}"
            raise _FieldError("edge_index", f"{problem} and the type {arcs.dtype}.")
        if arcs.size and not 0 <= arcs.min() <= arcs.max() < node_count:
            hint = f"Number the {node_count:,} nodes from 0."
            raise _FieldError("edge_index", f"names nodes {arcs.min()} to {arcs.max()}. {hint}")
    elif fields.get("adj") is not None:
        if (matrix := _require_numbers("adj", fields["adj"])).shape != (node_count, node_count):
            raise _FieldError("adj", f"has the shape {matrix.shape}, but there are {node_count:,} nodes.")
        (arcs, weights), weight_field = convert_adjacency(matrix), "adj"
    else:
        raise _FieldError("edge_index", "is missing. Give the edges in it, or in adj_t.")
    if weights is not None:
        with np.errstate(over="ignore"):
            weights = _require_numbers(weight_field, weights).ravel().astype(np.float32)
        if len(weights) != arcs.shape[1] or not (np.isfinite(weights) & (weights > 0)).all():
            raise _FieldError(weight_field, f"must hold one positive number for each of the {arcs.shape[1]:,} arcs.")
        if find_first_duplicate(arcs.astype(np.int64), node_count) is not None:
            raise _FieldError("edge_index", "lists an arc twice, so its weight is ambiguous. Merge the two.")
    return arcs.astype(np.int64, copy=False), weights


def _require_same_widths(graph: _Graph, first: _Graph) -> None:
    for field in "x", "edge_weight", "y":
        arrays = getattr(graph, field), getattr(first, field)
        actual, expected = ("is absent" if a is None else f"has width {(*a.shape, 1)[1]}" for a in arrays)
        if actual != expected:
            raise _FieldError(field, f"{actual}, but in graph 0 it {expected}. Give all graphs the same fields.")


def _concatenate_features(graphs: list[_Graph]) -> sparse.csr_array:
    """Without ``x``, every node gets the single feature 1."""
    if graphs[0].x is None:
        return sparse.csr_array(np.ones((sum(graph.node_count for graph in graphs), 1), np.float32))
    if not any(sparse.issparse(graph.x) for graph in graphs):
        return sparse.csr_array(np.concatenate([graph.x for graph in graphs]))
    features = sparse.vstack([sparse.csr_array(graph.x) for graph in graphs], format="csr")
    features.sum_duplicates()
    features.eliminate_zeros()
    # A matrix built from a dense array has 32-bit indices, and equal features must have equal digests.
    return sparse.csr_array((features.data, *sparse.safely_cast_index_arrays(features, np.int32)), features.shape)


def _convert_masks(fields: Fields) -> np.ndarray:
    """Return ``[splits, 3, nodes]`` masks. Each field is a mask, a matrix with a mask per column, or node indices."""
    node_count, columns = fields["num_nodes"], []
    if fields.get("train_mask") is None or fields.get("test_mask") is None:
        return np.zeros((0, 3, node_count), bool)
    for name in MASK_NAMES:
        mask = _require_numbers(name, np.zeros(node_count, bool) if fields.get(name) is None else fields[name])
        if mask.shape[:1] == (node_count,) and ((mask == 0) | (mask == 1)).all():
            columns.append(mask.reshape(node_count, -1).astype(bool))
        elif (
            mask.ndim == 1 and mask.dtype.kind in "iu" and len(np.intersect1d(mask, np.arange(node_count))) == len(mask)
        ):
            columns.append(np.isin(np.arange(node_count), mask)[:, None])
        else:
            raise _FieldError(name, f"must hold true or false for each of the {node_count:,} nodes, or their indices.")
    if len({column.shape[1] for column in columns} - {1}) > 1:
        raise _FieldError("train_mask", "and the other masks differ in their number of splits (columns).")
    return np.ascontiguousarray(np.array(np.broadcast_arrays(*columns)).transpose(2, 0, 1))
