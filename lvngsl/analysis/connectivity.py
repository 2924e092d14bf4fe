"""The base of the LVN paper's Figures 4 and 5, which measure a fixed node set as ``num_central`` grows."""

import dataclasses
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from lvngsl.analysis.base import Analysis, prepare_unrewired
from lvngsl.component import component
from lvngsl.data.graphs import Graphs
from lvngsl.errors import PairingError, UserError
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.graph import Graph
from lvngsl.rewiring.lvn import LVN


@component
class Connectivity(Analysis):
    """Base class of analyses that measure a fixed set of nodes as LVN expands more central nodes.

    Measures the nodes that are not central at the largest ``num_central``. The copies of a node have equal
    neighbourhoods, so the measures are computed without building the expanded graphs.

    Args:
        num_central: The numbers of central nodes to compare (n_s). Only nodes that are not central at the largest are
            measured.
    """

    num_central: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (1, 2, 3, 5, 7, 10, 12, 15)

    @property
    def counts(self) -> list[int]:
        """The sorted values of ``num_central``, preceded by 0 for the original graph."""
        return sorted({0, *self.num_central})

    def load(self, plan: Plan, runtime: Runtime) -> tuple[LVN, Graphs]:
        lvn = self.require_lvn(plan)
        if lvn.directed and lvn.published:
            raise PairingError(
                f"analysis={self.name} requires copies with equal neighbourhoods, which rewiring.directed=true with "
                "rewiring.published=true does not give. Set rewiring.published=false."
            )
        graphs = prepare_unrewired(Experiment.open(plan, runtime))
        if (max_size := np.diff(graphs.offsets).max()) < self.counts[-1] + 2:
            raise UserError(
                f"No graph has over {max_size} nodes, so {self.counts[-1]} central nodes leave no pair to compare. "
                "Lower analysis.num_central, as in 'analysis.num_central=[1,2,3]'."
            )
        return lvn, graphs

    def select_central_nodes(self, lvn: LVN, graph: Graph) -> np.ndarray:
        """Return the central nodes by descending centrality, so that a smaller ``num_central`` selects a prefix."""
        single = dataclasses.replace(lvn, num_central=self.counts[-1], group_size=1).rewire(graph)
        assert single.origin is not None
        return single.origin[single.node_kind == 0]
