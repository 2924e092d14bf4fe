from typing import ClassVar

from lvngsl.component import component
from lvngsl.encodings.degree import compute_degree_feature
from lvngsl.graph import Graph
from lvngsl.rewiring.base import Rewired, Rewiring


@component
class DegreeFeatures(Rewiring):
    """Append log(1 + degree) to the features. A control: on featureless graphs, marking hubs alone may give a gain."""

    acts_through_arcs: ClassVar[bool] = False

    def rewire(self, graph: Graph) -> Rewired:
        return Rewired.of(graph, features=compute_degree_feature(graph.degrees))
