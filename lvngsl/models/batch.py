"""A batch: some graphs of a dataset for each replica, and their blocks of the matrices that the layers request."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from lvngsl.models.inputs import FeatureBuilder, Inputs, MatrixBuilder, get_input_features
from lvngsl.ops import Activation, BatchLayout, DenseFeatureStore, DropoutKeys, Matrix, Operator
from lvngsl.ops.activation import DropoutRates, Nonlinearity
from lvngsl.ops.layout import GraphIdBuffer


class Batch:
    """Replica r holds the graphs ``ids[r]``, padded with -1."""

    def __init__(self, inputs: Inputs, ids: np.ndarray, buffer: GraphIdBuffer | None = None) -> None:
        self.inputs = inputs
        self.dropout_keys: DropoutKeys | None = None
        """None in evaluation."""
        self.nodes = BatchLayout(inputs.backend, ids, inputs.graphs.offsets, buffer)
        self._cache: dict[Hashable, Any] = {id(inputs.graphs.offsets): self.nodes}

    @property
    def is_training(self) -> bool:
        return self.dropout_keys is not None

    def with_dropout_keys(self, dropout_keys: DropoutKeys | None) -> Batch:
        batch = copy.copy(self)
        batch.dropout_keys = dropout_keys
        return batch

    def with_inputs(self, inputs: Inputs) -> Batch:
        """Return the same graphs in another version of the dataset, such as one with other arcs."""
        batch = self._get_or_create(inputs, lambda: Batch(inputs, self.nodes.ids, self.nodes.buffer))
        return batch.with_dropout_keys(self.dropout_keys)

    def activation(self, nonlinearity: Nonlinearity, dropout: DropoutRates) -> Activation:
        return Activation.from_keys(nonlinearity, dropout, self.dropout_keys)

    def operator(self, build_matrix: MatrixBuilder) -> Operator:
        return self.select(self.inputs.matrix(build_matrix))

    def select(self, matrix: Matrix) -> Operator:
        """Return this batch's blocks of a matrix over the dataset."""
        offsets = matrix.row_offsets, matrix.column_offsets
        return self._get_or_create(matrix, lambda: Operator(matrix, *map(self._get_layout, offsets)))

    def features(self, build_features: FeatureBuilder = get_input_features) -> Tensor | Operator:
        store = self.inputs.get_feature_store(build_features)
        if isinstance(store, DenseFeatureStore):
            return self._get_or_create(store, lambda: store.select(self.nodes))
        return self.select(store)

    def _get_layout(self, offsets: np.ndarray) -> BatchLayout:
        return self._get_or_create(id(offsets), lambda: self.nodes.with_offsets(offsets))

    def _get_or_create[T](self, key: Hashable, create: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = create()
        return self._cache[key]


@dataclass(frozen=True)
class LabeledBatch:
    batch: Batch
    targets: Tensor
    """``[replicas, items]``, with -1 where an item is padding or belongs to another subset of the split.

    Under regression and multi-label classification it is float32 ``[replicas, items, outputs]``, with NaN for -1.
    """

    @cached_property
    def counts(self) -> Tensor:
        """Each replica's number of targets."""
        return (self.targets >= 0).sum(1) if self.targets.ndim == 2 else (~self.targets.isnan()).sum((1, 2))
