"""Numba compilation, with a disk cache that is safe under upgrades and concurrent jobs, and needs no locks."""

import contextlib
import functools
import gc
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import xxhash
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile

COMPILATION_EVENT = "numba:compiler_lock"
"""Numba holds this lock while it compiles a function or loads one from the cache."""


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile like ``numba.njit(cache=True, **options)``. Use it as ``@jit`` or ``@jit(...)``."""
    if function is None:
        return functools.partial(jit, **options)
    dispatcher = numba.njit(no_cfunc_wrapper=True, **options)(function)
    with contextlib.suppress(RuntimeError):  # no cache directory is writable, so each process compiles
        dispatcher._cache = _SafeCache(function)
    return dispatcher


class _CompilationTimer(event.Listener):
    """Sums the time of this process's compilations on ``clock``, so that measurements can exclude it."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._depth, self._start_time, self.seconds = clock, 0, 0.0, 0.0
        event.register(COMPILATION_EVENT, self)

    def read_clock(self) -> float:
        """Return the time on a clock that stops during compilation."""
        return self._clock() - self.seconds

    def on_start(self, _: Any) -> None:
        if not self._depth:
            self._start_time = self._clock()
        self._depth += 1

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self.seconds += self._clock() - self._start_time


class _GarbageCollectionPause(event.Listener):
    """The compiler creates so many objects that collecting them takes an eighth of its time."""

    def __init__(self) -> None:
        self._were_enabled: list[bool] = []
        event.register(COMPILATION_EVENT, self)

    def on_start(self, _: Any) -> None:
        self._were_enabled.append(gc.isenabled())
        gc.disable()

    def on_end(self, _: Any) -> None:
        if self._were_enabled.pop():
            gc.enable()


_GarbageCollectionPause()
read_wall_time = _CompilationTimer(time.perf_counter).read_clock
read_cpu_time = _CompilationTimer(time.process_time).read_clock


class _SafeCache(FunctionCache):
    """Numba's cache ignores edits to a callee in another file, and raises if a file belongs to another user."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _VerifiedCacheFile(self.cache_path, self._impl.filename_base, source_stamp)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), _compute_source_digest(self._py_func.__module__)

    def _guard_against_spurious_io_errors(self) -> contextlib.suppress:
        return contextlib.suppress(OSError)


class _VerifiedCacheFile(IndexDataCacheFile):
    """Concurrent writers can give two keys the same data file. Each file stores its key, so that is a cache miss."""

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        return entry[1] if entry and entry[0] == key else None


@functools.cache
def _compute_source_digest(name: str) -> str:
    """Digest the source of the module ``name``, and of the modules that it imports compiled functions from."""
    names, state = [name], xxhash.xxh3_64()
    for current in names:
        module = sys.modules[current]
        state.update(Path(module.__file__ or "").read_bytes())
        for value in vars(module).values():
            origin = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
            # Kernels also inline lvngsl's intrinsics and constants. A package's attributes depend on import order.
            is_project_module = str(origin).startswith("lvngsl.") and not hasattr(sys.modules[origin], "__path__")
            if (is_project_module or numba.extending.is_jitted(value)) and origin not in names:
                names.append(origin)
    return state.hexdigest()
