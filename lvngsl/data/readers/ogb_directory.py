"""Read a directory in the layout of the Open Graph Benchmark: ``raw/*.csv.gz`` and ``split/NAME/*.csv.gz``."""

import dataclasses
import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lvngsl.data.dataset import Dataset
from lvngsl.data.readers.arrays import convert_graph_arrays
from lvngsl.data.readers.settings import ReaderSettings
from lvngsl.data.readers.streams import read_bytes, translate_parser_errors
from lvngsl.errors import UserError


def read_ogb_directory(directory: Path, settings: ReaderSettings) -> Dataset:
    paths = {path.name.partition(".")[0]: path for path in sorted(directory.glob("raw/*.csv*"))}
    parts = {"edge_index": "edge", "y": f"{settings.task}-label", "x": "node-feat"}
    for part in "edge", "num-node-list", "num-edge-list", parts["y"]:
        if part not in paths:
            raise UserError(f"{directory / 'raw'} lacks {part}.csv.gz. Add it.")
    arrays = {field: _read_matrix(paths[part]) for field, part in parts.items() if part in paths}
    node_counts, edge_counts = (_read_matrix(paths[f"num-{unit}-list"], int).ravel() for unit in ("node", "edge"))
    if len(edge_counts) != len(node_counts) or (len(node_counts) == 1) != (settings.task == "node"):
        problem = f"lists {len(node_counts):,} node count(s) and {len(edge_counts):,} edge count(s)"
        raise UserError(f"{directory} {problem}. Node labels need one of each, and graph labels one per graph.")
    label_counts = node_counts if settings.task == "node" else np.ones_like(node_counts)
    row_counts = {"edge_index": edge_counts, "x": node_counts, "y": label_counts}
    graphs: list[dict[str, Any]] = [{"num_nodes": int(count)} for count in node_counts]
    for field, values in arrays.items():
        if len(values) != (expected := row_counts[field].sum()):
            raise UserError(f"{paths[parts[field]]} has {len(values):,} lines, not {expected:,}. Export it again.")
        for graph, rows in zip(graphs, np.split(values, row_counts[field].cumsum()[:-1]), strict=True):
            graph[field] = rows.T if field == "edge_index" else rows
    names = {field: paths[parts[field]].name for field in arrays}
    dataset = convert_graph_arrays(graphs, settings.unlabelled, names, settings.objective)
    unused = [path.name for part, path in paths.items() if part not in parts.values() and not part.startswith("num-")]
    dataset = dataclasses.replace(dataset, public_splits=_read_splits(directory, len(dataset.labels)))
    return dataset.with_notes([f"not using {name}" for name in unused])


def _read_matrix(path: Path, dtype: type | None = None) -> np.ndarray:
    with translate_parser_errors(path, "a CSV file without a header"):
        content = read_bytes(path)  # A blank line is a missing label.
        width = content.lstrip().partition(b"\n")[0].count(b",") + 1
        return pd.read_csv(io.BytesIO(content), names=range(width), dtype=dtype, skip_blank_lines=False).to_numpy()


def _read_splits(directory: Path, item_count: int) -> np.ndarray:
    split_directories = sorted({path.parent for path in directory.glob("split/*/train.csv*")})
    masks = np.zeros((len(split_directories), 3, item_count), bool)
    for split_masks, split_directory in zip(masks, split_directories, strict=True):
        for mask, subset in zip(split_masks, ("train", "valid", "test"), strict=True):
            for path in split_directory.glob(f"{subset}.csv*"):
                indices = _read_matrix(path, int)
                if ((indices < 0) | (indices >= item_count)).any():
                    raise UserError(f"{path} must hold indices from 0 to {item_count - 1:,}. Export it again.")
                mask[indices] = True
    return masks
