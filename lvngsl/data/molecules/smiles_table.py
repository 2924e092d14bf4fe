"""Converts a table of SMILES and labels to a ``Dataset``."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import rdkit

from lvngsl.data.dataset import Dataset, Names
from lvngsl.data.molecules.featurization import Molecule, SmilesError, concatenate_molecules, parse_smiles
from lvngsl.data.molecules.graphs import build_graphs
from lvngsl.data.molecules.scaffolds import split_by_scaffold
from lvngsl.data.readers.columns import name_columns, open_table
from lvngsl.data.readers.settings import Column, ReaderSettings
from lvngsl.data.readers.table import Table, format_names
from lvngsl.data.readers.tabular import find_split_columns, read_labels, read_splits
from lvngsl.errors import UserError


def read_smiles_table(path: Path, settings: ReaderSettings, smiles_column: Column, skip_invalid: bool) -> Dataset:
    table = _open_smiles_table(path, settings, smiles_column)
    smiles_name = table.require_column(smiles_column, "smiles_column")
    label_names = [table.require_column(column, "label_column") for column in settings.label_columns]
    if isinstance(settings.split_column, int):
        name_columns(settings, table, {"split": settings.split_column})
    split_names = find_split_columns(settings, table)
    table.note_unused_columns([smiles_name, *label_names, *split_names])
    molecules = _parse_rows(table, smiles_name, skip_invalid)
    labels = read_labels(settings, table, label_names)
    dataset = Dataset(
        "graph",
        *build_graphs(concatenate_molecules(molecules)),
        labels.indices,
        read_splits(table, split_names),
        Names(labels.classes, None, list(map(str, table.rows))).pack(),
        feature_names=(f"OGB's atom and bond features, from RDKit {rdkit.__version__}",),
        label_name=", ".join(label_names),
        objective=settings.objective,
        values=labels.values,
        scaffold_split=split_by_scaffold([molecule.scaffold for molecule in molecules]),
    )
    return dataset.with_notes([*table.notes, *labels.notes, *_describe_molecules(molecules, dataset)])


def _open_smiles_table(path: Path, settings: ReaderSettings, smiles_column: Column) -> Table:
    """Only the SMILES column identifies the header, so that a mistyped label column gets a suggestion."""
    columns = [smiles_column, *settings.label_columns]
    has_positions = any(isinstance(column, int) for column in columns)
    table = open_table(settings, path, "molecules", [] if has_positions else [str(smiles_column)])
    if not table.has_header and any(isinstance(column, str) for column in columns):
        raise UserError(
            f"{path} has no header with the columns {format_names(list(map(str, columns)))}; its first row is "
            f"{', '.join(table.get_first_row())[:120]!r}. Name your columns in dataset.smiles_column and "
            "dataset.label_column. If it has no header, give the positions of both, from 0."
        )
    return table


def _parse_rows(table: Table, name: str, skip_invalid: bool) -> list[Molecule]:
    """With ``skip_invalid``, remove from ``table`` the rows that hold no molecule."""
    molecules, is_valid = [], np.ones(len(table.rows), bool)
    for index, smiles in enumerate(table.get_text(name, may_be_empty=True).to_pylist()):
        try:
            molecules.append(parse_smiles(smiles))
        except SmilesError as error:
            if not skip_invalid:
                hint = "Correct it, or set dataset.skip_invalid=true to drop such rows."
                raise table.build_row_error(index, f"{smiles[:80]!r} is not a valid SMILES: {error}. {hint}") from None
            is_valid[index] = False
    if not molecules:
        raise UserError(f"{table.file}: no row of '{name}' is a valid SMILES. Correct dataset.smiles_column.")
    if skipped_rows := list(map(str, np.compress(~is_valid, table.rows))):
        table.add_note(f"skipped {len(skipped_rows):,} invalid SMILES, in row(s) {format_names(skipped_rows)}")
        table.select_rows(is_valid)
    return molecules


def _describe_molecules(molecules: list[Molecule], dataset: Dataset) -> list[str]:
    """Count salts and repeats. They are kept, because only the user knows whether they are mistakes."""
    groups = defaultdict(list)
    for index, molecule in enumerate(molecules):
        groups[molecule.canonical_smiles].append(index)
    repeats = [indices for indices in groups.values() if len(indices) > 1]
    targets = np.where(dataset.labels[:, None] >= 0, dataset.targets.reshape(len(molecules), -1), np.nan)
    counts = {
        "molecule(s) have several fragments, such as salts": sum("." in item.canonical_smiles for item in molecules),
        "row(s) repeat an earlier molecule": len(molecules) - len(groups),
        "repeated molecule(s) have conflicting labels": sum(
            (np.fmax.reduce(targets[indices]) > np.fmin.reduce(targets[indices])).any() for indices in repeats
        ),
        "molecule(s) are in both the training and the test set of a given split": sum(
            dataset.public_splits[:, ::2, indices].any(axis=2).all(axis=1).any() for indices in repeats
        ),
    }
    return [f"{count:,} {description}" for description, count in counts.items() if count]
