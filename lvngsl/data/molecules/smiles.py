"""A user's table of SMILES and labels as a dataset."""

import dataclasses
import importlib.metadata
from pathlib import Path
from typing import Any, ClassVar, Literal

from lvngsl.component import Task, component
from lvngsl.data.dataset import Dataset, Name
from lvngsl.data.files import digest_input
from lvngsl.data.readers.settings import Column, LabelValues, ReaderSettings
from lvngsl.errors import UserError
from lvngsl.metrics import ObjectiveName
from lvngsl.store.cache import Cache

_READER_VERSION = 1  # Increment it when the same file would give another dataset, to invalidate the cache.
_SHARED_SETTINGS = ("label_column", "objective", "split_column", "unlabelled", "spellings", "decimal", "encoding")


@component
class Smiles:
    """Read a table with one molecule in each row. RDKit gives its atoms and bonds the Open Graph Benchmark's features.

    Args:
        path: The table, as a text, Parquet or Excel file.
        smiles_column: The column of SMILES strings: a name, or a position (from 0, or from -1 at the end).
        label_column: The column of labels. A list names several targets.
        objective: Whether the targets are classes, several binary labels, or real numbers.
        split_column: The column that assigns each molecule to ``train``, ``val`` or ``test``. ``None`` ignores it.
        skip_invalid: Whether rows that RDKit cannot parse are dropped. Otherwise the first such row is an error.
        name: The dataset's name in reports and result directories.
        unlabelled: Further labels that mark a molecule as unlabelled, besides an empty cell, N/A, NaN and the like.
        spellings: Whether labels such as ``Active`` and ``active`` are one class (``merge``) or two. With ``None`` they
            are an error.
        decimal: The decimal mark. ``None`` infers it from the numbers.
        encoding: The text encoding of the file.
    """

    path: Path
    smiles_column: Column = "smiles"
    label_column: Column | tuple[Column, ...] = "label"
    objective: ObjectiveName = "classification"
    split_column: Column | None = "split"
    skip_invalid: bool = False
    name: Name = "smiles"
    unlabelled: LabelValues | None = None
    spellings: Literal["merge", "distinct"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"

    task: ClassVar[Task] = "graph"
    is_user_data: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", self.path.expanduser().absolute())  # Workers keep their working directory.

    def settings(self) -> dict[str, Any]:
        """Return the settings that distinguish two readings of the same file. The content has its own digest."""
        shown = {name: value for name, value in self._get_non_defaults().items() if name not in ("decimal", "encoding")}
        return {"name": self.name, **shown}

    def load(self, data_dir: Path, cache: Cache) -> Dataset:
        try:
            rdkit_version = importlib.metadata.version("rdkit")
        except importlib.metadata.PackageNotFoundError:
            raise UserError("dataset=smiles needs RDKit. Install it with: pip install 'lvngsl[rdkit]'") from None
        if self.path.is_dir():
            raise UserError(f"dataset.path is the directory {self.path}. Name a table with a column of SMILES.")
        description = [
            "smiles",
            _READER_VERSION,
            rdkit_version,
            digest_input(self.path, "path"),
            self._get_non_defaults(),
        ]
        return Dataset.from_arrays(cache.get("dataset", description, lambda: self._read().arrays(with_notes=True)))

    def _get_non_defaults(self) -> dict[str, Any]:
        fields = [field for field in dataclasses.fields(self) if field.name not in ("path", "name")]
        return {field.name: value for field in fields if (value := getattr(self, field.name)) != field.default}

    def _read(self) -> Dataset:
        from lvngsl.data.molecules.smiles_table import read_smiles_table  # A cached dataset needs no RDKit or Arrow.

        shared = {name: getattr(self, name) for name in _SHARED_SETTINGS}
        return read_smiles_table(self.path, ReaderSettings(**shared), self.smiles_column, self.skip_invalid)
