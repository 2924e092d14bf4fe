"""The structure of a whole dataset, as the disjoint union of its graphs."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from lvngsl.errors import UserError
from lvngsl.graph import Graph, find_arcs
from lvngsl.store.cache import Arrays, compute_digest

MAX_ARCS = 2**31 - 1
_PER_ARC_FIELDS = ("sources", "weights", "arc_kind", "arc_features", "is_added")


@dataclass(frozen=True, eq=False)
class Graphs:
    """Arcs in CSR form, by target. The fields from ``weights`` to ``features`` are those of ``Rewired``."""

    offsets: np.ndarray
    """Graph g has the nodes from ``offsets[g]`` up to ``offsets[g + 1]``."""
    indptr: np.ndarray
    sources: np.ndarray
    weights: np.ndarray | None = None
    origin: np.ndarray | None = None
    """Counted from the first input node of the same graph."""
    node_kind: np.ndarray | None = None
    arc_kind: np.ndarray | None = None
    features: np.ndarray | None = None
    arc_features: np.ndarray | None = None
    """``[arcs, k]``, in the order of ``sources``."""
    is_added: np.ndarray | None = None
    """Per arc, whether a rewiring added it. None if no rewiring has run. The arcs of an attack count as original."""
    is_padding: np.ndarray | None = None
    """As in ``Rewired``."""

    @classmethod
    def from_arcs(cls, num_nodes: int, arcs: np.ndarray, weights: np.ndarray | None = None, **fields: Any) -> Self:
        """Create one graph. ``weights`` and the per-arc ``fields`` are in the order of the ``[2, m]`` ``arcs``."""
        order = np.argsort(arcs[1].astype(np.int64) * num_nodes + arcs[0], kind="stable")
        indptr = np.concatenate([[0], np.bincount(arcs[1], minlength=num_nodes).cumsum()])
        fields["weights"] = None if weights is None else weights.astype(np.float32, copy=False)
        fields |= {name: fields[name][order] for name in _PER_ARC_FIELDS if fields.get(name) is not None}
        return cls(np.array([0, num_nodes]), indptr, arcs[0, order].astype(np.int32, copy=False), **fields)

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        """Concatenate ``parts``. The arrays grow in place, so a generator's parts are never all in memory."""
        joined = {"offsets": np.zeros(1, np.int64), "indptr": np.zeros(1, np.int64)}
        schemas = set()
        for part in parts:
            schemas.add(tuple((name, values.shape[1:]) for name, values in part.arrays().items()))
            if len(schemas) > 1:
                names = ", ".join(sorted({name for name, _ in set(schemas.pop()) ^ set(schemas.pop())}))
                raise UserError(f"The graphs differ in their {names}. A rewiring must return the same fields for all.")
            node_count, arc_count = int(joined["offsets"][-1]), int(joined["indptr"][-1])
            if arc_count + len(part.sources) > MAX_ARCS:
                raise UserError(f"The graphs have over {MAX_ARCS:,} arcs. Choose settings that add fewer.")
            shifted = {"offsets": part.offsets[1:] + node_count, "indptr": part.indptr[1:] + arc_count}
            shifted["sources"] = part.sources + node_count
            for name, values in (part.arrays() | shifted).items():
                array = joined.setdefault(name, np.empty((0, *values.shape[1:]), values.dtype))
                if name not in shifted and not np.can_cast(values.dtype, array.dtype):
                    array = joined[name] = array.astype(np.result_type(array, values))
                array.resize((len(array) + len(values), *array.shape[1:]), refcheck=False)
                array[len(array) - len(values) :] = values
        return cls(**joined)

    def arrays(self) -> Arrays:
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {name: values for name, values in fields.items() if values is not None}

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def num_nodes(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def digest(self) -> str:
        return compute_digest(self.arrays())

    @property
    def targets(self) -> np.ndarray:
        return np.repeat(np.arange(self.num_nodes, dtype=np.int32), np.diff(self.indptr))

    @property
    def arcs(self) -> np.ndarray:
        return np.stack([self.sources, self.targets])

    @property
    def graph_indices(self) -> np.ndarray:
        """The index of each node's graph."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @property
    def is_symmetric(self) -> bool:
        """Whether the reverse of every arc is present."""
        transposed = self.adjacency.tocsc()
        return np.array_equal(transposed.indptr, self.indptr) and np.array_equal(transposed.indices, self.sources)

    @property
    def adjacency(self) -> sparse.csr_array:
        """Entry (v, u) is the float32 weight of the arc from u to v."""
        weights = np.ones(len(self.sources), np.float32) if self.weights is None else self.weights
        return sparse.csr_array((weights, self.sources, self.indptr.astype(np.int32)), shape=(self.num_nodes,) * 2)

    def build_origin_matrix(self, input_offsets: np.ndarray) -> sparse.csr_array:
        """Return the matrix whose entry (v, u) is 1 if node v originates from node u of the input graphs."""
        input_nodes = self.find_input_nodes(input_offsets)
        nodes, shape = np.flatnonzero(input_nodes >= 0), (self.num_nodes, input_offsets[-1])
        return sparse.csr_array((np.ones(len(nodes), np.float32), (nodes, input_nodes[nodes])), shape=shape)

    def inherit_arc_data(self, input_graphs: Self) -> Self:
        """Return these transformed graphs with the per-arc fields of ``input_graphs``.

        Each arc copies its parent: the input arc between the origins of its nodes, or else the reverse of that arc.
        An arc without a parent gets the value in ``fills``. A field that the transform has set is kept.
        """
        fills = {"weights": 1, "arc_features": 0, "arc_kind": 0, "is_added": True}
        names = [name for name in fills if getattr(self, name) is None and getattr(input_graphs, name) is not None]
        if not names:
            return self
        query_arcs = self.find_input_nodes(input_graphs.offsets)[self.arcs]
        parents = find_arcs(input_graphs.arcs, query_arcs, input_graphs.num_nodes)
        inherited: dict[str, Any] = {}
        for name in names:  # The appended row is the one that parent -1 selects.
            values = getattr(input_graphs, name)
            inherited[name] = np.insert(values, len(values), fills[name], axis=0)[parents]
        return dataclasses.replace(self, **inherited)

    def gather_features(self, input_features: sparse.csr_array, input_offsets: np.ndarray) -> sparse.csr_array:
        """Return each node's row of ``input_features``, followed by the columns that rewirings have added."""
        features = input_features if self.origin is None else self.build_origin_matrix(input_offsets) @ input_features
        if self.features is None:
            return features
        return sparse.hstack([features, sparse.csr_array(self.features)], format="csr", dtype=np.float32)

    def find_input_nodes(self, input_offsets: np.ndarray) -> np.ndarray:
        """Return each node's index in the input graphs, or -1 for a new node."""
        if self.origin is None:
            return np.arange(self.num_nodes)
        return np.where(self.origin >= 0, self.origin + np.repeat(input_offsets[:-1], np.diff(self.offsets)), -1)

    def slice_graphs(self, start: int, stop: int) -> Self:
        """Return the graphs ``start`` to ``stop - 1``, with nodes numbered from 0."""
        nodes = slice(int(self.offsets[start]), int(self.offsets[stop]))
        arcs = slice(self.indptr[nodes.start], self.indptr[nodes.stop])
        fields = {name: values[arcs if name in _PER_ARC_FIELDS else nodes] for name, values in self.arrays().items()}
        fields["offsets"] = self.offsets[start : stop + 1] - nodes.start
        fields["indptr"] = self.indptr[nodes.start : nodes.stop + 1] - arcs.start
        fields["sources"] = fields["sources"] - nodes.start
        return type(self)(**fields)

    def select_graphs(self, indices: np.ndarray) -> Self:
        """Return the graphs at ``indices``, which may repeat."""
        starts, stops = self.offsets[indices], self.offsets[indices + 1]
        nodes, arcs = _concatenate_ranges(starts, stops), _concatenate_ranges(self.indptr[starts], self.indptr[stops])
        offsets = np.append(0, (stops - starts).cumsum())
        indptr = np.append(0, (self.indptr[nodes + 1] - self.indptr[nodes]).cumsum())
        fields = self._select_data(nodes, arcs)
        fields["sources"] += np.repeat((offsets[:-1] - starts).astype(np.int32), np.diff(indptr[offsets]))
        return type(self)(offsets, indptr, **fields)

    def permute_nodes(self, order: np.ndarray) -> Self:
        """Return the graphs in which node i is this node ``order[i]``. Every node must stay in its graph."""
        positions = np.arange(len(self.sources), dtype=np.int32)
        matrix = sparse.csr_array((positions, self.sources, self.indptr), shape=(self.num_nodes,) * 2)
        matrix = matrix[order].tocsc()[:, order].tocsr()  # The conversions sort the indices in linear time.
        fields = self._select_data(order, matrix.data) | {"sources": matrix.indices.astype(np.int32)}
        return type(self)(self.offsets, matrix.indptr.astype(np.int64), **fields)

    def _select_data(self, nodes: np.ndarray, arcs: np.ndarray) -> Arrays:
        fields = {name: values for name, values in self.arrays().items() if name not in ("offsets", "indptr")}
        return {name: values[arcs if name in _PER_ARC_FIELDS else nodes] for name, values in fields.items()}

    def compute_slice_bounds(self, arcs_per_slice: int) -> Sequence[tuple[int, int]]:
        """Return the (start, stop) of consecutive ranges of graphs with about ``arcs_per_slice`` arcs each."""
        bucket = self.indptr[self.offsets[:-1]] // arcs_per_slice
        starts = np.flatnonzero(np.diff(bucket, prepend=-1)).tolist()
        return list(zip(starts, [*starts[1:], len(self)], strict=True))

    def filter_arcs(self, mask: np.ndarray) -> Self:
        """Return the same nodes with the arcs for which ``mask`` is true."""
        per_arc = {name: values[mask] for name, values in self.arrays().items() if name in _PER_ARC_FIELDS}
        return dataclasses.replace(self, indptr=np.concatenate([[0], mask.cumsum()])[self.indptr], **per_arc)

    def as_graph(self) -> Graph:
        """Return the simple undirected graph of these arcs."""
        return Graph.from_arcs(self.arcs, self.num_nodes)


def _concatenate_ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)
