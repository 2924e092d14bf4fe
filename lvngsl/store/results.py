"""One JSON file per split, which records an experiment and lets it resume."""

import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from lvngsl.errors import UserError
from lvngsl.store.files import write_atomically
from lvngsl.store.keys import compute_result_key, fill_added_settings

FORMAT = 2
"""In format 1, the curve ``train_loss`` was the sum over an epoch's batches instead of their mean."""
CHECKPOINT_SUFFIX = ".checkpoint.npz"
SOURCE_ARCHIVE = "source.zip"  # An archive cannot be imported or collected as tests by accident.
WEIGHTS_SUFFIX, PREDICTIONS_SUFFIX, GRAPH_SUFFIX = ".weights.safetensors", ".predictions.csv", ".graph.csv"
LABEL_GROUPS = ("dataset", "rewiring", "model", "attack")  # This order is part of every result directory's name.
OUTCOME_FIELDS = ("split", "status", "val_acc", "test_acc", "best_epoch", "epochs", "seconds")


@dataclass(frozen=True)
class Result:
    settings: dict[str, Any]
    """Every setting that can change the result, under dotted names."""
    split: int
    status: str
    """``ok``, ``undefined`` if the validation set has no ``train.metric``, or the kind of failure."""
    val_acc: float | None
    test_acc: float | None
    """In percent, with the weights of the best epoch; None after a failure."""
    best_epoch: int | None
    """Counted from 1."""
    epochs: int
    seconds: float
    measured: dict[str, Any] = field(default_factory=dict)
    """Set sizes, edges changed, preprocessing time, and what the model reports."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """Date, versions, commits, device and presets: recorded, but not part of the key."""
    curves: dict[str, list[float]] = field(default_factory=dict)
    """One value per epoch. ``train_loss`` is the mean over the training batches, comparable with ``val_loss``."""
    format: int = FORMAT

    @property
    def is_final(self) -> bool:
        """Whether a rerun skips this split. Divergence would repeat, whereas other failures are retried."""
        return self.status in ("ok", "diverged", "undefined")


class DamagedResultError(UserError):
    """A result file that cannot be parsed."""


def flatten_settings(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            flat |= flatten_settings(value, f"{prefix}{name}.")
        else:  # JSON has no infinity
            flat[prefix + name] = str(value) if isinstance(value, float) and math.isinf(value) else value
    return flat


def count_batches(item_count: int, batch_size: int | None) -> int:
    """A ``batch_size`` of None stands for a node task, which has one batch."""
    return math.ceil(item_count / batch_size) if batch_size else 1


def _upgrade_format(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["format"] < 2 and (sums := fields["curves"].get("train_loss")):
        batch_count = count_batches(fields["measured"]["train_size"], fields["settings"]["train.batch_size"])
        fields["curves"]["train_loss"] = [None if total is None else total / batch_count for total in sums]
    return fields | {"settings": fill_added_settings(fields["settings"]), "format": FORMAT}


def read_result(path: Path) -> Result:
    try:
        fields = orjson.loads(path.read_bytes())
        if fields["format"] > FORMAT:
            raise UserError(f"{path} was written by a newer lvngsl (format {fields['format']}). Upgrade to read it.")
        return Result(**_upgrade_format(fields))
    except (orjson.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
        raise DamagedResultError(f"{path} is damaged. Run its command again to replace it, or delete it.") from error


def find_results(directory: Path) -> Iterator[Result]:
    return map(read_result, sorted(directory.rglob("split_*.json")))


def find_pending_splits(splits: Iterable[int], results: Mapping[int, Result]) -> list[int]:
    return [split for split in splits if split not in results or not results[split].is_final]


class ResultDirectory:
    """The results of one configuration, and a copy of the ``sources`` of the user's methods, by file name."""

    def __init__(self, output_dir: Path, settings: dict[str, Any], sources: Mapping[str, bytes] | None = None) -> None:
        self.settings, self.key, self.sources = settings, compute_result_key(settings), sources
        dataset, *method = (re.sub(r"[^\w-]", "_", settings[f"{group}.name"])[:40] for group in LABEL_GROUPS)
        self.path = output_dir / "results" / dataset / "-".join([*method, self.key])

    def get_path(self, split: int, suffix: str = ".json") -> Path:
        return self.path / f"split_{split:03d}{suffix}"

    def load(self, split: int, suffixes: Iterable[str] = ()) -> Result | None:
        """Return None if the split's result is absent or damaged, or a file with one of ``suffixes`` is absent."""
        try:
            result = read_result(self.get_path(split))
        except (FileNotFoundError, NotADirectoryError, DamagedResultError):
            return None
        has_all_artifacts = result.status != "ok" or all(self.get_path(split, suffix).exists() for suffix in suffixes)
        return result if has_all_artifacts else None

    def load_many(self, splits: Iterable[int], suffixes: Sequence[str] = ()) -> dict[int, Result]:
        # Listing the directory also refreshes a network file system's cache of it.
        names = {path.name for path in self.path.iterdir()} if self.path.is_dir() else set()
        present = [split for split in splits if self.get_path(split).name in names]
        return {split: result for split in present if (result := self.load(split, suffixes))}

    def save(self, result: Result, artifacts: Mapping[str, bytes]) -> None:
        """Write ``artifacts``, by suffix, and the result file last: if it exists, the other files are complete."""
        if self.sources and not (self.path / SOURCE_ARCHIVE).exists():
            with write_atomically(self.path / SOURCE_ARCHIVE) as file, zipfile.ZipFile(file, "w") as archive:
                for name, source in self.sources.items():
                    archive.writestr(name, source, zipfile.ZIP_DEFLATED)
        result = replace(result, provenance=result.provenance | {"date": datetime.now(UTC).isoformat("T", "seconds")})
        for suffix, content in {**artifacts, ".json": orjson.dumps(result)}.items():
            with write_atomically(self.get_path(result.split, suffix)) as file:
                file.write(content)
        if result.is_final:
            self.get_path(result.split, CHECKPOINT_SUFFIX).unlink(missing_ok=True)

    def save_failure(self, splits: Sequence[int], status: str, provenance: dict[str, Any]) -> None:
        """Record ``status`` for each of ``splits`` that has no final result."""
        for split in find_pending_splits(splits, self.load_many(splits)):
            self.save(Result(self.settings, split, status, None, None, None, 0, 0.0, {}, provenance), {})
