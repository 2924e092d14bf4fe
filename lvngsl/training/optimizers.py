"""Optimisers. Each updates the replicas that ``StepSettings.mask`` selects, with their own rates and decays."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from torch import Tensor

from lvngsl.ops import update
from lvngsl.training.settings import Training


class Optimizer(ABC):
    moment_count: ClassVar[int]
    """The number of state tensors per parameter."""

    def __init__(self, training: Training) -> None:
        self.training = training

    @abstractmethod
    def step(self, groups: update.TensorGroups, gradients: Sequence[Tensor], settings: update.StepSettings) -> None: ...


class Adam(Optimizer):
    moment_count = 2

    def step(self, groups: update.TensorGroups, gradients: Sequence[Tensor], settings: update.StepSettings) -> None:
        update.adam(groups, gradients, settings)


class AdamW(Adam):
    def step(self, groups: update.TensorGroups, gradients: Sequence[Tensor], settings: update.StepSettings) -> None:
        update.adam(groups, gradients, settings, is_decoupled=True)


class SGD(Optimizer):
    moment_count = 1

    def step(self, groups: update.TensorGroups, gradients: Sequence[Tensor], settings: update.StepSettings) -> None:
        update.sgd(groups, gradients, settings, self.training.momentum)


OPTIMIZERS: dict[str, type[Optimizer]] = {"adam": Adam, "adamw": AdamW, "sgd": SGD}
