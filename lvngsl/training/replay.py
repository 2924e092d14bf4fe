"""Feeds batches to the CUDA graphs of one stack, and decides how many epochs they run between two reads."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from lvngsl.data.graphs import Graphs
from lvngsl.models.backbone import Backbone
from lvngsl.models.batch import LabeledBatch
from lvngsl.ops.backend import GraphCache
from lvngsl.ops.layout import GraphIdBuffer
from lvngsl.training.batches import BatchLoader, Subset

_WINDOW_WORK = 6e10
"""Estimated as a quarter of a second on an H100. A worker that is told to stop has 3 s to reach a checkpoint."""
_STEP_WORK = 1e7
"""The launches of one layer in one step, however small its batch is."""
_MAX_WINDOW_LENGTH = 32


def choose_window_length(graphs: Graphs, model: Backbone, train_sets: Sequence[Subset], batch_size: int | None) -> int:
    """It follows from sizes and not from timings, so that replicas leave the stack at the same epochs in every run."""
    assert model.width and model.depth
    version_count = len({train_set.first_graph for train_set in train_sets})
    replica_work = model.width * (8 * graphs.num_nodes + len(graphs.sources)) / version_count
    step_count = len(train_sets[0].items) / batch_size if batch_size else 1
    epoch_work = model.depth * (len(train_sets) * replica_work + step_count * _STEP_WORK)
    return int(np.clip(_WINDOW_WORK / epoch_work, 1, _MAX_WINDOW_LENGTH))


class Replay:
    def __init__(self, device: torch.device, cuda_graphs: GraphCache) -> None:
        self._device, self.cuda_graphs = device, cuda_graphs
        self._buffers: dict[tuple[int, ...], GraphIdBuffer] = {}

    def run_batch(self, train_batch: Callable[[LabeledBatch], None], loader: BatchLoader, ids: np.ndarray) -> None:
        """Upload a batch's graph ``ids``, and replay the CUDA graph of ``train_batch`` for its row capacities."""
        if ids.shape not in self._buffers:
            self._buffers[ids.shape] = GraphIdBuffer(torch.empty(ids.shape, dtype=torch.int64, device=self._device))
        buffer, source = self._buffers[ids.shape], torch.from_numpy(ids)
        # A copy from pageable memory could wait for the steps before it.
        buffer.ids.copy_(source.pin_memory() if buffer.ids.is_cuda else source, non_blocking=True)
        key = ids.shape, buffer.compute_capacities(ids)
        self.cuda_graphs.run(key, lambda: train_batch(loader.create_batch(ids, buffer)))
