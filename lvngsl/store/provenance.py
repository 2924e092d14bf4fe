"""What a result records about the software that made it. None of this enters its key."""

import functools
import importlib.metadata
import platform
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lvngsl.component import Component

_PACKAGES = ("lvngsl", "torch", "torch_geometric", "numba", "numpy", "scipy")
_CHECKOUT = Path(__file__).resolve().parents[2]


def describe_environment() -> dict[str, str | None]:
    """Return the versions, lvngsl's ``commit`` if it runs from a checkout, and that of the working directory."""
    commit = _read_commit(_CHECKOUT) if (_CHECKOUT / ".git").exists() else None
    return {**_read_versions(), "commit": commit, "project_commit": _read_commit(Path.cwd())}


def collect_sources(parts: Mapping[str, Any]) -> dict[str, bytes]:
    """Return the source files of the user's components among ``parts``, as ``GROUP/FILE``."""
    components = {group: part for group, part in parts.items() if isinstance(part, Component)}
    snapshots = {group: part.code_snapshot for group, part in components.items() if part.get_user_code() is not None}
    return {f"{group}/{name}": source for group, code in snapshots.items() for name, source in code.sources.items()}


@functools.cache
def _read_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: importlib.metadata.version(name) for name in _PACKAGES}}


@functools.cache
def _read_commit(directory: Path) -> str | None:
    """Return the hash of HEAD, followed by ``-dirty`` if a tracked file has changed, or None outside a repository."""
    if not shutil.which("git"):
        return None
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True).stdout.strip() or None
