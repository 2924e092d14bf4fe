"""Time each measurement in a new process, so that no allocator setting, cache or peak memory affects another."""

import functools
import resource
import statistics
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import Any, NamedTuple

import torch
from threadpoolctl import threadpool_limits

from lvngsl.parallel.process import Worker, stop_workers

_ROUNDS = 5


class Timing(NamedTuple):
    seconds: float
    peak_mb: float


class Loop(NamedTuple):
    step: Callable[[], Any]
    device: torch.device
    scale: float = 1.0
    """The factor from the time of a step to the reported time."""


Setup = Callable[[], AbstractContextManager[Loop]]
_loops: list[tuple[Loop, ExitStack]] = []
"""In a worker process: its loop, and the context that must stay open while it runs."""


def time_once(function: Callable[..., float], *arguments: Any) -> Timing:
    """Run ``function``, which returns its own duration in seconds, in a new process."""
    with ExitStack() as cleanup:
        worker = _start_worker(cleanup)
        return Timing(_call_worker(worker, function, *arguments), _call_worker(worker, _get_peak_mb))


def time_interleaved(setups: Mapping[str, Setup], duration: float) -> dict[str, Timing]:
    """Return each loop's median step time. The loops alternate, so that drift in machine speed affects all equally."""
    with ExitStack() as cleanup:
        workers = {name: _start_worker(cleanup) for name in setups}
        for name, setup in setups.items():
            _call_worker(workers[name], _set_up_loop, setup)
        seconds = duration / _ROUNDS
        rounds = [
            {name: _call_worker(worker, _time_loop, seconds) for name, worker in workers.items()}
            for _ in range(_ROUNDS)
        ]
        medians = {name: statistics.median(times[name] for times in rounds) for name in workers}
        return {name: Timing(medians[name], _call_worker(worker, _get_peak_mb)) for name, worker in workers.items()}


def time_in_process(setup: Setup, duration: float) -> float:
    """Return the median step on a GPU, where a process per loop would spend longer starting than measuring."""
    with setup() as loop:
        for _ in range(2):  # a CUDA graph is captured at the second call
            loop.step()
        return _time_steps(loop, duration, min_step_count=3)


def _start_worker(cleanup: ExitStack) -> Worker:
    worker = Worker(gpu=None)
    cleanup.callback(stop_workers, [worker], grace_seconds=1)
    _call_worker(worker, _use_one_thread)
    return worker


def _call_worker(worker: Worker, function: Callable[..., Any], *arguments: Any) -> Any:
    worker.submit(functools.partial(function, *arguments))
    value, error = worker.receive()
    if error:
        raise error
    return value


def _use_one_thread() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)


def _get_peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _set_up_loop(setup: Setup) -> None:
    context = ExitStack()
    loop = context.enter_context(setup())
    loop.step()  # warms up
    _loops.append((loop, context))


def _time_loop(duration: float) -> float:
    ((loop, _),) = _loops
    return _time_steps(loop, duration)


def _time_steps(loop: Loop, duration: float, min_step_count: int = 1) -> float:
    """Return the median CPU time, or wall time on a GPU, where every step ends by reading values back."""
    times: list[float] = []
    clock = time.process_time if loop.device.type == "cpu" else time.perf_counter
    while sum(times) < duration or len(times) < min_step_count:
        start = clock()
        loop.step()
        times.append(clock() - start)
    return statistics.median(times) * loop.scale
