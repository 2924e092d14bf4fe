from pathlib import Path
from typing import Literal

from lvngsl.component import Task, component
from lvngsl.data.dataset import Name
from lvngsl.metrics import ObjectiveName

Column = str | int
"""A column's name, or its position: from 0, or from -1 at the end."""
LabelValues = tuple[str | int | float, ...]
COLUMN_ROLES = ("id", "label", "source", "target", "weight", "graph", "split")
"""Each has a setting ``ROLE_column``, whose default is ``ROLE``."""
SUBSET_INDICES = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2}
SUBSET_INDICES |= {"": 3, "unused": 3}
"""The values of a split column. 3 is for items in no subset."""


@component
class ReaderSettings:
    """The fields of ``Files``, which the readers take without importing that class.

    Args:
        nodes: The node table, with an id, a label and features in each row, as a text, Parquet or Excel file.
        edges: A table of sources, targets and optional weights, or an adjacency matrix, or a graph file.
        graphs: The table of graphs and their labels, which makes it a graph task. The node table then needs a graph
            column.
        path: A single source in place of the tables: a GraphML, GML, GEXF, node-link JSON, ``.npz``, ``.mat`` or Excel
            file, or a directory in the layout of the TU collection or of OGB.
        name: The dataset's name in reports and result directories.
        id_column: The column of node ids. Any column is given by its name or its position (from 0, or from -1 at the
            end).
        label_column: The column of labels. A list names one-hot columns, or several targets.
        source_column: The column of each edge's source node.
        target_column: The column of each edge's target node.
        weight_column: The column of edge weights. ``None`` ignores it.
        graph_column: The column of graph ids, on a graph task.
        split_column: The column that assigns each item to ``train``, ``val`` or ``test``. Columns ``split_0``,
            ``split_1`` and so on give several splits. ``None`` ignores them.
        features: The columns of numbers or vectors to use as features. ``None`` uses all that have no other role.
        categorical: The columns to encode one-hot.
        ignore: The node columns to leave out of the features.
        unlabelled: Further labels that mark an item as unlabelled, besides an empty cell, N/A, NaN and the like. An
            empty list makes every non-empty label a class.
        decimal: The decimal mark. ``None`` infers it from the numbers.
        encoding: The text encoding of the files, such as ``cp1252``.
        spellings: Whether values such as ``Paris`` and ``paris`` are one class or category (``merge``) or two. With
            ``None`` they are an error.
        unknown_nodes: Whether an edge with a node that is not in the node table is an error or is dropped.
        objective: Whether the targets are classes, several binary labels, or real numbers.
    """

    nodes: Path | None = None
    edges: Path | None = None
    graphs: Path | None = None
    path: Path | None = None
    name: Name = "files"
    id_column: Column = "id"
    label_column: Column | tuple[Column, ...] = "label"
    source_column: Column = "source"
    target_column: Column = "target"
    weight_column: Column | None = "weight"
    graph_column: Column = "graph"
    split_column: Column | None = "split"
    features: tuple[Column, ...] | None = None
    categorical: tuple[Column, ...] = ()
    ignore: tuple[Column, ...] = ()
    unlabelled: LabelValues | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"
    spellings: Literal["merge", "distinct"] | None = None
    unknown_nodes: Literal["error", "drop"] = "error"
    objective: ObjectiveName = "classification"

    @property
    def task(self) -> Task:
        if self.path and self.path.is_dir():  # A TU directory, or OGB's layout for either task.
            return "node" if any(self.path.glob("raw/node-label.csv*")) else "graph"
        return "graph" if self.graphs else "node"

    @property
    def label_columns(self) -> tuple[Column, ...]:
        return self.label_column if isinstance(self.label_column, tuple) else (self.label_column,)

    def get_column_name(self, role: str) -> str:
        """Return the name of the column with ``role``. A column given by position is named after its role."""
        column = getattr(self, f"{role}_column")
        return role if isinstance(column, int) else column or ""
