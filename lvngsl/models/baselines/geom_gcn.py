"""Geom-GCN's relations and layer.

A node has graph neighbours and latent neighbours: those within the radius that makes both kinds equally numerous.
Each kind is partitioned by the neighbour's quadrant, which with the node itself gives nine relations, each with
separate weights. A hidden layer concatenates the nine outputs, and the last layer averages them. Messages are
normalised by the degrees of the merged graph, and there is no bias.

The published code ships relations for clean graphs only. Here they are computed from the input graph.
"""

import functools
import math
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from torch import Tensor, nn

from lvngsl import ops
from lvngsl.component import Task, component
from lvngsl.data.graphs import Graphs
from lvngsl.models import parameters
from lvngsl.models.baselines.isomap import compute_isomap, find_closest_pairs
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Convolution
from lvngsl.models.inputs import Inputs
from lvngsl.models.node_model import NodeModel

RELATION_COUNT = 9
"""Four quadrants of graph neighbours, four of latent neighbours, and the node itself."""


def build_relation_matrix(
    adjacency: sparse.csr_array, points: np.ndarray, latent_pairs: np.ndarray
) -> sparse.csr_array:
    """Return the matrix whose entry (9v + r, 9u + r) weights u→v in relation r. A pair may be in two relations."""
    size = len(points)
    input_arcs = (adjacency - sparse.diags_array(adjacency.diagonal())).tocoo()
    upper = sparse.coo_array((np.ones(len(latent_pairs)), tuple(latent_pairs.T)), shape=input_arcs.shape)
    latent, loops = (upper + upper.T).tocoo(), sparse.eye_array(size, format="coo")
    scale = input_arcs.maximum(latent).maximum(loops).sum(axis=1) ** -0.5

    def compute_quadrants(arcs: sparse.coo_array) -> np.ndarray:
        return (points[arcs.col] < points[arcs.row]) @ [1, 2]

    relations = np.concatenate([compute_quadrants(input_arcs), 4 + compute_quadrants(latent), np.full(size, 8)])
    rows, columns, weights = np.hstack([[arcs.row, arcs.col, arcs.data] for arcs in (input_arcs, latent, loops)])
    rows, columns = rows.astype(np.int64), columns.astype(np.int64)
    coordinates = rows * RELATION_COUNT + relations, columns * RELATION_COUNT + relations
    return sparse.csr_array((weights * scale[rows] * scale[columns], coordinates), shape=(size * RELATION_COUNT,) * 2)


@dataclass(frozen=True)
class _GraphKey:
    """A cache key that compares graphs by digest, so that a process embeds a graph once for all its splits."""

    digest: str
    graph: Graphs = field(compare=False)


@functools.lru_cache(maxsize=1)
def _compute_relations(key: _GraphKey) -> sparse.csr_array:
    adjacency = key.graph.adjacency
    edges = sparse.triu(adjacency + adjacency.T, 1, format="csr")
    points, components = compute_isomap(edges + edges.T)
    return build_relation_matrix(adjacency, points, find_closest_pairs(points, components, edges.nnz))


def _build_relations(inputs: Inputs) -> ops.Matrix:
    graphs = inputs.graphs
    single_graphs = (graphs.slice_graphs(index, index + 1) for index in range(len(graphs)))
    blocks = [_compute_relations(_GraphKey(graph.digest, graph)) for graph in single_graphs]
    offsets = graphs.offsets * RELATION_COUNT
    return ops.Matrix.from_scipy(inputs.backend, sparse.block_diag(blocks), offsets, offsets)


class GeomGCNConvolution(Convolution):
    """Aggregate each relation with separate weights, then concatenate the outputs or, if ``average``, average them."""

    def __init__(self, in_width: int, relation_width: int, average: bool) -> None:
        super().__init__(in_width, relation_width if average else RELATION_COUNT * relation_width)
        self.average, bound = average, math.sqrt(6 / (in_width + relation_width))
        self.weight = nn.Parameter(parameters.uniform(in_width, RELATION_COUNT * relation_width, bound))

    def forward(self, x: ops.Features, batch: Batch) -> Tensor:
        operator = batch.select(batch.inputs.get_or_compute(_build_relations, lambda: _build_relations(batch.inputs)))
        messages = ops.linear(batch.nodes, x, self.weight).unflatten(2, (RELATION_COUNT, -1)).flatten(1, 2)
        outputs = ops.propagate(operator, messages).unflatten(1, (-1, RELATION_COUNT))
        return outputs.mean(2) if self.average else outputs.flatten(2)


@component
class GeomGCN(NodeModel):
    """Geom-GCN (Pei et al., ICLR 2020): neighbours are aggregated by their direction in an Isomap embedding.

    Here ``width`` is the width of each of the nine relations. It is 16 if the protocol gives none.
    """

    supports_block_options: ClassVar[bool] = False

    def supports(self, setting: str) -> bool:
        return setting != "width" and super().supports(setting)

    def for_task(self, task: Task) -> Self:
        return super().for_task(task) if self.width else self.fill_defaults(width=16).for_task(task)

    def estimate_extra_bytes(self, num_nodes: int) -> float:
        return 4 * num_nodes**2  # Isomap's float32 distance matrix.

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        return GeomGCNConvolution(in_width, out_width, average=False)

    def create_convolutions(self, widths: list[int]) -> list[Convolution]:
        layers, in_width = [], widths[0]
        for width in widths[1:-1]:
            layers.append(self.create_convolution(in_width, width))
            in_width = layers[-1].out_width
        return [*layers, GeomGCNConvolution(in_width, widths[-1], average=True)]
