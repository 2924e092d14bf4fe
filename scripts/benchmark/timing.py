"""The benchmark's measurements of one configuration."""

import dataclasses
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hydra
import numpy as np
import torch
from omegaconf import OmegaConf

from lvngsl.cli import config
from lvngsl.data.graphs import Graphs
from lvngsl.data.handle import DatasetHandle
from lvngsl.experiment import transforms
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.parallel.workers import Workers
from lvngsl.store.cache import Cache
from lvngsl.training.loop import run_epochs
from lvngsl.training.process import configure_training_process
from lvngsl.training.stack import Stack
from scripts.benchmark.stock_loops import build_stock_epoch, to_pyg_graphs
from scripts.benchmark.stopwatch import Loop

SPLITS = 50
_MIN_GRAPH_COUNT = 160
"""Two full training batches."""


@dataclasses.dataclass(frozen=True)
class Case:
    """A configuration, as ``lvngsl-train`` overrides of ``protocol=lvn_paper``."""

    overrides: tuple[str, ...]
    max_arcs: int
    """For timing epochs, a graph dataset with more arcs after rewiring is subsampled, equally for all loops."""

    def compose_plan(self) -> tuple[Plan, Runtime]:
        with hydra.initialize_config_dir(str(config.BUILTIN_CONFIG_DIRECTORY), version_base="1.3"):
            composed = hydra.compose("config", ["protocol=lvn_paper", *self.overrides])
        plan, runtime, _ = config.build_components(OmegaConf.to_container(composed, resolve=True))  # type: ignore[arg-type]
        return plan, dataclasses.replace(runtime, workers=1)

    def open_experiment(self) -> Experiment:
        return Experiment.open(*self.compose_plan())

    def open_subsampled(self) -> Experiment:
        experiment = self.open_experiment()
        dataset, graphs = experiment.dataset, experiment.dataset.graphs
        if dataset.task == "node" or (arcs := len(experiment.prepare(0, Workers()).graphs.sources)) <= self.max_arcs:
            return experiment
        kept = np.arange(0, len(graphs), min(-(-arcs // self.max_arcs), max(len(graphs) // _MIN_GRAPH_COUNT, 1)))
        nodes = np.concatenate([np.arange(*graphs.offsets[index : index + 2]) for index in kept])
        graphs = Graphs.join(graphs.slice_graphs(index, index + 1) for index in kept.tolist())
        subsample = dataclasses.replace(
            dataset,
            graphs=graphs,
            features=dataset.features[nodes],
            labels=dataset.labels[kept],
            public_splits=dataset.public_splits[..., kept],
            readout_mask=None if dataset.readout_mask is None else dataset.readout_mask[nodes],
            values=None if dataset.values is None else dataset.values[kept],
            scaffold_split=None if dataset.scaffold_split is None else dataset.scaffold_split[:, kept],
        )
        return dataclasses.replace(experiment, data=DatasetHandle(lambda: subsample, subsample.digest, subsample))


@contextmanager
def set_up_lvngsl_epoch(case: Case) -> Iterator[Loop]:
    """Yield lvngsl's epoch, timed per split, with the stack size that a 50-split command would use."""
    experiment = case.open_subsampled()
    with configure_training_process():
        stack = _build_stack(experiment)
        count = stack.window_length
        yield Loop(lambda: run_epochs(stack, count), stack.inputs.backend.device, 1 / count / len(stack.replicas))


@contextmanager
def set_up_stock_epoch(case: Case, careful: bool = False, is_whole: bool = False) -> Iterator[Loop]:
    """Yield the stock epoch. ``is_whole`` scales its time from the subsample to the whole dataset, by node count."""
    experiment = case.open_subsampled()
    inputs = _build_stack(experiment, 1).inputs
    has_relations, device = experiment.plan.model.name in ("rgcn", "rgin"), inputs.backend.device
    graphs = to_pyg_graphs(inputs, experiment.dataset.labels, has_relations)
    scale = case.open_experiment().dataset.graphs.num_nodes / experiment.dataset.graphs.num_nodes if is_whole else 1
    yield Loop(build_stock_epoch(experiment.plan, graphs, experiment.draw_split(0), careful, device), device, scale)


@contextmanager
def set_up_products(case: Case) -> Iterator[Loop]:
    """Yield only the hidden-to-hidden products of an epoch, at the rate that BLAS reaches on cached rows."""
    experiment = case.open_subsampled()
    width, split = experiment.plan.model.width or 0, experiment.draw_split(0)
    parameters = _build_stack(experiment, 1).network.named_parameters()
    count = sum(value.shape[1:] == (width, width) for name, value in parameters if not name.startswith("encoder"))
    sizes = np.diff(experiment.prepare(0, Workers()).graphs.offsets)
    rows = 4 * sizes[0] if experiment.dataset.task == "node" else 3 * sizes[split.train].sum() + sizes[split.val].sum()
    x, out, weight = (np.ones((height, width), np.float32) for height in (1024, 1024, width))
    yield Loop(lambda: np.matmul(x, weight, out=out), torch.device("cpu"), rows / 1024 * count)


def compute_padding_fraction(case: Case) -> float:
    rows = [labeled.batch.nodes for labeled in _build_stack(case.open_experiment(), SPLITS).get_training_batches()]
    return 1 - sum(int(layout.counts.sum()) for layout in rows) / sum(SPLITS * layout.size for layout in rows)


def time_loading(case: Case, cache: Path) -> float:
    plan, runtime = case.compose_plan()
    start = time.process_time()
    plan.dataset.load(runtime.data_dir, Cache(cache))
    return time.process_time() - start


def time_rewiring(case: Case) -> float:
    """Return the CPU seconds to rewire the whole dataset into an empty cache, after a warm-up loads the kernels."""
    experiment = case.open_experiment()
    graphs, rewiring = experiment.dataset.graphs, experiment.plan.rewiring
    with tempfile.TemporaryDirectory() as directory:
        transforms.apply_rewiring(Graphs.from_arcs(6, _WARM_UP), rewiring, Cache(Path(directory)), Workers())
        start = time.process_time()
        transforms.apply_rewiring(graphs, rewiring, Cache(Path(directory)), Workers())
        return time.process_time() - start


_WARM_UP = np.array([[0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 0, 2], [1, 0, 2, 1, 3, 2, 4, 3, 5, 4, 2, 0]])


def _build_stack(experiment: Experiment, stack_size: int | None = None) -> Stack:
    stack_size = stack_size or len(experiment.plan_stacks(list(range(SPLITS)), Workers(), 1)[1][0])
    return experiment.build_initial_stack(range(stack_size))
