from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.graph import Graph
from lvngsl.rewiring.base import Rewired, Rewiring


@component
class FeatureRewiring(Rewiring, ABC):
    """Base class of methods that read node features, which enter the cache key. Returned ``features`` replace them.

    A method that returns no ``features`` sets ``replaces_features`` to False.
    """

    replaces_features: ClassVar[bool] = True

    @abstractmethod
    def rewire_with(self, graph: Graph, features: np.ndarray, weights: np.ndarray | None) -> Rewired:
        """Rewire ``graph``. ``features`` is dense; ``weights``, if any, are in the order of ``graph.arcs[::-1]``."""

    def rewire(self, graph: Graph) -> Rewired:
        raise UserError(f"rewiring={self.name} reads node features, and none are given here. Choose another method.")
