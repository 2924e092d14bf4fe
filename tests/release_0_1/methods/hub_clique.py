import itertools

import numpy as np
from pydantic import NonNegativeInt

from lvngsl.component import component
from lvngsl.graph import Graph
from lvngsl.rewiring.base import Rewired, Rewiring


@component
class HubClique(Rewiring):
    """Joins the nodes of highest degree to each other. Ties go to the lower node."""

    num_hubs: NonNegativeInt = 3

    def rewire(self, graph: Graph) -> Rewired:
        hubs = np.argsort(-graph.degrees, kind="stable")[: self.num_hubs]
        return Rewired.of(graph.edited(add=np.transpose(list(itertools.combinations(hubs, 2)))))
