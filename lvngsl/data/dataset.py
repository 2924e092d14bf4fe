"""A dataset in memory, and the interface of its sources."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Protocol, Self

import numpy as np
import orjson
from pydantic import Field, StringConstraints
from scipy import sparse

from lvngsl.component import Task
from lvngsl.data.duplicates import find_identical_graphs, find_twin_nodes
from lvngsl.data.graphs import Graphs
from lvngsl.metrics import ObjectiveName
from lvngsl.store.cache import Arrays, Cache, compute_digest

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), Field(coerce_numbers_to_str=True)]


class Names(NamedTuple):
    """The names in the user's data. Nodes and graphs without names are numbered from 0."""

    classes: list[str]
    nodes: list[str] | None = None
    graphs: list[str] | None = None

    def pack(self) -> np.ndarray:
        """Return the names as an array of bytes, which can be hashed, cached and shared with workers."""
        return np.frombuffer(orjson.dumps(list(self)), np.uint8)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A loaded dataset. Its items are the graphs of a graph task, or the nodes of a node task's single graph.

    Args:
        task: Whether the items are graphs or nodes.
        graphs: The graphs, without self-loops. They are symmetric unless a generated task needs one-way arcs.
        features: The node features, with one row for each node of each graph.
        labels: The class index of each item, or -1 if it is unlabelled. An item with ``values`` has class 0.
        public_splits: Boolean ``[splits, 3, items]``: the training, validation and test masks that came with the data.
        packed_names: The serialised names from a user's files, which ``names`` decodes.
        notes: Messages about what the reader changed or ignored.
        feature_names: The columns or arrays that the features came from. Like ``notes``, they are not in the digest.
        label_name: The column or array that the labels came from. It is not in the digest either.
        readout_mask: On a graph task, the nodes that a graph's prediction is pooled from. None stands for all nodes.
        objective: Whether the targets are classes, several binary labels, or real numbers.
        values: Float32 ``[items, k]``: the targets of the other objectives, NaN if missing. ``names.classes`` names
            them.
        scaffold_split: Boolean ``[3, items]``: the masks of ``split=scaffold``.
    """

    task: Task
    graphs: Graphs
    features: sparse.csr_array
    labels: np.ndarray
    public_splits: np.ndarray
    packed_names: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    feature_names: tuple[str, ...] = dataclasses.field(default=(), kw_only=True)
    label_name: str = dataclasses.field(default="", kw_only=True)
    readout_mask: np.ndarray | None = None
    objective: ObjectiveName = "classification"
    values: np.ndarray | None = None
    scaffold_split: np.ndarray | None = None

    @property
    def targets(self) -> np.ndarray:
        return self.labels if self.values is None else self.values

    @property
    def names(self) -> Names:
        if self.packed_names is None:
            return Names(list(map(str, range(self.num_classes))))
        return Names(*orjson.loads(self.packed_names.tobytes()))

    @property
    def num_classes(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def digest(self) -> str:
        return compute_digest(self.arrays())

    @cached_property
    def originals(self) -> np.ndarray:
        """For each item, the index of the first item that it is a copy of, or else its own index."""
        return (
            find_twin_nodes(self.graphs) if self.task == "node" else find_identical_graphs(self.graphs, self.features)
        )

    @property
    def has_usable_splits(self) -> bool:
        """Whether there are given splits, each with a labelled training item and a labelled test item."""
        return (
            len(self.public_splits) > 0 and (self.public_splits[:, ::2] & (self.labels >= 0)).any(axis=2).all().item()
        )

    def with_notes(self, notes: Iterable[str]) -> Self:
        return dataclasses.replace(self, notes=(*self.notes, *notes))

    def normalize_rows(self) -> Self:
        """Scale each node's features to sum 1, as is usual for bags of words."""
        features = self.features.copy()
        features.data /= np.repeat(features.sum(axis=1), np.diff(features.indptr))
        return dataclasses.replace(self, features=features)

    def arrays(self, with_notes: bool = False) -> Arrays:
        features = {name: getattr(self.features, name) for name in ("data", "indices", "indptr")}
        return {
            **{f"graphs.{name}": values for name, values in self.graphs.arrays().items()},
            **{f"features.{name}": values for name, values in features.items()},
            "features.shape": np.array(self.features.shape),
            "task": np.array(self.task),
            "labels": self.labels,
            "public_splits": self.public_splits,
            **({} if self.packed_names is None else {"names": self.packed_names}),
            **({} if self.readout_mask is None else {"readout_mask": self.readout_mask}),
            **({} if self.values is None else {"values": self.values, "objective": np.array(self.objective)}),
            **({} if self.scaffold_split is None else {"scaffold_split": self.scaffold_split}),
            **({"notes": np.array(self.notes, str)} if with_notes else {}),
            **({"column_names": np.array([self.label_name, *self.feature_names])} if with_notes else {}),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        graphs = {name.removeprefix("graphs."): values for name, values in arrays.items() if "graphs." in name}
        *csr, shape = (arrays[f"features.{name}"] for name in ("data", "indices", "indptr", "shape"))
        features = sparse.csr_array(tuple(csr), shape=tuple(shape))
        names, notes = arrays.get("names"), tuple(map(str, arrays.get("notes", ())))
        labels, public_splits, mask = arrays["labels"], arrays["public_splits"], arrays.get("readout_mask")
        optional: dict[str, Any] = {name: arrays.get(name) for name in ("values", "scaffold_split")}
        task, optional["objective"] = arrays["task"].item(), str(arrays.get("objective", "classification"))
        dataset = cls(task, Graphs(**graphs), features, labels, public_splits, names, notes, mask, **optional)
        label_name, *feature_names = map(str, arrays.get("column_names", [""]))
        return dataclasses.replace(dataset, label_name=label_name, feature_names=tuple(feature_names))


class DatasetSource(Protocol):
    """The interface of an option of ``dataset=``: it states its task and its settings, and loads a ``Dataset``."""

    @property
    def task(self) -> Task: ...

    def settings(self) -> dict[str, Any]: ...

    def load(self, data_dir: Path, cache: Cache) -> Dataset: ...
