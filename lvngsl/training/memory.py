"""Measures the memory that one stack needs, independently of what its process has run before."""

import contextlib
import ctypes
import functools
import platform
import re
import resource
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from numba.core import event

from lvngsl.jit import COMPILATION_EVENT


class MemoryMeter(event.Listener):
    """Tracks the peak above the memory in use at its creation. Numba's compilation suspends it."""

    def __init__(self, device: torch.device) -> None:
        _initialize_libraries()
        self._device, self._suspension_depth = device, 0
        self._peak_growth = self._peak_total = self._usage_at_suspension = 0
        if device.type == "cuda":
            torch.cuda.init()  # the counters do not exist before it
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(device)
            self._baseline, self._can_reset = torch.cuda.memory_allocated(device), True
        else:
            self._can_reset = _reset_host_peak()
            self._baseline = _read_status("RssAnon") if self._can_reset else 0

    def measure(self, replica_count: int) -> dict[str, float]:
        """Return the peak growth per replica, and the peak of the whole process or of its GPU tensors.

        The first is omitted where the operating system cannot reset a process's peak.
        """
        self._update_peaks()
        measured = {"worker_memory_mb": self._peak_total / 1e6}
        return measured | ({"peak_memory_mb": self._peak_growth / 1e6 / replica_count} if self._can_reset else {})

    @contextlib.contextmanager
    def suspend(self) -> Iterator[None]:
        """Exclude the host memory that is allocated in this context, such as that of imported modules."""
        self.on_start(None)
        try:
            yield
        finally:
            self.on_end(None)

    def exclude_compilation(self) -> contextlib.AbstractContextManager[object]:
        return event.install_listener(COMPILATION_EVENT, self)

    def on_start(self, _: Any) -> None:
        self._suspension_depth += 1
        if self._is_outermost_host_suspension():
            self._update_peaks()
            _reset_host_peak()
            self._usage_at_suspension = _read_status("RssAnon")

    def on_end(self, _: Any) -> None:
        if self._is_outermost_host_suspension():
            _reset_host_peak()
            self._baseline += _read_status("RssAnon") - self._usage_at_suspension
        self._suspension_depth -= 1

    def _is_outermost_host_suspension(self) -> bool:
        return self._suspension_depth == 1 and self._can_reset and self._device.type == "cpu"

    def _update_peaks(self) -> None:
        if self._device.type == "cuda":
            total = allocated = torch.cuda.max_memory_allocated(self._device)
        elif self._can_reset:
            total = _read_status("VmHWM")
            allocated = total - _read_status("RssFile") - _read_status("RssShmem")  # library code is paged in on use
        else:
            total = allocated = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            total *= 1 if sys.platform == "darwin" else 1024
        self._peak_total = max(self._peak_total, total)
        self._peak_growth = max(self._peak_growth, allocated - self._baseline)


@functools.cache
@torch.enable_grad()
def _initialize_libraries() -> None:
    """Trigger the imports of torch's first backward pass, whose time and memory belong to no method."""
    torch.ones(1, requires_grad=True).backward()


def _reset_host_peak() -> bool:
    """Return freed memory to the system, and set the process's peak to its usage. Return whether that is possible."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:  # only Linux has the file, and some containers forbid writing it
        return False
    return True


def _read_status(field: str) -> int:
    """Return a field of ``/proc/self/status`` in bytes."""
    return 1024 * sum(map(int, re.findall(rf"^{field}:\s*(\d+)", Path("/proc/self/status").read_text(), re.MULTILINE)))
