"""The ids in exported predictions and graphs."""

from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lvngsl
from lvngsl.data import Files, RandomSplit
from lvngsl.models import GCN
from lvngsl.rewiring import LVN, VirtualNode
from lvngsl.spreadsheet import escape_formula, unescape_formula

OTHER_IDS = [f"n{index}" for index in range(10)]


@pytest.fixture
def write_star(tmp_path):
    def write(ids):
        """Write a star whose centre is the first of ``ids``."""
        labels = [("-1", "+1")[index % 2] for index in range(len(ids))]
        pd.DataFrame({"id": ids, "label": labels, "score": range(len(ids))}).to_csv(tmp_path / "nodes.csv", index=False)
        pd.DataFrame({"source": ids[0], "target": ids[1:]}).to_csv(tmp_path / "edges.csv", index=False)
        return {"nodes": tmp_path / "nodes.csv", "edges": tmp_path / "edges.csv", "unlabelled": []}

    return write


def export_split(files, **settings):
    settings |= {"split": RandomSplit(1), "model": GCN(4, 1), "train": lvngsl.Training(max_epochs=1), "workers": 1}
    output_directory = files["nodes"].parent / "outputs"
    table = lvngsl.run(Files(**files), **settings, keep_graph=True, keep_predictions=True, output_dir=output_directory)
    return Path(table["folder"][0])


def test_formula_ids_are_escaped_in_csv_exact_in_parquet_and_read_back(write_star, capsys):
    ids = ["@hub", "'@hub", "=A1", "+44 20", "-x", "-5", "'-5", *OTHER_IDS]
    directory = export_split(files := write_star(ids))
    assert "6 id(s) or class name(s)" in capsys.readouterr().err
    exact = pd.read_parquet(directory / "split_000.predictions.parquet")
    assert exact["node"].tolist() == ids and set(exact["label"]) == {"-1", "+1"}
    escaped = pd.read_csv(directory / "split_000.predictions.csv", dtype=str)
    assert escaped["node"][:7].tolist() == ["'@hub", "''@hub", "'=A1", "'+44 20", "'-x", "-5", "'-5"]
    expected = lvngsl.rewired_edges(Files(**files), "none", output_dir=directory)
    for suffix in "csv", "parquet":
        reloaded = Files(**files | {"edges": directory / f"split_000.graph.{suffix}"})
        pd.testing.assert_frame_equal(lvngsl.rewired_edges(reloaded, "none", output_dir=directory), expected)


@pytest.mark.parametrize(
    ("rewiring", "given_ids", "expected"),
    [
        (LVN(1, 2), ["a", "b#0"], {"a#0", "a#1", "b#0"}),
        (LVN(1, 2), ["a", "a#0", "a##1"], {"a###0", "a###1", "a#0", "a##1"}),
        (VirtualNode(), ["a", "#0"], {"a", "#0", "##0"}),
    ],
)
def test_virtual_node_names_do_not_collide_with_given_ids(rewiring, given_ids, expected, write_star):
    directory = export_split(write_star([*given_ids, *OTHER_IDS]), rewiring=rewiring)
    assert set(pd.read_csv(directory / "split_000.graph.csv")["source"]) - set(OTHER_IDS) == expected


@given(st.text("'=+@-1.a", max_size=5))
def test_escaped_text_is_no_formula_and_is_restored(text):
    escaped = escape_formula(text)
    assert unescape_formula(escaped) == text
    assert not escaped.startswith(("=", "+", "@", "-a", "-="))
