import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numba
import pytest
from numba.core import caching, event

import lvngsl
from lvngsl import jit

PROGRAM = """
import numpy as np
from lvngsl.ops.numba.update import _add_squares

totals = np.zeros(1)
_add_squares(np.ones((1, 128), np.float32), totals)
print(totals[0], sum(_add_squares.stats.cache_hits.values()))
"""


@pytest.mark.slow
def test_kernel_cache_after_editing_an_intrinsic_recompiles(tmp_path):
    def run_kernel():
        """Return the kernel's result and its number of cache hits."""
        return subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True).split()

    shutil.copytree(Path(lvngsl.__file__).parent, tmp_path / "lvngsl", ignore=shutil.ignore_patterns("__pycache__"))
    assert [run_kernel(), run_kernel()] == [["128.0", "0"], ["128.0", "1"]]
    simd_path = tmp_path / "lvngsl/ops/numba/simd.py"
    simd_path.write_text(simd_path.read_text().replace("builder.fadd(", "builder.fsub("))
    assert run_kernel() == ["0.0", "0"]


def increment(value):
    return value + 1


def test_kernel_cache_entry_overwritten_by_another_writer_is_a_miss(tmp_path):
    cache_file = jit._VerifiedCacheFile(str(tmp_path), "kernel", "stamp")
    cache_file.save("float32", "first")
    index = (tmp_path / "kernel.nbi").read_bytes()
    assert cache_file.load("float32") == "first"
    cache_file.flush()  # the second writer read the index before the first one wrote it
    cache_file.save("float64", "second")
    (tmp_path / "kernel.nbi").write_bytes(index)
    assert cache_file.load("float32") is None


@pytest.mark.parametrize(
    ("owner", "method"), [(caching._CacheLocator, "ensure_cache_path"), (caching.IndexDataCacheFile, "_load_index")]
)
def test_kernel_compiles_if_the_cache_is_not_accessible(owner, method, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(owner, method, denied := Mock(side_effect=PermissionError))
    monkeypatch.setattr(jit, "_compute_source_digest", str)
    assert jit.jit(increment)(1) == 2
    assert denied.called


def test_compilation_timer_stops_its_clock_during_nested_compilations():
    timer = jit._CompilationTimer(iter([10, 12, 19, 20]).__next__)
    try:
        start_time = timer.read_clock()
        with event.trigger_event(jit.COMPILATION_EVENT), event.trigger_event(jit.COMPILATION_EVENT):
            pass
        assert timer.read_clock() - start_time == 3
    finally:
        event.unregister(jit.COMPILATION_EVENT, timer)
