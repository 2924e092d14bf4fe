"""Apply a function to a dataset's graphs in parallel."""

from collections.abc import Callable, Iterator

from lvngsl.data.graphs import Graphs
from lvngsl.experiment.runtime import Runtime
from lvngsl.parallel.workers import Workers
from lvngsl.training.process import limit_to_one_thread

_ARCS_PER_SLICE = 200_000
"""About a second of work, so that a dataset of one slice finishes sooner than a worker pool would start."""


def iterate_graphs(graphs: Graphs) -> Iterator[Graphs]:
    return (graphs.slice_graphs(index, index + 1) for index in range(len(graphs)))


def map_slices[T](function: Callable[[Graphs], T], graphs: Graphs, runtime: Runtime, label: str) -> list[T]:
    """Apply ``function`` to slices of consecutive graphs, and return the results in order."""
    workers, bounds, results = Workers(runtime.cores, runtime.quiet), graphs.compute_slice_bounds(_ARCS_PER_SLICE), []
    jobs = ((function, graphs.slice_graphs(*span)) for span in bounds)
    with workers.create_progress_bar(label, len(graphs), "graph") as bar:
        for result, (first, end) in zip(workers.map(_run_on_one_thread, jobs, len(bounds)), bounds, strict=True):
            results.append(result)
            bar.update(end - first)
    return results


def _run_on_one_thread[T](function: Callable[[Graphs], T], graphs: Graphs) -> T:
    with limit_to_one_thread():
        return function(graphs)
