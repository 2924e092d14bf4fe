"""The memory that this process may still allocate, under the limits of the host, its cgroup, Slurm and ``ulimit``."""

import contextlib
import math
import os
import resource
from collections.abc import Iterator
from pathlib import Path

import psutil

_CGROUP_ROOT, _CGROUP_MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
"""The limit file, the usage file and the prefix in ``memory.stat``, by controller. That of cgroup v2 has no name."""


def read_available_memory() -> float:
    """Return the bytes that this process can allocate."""
    return min(read_shared_allowance(), read_process_allowance())


def read_shared_allowance() -> float:
    """Return the bytes that this process and its workers can allocate together."""
    return max(min(psutil.virtual_memory().available, _read_slurm_allowance(), *_read_cgroup_allowances()), 0)


def read_process_allowance() -> float:
    """Return the bytes left under ``ulimit -v`` and ``ulimit -d``, which apply to each process separately."""
    usage = psutil.Process().memory_info()
    used_bytes = {resource.RLIMIT_AS: usage.vms, resource.RLIMIT_DATA: getattr(usage, "data", usage.rss)}
    limits = [(resource.getrlimit(kind)[0], used) for kind, used in used_bytes.items()]
    return max(min((limit - used for limit, used in limits if limit != resource.RLIM_INFINITY), default=math.inf), 0)


def _read_slurm_allowance() -> float:
    """A cluster without cgroups enforces the job's request by polling, so only these variables show the limit."""
    per_node, per_cpu, cpu_count = (
        int(os.environ.get(f"SLURM_{name}") or 0) for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    mebibytes = per_node or per_cpu * cpu_count
    return mebibytes * 2**20 - psutil.Process().memory_info().rss if mebibytes else math.inf


def _read_cgroup_allowances() -> Iterator[int]:
    """Yield the bytes left in this process's cgroup and in each ancestor that has a limit."""
    for line in _CGROUP_MEMBERSHIP.read_text().splitlines() if _CGROUP_MEMBERSHIP.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        (limit_file, usage_file, prefix), group = _CGROUP_FILES[controller], Path(name.lstrip("/"))
        for directory in (_CGROUP_ROOT / controller / ancestor for ancestor in (group, *group.parents)):
            with contextlib.suppress(OSError, ValueError):  # the directory is not mounted, or the limit is "max"
                limit, usage = (int((directory / file).read_text()) for file in (limit_file, usage_file))
                counters = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
                page_cache = sum(int(counters.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive"))
                yield limit - usage + page_cache  # the kernel reclaims the page cache before it kills a process
