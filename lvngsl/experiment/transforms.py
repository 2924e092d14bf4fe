"""Applies a plan's attack and rewiring to a whole dataset. Each step is cached."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from lvngsl.attacks.base import Attack, AttackInputs, NoAttack
from lvngsl.component import Component
from lvngsl.data.dataset import Dataset
from lvngsl.data.graphs import Graphs
from lvngsl.errors import require_memory
from lvngsl.experiment.features import append_encoding, prepare_features
from lvngsl.experiment.graph_mapping import draw_node_order, inherit_node_data, map_graphs
from lvngsl.experiment.plan import Plan
from lvngsl.jit import read_cpu_time
from lvngsl.parallel.workers import Workers
from lvngsl.rewiring.base import Rewired, Rewiring
from lvngsl.rewiring.with_features import FeatureRewiring
from lvngsl.seeding import create_stream
from lvngsl.store.cache import Arrays, Cache, compute_digest
from lvngsl.training.process import limit_to_one_thread

_CACHE_VERSION = 2
"""Increment it when the same method would give other arrays."""
_MAX_SLICE_COUNT = 200
_MIN_ARCS_PER_SLICE = 4000
_COPIES_IN_TRAINING = 4
"""The graphs, their normalised matrix, its transpose, and the temporaries that build them."""


@dataclass(frozen=True)
class TransformResult:
    graphs: Graphs
    edges_added: int = 0
    edges_removed: int = 0
    seconds: float = 0.0
    """CPU time, summed over the workers, when it was first computed."""

    def get_measurements(self, stage: str) -> dict[str, float]:
        return {f"{stage}.{name}": getattr(self, name) for name in ("edges_added", "edges_removed", "seconds")}


@dataclass(frozen=True)
class PreparedGraphs:
    """The graphs that a split trains on, and how they differ from the dataset's."""

    graphs: Graphs
    features: sparse.csr_array
    """Those of the nodes before rewiring."""
    measured: dict[str, float]


def apply_transforms(plan: Plan, dataset: Dataset, index: int, cache: Cache, workers: Workers) -> PreparedGraphs:
    """Return the graphs that split ``index`` trains on."""
    if plan.model.standardize and dataset.graphs.weights is not None:
        dataset = dataclasses.replace(dataset, graphs=rescale_weights(dataset.graphs))
    shuffle_seed = plan.seed if plan.model.shuffle_nodes else None
    graphs, features, measured = dataset.graphs, dataset.features, dict[str, float]()
    for name, transform in plan.transforms.items():
        if isinstance(transform, Attack):
            train = plan.split.draw(dataset, plan.seed, index).train if transform.uses_labels else None
            result = apply_attack(dataset, transform, plan.seed, index, train, cache, shuffle_seed)
            features = prepare_features(features, result.graphs, plan.model)  # after the attack, which changes degrees
            features = append_encoding(features, result.graphs, plan.encoding, cache)
        else:
            result = apply_rewiring(graphs, transform, cache, workers, features, shuffle_seed)
        graphs, measured = result.graphs, measured | result.get_measurements(name)
    return PreparedGraphs(graphs, select_input_features(features, plan.rewiring), measured)


def rescale_weights(graphs: Graphs) -> Graphs:
    """Divide the weights by their median, so that the weight 1 of new arcs and self-loops is a typical one."""
    assert graphs.weights is not None
    positive = graphs.weights[graphs.weights > 0]
    return dataclasses.replace(graphs, weights=graphs.weights / np.median(positive)) if len(positive) else graphs


def apply_attack(
    dataset: Dataset,
    attack: Attack,
    seed: int,
    index: int,
    train: np.ndarray | None,
    cache: Cache,
    shuffle_seed: int | None = None,
) -> TransformResult:
    """Attack the dataset's own graphs for split ``index``. ``train`` are the items whose labels the attack may use."""
    if isinstance(attack, NoAttack):
        return TransformResult(dataset.graphs)
    key_inputs = dataset.graphs.digest if train is None else [dataset.digest, train.tolist()]

    def build() -> Arrays:
        inputs, rng, order = None, create_stream(seed, "attack", index), _draw_order(dataset.graphs, shuffle_seed)
        if attack.uses_labels:
            assert train is not None
            train_labels, rows = np.full_like(dataset.labels, -1), slice(None) if order is None else order
            train_labels[train] = dataset.labels[train]
            inputs = AttackInputs(dataset.features[rows], train_labels[rows], dataset.num_classes)
        return _pack_result(
            _transform_graphs(dataset.graphs, lambda graph: Rewired.of(attack.perturb(graph, rng, inputs)), order)
        )

    return _unpack_result(cache.get("attack", [_describe_method(attack), key_inputs, seed, index, shuffle_seed], build))


def apply_rewiring(
    graphs: Graphs,
    rewiring: Rewiring,
    cache: Cache,
    workers: Workers,
    features: sparse.csr_array | None = None,
    shuffle_seed: int | None = None,
) -> TransformResult:
    """Apply each step of ``rewiring``, and sum their measurements.

    With a ``shuffle_seed``, a step sees the nodes in a random order, so its ties do not follow the input's row order.
    """
    input_offsets, total = graphs.offsets, TransformResult(graphs)
    for step in rewiring.list_steps():
        if type(step).rewire is Rewiring.rewire:
            continue
        step_features = None
        if isinstance(step, FeatureRewiring) and features is not None:
            step_features = total.graphs.gather_features(features, input_offsets)
            features = select_input_features(features, step)
        result = _apply_step(total.graphs, step, cache, workers, step_features, shuffle_seed)
        total = TransformResult(
            inherit_node_data(result.graphs, total.graphs, step.replaces_features),
            total.edges_added + result.edges_added,
            total.edges_removed + result.edges_removed,
            total.seconds + result.seconds,
        )
    return total


def _apply_step(
    graphs: Graphs,
    step: Rewiring,
    cache: Cache,
    workers: Workers,
    features: sparse.csr_array | None,
    shuffle_seed: int | None,
) -> TransformResult:
    key = [_describe_method(step), graphs.digest, shuffle_seed]
    method: Callable[..., Rewired] = step.rewire
    dense_features = None
    if isinstance(step, FeatureRewiring) and features is not None:
        require_memory(16.0 * features.shape[0] * features.shape[1], f"Giving {step.name} the features", "Use fewer.")
        method, dense_features = step.rewire_with, features.toarray()
        key.append(compute_digest({"features": dense_features}))

    def build() -> Arrays:
        bounds = graphs.compute_slice_bounds(max(len(graphs.sources) // _MAX_SLICE_COUNT, _MIN_ARCS_PER_SLICE))
        counts, order = [], _draw_order(graphs, shuffle_seed)

        def create_job(first: int, end: int) -> tuple[Any, ...]:
            part, nodes = graphs.slice_graphs(first, end), slice(graphs.offsets[first], graphs.offsets[end])
            if part.is_added is None:
                part = dataclasses.replace(part, is_added=np.zeros(len(part.sources), bool))
            part_order = None if order is None else order[nodes] - nodes.start
            return part, method, part_order, None if dense_features is None else dense_features[nodes]

        def collect_parts(results: Iterator[TransformResult]) -> Iterator[Graphs]:
            size = 0
            for (first, end), part in zip(bounds, results, strict=True):
                size += sum(values.nbytes for values in part.graphs.arrays().values())
                require_memory(
                    (_COPIES_IN_TRAINING - 1) * size,
                    f"The output of {step.name}",
                    "Choose settings that add fewer edges.",
                )
                counts.append([part.edges_added, part.edges_removed, part.seconds])
                bar.update(end - first)
                yield part.graphs

        with workers.create_progress_bar(step.name, len(graphs), "graph") as bar:
            jobs = itertools.starmap(create_job, bounds)
            joined = Graphs.join(collect_parts(workers.map(_transform_graphs, jobs, len(bounds))))
        return _pack_result(TransformResult(joined, *np.sum(counts, axis=0)))

    return _unpack_result(cache.get("rewiring", key, build))


def select_input_features(features: sparse.csr_array, rewiring: Rewiring) -> sparse.csr_array:
    """Return the dataset's feature columns that reach the model, which are none if the rewiring supplies its own."""
    return features[:, :0] if any(step.replaces_features for step in rewiring.list_steps()) else features


def _draw_order(graphs: Graphs, shuffle_seed: int | None) -> np.ndarray | None:
    return None if shuffle_seed is None else draw_node_order(graphs, create_stream(shuffle_seed, "node order", 0))


def _transform_graphs(
    graphs: Graphs, method: Callable[..., Rewired], order: np.ndarray | None, features: np.ndarray | None = None
) -> TransformResult:
    with limit_to_one_thread():
        start = read_cpu_time()
        changed = map_graphs(graphs, method, order, features)
    return TransformResult(changed, *count_changed_edges(graphs, changed), read_cpu_time() - start)


def count_changed_edges(before: Graphs, after: Graphs) -> tuple[int, int]:
    """Return the numbers of added and removed edges, counting each pair of nodes once.

    An edge that is copied, as LVN's are, is kept once and added the other times.
    """
    input_pairs, pairs = _build_pair_matrix(before), _build_pair_matrix(after)
    total = pairs.nnz
    if after.origin is not None:
        origins = after.build_origin_matrix(before.offsets).astype(bool)
        pairs = sparse.csr_array(origins.T @ pairs @ origins)
    kept = pairs.multiply(input_pairs).nnz
    return (total - kept) // 2, (input_pairs.nnz - kept) // 2


def _build_pair_matrix(graphs: Graphs) -> sparse.csr_array:
    """Return the symmetric Boolean matrix of the distinct nodes that an arc joins."""
    arcs = graphs.adjacency.astype(bool)
    return (arcs + arcs.T) > sparse.eye_array(graphs.num_nodes, dtype=bool, format="csr")


def _describe_method(method: Component) -> list[object]:
    return [_CACHE_VERSION, type(method).__module__, type(method).__qualname__, method.settings()]


def _pack_result(changed: TransformResult) -> Arrays:
    return changed.graphs.arrays() | {"counts": np.array([changed.edges_added, changed.edges_removed, changed.seconds])}


def _unpack_result(arrays: Arrays) -> TransformResult:
    added, removed, seconds = arrays.pop("counts").tolist()
    return TransformResult(Graphs(**arrays), int(added), int(removed), seconds)
