import numpy as np

from lvngsl.attacks.base import AttackInputs, StructuralNoise, floor_fraction
from lvngsl.component import component
from lvngsl.graph import Graph
from lvngsl.sampling import sample_edges, sample_non_edges


@component
class UniformNoise(StructuralNoise):
    """Delete floor(ratio * edges) uniformly sampled edges, add as many uniformly sampled non-edges, or do both."""

    level = "uniform"

    def perturb(self, graph: Graph, rng: np.random.Generator, inputs: AttackInputs | None = None) -> Graph:
        count = floor_fraction(self.ratio, graph.num_edges)
        return graph.edited(
            add=sample_non_edges(graph, count, rng) if self.adds else (),
            remove=sample_edges(graph.edges, count, rng) if self.deletes else (),
        )
