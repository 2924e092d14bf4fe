from pydantic import NonNegativeInt

from lvngsl.component import component
from lvngsl.graph import Graph
from lvngsl.rewiring.base import Rewiring
from lvngsl.rewiring.rewired import Rewired, append_edges
from lvngsl.sampling import sample_non_edges


@component
class RandomEdges(Rewiring):
    """Add uniformly sampled edges. It is a control for the methods that add edges.

    Args:
        num_edges: The number of edges added to each graph. A graph with fewer non-edges becomes complete.
        seed: The seed with which the edges are sampled.
    """

    num_edges: NonNegativeInt = 10
    seed: int = 0

    @property
    def name(self) -> str:
        return "random"

    def rewire(self, graph: Graph) -> Rewired:
        return append_edges(graph, sample_non_edges(graph, self.num_edges, graph.rng(self.seed)))
