"""The Tree-NeighborsMatch task."""

import math
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt
from scipy import sparse

from lvngsl.component import Component, Task, component
from lvngsl.data.dataset import Dataset
from lvngsl.data.graphs import Graphs
from lvngsl.errors import require_memory
from lvngsl.seeding import create_stream
from lvngsl.store.cache import Cache

_MAX_PERMUTATION_COUNT, _MAX_GRAPH_COUNT = 1000, 32_000


@component
class TreeMatch(Component):
    """Tree-NeighborsMatch (Alon and Yahav, 2021): the root of a binary tree must output the value of one leaf.

    Leaf i has the key i and the value π(i), both one-hot, for a random permutation π. The root has a key k, and the
    label is π(k). Arcs lead only from child to parent, and the prediction is read at the root alone, so the values of
    all leaves must pass through one vector. Each of up to 1,000 distinct permutations appears with every key. The
    original's self-loops are omitted, because every model has a term for the node itself.

    Args:
        depth: The number of hops from a leaf to the root. A model needs at least as many layers.
        data_seed: The seed with which the permutations are drawn.
    """

    depth: Annotated[int, Field(ge=2, le=8)] = 3
    data_seed: NonNegativeInt = 0

    task: ClassVar[Task] = "graph"

    def load(self, data_dir: Path, cache: Cache) -> Dataset:
        leaf_count, node_count = 2**self.depth, 2 ** (self.depth + 1) - 1
        permutations = self._draw_permutations(leaf_count)
        labels, graph_count = permutations.ravel(), permutations.size
        shape = graph_count * node_count, 2 * leaf_count
        # Training stores the features of a graph task densely.
        require_memory(4 * math.prod(shape), f"dataset.depth={self.depth} of tree_match", "Lower dataset.depth.")

        children, roots = np.arange(1, node_count), node_count * np.arange(graph_count)
        tree = Graphs.from_arcs(node_count, np.stack([children, (children - 1) // 2]))
        leaves, keys = (roots[:, None] + children[-leaf_count:]).ravel(), np.arange(leaf_count)
        rows = np.concatenate([roots, leaves, leaves])
        values = np.repeat(permutations, leaf_count, axis=0).ravel()
        columns = np.concatenate([np.tile(keys, len(permutations)), np.tile(keys, graph_count), leaf_count + values])
        return Dataset(
            "graph",
            tree.select_graphs(np.zeros(graph_count, np.int64)),
            sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape),
            labels,
            np.zeros((0, 3, graph_count), bool),
            readout_mask=np.tile(np.arange(node_count) == 0, graph_count),
        )

    def _draw_permutations(self, leaf_count: int) -> np.ndarray:
        rng, permutations = create_stream(self.data_seed, "tree_match", 0), dict[bytes, np.ndarray]()
        count = min(_MAX_PERMUTATION_COUNT, math.factorial(leaf_count), _MAX_GRAPH_COUNT // leaf_count)
        while len(permutations) < count:
            permutation = rng.permutation(leaf_count)
            permutations[permutation.tobytes()] = permutation
        return np.stack(list(permutations.values()))
