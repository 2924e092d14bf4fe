"""A transformed dataset as a network's input, and the matrices that the layers derive from it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from lvngsl.component import Task
from lvngsl.data.graphs import Graphs
from lvngsl.ops import Backend, DenseFeatureStore, Matrix

MatrixBuilder = Callable[[Graphs], sparse.sparray]
"""Builds a layer's node-by-node matrix. It must treat each graph independently."""
FeatureBuilder = Callable[["Inputs"], sparse.sparray]

_MAX_SPARSE_DENSITY = 0.25
_ARCS_PER_SLICE = 1 << 21


class Inputs:
    """A transformed dataset without its labels. Derived matrices are computed once, for all batches."""

    def __init__(
        self,
        backend: Backend,
        task: Task,
        graphs: Graphs,
        features: sparse.csr_array,
        input_offsets: np.ndarray,
        adapt_features: Callable[[sparse.csr_array, Graphs], sparse.csr_array] = lambda features, _: features,
        readout_mask: np.ndarray | None = None,
        *,
        is_temporary: bool = False,
    ) -> None:
        """``features``, ``input_offsets`` and ``readout_mask`` are those of the nodes before rewiring."""
        self.backend, self.task, self.graphs = backend, task, graphs
        self._input_features, self._input_offsets, self._adapt_features = features, input_offsets, adapt_features
        self._readout_mask, self._is_temporary = readout_mask, is_temporary
        self.output_offsets = input_offsets if task == "node" else np.arange(len(graphs) + 1)
        self._cache: dict[Hashable, Any] = {}

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    @cached_property
    def features(self) -> sparse.csr_array:
        features = self.graphs.gather_features(self._input_features, self._input_offsets)
        return self._adapt_features(features, self.graphs)

    @property
    def has_pooling(self) -> bool:
        """Whether an item can consist of several nodes."""
        return self.task == "graph" or self.graphs.origin is not None

    @cached_property
    def membership(self) -> Matrix:
        """The matrix that sums each graph's readout nodes or, on a node task, the copies of each input node."""
        if self.task == "node":
            members = self.graphs.build_origin_matrix(self._input_offsets).T
        else:
            mask = self._readout_mask
            if mask is not None and self.graphs.origin is not None:
                mask = self.graphs.build_origin_matrix(self._input_offsets) @ mask
            nodes = np.arange(self.graphs.num_nodes) if mask is None else np.flatnonzero(mask)
            if self.graphs.is_padding is not None:
                nodes = nodes[~self.graphs.is_padding[nodes]]
            indptr, shape = np.searchsorted(nodes, self.graphs.offsets), (len(self.graphs), self.graphs.num_nodes)
            members = sparse.csr_array((np.ones(len(nodes)), nodes, indptr), shape=shape)
        return Matrix.from_scipy(self.backend, members, self.output_offsets, self.graphs.offsets)

    @cached_property
    def pooling(self) -> Matrix:
        """``membership`` with each row scaled to a mean."""
        members = self.membership.to_scipy().astype(np.float64)
        means = sparse.diags_array(1 / members.sum(axis=1).clip(min=1)) @ members
        return Matrix.from_scipy(self.backend, means, self.output_offsets, self.graphs.offsets)

    def matrix(self, build_matrix: MatrixBuilder) -> Matrix:
        def compute() -> Matrix:
            # It works on slices, because SciPy's temporaries are several times the size of the result.
            parts = itertools.starmap(self.graphs.slice_graphs, self.graphs.compute_slice_bounds(_ARCS_PER_SLICE))
            joined = Graphs.join(_convert_to_graphs(self.backend, build_matrix(part), part.offsets) for part in parts)
            assert joined.weights is not None
            csr, offsets = (joined.indptr, joined.sources, joined.weights), self.graphs.offsets
            return Matrix(self.backend, *csr, offsets, offsets, self._is_temporary)

        return self.get_or_compute(build_matrix, compute)

    def get_pooled_matrix(self, matrix: Matrix) -> Matrix:
        """Return ``pooling @ matrix``, which has one entry per node."""

        def compute() -> Matrix:
            product = self.pooling.to_scipy() @ matrix.to_scipy()
            return Matrix.from_scipy(self.backend, product, self.output_offsets, matrix.column_offsets)

        return self.get_or_compute(("pooled", matrix), compute)

    def get_feature_store(self, build_features: FeatureBuilder) -> DenseFeatureStore | Matrix:
        """Sparse features of a node task stay sparse, with a block of columns for each version of the graph."""

        def compute() -> DenseFeatureStore | Matrix:
            features, offsets = sparse.csr_array(build_features(self)), self.graphs.offsets
            # A rewiring that supplies all features leaves no input column.
            original = self._input_features if self._input_features.shape[1] else self.features
            if self.task == "graph" or original.nnz > _MAX_SPARSE_DENSITY * np.prod(original.shape):
                return DenseFeatureStore(self.backend, features.toarray().astype(np.float32, copy=False))
            blocks = sparse.block_diag([features[start:end] for start, end in itertools.pairwise(offsets)])
            return Matrix.from_scipy(self.backend, blocks, offsets, np.arange(len(offsets)) * features.shape[1])

        return self.get_or_compute(build_features, compute)

    def with_graphs(self, graphs: Graphs) -> Inputs:
        """Return the same nodes and features with the arcs of ``graphs``."""
        node_data = self._input_features, self._input_offsets, self._adapt_features, self._readout_mask
        return Inputs(self.backend, self.task, graphs, *node_data)


def _convert_to_graphs(backend: Backend, matrix: sparse.sparray, offsets: np.ndarray) -> Graphs:
    part = Matrix.from_scipy(backend, matrix, offsets, offsets)
    return Graphs(offsets, part.indptr, part.indices, part.values)


def get_input_features(inputs: Inputs) -> sparse.sparray:
    return inputs.features
