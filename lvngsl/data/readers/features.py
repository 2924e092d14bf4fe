"""Choose the feature columns of a node table, and convert them to a sparse matrix."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from lvngsl.data.readers import numeric
from lvngsl.data.readers.labels import LabelError, encode_categories
from lvngsl.data.readers.settings import SUBSET_INDICES, ReaderSettings
from lvngsl.data.readers.table import Table, format_names, normalize_name
from lvngsl.errors import UserError, require_memory

_GEPHI_COLOUR = {"r", "g", "b", "size"}
_GEPHI_LAYOUT = {*_GEPHI_COLOUR, "x", "y", "z"}
_NAME_COLUMNS = ("label", "name", "title")
_NUMBER_START = r"^([^\pL\d]{0,4}\d|(true|false)$)"
_MIN_ID_COUNT = 20
_MAX_CHANCE_OF_FALSE_LEAK = 0.05


def read_features(
    settings: ReaderSettings, nodes: Table, used: list[str], item_of_node: np.ndarray, labels: np.ndarray
) -> tuple[sparse.csr_array, tuple[str, ...]]:
    """Return the numeric columns, then the one-hot categorical ones, and their names. Without any, the feature is 1.

    ``used`` are the columns with another role. ``labels[item_of_node]`` is the label of each node or of its graph.
    """
    listed = [nodes.require_column(name, "features") for name in settings.features or ()]
    categorical = [nodes.require_column(name, "categorical") for name in settings.categorical]
    excluded = {*categorical, *(nodes.require_column(name, "ignore") for name in settings.ignore)}
    candidates = _list_default_features(settings, nodes, {*used, *excluded}) if settings.features is None else listed
    names = [name for name in candidates if name not in excluded]
    if settings.task == "node" and (leaked := [name for name in names + categorical if name in used[1:]]):
        raise UserError(f"'{leaked[0]}' is the label or the split, so it cannot be a feature. Remove it from the list.")
    nodes.note_unused_columns([*used, *names, *categorical])

    size = len(nodes.rows)
    row_starts, ones = np.arange(size + 1, dtype=np.int32), np.ones(size, np.float32)
    if not names and not categorical:
        return sparse.csr_array((ones, np.zeros(size, np.int32), row_starts)), ()
    require_memory(28.0 * size * len(names), f"Reading {nodes.file}", "List fewer columns in dataset.features.")
    vectors = {name: numeric.parse_vectors(nodes, name) for name in names if numeric.is_vector_column(nodes, name)}
    scalars = _read_scalars(settings, nodes, [name for name in names if name not in vectors])
    codes = {name: _encode_category(settings, nodes, name) for name in categorical}
    unlisted = {name: values for name, values in (scalars | codes).items() if name not in listed}
    if unlisted:
        _reject_label_copies(nodes, unlisted, item_of_node, labels)
    for name in scalars:
        if name in unlisted and size >= _MIN_ID_COUNT and _is_identifier(nodes, name, scalars[name]):
            nodes.add_note(f"the feature {name} looks like an id (distinct integers); dataset.ignore leaves it out")

    columns = [vectors[name].T if name in vectors else scalars[name][None] for name in names]
    dense = np.concatenate(columns) if columns else np.empty((0, size), np.float32)
    blocks = [sparse.csr_array(dense.T)]
    blocks += [sparse.csr_array((ones, indices, row_starts)) for indices in codes.values()]
    descriptions = [f"{name} ({vectors[name].shape[1]} values)" if name in vectors else name for name in names]
    descriptions += [f"{name} ({indices.max() + 1} categories)" for name, indices in codes.items()]
    return sparse.hstack(blocks, format="csr"), tuple(descriptions)


def _list_default_features(settings: ReaderSettings, nodes: Table, excluded: Collection[str]) -> list[str]:
    """Return the columns without another role, except empty ones, text, names and Gephi's drawing attributes."""
    layout = _GEPHI_LAYOUT if nodes.unit == "node" and nodes.columns.keys() >= _GEPHI_COLOUR else set()
    names: list[str] = []
    text_names: list[str] = []
    for name, column in nodes.columns.items():
        if name in excluded or name in layout or _is_empty(nodes, name):
            continue
        is_unique_name = name in _NAME_COLUMNS and pc.count_distinct(column).as_py() == len(column)
        if is_unique_name or (name == "label" and settings.task == "node" and nodes.unit == "node"):
            continue
        if name == normalize_name(settings.get_column_name("graph")):
            hint = "If it divides the nodes into graphs to classify, give their labels in dataset.graphs. If not"
        elif settings.task == "graph" and name in map(normalize_name, map(str, settings.label_columns)):
            hint = "If it holds the kinds of node, list it in dataset.categorical. If it repeats the graph's label"
        elif re.fullmatch(r"unnamed_\d+", name):
            hint = "It has no name. If it is a feature, give it one. If it only numbers the rows"
        elif (words := _sample_words(column)) and words <= SUBSET_INDICES.keys():
            hint = f"If it is your split, set dataset.split_column={name}. If not"
        else:
            (text_names if words else names).append(name)
            continue
        problem = f"{nodes.file}: the column '{name}' would become a feature."
        raise UserError(f"{problem} {hint}, set 'dataset.ignore=[{name}]'.")
    if text_names:
        nodes.add_note(f"dataset.categorical would make features of the text column(s) {format_names(text_names)}")
    return names


def _sample_words(column: pa.ChunkedArray) -> set[str]:
    """Return the column's first values in lowercase, or nothing if any value could be a number or a Boolean."""
    if not (
        pa.types.is_string(column.type) or pa.types.is_large_string(column.type) or pa.types.is_dictionary(column.type)
    ):
        return set()
    if numeric.is_number(str(column[0].as_py())):
        return set()
    values = pc.utf8_lower(pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null("")))
    return (
        set()
        if pc.any(pc.match_substring_regex(values, _NUMBER_START)).as_py()
        else set(values.unique()[:100].to_pylist())
    )


def _is_empty(nodes: Table, name: str) -> bool:
    column = nodes.columns[name]
    if column[0].as_py() not in (None, "") or hasattr(column.type, "value_field"):
        return False
    return not pc.any(pc.not_equal(nodes.get_text(name, may_be_empty=True), "")).as_py()


def _read_scalars(settings: ReaderSettings, nodes: Table, names: list[str]) -> dict[str, np.ndarray]:
    decimal = settings.decimal or numeric.detect_decimal_mark(nodes, names)
    parsed = {name: numeric.parse_numbers(nodes, name, decimal, bool(settings.decimal)) for name in names}
    if text_names := [name for name, values in parsed.items() if np.isnan(values).all()]:
        example, listing = nodes.get_text(text_names[0], may_be_empty=True)[0].as_py(), ",".join(text_names)
        raise UserError(
            f"{nodes.file}: the column(s) {format_names(text_names)} hold text, such as {example[:40]!r}, not numbers. "
            f"List each in dataset.categorical to encode it one-hot, or set 'dataset.ignore=[{listing}]'."
        )
    hint = ", or list the column in dataset.categorical or dataset.ignore"
    return {name: numeric.require_finite(nodes, name, parsed.pop(name), decimal, hint) for name in names}


def encode_text_column(table: Table, name: str) -> tuple[np.ndarray, list[str]]:
    """Return the index of each row's value among the distinct values of the column ``name``, and those values."""
    values = table.get_text(name, may_be_empty=True)
    distinct = values.unique()
    return np.asarray(pc.index_in(values, distinct)), distinct.to_pylist()


def _encode_category(settings: ReaderSettings, nodes: Table, name: str) -> np.ndarray:
    try:
        indices, _, notes, _ = encode_categories(*encode_text_column(nodes, name), settings.spellings)
    except LabelError as error:
        raise nodes.build_row_error(error.index or 0, f"'{name}' {error.problem}") from None
    for note in notes:
        nodes.add_note(f"column {name}: {note}")
    return indices.astype(np.int32)


def _is_identifier(nodes: Table, name: str, values: np.ndarray) -> bool:
    column: pa.ChunkedArray = nodes.columns[name]
    return bool((values == values.round()).all()) and pc.count_distinct(column).as_py() == len(column)


def _reject_label_copies(
    nodes: Table, columns: dict[str, np.ndarray], item_of_node: np.ndarray, labels: np.ndarray
) -> None:
    """Raise if each value of a column occurs with one class only, and too often for that to be a coincidence."""
    is_labeled = labels[item_of_node] >= 0
    items = item_of_node[is_labeled]
    node_labels, copies = labels[items], []
    same_class_chance = np.square(np.bincount(labels[labels >= 0]) / np.count_nonzero(labels >= 0)).sum()
    for name, values in columns.items():
        encoded = pa.array(values[is_labeled]).dictionary_encode()
        codes, value_count = np.asarray(encoded.indices, np.int64), len(encoded.dictionary)
        class_of_value = np.empty(value_count, np.int64)
        class_of_value[codes] = node_labels
        if 2 * value_count > len(items) or (class_of_value[codes] != node_labels).any():
            continue
        repeat_count = len(np.unique(codes * len(labels) + items)) - value_count  # A graph counts once per value.
        if same_class_chance**repeat_count * len(columns) < _MAX_CHANCE_OF_FALSE_LEAK:
            copies.append(name)
    if copies:
        raise UserError(
            f"{nodes.file}: the column(s) {format_names(copies)} determine the label: each value occurs with one class "
            f"only. If they derive from the label, set 'dataset.ignore=[{','.join(copies)}]'. To train on them, list "
            "all your features in dataset.features."
        )
