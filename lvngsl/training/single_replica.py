"""A stack of one, for networks that are ordinary torch modules or that run their own optimisation."""

import dataclasses
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from lvngsl.errors import UserError
from lvngsl.models.batch import LabeledBatch
from lvngsl.models.network import ManualOptimizationNetwork
from lvngsl.seeding import derive_seed
from lvngsl.training.batches import Subset, iterate_batches
from lvngsl.training.stack import Stack
from lvngsl.training.weights import get_state_tensors


@dataclasses.dataclass(eq=False)
class SingleReplicaStack(Stack):
    """Parameters need no replica axis, buffers may be replaced, and torch's generator may be drawn from."""

    extra_train_subset: Subset | None = None
    """Half of the validation set, for a network with ``trains_on_validation_subset``. The replica keeps the rest."""

    @classmethod
    def initialize(cls, *arguments: Any) -> Self:
        stack = super().initialize(*arguments)
        if not stack.network.trains_on_validation_subset:
            return stack
        (replica,) = stack.replicas
        items, labels, first_graph = replica.val
        if len(items) < 2:
            raise UserError(
                f"model={stack.network.model.name} trains on half of the validation set, which needs at least 2 "
                f"items; split {replica.history.split} has {len(items)}. Use a split with a larger validation set."
            )
        extra, val = (Subset(items[start::2], labels[start::2], first_graph) for start in (0, 1))
        return dataclasses.replace(stack, replicas=[dataclasses.replace(replica, val=val)], extra_train_subset=extra)

    @cached_property
    def extra_train_batches(self) -> list[LabeledBatch]:
        subset = self.extra_train_subset
        return list(iterate_batches(self.inputs, [subset], self.training.batch_size)) if subset else []

    @property
    def epochs(self) -> int:
        return self.replicas[0].history.epochs

    @property
    def lr(self) -> float:
        assert self.training.lr is not None
        return self.training.lr

    @property
    def weight_decay(self) -> float:
        return self.training.weight_decay or 0

    def train_epoch(self) -> None:
        history, device = self.replicas[0].history, self.inputs.backend.device
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            # Seeded per epoch, so that a resumed split has no generator state to restore.
            torch.manual_seed(derive_seed(self.seed, "dropout", f"{history.split}/{history.epochs}"))
            self.network.train()
            if isinstance(self.network, ManualOptimizationNetwork):
                self.training_state.train_loss.copy_(self.network.train_epoch(self).detach().reshape(1))
            else:
                super().train_epoch()
            self.network.eval()

    def save_best_weights(self, mask: Tensor) -> None:
        if mask.item():
            self.best_weights.update({name: value.clone() for name, value in get_state_tensors(self.network).items()})
