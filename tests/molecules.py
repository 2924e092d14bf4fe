"""A small random dataset with the fields of a molecule dataset, which needs no RDKit."""

import dataclasses

import numpy as np

from lvngsl.data.dataset import Dataset
from lvngsl.data.molecules.graphs import Molecules, build_graphs
from lvngsl.data.targets import attach_targets


def create_bond_arrays(count=24, seed=0):
    """Return the arguments of ``Molecules.from_bonds`` for random trees. The first molecule is a single atom."""
    rng = np.random.default_rng(seed)
    atom_counts = np.append(1, rng.integers(2, 9, count - 1))
    bonds = np.array([(atom, rng.integers(atom)) for size in atom_counts for atom in range(1, size)])
    return (
        atom_counts,
        atom_counts - 1,
        rng.integers(3, size=(atom_counts.sum(), 9)),
        bonds,
        rng.integers(2, size=(len(bonds), 3)),
    )


def create_molecule_dataset(objective, count=24):
    """There are three targets, a fifth of which are missing."""
    rng = np.random.default_rng(1)
    graphs, features = build_graphs(Molecules.from_bonds(*create_bond_arrays(count)))
    targets = rng.normal(500, 100, (count, 3)) if objective == "regression" else rng.integers(2, size=(count, 3)) * 1.0
    targets[rng.random(targets.shape) < 0.2] = np.nan
    dataset = Dataset("graph", graphs, features, np.zeros(count, np.int64), np.zeros((0, 3, count), bool))
    return attach_targets(dataset, objective, targets)


@dataclasses.dataclass(frozen=True)
class FixedSource:
    dataset: Dataset

    @property
    def task(self):
        return self.dataset.task

    @property
    def objective(self):
        return self.dataset.objective

    def settings(self):
        return {"name": "fixed"}

    def load(self, data_dir, cache):
        return self.dataset
