import resource
from types import SimpleNamespace

import psutil
import pytest

from lvngsl import memory_limits
from lvngsl.errors import UserError, require_memory


@pytest.fixture(autouse=True)
def _simulate_large_host(monkeypatch, tmp_path):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=512e9))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=2**30, data=2e9, vms=3e9))
    monkeypatch.setattr(resource, "getrlimit", lambda _: (resource.RLIM_INFINITY,) * 2)
    monkeypatch.setattr(memory_limits, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory_limits, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    for name in "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU":
        monkeypatch.delenv(name, raising=False)


CGROUP_V2 = {
    "membership": "0::/job/step\n",
    "job/memory.max": "1000\n",
    "job/memory.current": "700\n",
    "job/memory.stat": "anon 400\nactive_file 100\ninactive_file 200\n",
    "job/step/memory.max": "max\n",
}
CGROUP_V1_IN_CONTAINER = {
    "membership": "5:cpu,cpuacct:/\n4:memory:/not/mounted\n0::/\n",
    "memory/memory.limit_in_bytes": "1000\n",
    "memory/memory.usage_in_bytes": "700\n",
    "memory/memory.stat": "inactive_file 1\ntotal_active_file 100\ntotal_inactive_file 200\n",
}


@pytest.mark.parametrize("files", [CGROUP_V2, CGROUP_V1_IN_CONTAINER])
def test_available_memory_follows_an_ancestor_cgroup_and_counts_page_cache_as_free(files, tmp_path):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert memory_limits.read_available_memory() == 600


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"MEM_PER_NODE": 4096}, 3 * 2**30),
        ({"MEM_PER_CPU": 1024, "CPUS_ON_NODE": 3}, 2**31),
        ({"MEM_PER_NODE": 0}, 512e9),
    ],
)
def test_available_memory_follows_the_slurm_request(variables, expected, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert memory_limits.read_available_memory() == expected


@pytest.mark.parametrize(("kind", "free_gb"), [(resource.RLIMIT_DATA, 3), (resource.RLIMIT_AS, 2)])
def test_require_memory_follows_ulimit_which_workers_do_not_share(kind, free_gb, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda asked: (5e9 if asked == kind else resource.RLIM_INFINITY,) * 2)
    require_memory(free_gb * 1e9, "A matrix", "")
    with pytest.raises(UserError, match=rf"needs about 4\.0 GB, but {free_gb}\.0 GB are free"):
        require_memory(4e9, "A matrix", "")
    assert memory_limits.read_shared_allowance() == 512e9
