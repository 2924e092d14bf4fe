"""Finds the configurations that are stored in an output directory."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from lvngsl.store.results import DamagedResultError, Result, read_result

_DIRECTORY_NAME = re.compile(r".+-[0-9a-f]{20}")


@dataclass(frozen=True)
class StoredConfiguration:
    """A result directory and its readable results, in the order of their splits."""

    path: Path
    results: list[Result]
    damaged_count: int

    @property
    def key(self) -> str:
        return self.path.name.rpartition("-")[2]

    @property
    def output_directory(self) -> Path:
        return self.path.absolute().parents[2]

    @property
    def latest(self) -> Result:
        return max(self.results, key=lambda result: result.provenance.get("date", ""))


def find_configurations(directory: Path) -> list[StoredConfiguration]:
    """Return the result directories below ``directory`` that hold a readable result."""
    configurations = []
    for path in sorted({file.parent for file in directory.rglob("split_*.json")}):
        if not _DIRECTORY_NAME.fullmatch(path.name):
            continue
        files, results = list(path.glob("split_*.json")), []
        for file in files:
            with contextlib.suppress(DamagedResultError):
                results.append(read_result(file))
        if results:
            results.sort(key=lambda result: result.split)
            configurations.append(StoredConfiguration(path, results, len(files) - len(results)))
    return configurations
