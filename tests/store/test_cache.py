import errno
import multiprocessing
import os
import time

import numpy as np
import pytest

from lvngsl.errors import UserError
from lvngsl.store.cache import Cache


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:100], lambda data: b"", lambda data: data[:500] + b"x" + data[501:]],
    ids=["truncated", "empty", "flipped"],
)
def test_cache_rebuilds_damaged_item(damage, tmp_path):
    builds = []

    def get_values():
        return Cache(tmp_path).get("kind", "key", lambda: builds.append(1) or {"values": np.arange(1000)})["values"]

    get_values(), get_values()
    (path,) = tmp_path.rglob("*.npz")
    path.write_bytes(damage(path.read_bytes()))
    assert get_values().tolist() == list(range(1000))
    assert len(builds) == 2


def test_unwritable_cache_directory_error_names_path(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=r"Cannot write .*file"):
        Cache(tmp_path / "file").get("kind", "key", dict)


def test_concurrent_cache_get_builds_once_after_lock_holder_is_killed(tmp_path):
    context = multiprocessing.get_context("fork")
    building, barrier = context.Event(), context.Barrier(9)

    def build():
        (tmp_path / f"{os.getpid()}.built").touch()
        time.sleep(0.1)
        return {"values": np.arange(5)}

    def get_values():
        barrier.wait()
        assert Cache(tmp_path).get("kind", "key", build)["values"].sum() == 10

    holder = context.Process(
        target=Cache(tmp_path).get, args=["kind", "key", lambda: building.set() or time.sleep(600)]
    )
    holder.start()
    building.wait()
    readers = [context.Process(target=get_values) for _ in range(8)]
    for process in readers:
        process.start()
    barrier.wait()
    holder.kill()
    assert [process.join() or process.exitcode for process in readers] == [0] * 8
    assert len(list(tmp_path.glob("*.built"))) == 1


def test_full_disk_raises_and_leaves_no_item(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(UserError, match="No space left on device"):
        Cache(tmp_path).get("kind", "key", lambda: {"values": np.arange(5)})
    assert {path.suffix for path in (tmp_path / "kind").iterdir()} <= {".lock"}
