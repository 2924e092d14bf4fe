"""The interface of an encoding."""

from typing import Any

import numpy as np

from lvngsl.component import Component, component
from lvngsl.data.graphs import Graphs


@component
class Encoding(Component):
    """Base class of encodings: pure functions of the graphs' structure, which are computed once and cached."""

    def encode(self, graphs: Graphs) -> np.ndarray:
        """Return the float32 ``[nodes, k]`` columns to append to the node features."""
        return np.empty((graphs.num_nodes, 0), np.float32)


@component
class NoEncoding(Encoding):
    """Leave the node features unchanged."""

    @property
    def name(self) -> str:
        return "none"

    def settings(self) -> dict[str, Any]:
        return {"name": self.name}
