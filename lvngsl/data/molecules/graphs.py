"""Converts arrays of atom and bond codes to graphs with one-hot features."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from lvngsl.data.graphs import Graphs


class Molecules(NamedTuple):
    """The concatenated arrays of all molecules, in OGB's codes."""

    atom_counts: np.ndarray
    arc_counts: np.ndarray
    atom_codes: np.ndarray
    """``[atoms, 9]``."""
    arcs: np.ndarray
    """``[2, arcs]``: both directions of each bond. Atoms are numbered from 0 within their molecule."""
    bond_codes: np.ndarray
    """``[arcs, 3]``."""

    @classmethod
    def from_bonds(
        cls, atom_counts: np.ndarray, bond_counts: np.ndarray, atom_codes: np.ndarray, bonds: np.ndarray,
        bond_codes: np.ndarray,
    ) -> Self:  # fmt: skip
        """Each row of the ``[bonds, 2]`` ``bonds`` becomes two consecutive arcs."""
        arcs = np.hstack([bonds, bonds[:, ::-1]]).reshape(-1, 2).T
        return cls(atom_counts.ravel(), 2 * bond_counts.ravel(), atom_codes, arcs, bond_codes.repeat(2, axis=0))


def build_graphs(molecules: Molecules) -> tuple[Graphs, sparse.csr_array]:
    """Return the graphs and their node features. Raise a ``ValueError`` if the arrays are inconsistent."""
    atom_counts, arc_counts, atom_codes, arcs, bond_codes = molecules
    if len(atom_codes) != atom_counts.sum() or not len(bond_codes) == arcs.shape[1] == arc_counts.sum():
        raise ValueError("the numbers of atoms and bonds do not match their features")
    if ((arcs < 0) | (arcs >= np.repeat(atom_counts, arc_counts))).any():
        raise ValueError("a bond has an atom outside its molecule")
    offsets = np.append(0, atom_counts.cumsum(dtype=np.int64))
    union = Graphs.from_arcs(
        offsets[-1], arcs + np.repeat(offsets[:-1], arc_counts), arc_features=encode_one_hot(bond_codes).toarray()
    )
    graphs = Graphs(offsets, union.indptr, union.sources, arc_features=union.arc_features)
    return graphs, encode_one_hot(atom_codes).astype(np.float32)


def encode_one_hot(codes: np.ndarray) -> sparse.csr_array:
    """Return a uint8 column for each value that occurs in each column of ``codes``.

    A linear map of the result is a sum of one embedding per column, which is OGB's encoder.
    """
    indices, width = np.empty(codes.shape, np.int32), 0
    for position, column in enumerate(codes.T):
        is_used = np.bincount(column) > 0
        indices[:, position] = (width + is_used.cumsum() - 1)[column]
        width += int(is_used.sum())
    indptr = np.arange(0, codes.size + 1, codes.shape[1], dtype=np.int32)
    return sparse.csr_array((np.ones(codes.size, np.uint8), indices.ravel(), indptr), shape=(len(codes), width))
