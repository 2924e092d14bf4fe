"""Datasets that need no download."""

from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt
from scipy import sparse

from lvngsl.component import Component, Task, component
from lvngsl.data.dataset import Dataset
from lvngsl.data.graphs import Graphs
from lvngsl.graph import Graph
from lvngsl.seeding import create_stream
from lvngsl.store.cache import Cache

_RING_CLASS_COUNT = 5


@component
class Karate(Component):
    """Zachary's karate club: 34 members, each with a one-hot feature, labelled by the club they joined."""

    task: ClassVar[Task] = "node"

    def load(self, data_dir: Path, cache: Cache) -> Dataset:
        import networkx as nx

        club = nx.karate_club_graph()
        labels = np.array([name == "Officer" for _, name in club.nodes(data="club")], np.int64)
        graphs = Graphs.from_arcs(len(club), Graph.from_arcs(np.array(club.edges).T, len(club)).arcs)
        features = sparse.eye_array(len(club), dtype=np.float32, format="csr")
        return Dataset("node", graphs, features, labels, np.zeros((0, 3, len(club)), bool))


@component
class Bottleneck(Component):
    """Generated graphs: two random clusters joined by one path, labelled by whether their colours match.

    A cluster's nodes are all red or all blue, and the path's are grey. Either cluster alone says nothing about the
    label. The task needs no long-range message passing, because pooling sees both clusters: an MLP with
    ``model.head=mlp`` solves it. ``RingTransfer`` is a task that does need it.

    Args:
        num_graphs: The number of graphs to generate.
        cluster_size: The mean number of nodes in a cluster. Sizes vary by up to a third.
        max_path_nodes: The maximum number of nodes on the path between the clusters.
        data_seed: The seed with which the graphs are generated.
    """

    num_graphs: Annotated[int, Field(ge=4, le=1_000_000)] = 200
    cluster_size: Annotated[int, Field(ge=1, le=1000)] = 6
    max_path_nodes: Annotated[int, Field(ge=0, le=1000)] = 3
    data_seed: NonNegativeInt = 0

    task: ClassVar[Task] = "graph"

    def load(self, data_dir: Path, cache: Cache) -> Dataset:
        rng = create_stream(self.data_seed, "bottleneck", 0)
        samples = (self._sample_graph(rng, index % 2, index // 2 % 2) for index in range(self.num_graphs))
        graphs, colours = zip(*samples, strict=True)
        labels = np.array([colour[0] == colour[-1] for colour in colours], np.int64)
        features = sparse.csr_array(np.eye(3, dtype=np.float32)[np.concatenate(colours)])
        return Dataset("graph", Graphs.join(graphs), features, labels, np.zeros((0, 3, len(labels)), bool))

    def _sample_graph(self, rng: np.random.Generator, left_colour: int, right_colour: int) -> tuple[Graphs, np.ndarray]:
        max_deviation = self.cluster_size // 3
        left_size, right_size = self.cluster_size + rng.integers(-max_deviation, max_deviation + 1, 2)
        path_size = rng.integers(self.max_path_nodes + 1)
        segment = np.repeat([0, 1, 2], [left_size, path_size, right_size])
        # A path through all nodes connects the graph. Other pairs within a cluster are edges with probability 0.5.
        chain = np.eye(len(segment), k=1, dtype=bool)
        is_cluster_edge = (segment[:, None] == segment) & (segment != 1) & (rng.random(chain.shape) < 0.5)
        graph = Graph.from_arcs(np.nonzero(np.triu(is_cluster_edge, 1) | chain), len(segment))
        return Graphs.from_arcs(len(segment), graph.arcs), np.array([left_colour, 2, right_colour])[segment]


@component
class RingTransfer(Component):
    """Generated rings, after Bodnar et al. (2021). One node must output the class of the node opposite to it.

    The prediction is read at the target node alone, so a model with fewer than ``distance`` layers can only guess among
    the five classes. The target's class features are zeros, the source's are one-hot, and those of the other nodes are
    ones. Unlike the original, each node also has a random feature, so that no test graph is in training.

    Args:
        num_graphs: The number of rings to generate.
        distance: The number of hops from the source to the target. A ring has twice as many nodes.
        data_seed: The seed with which the rings are generated.
    """

    num_graphs: Annotated[int, Field(ge=10, le=100_000)] = 200
    distance: Annotated[int, Field(ge=2, le=100)] = 6
    data_seed: NonNegativeInt = 0

    task: ClassVar[Task] = "graph"

    def load(self, data_dir: Path, cache: Cache) -> Dataset:
        nodes, labels = np.arange(2 * self.distance), np.arange(self.num_graphs) % _RING_CLASS_COUNT
        ring = Graphs.from_arcs(len(nodes), Graph.from_arcs(np.stack([nodes, np.roll(nodes, 1)]), len(nodes)).arcs)
        values = np.ones((self.num_graphs, len(nodes), _RING_CLASS_COUNT + 1), np.float32)
        values[:, 0, :-1], values[:, self.distance, :-1] = 0, np.eye(_RING_CLASS_COUNT)[labels]
        values[:, :, -1] = create_stream(self.data_seed, "ring_transfer", 0).random(values.shape[:2])
        return Dataset(
            "graph",
            Graphs.join([ring] * self.num_graphs),
            sparse.csr_array(values.reshape(-1, values.shape[2])),
            labels,
            np.zeros((0, 3, len(labels)), bool),
            readout_mask=np.tile(nodes == 0, self.num_graphs),
        )
