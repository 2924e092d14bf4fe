"""Convert tables of nodes, edges and graph labels to a ``Dataset``."""

import dataclasses
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvngsl.data.cleaning import canonicalize_edges, format_change_counts
from lvngsl.data.dataset import Dataset, Names
from lvngsl.data.readers.arrays import MASK_NAMES
from lvngsl.data.readers.columns import read_item_table
from lvngsl.data.readers.edges import (
    find_indices,
    read_arcs,
    read_edge_table,
    read_node_ids,
    read_weights,
    require_unique,
)
from lvngsl.data.readers.features import encode_text_column, read_features
from lvngsl.data.readers.labels import LabelError, Labels, encode_classes, encode_one_hot_rows
from lvngsl.data.readers.numeric import is_vector_column, parse_numbers, parse_vectors, require_finite
from lvngsl.data.readers.numeric_targets import read_target_columns
from lvngsl.data.readers.settings import SUBSET_INDICES, ReaderSettings
from lvngsl.data.readers.table import NodeIds, Table, find_first, normalize_name
from lvngsl.errors import UserError

_CLASS_ATTRIBUTES = ("class", "value", "y", "gt", "group", "community", "club", "category")
_FOOTERS = {"total", "totals", "grand total", "sum", "mean", "average"}


def read_tables(settings: ReaderSettings) -> Dataset:
    """Read the files ``nodes``, ``edges`` and ``graphs`` of ``settings``."""
    assert settings.nodes and settings.edges
    nodes = read_item_table(settings, settings.nodes, "nodes")
    edges = read_edge_table(settings, settings.edges, ids := read_node_ids(settings, nodes))
    graphs = read_item_table(settings, settings.graphs, "graphs") if settings.graphs else None
    return _convert_tables(settings, ids, nodes, edges, graphs)


def convert_graph_file(settings: ReaderSettings, nodes: Table, edges: Table) -> Dataset:
    """Convert the tables of one graph file, in which the attribute ``label`` often holds the nodes' names."""
    has_classes = "label" in nodes.columns and len(nodes.columns["label"].unique()) < len(nodes.rows)
    if settings.label_column == "label" and not has_classes:
        candidates = [name for name in _CLASS_ATTRIBUTES if name in nodes.columns]
        if len(candidates := [name for name in candidates if name != "y" or "x" not in nodes.columns]) == 1:
            settings = dataclasses.replace(settings, label_column=candidates[0])
        elif "label" not in nodes.columns:
            raise UserError(
                f"{nodes.file} has no node attribute 'label', but {', '.join(nodes.columns)}. Name the class in "
                "dataset.label_column, or give this file as dataset.edges and the labels in dataset.nodes."
            )
    return _convert_tables(settings, read_node_ids(settings, nodes), nodes, edges, None)


def _convert_tables(
    settings: ReaderSettings, node_ids: NodeIds, nodes: Table, edges: Table, graphs: Table | None
) -> Dataset:
    ids, items = node_ids.texts, graphs or nodes
    id_column, graph_column = (normalize_name(settings.get_column_name(role)) for role in ("id", "graph"))
    requested = ["label"] if isinstance(settings.label_column, int) else settings.label_columns
    label_columns = [items.require_column(name, "label_column") for name in requested]
    split_columns = find_split_columns(settings, items)
    if graphs is None:
        graph_ids, graph_of_node, item_of_node = None, np.zeros(len(ids), np.int64), np.arange(len(ids))
        used = [id_column, *label_columns, *split_columns]
    else:
        graph_ids, graph_of_node = _assign_nodes_to_graphs(graph_column, nodes, graphs)
        item_of_node, used = graph_of_node, [id_column, graph_column]
        graphs.note_unused_columns([graph_column, *label_columns, *split_columns])
    arcs = read_arcs(settings, nodes, edges, node_ids, graph_of_node)
    labels = read_labels(settings, items, label_columns)
    if ids[-1].as_py().lower() in _FOOTERS and not (arcs == len(ids) - 1).any():
        hint = "Remove it; if it is a node, move it up."
        raise nodes.build_row_error(-1, f"'{ids[-1]}' has no edges, and looks like a footer. {hint}")
    features, feature_names = read_features(settings, nodes, used, item_of_node, labels.indices)
    weights = read_weights(settings, edges, arcs, len(ids))
    edges.columns.clear()  # frees their memory before the sort
    if graphs is not None:  # Each graph's nodes must be consecutive.
        order = np.argsort(graph_of_node, kind="stable")
        arcs, features, ids = np.argsort(order)[arcs], features[order], ids.take(order)

    structure, changes = canonicalize_edges(arcs, weights, np.append(0, np.bincount(graph_of_node).cumsum()))
    notes = [note for table in (nodes, edges, graphs) if table for note in table.notes]
    return Dataset(
        settings.task,
        structure,
        features,
        labels.indices,
        read_splits(items, split_columns),
        Names(labels.classes, ids.to_pylist(), graph_ids).pack(),
        (*notes, *labels.notes, *format_change_counts(changes)),
        feature_names=feature_names,
        label_name=", ".join(label_columns),
        objective=settings.objective,
        values=labels.values,
    )


def _assign_nodes_to_graphs(name: str, nodes: Table, graphs: Table) -> tuple[list[str], np.ndarray]:
    ids = graphs.get_text(name)
    require_unique(graphs, ids, name)
    graph_of_node = find_indices(nodes, name, nodes.get_text(name), ids, f"in {graphs.file}")
    if (index := find_first(np.bincount(graph_of_node, minlength=len(ids)) == 0)) is not None:
        raise graphs.build_row_error(index, f"{name} '{ids[index]}' has no nodes in {nodes.file}. Add some.")
    return ids.to_pylist(), graph_of_node


def read_labels(settings: ReaderSettings, table: Table, names: list[str]) -> Labels:
    """Read one column of classes, or one-hot labels in several columns or in a column of lists."""
    try:
        if settings.objective != "classification":
            return read_target_columns(settings, table, names)
        if len(names) > 1:
            is_empty = np.column_stack([pc.equal(table.get_text(name, may_be_empty=True), "") for name in names])
            rows = np.column_stack([parse_numbers(table, name, ".") for name in names])
            return encode_one_hot_rows(np.where(is_empty, 0, np.nan_to_num(rows, nan=-1)), names, settings.unlabelled)
        if hasattr(table.columns[names[0]].type, "value_field") and is_vector_column(table, names[0]):
            rows = parse_vectors(table, names[0])
            return encode_one_hot_rows(rows, list(map(str, range(rows.shape[1]))), settings.unlabelled)
        codes, texts = encode_text_column(table, names[0])
        if repeats := [index for index, text in enumerate(texts) if normalize_name(text) == names[0]]:
            problem = f"is '{texts[repeats[0]]}', so the header is repeated. Remove the row."
            raise LabelError(problem, find_first(codes == repeats[0]))
        return encode_classes(codes, texts, settings.unlabelled, settings.spellings)
    except LabelError as error:
        problem = f"'{', '.join(names)}' {error.problem}"
        if error.index is None:
            raise UserError(f"{table.file}: {problem}") from None
        raise table.build_row_error(error.index, problem) from None


def find_split_columns(settings: ReaderSettings, table: Table) -> list[str]:
    """Return the columns ``split``, ``split_0``, ..., or else the mask columns."""
    masks = [name for name in MASK_NAMES if name in table.columns]
    if not (prefix := settings.get_column_name("split")):
        table.columns = {name: column for name, column in table.columns.items() if name not in masks}
        return []
    names = [name for name in table.columns if re.fullmatch(rf"{re.escape(normalize_name(prefix))}(_\d+)?", name)]
    return (names if names or prefix == "split" else [table.require_column(prefix, "split_column")]) + masks


def read_splits(table: Table, names: list[str]) -> np.ndarray:
    if names and set(names) <= set(MASK_NAMES):
        masks = np.zeros((1, 3, len(table.rows)), bool)
        for name in names:
            masks[0, MASK_NAMES.index(name)] = require_finite(table, name, parse_numbers(table, name, "."), ".", "")
        return masks
    names = [name for name in names if name not in MASK_NAMES]
    masks = np.zeros((len(names), 3, len(table.rows)), bool)
    for mask, name in zip(masks, names, strict=True):
        values = table.get_text(name, may_be_empty=True)
        subsets = pc.index_in(pc.utf8_lower(values), pa.array(SUBSET_INDICES.keys()))
        if (index := find_first(subsets.is_null())) is not None:
            raise table.build_row_error(index, f"'{name}' is '{values[index]}'. Write train, val or test, or nothing.")
        mask[:] = np.array(list(SUBSET_INDICES.values()))[np.asarray(subsets)] == np.arange(3)[:, None]
    return masks
