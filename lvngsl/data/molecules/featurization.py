"""Converts SMILES to the atom and bond codes of the Open Graph Benchmark, with RDKit."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds import MurckoScaffold

from lvngsl.data.molecules.graphs import Molecules


class _Vocabulary(dict[Any, int]):
    """Maps a value to its position, and an unlisted value to the next position."""

    def __init__(self, values: Sequence[Any]) -> None:
        super().__init__((value, code) for code, value in enumerate(values))

    def __missing__(self, value: Any) -> int:
        return len(self)


def _list_members(enumeration: Any, names: str) -> list[Any]:
    return [enumeration.names[name] for name in names.split()]


_CHIRAL_TAGS = _list_members(Chem.ChiralType, "CHI_UNSPECIFIED CHI_TETRAHEDRAL_CW CHI_TETRAHEDRAL_CCW CHI_OTHER")
_STEREO_TAGS = _list_members(Chem.BondStereo, "STEREONONE STEREOZ STEREOE STEREOCIS STEREOTRANS STEREOANY")
_ATOM_FEATURES = [
    (Chem.Atom.GetAtomicNum, _Vocabulary(range(1, 119))),
    (Chem.Atom.GetChiralTag, _Vocabulary(_CHIRAL_TAGS)),
    (Chem.Atom.GetTotalDegree, _Vocabulary(range(11))),
    (Chem.Atom.GetFormalCharge, _Vocabulary(range(-5, 6))),
    (Chem.Atom.GetTotalNumHs, _Vocabulary(range(9))),
    (Chem.Atom.GetNumRadicalElectrons, _Vocabulary(range(5))),
    (Chem.Atom.GetHybridization, _Vocabulary(_list_members(Chem.HybridizationType, "SP SP2 SP3 SP3D SP3D2"))),
    (Chem.Atom.GetIsAromatic, _Vocabulary([False, True])),
    (Chem.Atom.IsInRing, _Vocabulary([False, True])),
]
_BOND_FEATURES = [
    (Chem.Bond.GetBondType, _Vocabulary(_list_members(Chem.BondType, "SINGLE DOUBLE TRIPLE AROMATIC"))),
    (Chem.Bond.GetStereo, _Vocabulary(_STEREO_TAGS)),
    (Chem.Bond.GetIsConjugated, _Vocabulary([False, True])),
]


class SmilesError(ValueError):
    """The message is the reason why the text is no molecule."""


class Molecule(NamedTuple):
    atom_codes: np.ndarray
    bonds: np.ndarray
    """``[bonds, 2]`` atom indices."""
    bond_codes: np.ndarray
    canonical_smiles: str
    scaffold: str
    """The SMILES of the Bemis-Murcko scaffold, with chirality. It is empty for a molecule without a ring."""


def parse_smiles(smiles: str) -> Molecule:
    """Hydrogens stay implicit, and all fragments of a salt are kept."""
    if not smiles:
        raise SmilesError("it is empty")
    if not re.fullmatch(r"[!-~]+", smiles):
        raise SmilesError("it contains whitespace or a non-ASCII character, after which RDKit would stop reading")
    with rdBase.BlockLogs():
        if (molecule := Chem.MolFromSmiles(smiles)) is None:
            unsanitized = Chem.MolFromSmiles(smiles, sanitize=False)
            problems = [] if unsanitized is None else Chem.DetectChemistryProblems(unsanitized)
            raise SmilesError(problems[0].Message().rstrip(".") if problems else "its syntax is invalid")
        scaffold = MurckoScaffold.MurckoScaffoldSmiles(mol=molecule, includeChirality=True)
    # RDKit's iterators are several times slower than indexing.
    atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
    return Molecule(
        _encode_items(list(atoms), _ATOM_FEATURES),
        np.array([(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds], np.int32).reshape(-1, 2),
        _encode_items(bonds, _BOND_FEATURES),
        Chem.MolToSmiles(molecule),
        scaffold,
    )


def concatenate_molecules(molecules: Sequence[Molecule]) -> Molecules:
    atom_codes, bonds, bond_codes, *_ = zip(*molecules, strict=True)
    counts = (np.array(list(map(len, arrays))) for arrays in (atom_codes, bonds))
    return Molecules.from_bonds(*counts, *map(np.concatenate, (atom_codes, bonds, bond_codes)))


def _encode_items(items: list[Any], features: Sequence[tuple[Any, _Vocabulary]]) -> np.ndarray:
    return np.array([[codes[get_value(item)] for item in items] for get_value, codes in features], np.uint8).T
