import dataclasses
import os
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from lvngsl.data import PyGDataset, named
from lvngsl.data.overview import format_overview
from lvngsl.errors import UserError
from lvngsl.store.cache import Cache
from tests.data.examples import EDGES, NODES
from tests.graphs import requires_real_data

FEATURES = [[1.5, 3], [-2, 4], [0.25, 5], [100, 6]]
ADJACENCY = [[0, 0.5, 0, 0], [0.5, 0, 2, 0], [0, 3, 0, 0], [0, 0, 0, 0]]


def assert_equals_example(dataset):
    assert dataset.names == (["cat", "dog"], ["007", "7", "NA", "x y"], None)
    assert dataset.labels.tolist() == [0, 1, -1, 0]
    assert dataset.features.toarray().tolist() == FEATURES
    assert dataset.graphs.adjacency.toarray().T.tolist() == ADJACENCY


def test_csv_ids_are_strings_and_overview_lists_changes(load_files):
    assert_equals_example(dataset := load_files())
    assert format_overview("files", dataset).splitlines() == [
        "files: 4 nodes, 2 weighted edges, 2 feature(s)",
        "  features: size, age",
        "  label: label",
        "  2 classes of node: 'cat' 2, 'dog' 1",
        "  1 unlabelled node(s)",
        "  1 node(s) without edges",
        "  1 edge(s) listed in one direction now run both ways",
        "  1 self-loop(s) removed",
    ]


DIALECTS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "byte-order mark": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "cr": lambda text: text.replace("\n", "\r"),
    "comments": lambda text: "# id, label, source and target\n#" + text.replace("\n", "\n% a, b, c\n#note\n"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "header case": lambda text: text[:13].upper() + text[13:],
    "spaces": lambda text: text.replace(",", " , "),
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n  \n"),
    "title": lambda text: "The id and label of each source and target\n\n" + text,
    "empty column": lambda text: text.replace("\n", ",\n"),
    "quotes": lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
}


@pytest.mark.parametrize("convert", DIALECTS.values(), ids=DIALECTS)
def test_csv_dialects_give_same_dataset(convert, load_files):
    assert_equals_example(load_files(convert(NODES), convert(EDGES)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edges": "title\n" + EDGES + "\n \n7,07,1\n"}, r"edges.csv, row 9: target '07' is not a node in .*nodes.csv"),
        ({"edges": EDGES + "7,NA,2\n"}, "edges.csv, row 6: the edge is listed twice"),
        ({"edges": EDGES + "7,007,0\n"}, "row 6: 'weight' is 0, but must be positive"),
        ({"edges": EDGES + "7,007\n"}, r"row 6: 2 field\(s\), but the first row has 3"),
        ({"edges": 'source,target,note\n7,NA,"a\n007,7,b\n'}, "row 2: a quotation mark is never closed"),
        ({"edges": "from,to,cost\n007,7,1\n"}, "no header with the columns source and target.*source_column=0"),
        ({"edges": 'source,target,note\n7,NA,"a\n007,7,b\nNA,007,"c"\n'}, "row 2: a quotation mark encloses 2"),
        ({"edges": 'source,note,target\n7,"a,NA\n007,"b",7\n'}, "row 2: a quotation mark encloses 1"),
        ({"edges": "0 1\n", "source_column": "0", "target_column": "1"}, "positions without quotes"),
        ({"source_column": 0}, "row 1: this is a header"),
        ({"edges": "source\ttarget\tweight\n7\tNA\t1.200\n007\t7\t980\n"}, "row 2: 'weight' is 1.200, where '.'"),
        ({"nodes": "a,x,1\nb,y,2\n"}, "no header.*dataset.id_column=0 dataset.label_column=-1"),
        ({"nodes": "id,label,a,b\n7,x,1kg,$2\nNA,y,1kg,$2\n007,y,2kg,$3\n"}, r"hold text.*ignore=\[a,b\]"),
        ({"nodes": "id,label,set\n7,x,train\nNA,y,Test\n007,y,\n"}, "dataset.split_column=set"),
        ({"nodes": "id,label,v\n7,x,[1 2]\nNA,y,[1 2 3]\n007,y,[1 2]\n"}, r"row 3: 'v' has 3 value"),
        ({"edges": "source,target"}, "a header but no rows"),
        ({"nodes": NODES + "7,cat,1,1\n"}, "nodes.csv, row 6: id '7' is also in row 3"),
        ({"nodes": NODES + "Total,,99,18\n"}, "row 6: 'Total' has no edges, and looks like a footer"),
        ({"nodes": NODES + ",cat,1,1\n"}, "row 6: 'id' is empty"),
        ({"nodes": NODES.replace("-2", "NaN")}, "nodes.csv, row 3: 'size' is 'NaN'.*Correct it"),
        ({"nodes": NODES.replace("-2", "1e99")}, "row 3: 'size' is '1e99'"),
        ({"nodes": NODES.replace("-2", "big")}, "row 3: 'size' is 'big'.*dataset.categorical"),
        ({"nodes": NODES.replace("-2", "")}, "row 3: 'size' is empty"),
        ({"nodes": NODES.replace("-2", '"1,234"')}, "row 3: 'size' is 1,234, where ',' may mark decimals or thousands"),
        ({"nodes": NODES.replace("-2", '"2,5"')}, "row 2: 'size' is '1.5'.*such as 1234,5"),
        ({"edges": "source;target;weight\n7;NA;1.234\n"}, "row 2: 'weight' is 1.234, where '.' may mark"),
        ({"nodes": NODES.replace("dog", "cat")}, "nodes.csv: 'label' holds a single class"),
        ({"nodes": NODES.replace("NA,,", "NA,NA,").replace("dog", "EU")}, "row 4: 'label' is 'NA', which may mean"),
        ({"nodes": NODES.replace("NA,,", "NA,unknown,")}, "row 4: 'label' is 'unknown', which may mean"),
        ({"nodes": NODES.replace("NA,,", "NA,tbd,").replace("cat", "0").replace("dog", "1")}, "'tbd', which may mean"),
        ({"nodes": NODES.replace("y,cat", "y,Cat")}, "dataset.spellings=merge"),
        ({"nodes": NODES.replace("age", "Size")}, "two columns named 'size'"),
        ({"nodes": NODES.replace("age", "")}, "'unnamed_4' would become a feature"),
        ({"nodes": NODES.replace("age", "graph")}, "give their labels in dataset.graphs"),
        ({"nodes": NODES.replace("age", "split")}, "row 2: 'split' is '3'"),
        ({"nodes": ""}, "nodes.csv is empty"),
        ({"nodes": "<!DOCTYPE html>\n<html>Sign in</html>"}, "nodes.csv is an HTML or XML page"),
        ({"nodes": NODES.encode("utf-16-le")}, "set dataset.encoding"),
        ({"nodes": Path("absent.csv")}, "Cannot read .*absent.csv.*Correct dataset.nodes"),
        ({"features": ["sise"]}, "no column 'sise'.*Did you mean 'size'"),
        ({"features": ["label"]}, "is the label"),
        ({"weight_column": "cost"}, "no column 'cost'"),
        ({"edges": None}, "needs dataset.nodes and dataset.edges"),
        ({"path": Path(__file__).parent, "ignore": ["x"]}, "dataset.ignore does not apply"),
        ({"path": __file__}, "dataset.path takes"),
    ],
)
def test_invalid_input_error_names_row_and_fix(changes, message, load_files):
    with pytest.raises(UserError, match=message):
        load_files(**changes)


def test_composed_and_decomposed_accents_give_one_class_and_category(load_files):
    nodes = "id,label,town\na,\u00e9,\u00f6\nb,e\u0301,o\u0308\nc,x,x\n"
    dataset = load_files(nodes, "source,target\na,b\n", categorical=["town"])
    assert (dataset.labels.tolist(), dataset.features.toarray().tolist()) == ([1, 1, 0], [[0, 1], [0, 1], [1, 0]])


def test_settings_resolve_ambiguous_input(load_files):
    nodes = "Key;Kind;Colour;Note;On;Size;Fold_0;Fold_1\n"
    nodes += "a;NA;red;é;TRUE;1,234;train;Test\nb;10;blue;;false;2;val;\nc;9;red;;1;3;test;valid"
    columns = {"id_column": "key", "label_column": "KIND", "source_column": "from", "target_column": "to"}
    settings = {"categorical": ["colour"], "ignore": ["note"], "unlabelled": ["NA"], "split_column": "fold"}
    dataset = load_files(
        nodes.encode("cp1252"), "from to\na b\na b\n", **columns, **settings, decimal=",", encoding="cp1252"
    )
    np.testing.assert_allclose(dataset.features.toarray(), [[1, 1.234, 0, 1], [0, 2, 1, 0], [1, 3, 0, 1]])
    assert (dataset.labels.tolist(), dataset.names.classes) == ([-1, 1, 0], ["9", "10"])
    assert dataset.public_splits.tolist() == [np.eye(3).tolist(), [[0, 0, 0], [0, 0, 1], [1, 0, 0]]]
    assert "1 repeated edge(s) merged" in dataset.notes


def test_composed_and_decomposed_accents_match_in_ids(load_files):
    dataset = load_files("id,label\nZo\u00eb,a\nAl,b\n", "source,target\nZoe\u0308,Al\n")
    assert (dataset.names.nodes, dataset.graphs.sources.tolist()) == (["Zo\u00eb", "Al"], [1, 0])


def test_graph_task_accepts_per_graph_node_ids(load_files):
    nodes, graphs = "graph,id,x\nb,1,1\na,1,2\nb,2,3\na,2,4\nb,3,5\n", "graph,label\na,yes\nb,no\n"
    dataset = load_files(nodes, "graph,source,target\na,1,2\nb,3,1\n", graphs)
    assert (dataset.task, dataset.graphs.offsets.tolist(), dataset.labels.tolist()) == ("graph", [0, 2, 5], [1, 0])
    assert (dataset.features.toarray().ravel().tolist(), dataset.graphs.sources.tolist()) == (
        [2, 4, 1, 3, 5],
        [1, 0, 4, 2],
    )
    for tables, message in [
        ((nodes, "source,target\n1,2\n", graphs), "If ids restart"),
        ((nodes, "graph,source,target\na,1,3\n", graphs), "'3' is not a node of that graph"),
        ((nodes, "graph,source,target\na,1,2\n", graphs + "c,no\n"), "row 4: graph 'c' has no nodes"),
        (("graph,id\na,1\nb,2\n", "source,target\n1,2\n", graphs), "row 2: the edge joins two graphs"),
    ]:
        with pytest.raises(UserError, match=message):
            load_files(*tables)


def test_whole_number_ids_match_in_any_spelling(load_files):
    nodes, graphs = "graph,id\na,1.0\na,2.0\nb,1.0\n", "graph,label\na,yes\nb,no\n"
    assert load_files(nodes, "graph,source,target\na,1,2E+00\n", graphs).graphs.sources.tolist() == [1, 0]


def test_parquet_gives_same_dataset_as_csv(load_files, tmp_path):
    load_files()
    for name in "nodes", "edges":
        texts = dict.fromkeys(["id", "source", "target"], str)
        pd.read_csv(tmp_path / f"{name}.csv", dtype=texts, keep_default_na=False).to_parquet(
            tmp_path / f"{name}.parquet"
        )
    assert_equals_example(load_files(tmp_path / "nodes.parquet", tmp_path / "edges.parquet"))


def test_graphml_gives_same_dataset_as_csv_and_rejects_invalid_files(load_files, tmp_path):
    graph, path = nx.DiGraph(), tmp_path / "graph.graphml"
    for name, label, (size, age) in zip(["007", "7", "NA", "x y"], ["cat", "dog", "", "cat"], FEATURES, strict=True):
        graph.add_node(name, size=float(size), age=age, **({"label": label} if label else {}))
    graph.add_weighted_edges_from([("007", "7", 0.5), ("7", "NA", 2.0), ("NA", "7", 3.0)])
    nx.write_graphml(graph, path)
    assert_equals_example(load_files(path=path))
    text = path.read_text()
    for invalid_text, message in [
        (text.replace('target="NA"', 'target="8"'), "edge '7' to '8': target '8' is not a node"),
        (text.replace('id="x y"', 'id="7"'), "id '7' is also in"),
        ("<html>Sign in</html>", "not a GraphML file"),
    ]:
        path.write_text(invalid_text)
        with pytest.raises(UserError, match=message):
            load_files(path=path)


def test_npz_is_read_without_pickle(load_files, tmp_path):
    path, arcs = tmp_path / "graph.npz", np.array([[0, 1, 2], [1, 2, 1]], np.uint16)
    np.savez(path, x=FEATURES, y=[3, 5, -1, 3], edge_index=arcs, edge_weight=[0.5, 2, 3])
    dataset = load_files(path=path)
    assert (dataset.graphs.adjacency.toarray().T.tolist(), dataset.features.toarray().tolist()) == (ADJACENCY, FEATURES)
    assert (dataset.labels.tolist(), dataset.names.classes) == ([0, 1, -1, 0], ["3", "5"])
    for arrays, message in [
        ({"x": np.array([{}])}, "plain arrays"),
        ({"edge_index": np.zeros((3, 3), int)}, "two rows"),
        ({"embedding": np.eye(3)}, "'embedding' has a row per node"),
        ({"adj_data": [1], "adj_indices": [9], "adj_indptr": [0, 1, 1, 1], "adj_shape": [3, 3]}, "indices must be"),
    ]:
        np.savez(path, **{"y": [0, 1, 0], "edge_index": arcs} | arrays)
        with pytest.raises(UserError, match=f"graph.npz.*{message}"):
            load_files(path=path)


def test_tu_directory_loads_with_node_attributes(load_files, tmp_path):
    parts = {
        "A": "1, 2\n3, 4\n",
        "graph_indicator": "1\n1\n2\n2\n",
        "graph_labels": "1\n0\n",
        "node_attributes": "1\n2\n3\n4.5\n",
    }
    for part, text in parts.items():
        (tmp_path / f"MY_{part}.txt").write_text(text)
    dataset = load_files(path=tmp_path)
    assert (dataset.task, dataset.labels.tolist(), dataset.graphs.sources.tolist()) == ("graph", [1, 0], [1, 0, 3, 2])
    assert dataset.features.toarray().ravel().tolist() == [1, 2, 3, 4.5]


def test_pyg_dataset_loads_reproducibly_and_rejects_invalid_settings(tmp_path):
    assert PyGDataset("KarateClub").load(tmp_path, None).graphs.as_graph().num_edges == 78
    generated = PyGDataset("FakeDataset", "graph", {"num_graphs": 5, "avg_num_nodes": 9, "task": "graph"})
    assert generated.load(tmp_path, None).digest == generated.load(tmp_path, None).digest
    for source, message in [
        (dataclasses.replace(generated, task="node"), "Set dataset.task=graph"),
        (PyGDataset("Karateclub"), "nearest are KarateClub"),
        (PyGDataset("Amazon"), "missing a required argument: 'name'"),
    ]:
        with pytest.raises(UserError, match=message):
            source.load(tmp_path, None)


@requires_real_data
@pytest.mark.parametrize("name", ["mutag", "texas"])
def test_benchmark_exported_to_csv_has_same_digest(name, load_files, tmp_path):
    dataset = named(name).load(Path(os.environ["LVNGSL_DATA"]), Cache(tmp_path))
    graphs = dataset.graphs
    nodes, items = pd.DataFrame(dataset.features.toarray()).rename_axis("id"), pd.DataFrame({"label": dataset.labels})
    for index, masks in enumerate(dataset.public_splits):
        items[f"split_{index}"] = np.select(masks, ["train", "val", "test"], "")
    edges = (
        pd.DataFrame({"source": graphs.sources, "target": graphs.targets}).query("source < target").to_csv(index=False)
    )
    if dataset.task == "node":
        reloaded = load_files(nodes.join(items).to_csv(), edges)
    else:
        nodes["graph"] = np.repeat(items.index, np.diff(graphs.offsets))
        reloaded = load_files(nodes.to_csv(), edges, items.to_csv(index_label="graph"))
    assert dataclasses.replace(reloaded, packed_names=None).digest == dataset.digest
