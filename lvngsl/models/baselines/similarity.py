"""IDGL's learned graphs, each in its cheapest exact representation. Tensors here have no replica axis.

All three classes have the same methods. ``aggregate`` multiplies by the normalised graph, and
``compute_inner_product`` is the Frobenius product with an earlier graph or with the graph itself.
"""

from __future__ import annotations

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from lvngsl import ops
from lvngsl.models.baselines.base import compute_feature_gram, to_operator
from lvngsl.models.batch import Batch

EPSILON = 1e-12


def normalize_heads(vectors: Tensor, heads: Tensor) -> Tensor:
    """Return rows whose dot products are the weighted cosines of ``vectors``, averaged over ``heads``."""
    return functional.normalize(vectors[:, None] * heads, dim=2, eps=EPSILON).flatten(1) * len(heads) ** -0.5


def _safe_reciprocal(sums: Tensor) -> Tensor:
    """Return the reciprocals, or 0 for an empty row: a clamped reciprocal would scale its gradient by 1e12."""
    return (sums > EPSILON) / sums.clamp(min=EPSILON)


def _sum_products(left: Tensor, right: Tensor) -> Tensor:
    """Return ``(left * right).sum()``, in chunks that fit in the CPU cache and whose sums are added in float64."""
    chunks = zip(left.split(256), right.split(256), strict=True)
    return torch.stack([(a * b).sum() for a, b in chunks]).sum(dtype=torch.float64)


class DenseGraph:
    """Similarities stored as a symmetric n x n matrix."""

    def __init__(self, matrix: Tensor, batch: Batch, dropout: float = 0.0) -> None:
        """``dropout`` applies only to aggregation: normalisation and penalties use all entries."""
        self.matrix, self.batch = matrix, batch
        activation = batch.activation("none", dropout)
        self.dropped = ops.activate(batch.nodes, matrix[None], None, activation)[0] if activation.rate else matrix

    @cached_property
    def row_sums(self) -> Tensor:
        return self.matrix.sum(1, keepdim=True)

    def aggregate(self, x: Tensor) -> Tensor:
        return self.dropped @ x * _safe_reciprocal(self.row_sums)

    def compute_inner_product(self, earlier: LearnedGraph) -> Tensor:
        assert isinstance(earlier, DenseGraph)
        return _sum_products(self.matrix, earlier.matrix)

    def get_degrees(self) -> Tensor:
        return self.row_sums

    def compute_squared_norm(self) -> Tensor:
        return torch.linalg.vector_norm(self.matrix, dim=1).square().sum()

    def compute_dirichlet_energy(self) -> Tensor:
        """Return tr(X' L X), which is half the weighted sum of the squared feature distances."""
        inputs = self.batch.inputs

        def compute_half_distances() -> Tensor:
            gram = compute_feature_gram(inputs)
            return (gram.diagonal() + gram.diagonal()[:, None]) / 2 - gram

        return self.matrix.flatten() @ inputs.get_or_compute("half squared distances", compute_half_distances).flatten()


class LowRankGraph:
    """Similarities stored as ``factor @ factor.T``. Valid for non-negative vectors when the threshold removes none."""

    def __init__(self, factor: Tensor, batch: Batch) -> None:
        self.factor, self.batch = factor, batch
        self.factor_float64 = factor.detach().double()  # A distance is a small difference of large inner products.
        self.row_sums = factor @ factor.sum(0)[:, None]

    def aggregate(self, x: Tensor) -> Tensor:
        return self.factor @ (self.factor.T @ x) * _safe_reciprocal(self.row_sums)

    def compute_inner_product(self, earlier: LearnedGraph) -> Tensor:
        if isinstance(earlier, LowRankGraph):
            return (self.factor_float64.T @ earlier.factor_float64).square().sum()
        return (earlier.matrix @ self.factor * self.factor).sum(dtype=torch.float64)

    def get_degrees(self) -> Tensor:
        return self.row_sums

    def compute_squared_norm(self) -> Tensor:
        return (self.factor.T @ self.factor).square().sum()

    def compute_dirichlet_energy(self) -> Tensor:
        inputs, features = self.batch.inputs, self.batch.inputs.features
        squares = inputs.get_or_compute("squared norms", lambda: inputs.backend.tensor(features.power(2).sum(axis=1)))
        transposed = inputs.get_or_compute("transposed features", lambda: to_operator(inputs.backend, features.T))
        return squares @ self.row_sums[:, 0] - ops.propagate(transposed, self.factor[None]).square().sum()


class AnchorGraph(DenseGraph):
    """The similarities R of all nodes to the anchors. Messages pass to the anchors and back.

    The penalties are computed on the anchor graph R' rownorm(R).
    """

    def __init__(self, matrix: Tensor, batch: Batch, dropout: float, anchors: Tensor) -> None:
        super().__init__(matrix, batch, dropout)
        self.anchors = anchors
        self.column_sums = matrix.sum(0)[:, None]

    @cached_property
    def _anchor_graph(self) -> Tensor:
        return self.matrix.T @ (self.matrix * _safe_reciprocal(self.row_sums))

    def aggregate(self, x: Tensor) -> Tensor:
        return super().aggregate((x.T @ self.dropped).T * _safe_reciprocal(self.column_sums))

    def get_degrees(self) -> Tensor:
        return self.column_sums

    def compute_squared_norm(self) -> Tensor:
        return self._anchor_graph.square().sum()

    def compute_dirichlet_energy(self) -> Tensor:
        inputs = self.batch.inputs
        features = inputs.backend.tensor(inputs.features[self.anchors.numpy(force=True)].toarray())
        gram = features @ features.T
        return self.column_sums[:, 0] @ gram.diagonal() - (self._anchor_graph * gram).sum()


LearnedGraph = DenseGraph | LowRankGraph


class ConvergenceCheck:
    """Called with each successive graph, returns whether its squared distance to the previous is within tolerance."""

    @torch.no_grad()
    def __init__(self, first: LearnedGraph, tolerance: float) -> None:
        self.previous, self.previous_square = first, first.compute_inner_product(first)
        self.limit = tolerance * self.previous_square

    @torch.no_grad()
    def __call__(self, graph: LearnedGraph) -> bool:
        previous, previous_square, square = self.previous, self.previous_square, graph.compute_inner_product(graph)
        self.previous, self.previous_square = graph, square
        if (square.sqrt() - previous_square.sqrt()).square() > self.limit:  # This lower bound avoids the inner product.
            return False
        return bool(square - 2 * graph.compute_inner_product(previous) + previous_square <= self.limit)
