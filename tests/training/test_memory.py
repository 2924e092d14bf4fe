import mmap
from pathlib import Path

import pytest
import torch
from numba.core.compiler_lock import global_compiler_lock

from lvngsl.training.memory import MemoryMeter

pytestmark = pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="only Linux can reset the peak")


def allocate(megabytes):
    """Return resident memory that bypasses malloc, whose free blocks depend on earlier tests."""
    return mmap.mmap(-1, megabytes * 10**6, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)


def test_memory_meter_ignores_earlier_allocations_and_divides_by_replica_count():
    allocate(100).close()
    with allocate(50):
        meter = MemoryMeter(torch.device("cpu"))
        allocate(40).close()
        measured = meter.measure(replica_count=2)
    assert measured["peak_memory_mb"] == pytest.approx(20, abs=3)
    assert measured["worker_memory_mb"] > 90


def test_memory_meter_excludes_memory_allocated_during_compilation():
    meter = MemoryMeter(torch.device("cpu"))
    with meter.exclude_compilation(), allocate(20):
        with global_compiler_lock, global_compiler_lock:
            allocate(80).close()
            compiled_code = allocate(40)
        with compiled_code, allocate(10):
            assert meter.measure(replica_count=1)["peak_memory_mb"] == pytest.approx(30, abs=6)
