import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lvngsl.data import OGB, ScaffoldSplit, Smiles
from lvngsl.data.molecules.featurization import concatenate_molecules, parse_smiles
from lvngsl.data.molecules.ogb import read_ogb_molecules
from lvngsl.errors import UserError
from lvngsl.store.cache import Cache
from tests.graphs import requires_real_data


@pytest.fixture
def load_smiles(tmp_path):
    def load_smiles(text, **settings):
        (tmp_path / "table.csv").write_text(text)
        return Smiles(tmp_path / "table.csv", **settings).load(tmp_path, Cache(tmp_path / "cache"))

    return load_smiles


def test_codes_of_hand_worked_molecules():
    nitrile, salt, ring = map(parse_smiles, ["C#N", "[Na+].[Cl-]", "F/C=C/c1ccccc1"])
    assert nitrile.atom_codes.tolist() == [[5, 0, 2, 5, 1, 0, 0, 0, 0], [6, 0, 1, 5, 0, 0, 0, 0, 0]]
    assert (nitrile.bonds.tolist(), nitrile.bond_codes.tolist(), nitrile.scaffold) == ([[0, 1]], [[2, 0, 0]], "")
    assert (salt.atom_codes[:, [0, 3, 6]].tolist(), salt.bond_codes.shape) == ([[10, 6, 5], [16, 4, 2]], (0, 3))
    assert (ring.bond_codes[[1, 3]].tolist(), ring.scaffold) == ([[1, 2, 1], [3, 0, 1]], "c1ccccc1")


@requires_real_data
@pytest.mark.slow
def test_molbace_from_smiles_equals_ogb_arrays():
    if not (directory := OGB("molbace").get_directory(Path(os.environ["LVNGSL_DATA"]))).exists():
        pytest.skip("LVNGSL_DATA lacks molbace")
    molecules = list(map(parse_smiles, pd.read_csv(directory / "mapping/mol.csv.gz")["smiles"]))
    for actual, expected in zip(concatenate_molecules(molecules), read_ogb_molecules(directory), strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("smiles", "reason"), [("C1CC", "syntax"), ("C(C)(C)(C)(C)C", "valence"), ("", "empty"), ("CC O", "whitespace")]
)
def test_invalid_smiles_stops_with_row_or_is_skipped(smiles, reason, load_smiles):
    text = f"smiles,label,split\nC,a,train\n{smiles},b,train\nC#N ,b,val\nCCO,a,test\n"
    with pytest.raises(UserError, match=rf"table\.csv, row 3: .*{reason}.*dataset\.skip_invalid=true"):
        load_smiles(text)
    dataset = load_smiles(text, skip_invalid=True)
    assert (dataset.names.graphs, dataset.labels.tolist()) == (["2", "4", "5"], [0, 1, 0])
    assert (np.diff(dataset.graphs.offsets).tolist(), dataset.public_splits[0].tolist()) == (
        [1, 2, 3],
        np.eye(3).tolist(),
    )
    assert "table.csv: skipped 1 invalid SMILES, in row(s) 3" in dataset.notes


def test_salts_repeats_conflicts_and_overlap_are_counted(load_smiles):
    rows = "CCO,1,train\nOCC,2,test\nCN,3,train\nNC,,train\nCN.Cl,3,val\n"
    notes = load_smiles(f"smiles,label,split\n{rows}", objective="regression").notes
    assert [note.split(" ", 4)[::3] for note in notes] == [["1", "several"], ["2", "an"], ["1", "have"], ["1", "in"]]


def test_headerless_table_with_missing_labels(load_smiles):
    dataset = load_smiles("1,,C\n,,N\n0,1.0,O\n", smiles_column=-1, label_column=(0, 1), objective="multilabel")
    np.testing.assert_array_equal(dataset.values, [[1, np.nan], [np.nan, np.nan], [0, 1]])
    assert dataset.labels.tolist() == [0, -1, 0]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("mol,label\nC,1\n", {}, r"no header with the columns smiles, label.*dataset\.smiles_column"),
        ("smiles,labels\nC,1\n", {}, "Did you mean 'labels'"),
        ("smiles,label\nC,1\nN,2\n", {"objective": "multilabel"}, "row 3: 'label' is 2, but must be 0, 1 or missing"),
        ("smiles,label\nC,1\nN,>5\n", {"objective": "regression"}, "row 3: 'label' is '>5', but must be a finite"),
        ("smiles,label\nC,\nN,\n", {"objective": "regression"}, "holds no labels"),
        ("smiles,a,b\nC,1,1\nN,0,1\n", {"label_column": ("a", "b")}, r"dataset\.objective=multilabel"),
        ("smiles,label\n" + "".join(f"C,{i}.5\n" for i in range(9)), {}, r"dataset\.objective=regression"),
    ],
)
def test_bad_table_names_cause_and_cure(text, settings, message, load_smiles):
    with pytest.raises(UserError, match=message):
        load_smiles(text, **settings)


def test_scaffold_split_keeps_groups_and_rejects_empty_subsets(load_smiles):
    def split_molecules(molecules):
        text = "smiles,label\n" + "".join(f"{smiles},{index % 2}\n" for index, smiles in enumerate(molecules))
        return [subset.tolist() for subset in ScaffoldSplit().draw(load_smiles(text), 0, 0)]

    benzenes = ["C" * size + "c1ccccc1" for size in range(8)]
    assert split_molecules(["CCO", *benzenes, "CC1CC1"]) == [list(range(1, 9)), [9], [0]]
    with pytest.raises(UserError, match="too few scaffolds"):
        split_molecules(benzenes)
