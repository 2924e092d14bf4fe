"""Layers that run on other graphs than the rest of their network."""

import dataclasses
import math
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from torch import Tensor, nn

from lvngsl import ops
from lvngsl.data.graphs import Graphs
from lvngsl.errors import require_memory
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Convolution, Output, evaluate_output
from lvngsl.models.inputs import Inputs, MatrixBuilder
from lvngsl.models.matrices import ON_COMPLETE_GRAPH
from lvngsl.seeding import create_stream

_SAMPLED_BATCHES = WeakKeyDictionary[ops.DropoutKeys, Batch]()
"""The sample of each running training step, which all of its layers share."""


class PerArcKind(Convolution):
    """Layer k runs on the arcs of kind k. All read the same input, and their outputs are summed."""

    def __init__(self, layers: list[Convolution]) -> None:
        super().__init__(layers[0].in_width, layers[0].out_width)
        self.layers = nn.ModuleList(layers)

    def forward(self, x: ops.Features, batch: Batch) -> Output:
        versions = (_select_arc_kinds(batch.inputs, (kind,)) for kind in range(len(self.layers)))
        return [layer(x, batch.with_inputs(inputs)) for layer, inputs in zip(self.layers, versions, strict=True)]


class OnSelectedArcs(Convolution):
    """Runs a layer on the arcs of some ``kinds``. With ``as_new_arcs``, none of them inherits data from the input."""

    def __init__(self, layer: Any, kinds: tuple[int, ...], as_new_arcs: bool) -> None:
        super().__init__(layer.in_width, layer.out_width)
        self.layer, self.kinds, self.as_new_arcs = layer, kinds, as_new_arcs

    def forward(self, x: ops.Features, batch: Batch) -> Output:
        return self.layer(x, batch.with_inputs(_select_arc_kinds(batch.inputs, self.kinds, self.as_new_arcs)))


class OnSampledArcs(Convolution):
    """In training, runs a layer on a random share of each replica's arcs."""

    runs_host_code = True

    def __init__(self, layer: Any, keep_fraction: float) -> None:
        super().__init__(layer.in_width, layer.out_width)
        self.layer, self.keep_fraction = layer, keep_fraction

    def forward(self, x: ops.Features, batch: Batch) -> Output:
        if (keys := batch.dropout_keys) is None:
            return self.layer(x, batch)
        if keys not in _SAMPLED_BATCHES:
            _SAMPLED_BATCHES[keys] = _sample_arcs(batch, keys, self.keep_fraction)
        # The sample numbers its nodes differently from the dataset. A view drops the reference to the dataset's
        # feature store, and an evaluated output has no reference to the sample's matrix.
        x = ops.dense(batch.nodes, x) if isinstance(x, ops.Factored) else x.view_as(x) if isinstance(x, Tensor) else x
        return evaluate_output(batch.nodes, self.layer(x, _SAMPLED_BATCHES[keys].with_dropout_keys(keys)))


class FullyAdjacent(Convolution):
    """Runs a layer as if each graph were complete."""

    def __init__(self, layer: Convolution) -> None:
        super().__init__(layer.in_width, layer.out_width)
        self.layer = layer

    def forward(self, x: ops.Features, batch: Batch) -> Output:
        if any(getattr(module, "reads_edge_features", False) for module in self.layer.modules()):
            inputs = batch.inputs.get_or_compute(_add_all_arcs, lambda: _add_all_arcs(batch.inputs))
            return self.layer(x, batch.with_inputs(inputs))
        return self.layer(x, _CompleteBatch(batch))


class _CompleteBatch(Batch):
    def __init__(self, batch: Batch) -> None:
        vars(self).update(vars(batch))

    def operator(self, build_matrix: MatrixBuilder) -> ops.Operator | ops.LowRank:  # type: ignore[override]
        inputs = self.inputs
        if build_matrix in ON_COMPLETE_GRAPH:
            factors = inputs.get_or_compute((_factorize, build_matrix), lambda: _factorize(inputs, build_matrix))
            return ops.LowRank(*map(self.select, factors))
        # Attention and relations need every pair of nodes.
        return self.select(inputs.get_or_compute(_add_all_arcs, lambda: _add_all_arcs(inputs)).matrix(build_matrix))


def _select_arc_kinds(inputs: Inputs, kinds: tuple[int, ...], as_new_arcs: bool = False) -> Inputs:
    def select() -> Inputs:
        graphs = inputs.graphs
        assert graphs.arc_kind is not None
        graphs = graphs.filter_arcs(np.isin(graphs.arc_kind, kinds))
        if as_new_arcs:
            features = None if graphs.arc_features is None else np.zeros_like(graphs.arc_features)
            is_added = np.ones(len(graphs.sources), bool)
            graphs = dataclasses.replace(graphs, weights=None, arc_features=features, is_added=is_added)
        return inputs.with_graphs(graphs)

    return inputs.get_or_compute((_select_arc_kinds, kinds, as_new_arcs), select)


def _sample_arcs(batch: Batch, keys: ops.DropoutKeys, keep_fraction: float) -> Batch:
    """Return a batch over a copy of each replica's graphs. Its sample depends only on the replica's seed and step."""
    inputs, ids, site = batch.inputs, batch.nodes.ids, keys.allocate_site()
    graphs = inputs.graphs.select_graphs(ids[ids >= 0])
    arc_counts = np.diff(graphs.indptr[np.append(0, batch.nodes.counts.cumsum())])
    masks = [
        create_stream(seed, "arcs", step).permutation(count) < math.floor(round(keep_fraction * count, 6))
        for seed, step, count in zip(site.seeds.tolist(), site.steps.tolist(), arc_counts.tolist(), strict=True)
    ]
    sampled, no_features = graphs.filter_arcs(np.concatenate(masks)), sparse.csr_array((graphs.num_nodes, 0))
    sample = Inputs(inputs.backend, inputs.task, sampled, no_features, graphs.offsets, is_temporary=True)
    return Batch(sample, np.where(ids >= 0, (ids >= 0).cumsum().reshape(ids.shape) - 1, -1))


def _factorize(inputs: Inputs, build_matrix: MatrixBuilder) -> tuple[ops.Matrix, ops.Matrix, ops.Matrix]:
    backend, nodes, sizes = inputs.backend, inputs.graphs.offsets, np.diff(inputs.graphs.offsets)
    off_diagonal, on_diagonal = (np.repeat(values, sizes) for values in ON_COMPLETE_GRAPH[build_matrix](sizes))
    spread = sparse.csc_array((off_diagonal * np.repeat(sizes, sizes), np.arange(nodes[-1]), nodes))
    # Unlike ``inputs.pooling``, this mean includes the nodes that the readout excludes.
    means = sparse.csr_array((np.repeat(1 / sizes, sizes), np.arange(nodes[-1]), nodes))
    diagonal = sparse.diags_array(on_diagonal - off_diagonal)
    return (
        ops.Matrix.from_scipy(backend, spread, nodes, inputs.output_offsets),
        ops.Matrix.from_scipy(backend, means, inputs.output_offsets, nodes),
        ops.Matrix.from_scipy(backend, diagonal, nodes, nodes),
    )


def _add_all_arcs(inputs: Inputs) -> Inputs:
    graphs, sizes = inputs.graphs, np.diff(inputs.graphs.offsets)
    require_memory(64 * (sizes**2).sum(), "Storing complete graphs", "Use a model without attention or relations.")
    complete = Graphs.join(Graphs.from_arcs(size, np.argwhere(~np.eye(size, dtype=bool)).T) for size in sizes)
    is_added = np.zeros(len(graphs.sources), bool) if graphs.is_added is None else graphs.is_added
    parents = dataclasses.replace(graphs, weights=None, is_added=is_added)
    return inputs.with_graphs(complete.inherit_arc_data(parents))
