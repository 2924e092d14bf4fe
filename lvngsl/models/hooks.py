"""Functions that a module's ``forward`` calls to add a loss term, log a scalar or export the graph that it learns.

Each takes effect only in the forward passes that use it, and does nothing outside lvngsl.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import torch
from scipy import sparse
from torch import Tensor

from lvngsl import ops
from lvngsl.errors import UserError
from lvngsl.models.batch import Batch


@dataclass
class ForwardRecord:
    """The values that one forward pass on ``batch`` has passed to the hooks."""

    batch: Batch
    losses: list[Tensor] = field(default_factory=list)
    """The weighted loss terms, each ``[replicas]``."""
    scalars: dict[str, list[Tensor]] = field(default_factory=lambda: defaultdict(list))
    graphs: list[sparse.coo_array] = field(default_factory=list)

    def compute_scalar_means(self) -> dict[str, Tensor]:
        return {name: torch.stack(values).mean(0) for name, values in self.scalars.items()}


_current_record: ContextVar[ForwardRecord | None] = ContextVar("current_record", default=None)


@contextmanager
def record_forward(batch: Batch) -> Iterator[ForwardRecord]:
    """Collect losses and scalars if ``batch`` is a training batch, and learned graphs otherwise."""
    token = _current_record.set(record := ForwardRecord(batch))
    try:
        yield record
    finally:
        _current_record.reset(token)


def add_loss(name: str, value: Tensor, weight: float = 1.0) -> None:
    """Add ``weight * value`` to the loss of this training step, and log ``value`` as the curve ``name``.

    ``value`` has one element for each replica of the stack.
    """
    if (record := _current_record.get()) and record.batch.is_training:
        log_scalar(name, value)
        record.losses.append(weight * value.reshape(-1))


def log_scalar(name: str, value: Tensor | float) -> None:
    """Store each epoch's mean of ``value`` as the curve ``name``.

    A tensor has one element for each replica of the stack. A Python number applies to all replicas.
    """
    if not ((record := _current_record.get()) and record.batch.is_training):
        return
    if name in ("lr", "train_loss") or name.startswith("val_"):
        raise UserError(f"The curve name '{name}' is reserved, as are lr, train_loss and val_*. Choose another name.")
    replica_count, device = len(record.batch.nodes.ids), record.batch.inputs.backend.device
    values = value.detach() if isinstance(value, Tensor) else torch.full((replica_count,), value)
    if values.numel() != replica_count:
        raise UserError(
            f"'{name}' has the shape {list(values.shape)}, but needs one value for each of the {replica_count} "
            "split(s) that train together. Reduce it over every axis but the replica axis, which is the first."
        )
    record.scalars[name].append(values.reshape(-1).to(device, torch.float64))


def record_graph(graph: ops.Operator | Tensor, edge_weight: Tensor | None = None) -> None:
    """Add a layer to the learned graph that ``keep_graph`` writes.

    ``graph`` is an operator, whose heads are averaged, or a PyG ``edge_index`` with an optional ``edge_weight``.
    """
    if not (record := _current_record.get()) or record.batch.is_training:
        return
    if isinstance(graph, ops.Operator):
        values = graph.entries.unpad(graph.stored_values if graph.values is None else graph.values)
        (targets, sources), edge_weight = graph.endpoints, values.mean(1)
    else:
        sources, targets = graph
    weights = torch.ones(len(sources)) if edge_weight is None else edge_weight.reshape(-1)
    if len(weights) != len(sources):
        raise UserError(f"record_graph got {len(weights)} weights for {len(sources)} edges. Give one for each edge.")
    data, rows, columns = (tensor.numpy(force=True) for tensor in (weights, targets, sources))
    record.graphs.append(sparse.coo_array((data, (rows, columns)), shape=(record.batch.nodes.size,) * 2))
