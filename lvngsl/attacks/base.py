"""The interface of an attack, and the base class of the label-free ones."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy import sparse

from lvngsl.component import Component, Fraction, component
from lvngsl.graph import Graph


@dataclass(frozen=True, eq=False)
class AttackInputs:
    """The data of a node task that an attack may read. It holds no validation or test label.

    Args:
        features: The node features, with one row per node.
        train_labels: Per node, its class if it is a training node of this split, otherwise -1.
        num_classes: The number of classes.
    """

    features: np.ndarray | sparse.csr_array
    train_labels: np.ndarray
    num_classes: int


@component
class Attack(Component):
    """Base class of attacks: ``perturb`` returns a copy of a graph with edited edges."""

    uses_labels: ClassVar[bool] = False
    """Whether ``perturb`` requires ``inputs``, which only node tasks provide."""

    def perturb(self, graph: Graph, rng: np.random.Generator, inputs: AttackInputs | None = None) -> Graph:
        return graph


@component
class NoAttack(Attack):
    """Leave the graph unchanged."""

    @property
    def name(self) -> str:
        return "none"


@component
class StructuralNoise(Attack):
    """Base class of random edits that ignore labels and models.

    Args:
        operation: Whether edges are added, deleted, or both (``flip``).
        ratio: The amount of noise. For uniform noise it is a fraction of the edge count. For the other kinds it is the
            fraction of the nodes that local noise visits, highest degree first.
    """

    level: ClassVar[str]

    operation: Literal["add", "flip", "delete"]
    ratio: Fraction = 0.1

    @property
    def name(self) -> str:
        return f"{self.level}_{self.operation}"

    @property
    def adds(self) -> bool:
        return self.operation != "delete"

    @property
    def deletes(self) -> bool:
        return self.operation != "add"


def floor_fraction(ratio: float, total: int) -> int:
    """Return floor(ratio * total), ignoring float error: 0.29 * 100 gives 29, not 28."""
    return math.floor(round(ratio * total, 6))
