"""A simple undirected graph: the input of measures, attacks and rewirings."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import xxhash
from scipy import sparse

from lvngsl.errors import UserError
from lvngsl.seeding import create_stream

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from torch_geometric.data import Data


@dataclass(frozen=True, eq=False)
class Graph:
    """Sorted neighbour lists in CSR form, with no duplicates. Self-loops are stored separately."""

    indptr: np.ndarray
    """int64 ``[num_nodes + 1]``."""
    indices: np.ndarray
    """int32; the neighbours of v are ``indices[indptr[v]:indptr[v + 1]]``."""
    loops: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """The nodes that had a self-loop in the input."""

    @classmethod
    def from_arcs(cls, arcs: ArrayLike, num_nodes: int) -> Graph:
        """Symmetrise ``[2, m]`` arcs, merge duplicates and move self-loops to ``loops``."""
        sources, targets = np.asarray(arcs, np.int64).reshape(2, -1)
        is_loop = sources == targets
        loops, sources, targets = np.unique(sources[is_loop]), sources[~is_loop], targets[~is_loop]
        pairs = np.sort(np.concatenate([sources * num_nodes + targets, targets * num_nodes + sources]))
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        indptr = np.searchsorted(pairs, np.arange(num_nodes + 1) * num_nodes)
        return cls(indptr, (pairs % max(num_nodes, 1)).astype(np.int32), loops)

    @classmethod
    def from_data(cls, data: Data) -> Graph:
        arcs = list_arcs(data)
        if arcs.size and not 0 <= arcs.min() <= arcs.max() < data.num_nodes:
            hint = "Number them from 0, and set data.num_nodes."
            raise UserError(f"edge_index names nodes {arcs.min()} to {arcs.max()} of {data.num_nodes} nodes. {hint}")
        return cls.from_arcs(arcs, data.num_nodes)

    @property
    def num_nodes(self) -> int:
        return len(self.indptr) - 1

    @property
    def num_edges(self) -> int:
        return len(self.indices) // 2

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.indptr)

    @cached_property
    def arcs(self) -> np.ndarray:
        """int64 ``[2, 2m]``: both directions of every edge, sorted, in the order of ``indices``."""
        return np.stack([np.repeat(np.arange(self.num_nodes), self.degrees), self.indices])

    @cached_property
    def edges(self) -> np.ndarray:
        """int64 ``[2, m]``: every edge once, lower node first, sorted."""
        return self.arcs[:, self.arcs[0] < self.arcs[1]]

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """The float64 adjacency matrix."""
        shape = (self.num_nodes, self.num_nodes)
        return sparse.csr_array((np.ones(len(self.indices)), self.indices, self.indptr), shape=shape)

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.indptr.tobytes() + self.indices.tobytes())

    def neighbours(self, node: int) -> np.ndarray:
        return self.indices[self.indptr[node] : self.indptr[node + 1]]

    def rng(self, seed: int) -> np.random.Generator:
        """Return a generator that depends on ``seed`` and on this graph's edges, not on its index in a dataset."""
        return create_stream(seed, "graph", self.digest)

    def edited(self, add: ArrayLike = (), remove: ArrayLike = ()) -> Graph:
        """Return a copy without the ``[2, k]`` edges ``remove``, and then with the edges ``add``."""
        low, high = np.sort(np.asarray(remove, np.int64).reshape(2, -1), axis=0)
        is_removed = np.isin(self.edges[0] * self.num_nodes + self.edges[1], low * self.num_nodes + high)
        added = np.asarray(add, np.int64).reshape(2, -1)
        arcs = np.hstack([self.edges[:, ~is_removed], added, [self.loops, self.loops]])
        return Graph.from_arcs(arcs, self.num_nodes)


def list_arcs(data: Data) -> np.ndarray:
    """Return ``data.edge_index`` as an int64 array."""
    if getattr(data, "edge_index", None) is None:
        raise UserError("Expected one homogeneous PyG graph: a Data object with an edge_index.")
    return data.edge_index.cpu().numpy().astype(np.int64, copy=False)


def find_arcs(arcs: np.ndarray, query_arcs: np.ndarray, num_nodes: int) -> np.ndarray:
    """Return for each of ``query_arcs`` its first column in ``arcs``, or else that of its reverse, or else -1."""
    sources, targets = arcs.astype(np.int64, copy=False)
    if not len(sources):
        return np.full(query_arcs.shape[1], -1)
    keys = np.concatenate([sources * num_nodes + targets, targets * num_nodes + sources])
    unique_keys, first_columns = np.unique(keys, return_index=True)
    query_keys = query_arcs[0].astype(np.int64) * num_nodes + query_arcs[1]
    indices = np.searchsorted(unique_keys, query_keys).clip(max=len(unique_keys) - 1)
    is_found = (unique_keys[indices] == query_keys) & (query_arcs >= 0).all(axis=0)
    return np.where(is_found, first_columns[indices] % len(sources), -1)
