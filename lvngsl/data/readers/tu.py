"""Read a directory in the TU collection's text format.

PyG's reader uses graph attributes as the labels where both exist, and drops trailing graphs without edges.
"""

import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

from lvngsl.data.cleaning import canonicalize_edges, find_first_duplicate, format_change_counts
from lvngsl.data.dataset import Dataset, Names
from lvngsl.errors import UserError

REQUIRED_PARTS = ("A", "graph_indicator", "graph_labels")
_UNUSED_PARTS = ("edge_labels", "edge_attributes", "graph_attributes")
_MAX_SPARSE_LABEL_RANGE = 1_000_000


def read_user_tu(directory: Path) -> Dataset:
    """Use both node labels and node attributes as features. Classes, nodes and graphs are named by their ids."""
    if len(edge_files := [*directory.glob("*_A.txt"), *directory.glob("raw/*_A.txt")]) != 1:
        raise UserError(
            f"{directory} has {len(edge_files)} files named NAME_A.txt, not one. A TU directory holds NAME_A.txt, "
            "NAME_graph_indicator.txt and NAME_graph_labels.txt, as lines of numbers. An OGB directory holds "
            "raw/edge.csv.gz."
        )
    return read_tu(
        edge_files[0].parent, edge_files[0].name.removesuffix("_A.txt"), node_attributes=True, with_names=True
    )


def read_tu(directory: Path, name: str, node_attributes: bool, with_names: bool = False) -> Dataset:
    def get_path(part: str) -> Path:
        return directory / f"{name}_{part}.txt"

    edge_path, indicator_path, label_path = map(get_path, REQUIRED_PARTS)
    edges, membership = _read_matrix(edge_path, width=2), _read_matrix(indicator_path, width=1)
    raw_labels = _read_matrix(label_path, width=1)
    arcs, graph_of_node, size = edges.T - 1, membership[:, 0] - 1, len(membership)
    if not np.array_equal(np.unique(graph_of_node), np.arange(len(raw_labels))):
        problem = f"must number the graphs from 1 to {len(raw_labels):,}, one for each line of {label_path.name}"
        raise _build_error(indicator_path, problem)
    if not 0 <= arcs.min() <= arcs.max() < size:
        raise _build_error(edge_path, f"names nodes {edges.min()} to {edges.max()}, but they run from 1 to {size:,}")
    crosses = graph_of_node[arcs[0]] != graph_of_node[arcs[1]]
    is_within_one_graph = len(raw_labels) > 1 and arcs.max() < np.bincount(graph_of_node).max()
    if is_within_one_graph and find_first_duplicate(arcs, size) is not None:
        raise UserError(
            f"{edge_path} repeats edges and names only the nodes up to {edges.max()} of {size:,}, so its node numbers "
            "seem to restart in each graph. The TU format numbers the nodes across all graphs: renumber them."
        )
    if crosses.any():
        raise _build_error(edge_path, f"joins two graphs with the edge {edges[crosses.argmax()].tolist()}")
    classes, labels = np.unique(raw_labels[:, 0], return_inverse=True)
    if len(classes) < 2:
        raise UserError(f"{label_path} holds a single class. Label two or more.")

    blocks, feature_names = [], []
    if node_attributes and get_path("node_attributes").exists():
        blocks.append(sparse.csr_array(_read_matrix(get_path("node_attributes"), np.float32, height=size)))
        feature_names.append(get_path("node_attributes").name)
    if get_path("node_labels").exists():
        blocks += [_encode_one_hot(column) for column in _read_matrix(get_path("node_labels"), height=size).T]
        feature_names.append(f"{get_path('node_labels').name} (one-hot)")
    order = np.argsort(graph_of_node, kind="stable")  # Each graph's nodes must be consecutive.
    features = sparse.hstack(blocks or [sparse.csr_array(np.ones((size, 1), np.float32))], format="csr")[order]
    del edges
    offsets = np.append(0, np.bincount(graph_of_node).cumsum())
    graphs, changes = canonicalize_edges(np.argsort(order)[arcs], None, offsets)

    notes = format_change_counts(changes)
    notes += [f"not using {path.name}" for path in map(get_path, _UNUSED_PARTS) if path.exists()]
    if not node_attributes and get_path("node_attributes").exists():
        notes.append(f"not using {get_path('node_attributes').name}; dataset.node_attributes=true uses it")
    ids = classes, order + 1, np.arange(len(labels)) + 1
    names = Names(*(values.astype(str).tolist() for values in ids)).pack() if with_names else None
    return Dataset(
        "graph",
        graphs,
        features,
        labels,
        np.zeros((0, 3, len(labels)), bool),
        names,
        tuple(notes),
        feature_names=tuple(feature_names),
        label_name=label_path.name,
    )


def _read_matrix(path: Path, dtype: type = np.int64, width: int | None = None, height: int | None = None) -> np.ndarray:
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns of an empty file, which is rejected below.
            table: np.ndarray = np.loadtxt(path, dtype, comments=None, delimiter=",", ndmin=2, encoding="utf-8-sig")
    except FileNotFoundError:
        raise UserError(f"{path.parent} lacks {path.name}. Add it.") from None
    except ValueError as error:
        if path.stem.endswith("node_labels") and "number of columns changed" in str(error):
            raise UserError(
                f"{path} has lines of different lengths, as the (time, label) pairs of a temporal graph do. Temporal "
                "labels are not supported: keep one label per line, or move the file away to train without it."
            ) from None
        raise _build_error(path, f"is not lines of numbers between commas ({error})") from None
    if not table.size or not np.isfinite(table).all():
        raise _build_error(path, "is empty, or holds a number that is not finite")
    if table.shape != (expected := (height or len(table), width or table.shape[1])):
        raise _build_error(path, "has {:,} line(s) of {} number(s), not {:,} of {}".format(*table.shape, *expected))
    return table


def _encode_one_hot(labels: np.ndarray) -> sparse.csr_array:
    """Encode ``labels`` as PyG does, with a column for every integer from the lowest to the highest."""
    low, width = labels.min(), int(np.ptp(labels)) + 1
    if width > max(len(labels), _MAX_SPARSE_LABEL_RANGE):
        raise UserError(f"The node labels run from {low:,} to {labels.max():,}. Number them without gaps.")
    columns, row_starts = (labels - low).astype(np.int32), np.arange(len(labels) + 1, dtype=np.int32)
    return sparse.csr_array((np.ones(len(labels), np.float32), columns, row_starts), shape=(len(labels), width))


def _build_error(path: Path, problem: str) -> UserError:
    return UserError(f"{path} is damaged: it {problem}. Correct it, or download it again.")
