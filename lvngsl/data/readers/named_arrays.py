"""Convert the named arrays of an ``.npz`` or ``.mat`` file to a ``Dataset``."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from lvngsl.data.dataset import Dataset, Names
from lvngsl.data.readers.arrays import MASK_NAMES, convert_graph_arrays
from lvngsl.data.readers.settings import ReaderSettings
from lvngsl.data.readers.table import format_names
from lvngsl.errors import UserError

_SUBSET_NAMES = [("train",), ("val", "valid"), ("test",)]
_ALIASES = {
    "edge_index": ("edge_index", "edges", "edge_list"),
    "adj": ("adj", "adj_matrix", "adjacency", "network", "net", "a", "w"),
    "edge_weight": ("edge_weight", "edge_weights", "weights"),
    "x": ("x", "node_features", "features", "node_feat", "feat", "feats", "attr", "attr_matrix", "attributes", "attrb"),
    "y": ("y", "node_labels", "node_label", "labels", "label", "target", "group", "gnd"),
    **{
        mask: tuple(form.format(name) for name in names for form in ("{}_mask", "{}_masks", "{}_idx", "idx_{}"))
        for mask, names in zip(MASK_NAMES, _SUBSET_NAMES, strict=True)
    },
}
"""The lowercase names that public files give to each field of a PyG graph."""


def find_edge_array(path: Path, arrays: dict[str, Any]) -> Any:
    """Return the adjacency matrix or edge index of a file that is read for its edges alone."""
    names = [name for name in arrays if name.lower() in _ALIASES["adj"] + _ALIASES["edge_index"]] or list(arrays)
    if len(names) != 1 or arrays[names[0]] is None:
        raise UserError(f"{path} must hold one plain array named adj or edge_index, but has {format_names(names)}.")
    return arrays[names[0]]


def convert_named_arrays(path: Path, arrays: dict[str, Any], settings: ReaderSettings) -> Dataset:
    names = _assign_fields(path, arrays, settings)
    fields = {field: arrays[name] for field, name in names.items()}
    if "edge_index" in fields and (shape := np.shape(fields["edge_index"]))[1:] == (2,):
        is_transposed = shape[0] != 2 or names["edge_index"] != "edge_index"
        fields["edge_index"] = fields["edge_index"].T if is_transposed else fields["edge_index"]
    fields["y"] = fields["y"].toarray() if sparse.issparse(fields["y"]) else np.atleast_1d(fields["y"])
    fields["num_nodes"] = len(fields["y"])
    for mask in set(MASK_NAMES) & fields.keys():
        if names[mask].lower().endswith("_masks"):  # The heterophilous-graphs benchmark has a row per split.
            fields[mask] = fields[mask].T
        elif "idx" in names[mask].lower() and path.suffix.lower() == ".mat":
            raise UserError(f"{path}: '{names[mask]}' may count from 0 or from 1. Replace it by a logical {mask}.")
    try:
        dataset = convert_graph_arrays([fields], settings.unlabelled, names, settings.objective)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None

    unused = [name for name in arrays if name not in names.values()]
    class_names, classes = arrays.get("class_names"), dataset.names.classes
    if class_names is not None and all(code.isdecimal() and int(code) < class_names.size for code in classes):
        unused.remove("class_names")
        packed_names = Names([str(class_names.astype(str).flat[int(code)]) for code in classes]).pack()
        dataset = dataclasses.replace(dataset, packed_names=packed_names)
    return dataset.with_notes([f"{path.name}: not using {format_names(unused)}"] if unused else [])


def _assign_fields(path: Path, arrays: dict[str, Any], settings: ReaderSettings) -> dict[str, str]:
    """Return the name of the array that holds each field."""
    requested = {"y": settings.label_columns} if settings.label_column != "label" else {}
    requested |= {} if settings.features is None else {"x": settings.features}
    reserved = {str(name).lower() for names in [*requested.values(), settings.ignore] for name in names}
    assigned: dict[str, str] = {}
    listing = f"It has {format_names(list(arrays))}."
    for field, aliases in _ALIASES.items():
        accepted = {str(name).lower() for name in requested[field]} if field in requested else {*aliases} - reserved
        matches = [name for name in arrays if name.lower() in accepted]
        if len(matches) > 1:
            raise UserError(f"{path}: both {matches[0]} and {matches[1]} may be {field}. List one in dataset.ignore.")
        if requested.get(field) and not matches:
            raise UserError(f"{path} has no array '{requested[field][0]}'. {listing}")
        if matches and arrays[matches[0]] is None:
            raise UserError(f"{path}: '{matches[0]}' is a pickle, which is never loaded. Save plain arrays.")
        assigned |= {field: matches[0]} if matches else {}
    if "y" not in assigned:
        hint = "Set dataset.label_column, or give this file as dataset.edges and the labels in dataset.nodes."
        raise UserError(f"{path} has no array named y or labels. {listing} {hint}")
    if ("adj" in assigned) == ("edge_index" in assigned):
        raise UserError(f"{path} must have either an edge_index or an adjacency matrix named adj. {listing}")
    if "x" not in assigned and settings.features is None:
        for name, values in arrays.items():
            is_unused = name not in assigned.values() and name.lower() not in reserved
            if is_unused and np.ndim(values) == 2 and np.shape(values)[:1] == np.shape(arrays[assigned["y"]])[:1]:
                hint = f"Set 'dataset.features=[{name}]' or 'dataset.ignore=[{name}]'."
                raise UserError(f"{path}: '{name}' has a row per node, so it may hold the features. {hint}")
    return assigned
