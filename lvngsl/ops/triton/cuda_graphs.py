"""Captures functions as CUDA graphs, and replays them."""

import functools
import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

import torch


class CudaGraphCache:
    """The first call with a key runs eagerly, which compiles kernels and fills caches. The second is captured.

    The graphs share one memory pool. That is safe in any order of replay, as no graph leaves a result in the pool.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._pool = device, torch.cuda.graph_pool_handle()
        self._graphs: dict[Hashable, torch.cuda.CUDAGraph | None] = {}

    def run(self, key: Hashable, function: Callable[[], None]) -> None:
        if key not in self._graphs:
            with self._use_capture_stream():
                function()
            self._graphs[key] = None
            return
        graph = self._graphs[key] = self._graphs[key] or self._capture(function)
        graph.replay()

    def _capture(self, function: Callable[[], None]) -> torch.cuda.CUDAGraph:
        # The allocator cannot release cached memory during a capture, and the pool cannot use it.
        if torch.cuda.mem_get_info(self._device)[0] < torch.cuda.memory_reserved(self._device):
            torch.cuda.empty_cache()
        graph = torch.cuda.CUDAGraph()
        # ``torch.cuda.graph`` would synchronise and empty the caches for every capture.
        with self._use_capture_stream(), _pause_garbage_collection():
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                function()
            finally:
                graph.capture_end()
        return graph

    @contextmanager
    def _use_capture_stream(self) -> Iterator[None]:
        main_stream, capture_stream = torch.cuda.current_stream(self._device), _get_capture_stream(self._device)
        capture_stream.wait_stream(main_stream)
        with torch.cuda.stream(capture_stream):
            yield
        main_stream.wait_stream(capture_stream)


@functools.cache
def _get_capture_stream(device: torch.device) -> torch.cuda.Stream:
    """One stream serves all stacks, because the allocator reuses memory only within a stream."""
    return torch.cuda.Stream(device)


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Destroying an unreachable CUDA graph would invalidate the capture in progress."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
