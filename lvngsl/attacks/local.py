from typing import Literal

import numpy as np

from lvngsl.attacks.base import AttackInputs, StructuralNoise, floor_fraction
from lvngsl.component import component
from lvngsl.graph import Graph
from lvngsl.sampling import sample_non_neighbours

Threshold = Literal["mean", "mode"]

EXCESS_PER_NEW_EDGE = {"mean": 1.11, "mode": 1.2}


@component
class LocalNoise(StructuralNoise):
    """Edit the edges of the highest-degree nodes: the local noise of Zhang and Pei (arXiv:2112.06070).

    It visits the floor(ratio * nodes) nodes of highest degree. With d a node's degree and t the threshold, ``delete``
    removes floor(d - t) of its remaining edges, ``flip`` replaces floor(d - t - 1) edges, and ``add`` adds floor((d -
    t) / 1.11) edges (1.2 with the mode). Nodes at or below the threshold are skipped, so ``ratio`` saturates. Unlike
    the code of "A Comparative Study on Robust Graph Neural Networks to Structural Noises", it adds no self-loop.

    Args:
        threshold: The statistic of the degrees that gives t: their ``mean`` or their ``mode``.
    """

    level = "local"

    threshold: Threshold = "mean"

    def perturb(self, graph: Graph, rng: np.random.Generator, inputs: AttackInputs | None = None) -> Graph:
        if graph.num_edges == 0:
            return graph
        degrees = graph.degrees
        degree_limit = float(degrees.mean() if self.threshold == "mean" else np.bincount(degrees).argmax())
        hubs = np.argsort(-degrees, kind="stable")[: floor_fraction(self.ratio, graph.num_nodes)]
        hubs = hubs[degrees[hubs] >= degree_limit + 1]
        if self.operation == "delete":
            return _trim_hubs(graph, hubs, degree_limit, rng)

        excess = degrees[hubs] - degree_limit
        counts = excess - 1 if self.deletes else excess / EXCESS_PER_NEW_EDGE[self.threshold]
        added, removed = [], []
        for hub, count in zip(hubs, counts.astype(int), strict=True):
            added += [(hub, other) for other in sample_non_neighbours(graph, hub, count, rng)]
            if self.deletes:
                removed += [(hub, other) for other in rng.permutation(graph.neighbours(hub))[:count]]
        return graph.edited(np.transpose(added), np.transpose(removed))


def _trim_hubs(graph: Graph, hubs: np.ndarray, degree_limit: float, rng: np.random.Generator) -> Graph:
    """Delete random edges of each hub in order until its degree is below ``degree_limit + 1``."""
    remaining = np.ones(len(graph.indices), bool)
    reverse_arc = np.argsort(graph.indices, kind="stable")
    for hub in hubs:
        arcs = graph.indptr[hub] + np.flatnonzero(remaining[graph.indptr[hub] : graph.indptr[hub + 1]])
        deleted = rng.permutation(arcs)[: max(0, int(len(arcs) - degree_limit))]
        remaining[deleted] = remaining[reverse_arc[deleted]] = False
    return graph.edited(remove=graph.arcs[:, ~remaining])
