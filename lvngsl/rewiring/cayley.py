"""Expander graph propagation and Cayley graph propagation, which differ only in how they fit the expander's size."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from lvngsl.component import component
from lvngsl.graph import Graph
from lvngsl.rewiring.base import Rewired, Rewiring

if TYPE_CHECKING:
    from lvngsl.models.base import Model
    from lvngsl.models.network import Network

INPUT_ONLY, CAYLEY_ONLY, SHARED = range(3)
"""The values of ``arc_kind``."""


@component
class EGP(Rewiring):
    """Expander graph propagation (Deac, Lackenby and Veličković, 2022): every second layer runs on an expander.

    The expander is the smallest Cayley graph of SL(2, Z_q) with at least n nodes, truncated to its first n nodes in
    breadth-first order. Layers 1, 3, ... run on the input graph. The method has no settings. The published code
    truncates in the order of a stack instead, which gives fewer edges and a larger diameter.
    """

    acts_on_layers: ClassVar[bool] = True

    def validate_model(self, model: Model) -> None:
        super().validate_model(model)
        if model.depth == 1:
            self.raise_pairing_error(model, "the expander starts at layer 2, but model.depth=1")

    def rewire(self, graph: Graph) -> Rewired:
        size, cayley_arcs = graph.num_nodes, build_cayley_graph(find_modulus(graph.num_nodes)).arcs
        arcs, kinds = _merge_arcs(Rewired.of(graph).arcs, cayley_arcs[:, (cayley_arcs < size).all(axis=0)], size)
        return Rewired(size, arcs, arc_kind=kinds)

    def adapt(self, network: Network) -> None:
        from lvngsl.models.layer_graphs import OnSelectedArcs

        for index, layer in enumerate(network.layers):
            is_expander = index % 2 == 1
            kinds = (CAYLEY_ONLY if is_expander else INPUT_ONLY, SHARED)
            network.layers[index] = OnSelectedArcs(layer, kinds, as_new_arcs=is_expander)


@component
class CGP(EGP):
    """Cayley graph propagation (Wilson, Bechler-Speicher and Veličković, 2024): EGP without the truncation.

    The extra nodes of the Cayley graph have zero features and only a self-loop in the input graph's layers. They are
    excluded from pooling, but enter the statistics of batch norm, as in the published code.
    """

    def rewire(self, graph: Graph) -> Rewired:
        cayley = build_cayley_graph(find_modulus(graph.num_nodes))
        nodes = np.arange(cayley.num_nodes)
        extra_nodes, is_extra = nodes[graph.num_nodes :], nodes >= graph.num_nodes
        input_arcs = np.hstack([Rewired.of(graph).arcs, [extra_nodes, extra_nodes]])
        arcs, kinds = _merge_arcs(input_arcs, cayley.arcs, len(nodes))
        return Rewired(len(nodes), arcs, origin=np.where(is_extra, -1, nodes), arc_kind=kinds, is_padding=is_extra)


def find_modulus(node_count: int) -> int:
    """Return the least q for which SL(2, Z_q) has at least ``node_count`` elements."""
    return next(modulus for modulus in itertools.count(2) if _count_elements(modulus) >= node_count)


@functools.cache
def _count_elements(modulus: int) -> int:
    """A matrix has one of the first rows without a common factor with q, and then one of q second rows."""
    residues = np.arange(modulus)
    return modulus * int(np.count_nonzero(np.gcd(np.gcd.outer(residues, residues), modulus) == 1))


@functools.lru_cache(maxsize=16)
def build_cayley_graph(modulus: int) -> Graph:
    """Return the Cayley graph of SL(2, Z_q), with its nodes in breadth-first order from the identity."""
    queue = [(1, 0, 0, 1)]
    indices, arcs = {queue[0]: 0}, []
    for source, (a, b, c, d) in enumerate(queue):
        # The right products with [[1, ±1], [0, 1]] and [[1, 0], [±1, 1]].
        for w, x, y, z in (a, b + a, c, d + c), (a, b - a, c, d - c), (a + b, b, c + d, d), (a - b, b, c - d, d):
            if (product := (w % modulus, x % modulus, y % modulus, z % modulus)) not in indices:
                indices[product] = len(queue)
                queue.append(product)
            arcs.append((source, indices[product]))
    return Graph.from_arcs(np.array(arcs).T, len(queue))


def _merge_arcs(input_arcs: np.ndarray, cayley_arcs: np.ndarray, node_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the union of the two sets of arcs, and the kind of each arc."""
    input_keys, cayley_keys = (arcs[0] * node_count + arcs[1] for arcs in (input_arcs, cayley_arcs))
    keys = np.union1d(input_keys, cayley_keys)
    kinds = np.select([~np.isin(keys, cayley_keys), ~np.isin(keys, input_keys)], [INPUT_ONLY, CAYLEY_ONLY], SHARED)
    return np.stack(np.divmod(keys, node_count)), kinds.astype(np.int8)
