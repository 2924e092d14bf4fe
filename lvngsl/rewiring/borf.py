import numpy as np
from pydantic import NonNegativeInt

from lvngsl.component import component
from lvngsl.graph import Graph
from lvngsl.measures.ollivier import OllivierCurvature
from lvngsl.rewiring.base import Rewired, Rewiring


@component
class BORF(Rewiring):
    """Batch Ollivier-Ricci flow: add shortcuts at the least curved edges and delete the most curved ones.

    From Nguyen et al. (2023), "Revisiting Over-smoothing and Over-squashing Using Ollivier-Ricci Curvature". Each batch
    ranks the edges by curvature once. For each of the ``num_add`` lowest, it joins the pair with the greatest mass
    times distance in an optimal transport plan, unless they are adjacent. It then deletes the ``num_remove`` highest,
    which may disconnect the graph. The lowest pair wins a tie. Optimal plans are not unique, so another solver may join
    other pairs.

    The published code ranks, adds and deletes single arcs, which gives a directed graph. That code also breaks ties by
    rounding error and deletes every arc when asked to delete none; neither is reproduced.

    Args:
        num_batches: The number of batches. The curvature is computed once per batch.
        num_add: The number of least curved edges in each batch. Each gains at most one shortcut.
        num_remove: The number of most curved edges that each batch deletes.
        one_way: Whether single arcs are edited, as in the published code, instead of undirected edges.
    """

    num_batches: NonNegativeInt = 1
    num_add: NonNegativeInt = 3
    num_remove: NonNegativeInt = 2
    one_way: bool = False

    def rewire(self, graph: Graph) -> Rewired:
        if self.one_way:
            return self._rewire_arcs(graph)
        for _ in range(self.num_batches):
            added, removed = self._select_edits(OllivierCurvature.from_graph(graph))
            graph = graph.edited(added, graph.edges[:, removed])
        return Rewired.of(graph)

    def _rewire_arcs(self, graph: Graph) -> Rewired:
        arcs, node_count = graph.arcs, graph.num_nodes
        for _ in range(self.num_batches):
            added, removed = self._select_edits(OllivierCurvature.from_arcs(arcs, node_count))
            keys = np.delete(arcs[0] * node_count + arcs[1], removed), np.unique(added[0] * node_count + added[1])
            arcs = np.stack(np.divmod(np.sort(np.concatenate(keys)), node_count))
        return Rewired(node_count, np.hstack([arcs, [graph.loops, graph.loops]]))

    def _select_edits(self, curvature: OllivierCurvature) -> tuple[np.ndarray, np.ndarray]:
        """Return one batch's ``[2, k]`` pairs to add, and the indices in ``curvature.arcs`` to delete."""
        lowest = curvature.arcs[:, curvature.find_lowest(self.num_add)].T
        added = [pair for u, v in lowest if (pair := self._find_shortcut(curvature, u, v))]
        return np.array(added, np.int64).reshape(-1, 2).T, curvature.find_highest(self.num_remove)

    def _find_shortcut(self, curvature: OllivierCurvature, u: int, v: int) -> tuple[int, int] | None:
        """Return the pair with the highest cost in the plan for u→v, or None if it is already adjacent."""
        sources, sinks, cost, hops = curvature.compute_plan(u, v)
        cost *= hops
        rows, columns = np.nonzero(cost == cost.max(initial=1))
        pairs = np.array([sources[rows], sinks[columns]])
        if not self.one_way:
            pairs.sort(axis=0)
        p, q, distance = min(zip(*pairs.tolist(), hops[rows, columns], strict=True), default=(0, 0, 0))
        return (p, q) if distance > 1 else None
