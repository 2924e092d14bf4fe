"""Forward passes without dropout, and their scores."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from lvngsl.models.batch import Batch, LabeledBatch
from lvngsl.models.objective import Objective


class Evaluation(NamedTuple):
    loss_sums: Tensor
    correct_counts: Tensor
    objective: Objective
    batches: Sequence[LabeledBatch]
    logits: list[Tensor]
    """One tensor for each of ``batches``."""

    def concatenate(self) -> tuple[Tensor, Tensor]:
        """Return the targets and the logits of all batches."""
        return torch.cat([labeled.targets for labeled in self.batches], dim=1), torch.cat(self.logits, dim=1)

    def compute_metric(self, name: str) -> Tensor:
        return self.objective.compute_metric(name, *self.concatenate())


@torch.no_grad()
def evaluate_batches(
    network: Callable[[Batch], Tensor], batches: Sequence[LabeledBatch], objective: Objective
) -> Evaluation:
    logits = [network(labeled.batch) for labeled in batches]
    means, correct_counts = zip(*map(objective.compute_loss, logits, batches), strict=True)
    loss_sums = (mean * labeled.counts for mean, labeled in zip(means, batches, strict=True))
    return Evaluation(
        functools.reduce(torch.add, loss_sums), functools.reduce(torch.add, correct_counts), objective, batches, logits
    )
