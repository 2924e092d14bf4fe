"""Divides each replica's items into batches, and looks up their targets."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lvngsl.models.batch import Batch, LabeledBatch
from lvngsl.models.inputs import Inputs
from lvngsl.ops.layout import GraphIdBuffer


class Subset(NamedTuple):
    """One replica's training, validation or test items, with their labels."""

    items: np.ndarray
    labels: np.ndarray
    first_graph: int
    """The index in ``Inputs`` at which this replica's version of the dataset starts. Attacks differ by split."""

    @property
    def target_count(self) -> int:
        """The number of labels that are not missing."""
        return int(np.count_nonzero(~np.isnan(self.labels)))


class BatchLoader:
    """Holds one subset per replica. Its labels are on the device, so a batch needs only its graph ids."""

    def __init__(self, inputs: Inputs, subsets: Sequence[Subset], batch_size: int | None) -> None:
        """A ``batch_size`` of None stands for a node task, whose only batch is the whole graph."""
        self._inputs, self._subsets, self._batch_size = inputs, subsets, batch_size
        # On a graph task, the last column is the target of padding.
        column_count = max(subset.items.max() for subset in subsets) + 2 if batch_size else inputs.output_offsets[1]
        labels = subsets[0].labels
        missing = -1 if labels.ndim == 1 else np.float32(np.nan)
        targets = np.full((len(subsets), column_count, *labels.shape[1:]), missing)
        for row, subset in zip(targets, subsets, strict=True):
            row[subset.items] = subset.labels
        self._first_graphs = np.array([[subset.first_graph] for subset in subsets])
        tables = targets, self._first_graphs, np.arange(len(subsets))[:, None]
        self._targets, self._device_first_graphs, self._replica_indices = map(inputs.backend.tensor, tables)

    def slice_ids(self, orders: Sequence[np.ndarray] | None = None) -> Iterator[np.ndarray]:
        """Yield each batch's ``[replicas, graphs]`` ids, padded with -1. ``orders`` permute the subsets."""
        if self._batch_size is None:
            yield self._first_graphs
            return
        ids = np.full((len(self._subsets), max(len(subset.items) for subset in self._subsets)), -1)
        for index, (items, _, first_graph) in enumerate(self._subsets):
            ids[index, : len(items)] = (items if orders is None else items[orders[index]]) + first_graph
        for start in range(0, ids.shape[1], self._batch_size):
            yield ids[:, start : start + self._batch_size].copy()

    def create_batch(self, ids: np.ndarray, buffer: GraphIdBuffer | None = None) -> LabeledBatch:
        """``buffer`` holds ``ids`` on the device already."""
        batch = Batch(self._inputs, ids, buffer)
        if self._batch_size is None:
            return LabeledBatch(batch, self._targets)
        device_ids = self._inputs.backend.tensor(ids) if buffer is None else buffer.ids
        items = (device_ids - self._device_first_graphs).clamp(min=-1)
        return LabeledBatch(batch, self._targets[self._replica_indices, items])


def iterate_batches(inputs: Inputs, subsets: Sequence[Subset], batch_size: int | None) -> Iterator[LabeledBatch]:
    """Yield the batches of ``subsets`` in their given order."""
    loader = BatchLoader(inputs, subsets, batch_size)
    return map(loader.create_batch, loader.slice_ids())
