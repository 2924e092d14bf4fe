"""A process pool with limits on concurrency, overall and per GPU."""

import contextlib
import functools
import itertools
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any, NamedTuple

from tqdm import tqdm

from lvngsl.errors import UserError
from lvngsl.parallel.process import Worker, stop_workers
from lvngsl.parallel.progress import create_progress_bar

_GRACE_SECONDS = 3
_MAX_WORKERS_PER_GPU = 8
_NO_GPU = ""  # CUDA_VISIBLE_DEVICES of a CPU worker in a pool with GPUs


class WorkItem(NamedTuple):
    call: Callable[[], Any]
    metadata: Any = None  # returned to the caller in the Outcome
    limit: int = sys.maxsize  # the maximum number of concurrent work items while this one runs, set by memory
    gpu_limit: int = sys.maxsize  # the same, for the GPU that this one runs on


class Outcome(NamedTuple):
    metadata: Any
    value: Any
    error: Exception | None


Outcomes = Generator[Outcome, None, None]


@dataclass(frozen=True)
class Workers:
    count: int = 1
    """The maximum number of concurrent work items. A process starts only when there is work for it."""
    quiet: bool = True
    gpus: tuple[str | None, ...] = ()
    """Each GPU's value of CUDA_VISIBLE_DEVICES, or None to inherit the variable."""

    @property
    def cpu_worker_count(self) -> int:
        """The number of workers without a GPU in a pool with GPUs."""
        return self.count - len(self.gpus) if self.gpus else 0

    def map[T](self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]], total: int) -> Iterator[T]:
        """Yield results in order, and raise the first error. A single worker or call runs in this process."""
        if self.count == 1 or total <= 1:
            yield from itertools.starmap(function, calls)
            return
        queue = deque(WorkItem(functools.partial(function, *args), index) for index, args in enumerate(calls))
        finished, next_index = {}, 0
        with contextlib.closing(self.run(queue)) as outcomes:
            for index, value, error in outcomes:
                if error:
                    raise error
                finished[index] = value
                while next_index in finished:
                    yield finished.pop(next_index)
                    next_index += 1

    def run(
        self, queue: deque[WorkItem], cpu_queue: deque[WorkItem] | None = None, in_process: bool = False
    ) -> Outcomes:
        """Yield the outcome of each work item. The caller may extend the queues, and must close the generator.

        ``cpu_queue`` is for the ``cpu_worker_count`` workers without a GPU. With ``in_process``, the items of
        ``queue`` run in this process, until one may have left its CUDA context unusable.
        """
        while in_process and queue:
            outcome = _run_in_process(queue.popleft())
            in_process = not (self.gpus and _may_corrupt_context(outcome.error))
            yield outcome

        # The GPUs alternate, so that each gets one work item before any gets a second.
        gpus = [*self.gpus * _MAX_WORKERS_PER_GPU, *[_NO_GPU] * self.cpu_worker_count] or [None] * self.count
        workers: dict[int, Worker] = {}
        running: dict[int, WorkItem] = {}
        try:
            while queue or cpu_queue or running:
                for index, gpu in enumerate(gpus):
                    source = cpu_queue if gpu == _NO_GPU else queue
                    if not source or index in running or len(running) == self.count:
                        continue
                    others = [(gpus[other_index], item) for other_index, item in running.items()]
                    if source is cpu_queue or _is_within_limits(source[0], gpu, others):
                        if index not in workers or not workers[index].process.is_alive():
                            workers[index] = Worker(gpu)
                        running[index] = source.popleft()
                        workers[index].submit(running[index].call)
                ready = wait([workers[index].pipe for index in running])
                for index in [index for index in running if workers[index].pipe in ready]:
                    outcome = Outcome(running.pop(index).metadata, *workers[index].receive())
                    if self.gpus and gpus[index] != _NO_GPU and _may_corrupt_context(outcome.error):
                        stop_workers([workers[index]], _GRACE_SECONDS)
                    yield outcome
        finally:
            stop_workers(list(workers.values()), _GRACE_SECONDS)

    def create_progress_bar(self, label: str, total: int, unit: str) -> tqdm:
        return create_progress_bar(label, total, unit, self.quiet)


def _run_in_process(item: WorkItem) -> Outcome:
    try:
        return Outcome(item.metadata, item.call(), None)
    except Exception as error:
        return Outcome(item.metadata, None, error)


def _is_within_limits(item: WorkItem, gpu: str | None, running: list[tuple[str | None, WorkItem]]) -> bool:
    """Return whether ``item`` can start on ``gpu`` beside the ``running`` work items, each given with its GPU."""
    items = [item, *(other for other_gpu, other in running if other_gpu != _NO_GPU)]
    items_on_gpu = [item, *(other for other_gpu, other in running if other_gpu == gpu)]
    limit, gpu_limit = min(other.limit for other in items), min(other.gpu_limit for other in items_on_gpu)
    return len(items) <= limit and len(items_on_gpu) <= gpu_limit


def _may_corrupt_context(error: Exception | None) -> bool:
    """Many CUDA errors persist for the life of the process, and libraries raise them under various types."""
    return error is not None and not isinstance(error, UserError)
