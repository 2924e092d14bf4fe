"""Random graphs, written by the libraries that own each format, are read back unchanged."""

import gzip
import json
import lzma
import tempfile
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from lvngsl.data import Files, cleaning
from lvngsl.errors import UserError
from lvngsl.store.cache import Cache


class RandomGraph:
    def __init__(self, seed, is_weighted, id_style):
        rng = np.random.default_rng(seed)
        size = int(rng.integers(5, 10))
        upper = np.triu(rng.random((size, size)) < 0.4, 1) | np.eye(size, k=size - 1, dtype=bool)
        upper = upper * (rng.integers(5, 9, upper.shape) / 4 if is_weighted else 1.0)
        self.matrix, self.is_weighted = upper + upper.T, is_weighted
        self.x, self.y = rng.integers(1, 10**4, (size, 2)) / 16, rng.permutation(np.arange(size) % 2)
        numbers = {"from 0": np.arange(size), "from 1": np.arange(size) + 1, "sparse": rng.permutation(size) * 10**9}
        self.ids = [str(number) for number in numbers.get(id_style, [f"n{index}" for index in range(size)])]
        self.arcs = np.array(np.nonzero(upper))
        self.weights = upper[tuple(self.arcs)]
        self.nodes = pd.DataFrame({"id": self.ids, "a": self.x[:, 0], "b": self.x[:, 1], "label": self.y})
        self.edges = pd.DataFrame(np.take(self.ids, self.arcs.T), columns=["source", "target"])
        if is_weighted:
            self.edges["weight"] = self.weights
        self.network = nx.Graph()
        for node, a, b, label in self.nodes.itertuples(index=False):
            self.network.add_node(node, a=a, b=b, kind=label)
        self.network.add_edges_from(nx.from_pandas_edgelist(self.edges, edge_attr=is_weighted or None).edges(data=True))


def write_tables(suffix, write, **options):
    def write_files(graph, directory):
        paths = {name: directory / f"{name}{suffix}" for name in ("nodes", "edges")}
        for name, path in paths.items():
            write(getattr(graph, name), path)
        return paths | options | ({"weight_column": 2} if options and graph.is_weighted else {})

    return write_files


def write_edges(name, write):
    def write_files(graph, directory):
        graph.nodes.to_csv(directory / "nodes.csv", index=False)
        write(graph, directory / name)
        return {"nodes": directory / "nodes.csv", "edges": directory / name}

    return write_files


def write_path(name, write, **options):
    def write_files(graph, directory):
        write(graph, directory / name)
        return {"path": directory / name, **options}

    return write_files


def write_snap(table, path):
    path.write_text("# A graph\n# " + table.to_csv(sep="\t", index=False))


def write_workbook(graph, path):
    with pd.ExcelWriter(path) as writer:
        graph.edges.to_excel(writer, sheet_name="Links", index=False)
        graph.nodes.to_excel(writer, sheet_name="People", index=False, startrow=2)


def write_csr_npz(graph, path):
    matrices = {"adj": sparse.csr_array(graph.matrix), "attr": sparse.csr_array(graph.x)}
    parts = "data", "indices", "indptr", "shape"
    arrays = {f"{name}_{part}": getattr(matrix, part) for name, matrix in matrices.items() for part in parts}
    np.savez(path, **arrays, labels=graph.y, metadata=np.array([{}]))


def write_pyg_npz(graph, path):
    weights = {"edge_weight": graph.weights} if graph.is_weighted else {}
    np.savez(path, x=graph.x, y=np.eye(2)[graph.y], edge_index=graph.arcs, **weights)


def write_matlab(graph, path):
    scipy.io.savemat(
        path, {"Network": sparse.csc_array(graph.matrix), "Attributes": graph.x, "Label": graph.y[:, None]}
    )


def write_ogb(graph, path):
    (path / "raw").mkdir(parents=True)
    parts = {"edge": graph.arcs.T, "node-feat": graph.x, "node-label": graph.y}
    for name, values in (parts | {"num-node-list": [len(graph.y)], "num-edge-list": [len(graph.weights)]}).items():
        pd.DataFrame(values).to_csv(path / f"raw/{name}.csv.gz", header=False, index=False)


def write_node_link(graph, path):
    path.write_text(json.dumps(nx.node_link_data(graph.network, edges="links")))


def write_named_matrix(graph, path):
    pd.DataFrame(graph.matrix, graph.ids, graph.ids).iloc[::-1].to_csv(path)


def write_vectors(table, path):
    if "a" in table:
        table = table.assign(v=table[["a", "b"]].to_numpy().tolist()).drop(columns=["a", "b"])
    table.to_parquet(path) if path.suffix == ".parquet" else table.to_csv(path, index=False)


def write_aligned(table, path):
    path.write_text(table.to_string(index=False, header=False, float_format="%.4f"))


WRITERS = {
    "csv": write_tables(".csv", lambda table, path: table.to_csv(path, index=False)),
    "gzip": write_tables(".tsv.gz", lambda table, path: table.to_csv(path, sep="\t", index=False)),
    "zip": write_tables(".zip", lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False)),
    "snap": write_tables(".txt", write_snap),
    "headerless": write_tables(".bz2", lambda table, path: table.to_csv(path, header=False, index=False), id_column=0),
    "aligned": write_tables(".txt", write_aligned, label_column=-1),
    "parquet": write_tables(".parquet", pd.DataFrame.to_parquet),
    "text vectors": write_tables(".csv", write_vectors),
    "parquet vectors": write_tables(".parquet", write_vectors),
    "edgelist": write_edges("g.edgelist", lambda graph, path: nx.write_edgelist(graph.network, path)),
    "pajek": write_edges("g.net", lambda graph, path: nx.write_pajek(nx.Graph(graph.network.edges(data=True)), path)),
    "named matrix": write_edges("g.csv", write_named_matrix),
    "bare matrix": write_edges("g.txt", lambda graph, path: np.savetxt(path, graph.matrix)),
    "matrix market": write_edges("g.mtx", lambda graph, path: scipy.io.mmwrite(path, sparse.coo_array(graph.matrix))),
    "scipy npz": write_edges("g.npz", lambda graph, path: sparse.save_npz(path, sparse.csc_array(graph.matrix))),
    "npy": write_edges("g.npy", lambda graph, path: np.save(path, graph.matrix)),
    "graphml": write_path("g.graphml.gz", lambda g, path: nx.write_graphml(g.network, path), label_column="kind"),
    "gexf": write_path("g.gexf", lambda graph, path: nx.write_gexf(graph.network, path), label_column="kind"),
    "gml": write_path("g.gml", lambda graph, path: nx.write_gml(graph.network, path), label_column="kind"),
    "node-link": write_path("g.json", write_node_link, label_column="kind"),
    "excel": write_path("g.xlsx", write_workbook),
    "csr npz": write_path("g.npz", write_csr_npz),
    "pyg npz": write_path("g.npz", write_pyg_npz),
    "matlab": write_path("g.mat", write_matlab),
    "ogb": write_path("g", write_ogb),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.integers(0, 2**16), st.booleans(), st.sampled_from(["from 0", "from 1", "sparse", "text"]))
def test_random_graph_round_trips(name, seed, is_weighted, id_style):
    graph = RandomGraph(seed, is_weighted and name != "ogb", id_style)
    with tempfile.TemporaryDirectory() as directory:
        dataset = Files(**WRITERS[name](graph, Path(directory))).load(Path(directory), Cache(Path(directory)))
    np.testing.assert_array_equal(dataset.graphs.adjacency.toarray(), graph.matrix)
    np.testing.assert_array_equal(dataset.features.toarray(), graph.x)
    np.testing.assert_array_equal(dataset.labels, graph.y)
    assert dataset.names.nodes in (None, graph.ids)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), max_size=30), st.integers(1, 9), st.booleans())
def test_canonical_edges_match_brute_force(pairs, chunk_size, is_weighted):
    pairs = list(dict.fromkeys(pairs)) if is_weighted else pairs
    weights = {pair: index + 1.0 if is_weighted else 1.0 for index, pair in enumerate(pairs) if pair[0] != pair[1]}
    expected = np.zeros((8, 8))
    for (source, target), weight in weights.items():
        expected[target, source], expected[source, target] = weight, weights.get((target, source), weight)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cleaning, "_CHUNK_SIZE", chunk_size)
        arcs, values = np.array(pairs, int).reshape(-1, 2).T, np.arange(len(pairs)) + 1.0 if is_weighted else None
        graphs, changes = cleaning.canonicalize_edges(arcs, values, np.array([0, 8]))
    np.testing.assert_array_equal(graphs.adjacency.toarray(), expected)
    assert graphs.adjacency.has_canonical_format and len(graphs.sources) == np.count_nonzero(expected)
    loop_count = sum(source == target for source, target in pairs)
    expected_counts = [np.count_nonzero(expected) - len(weights), len(pairs) - loop_count - len(weights), loop_count]
    assert list(changes.values()) == expected_counts


@pytest.mark.parametrize(
    "edges",
    ["1 2\n2 3\n", "% sym\n1\t2\n\n2   3 \n", "from,to\n1,2\n2,3", "1.0e+00 2.0e+00\n2.0 3.0\n", "1 2 99\n2 3 98\n\n"],
)
def test_edge_list_without_known_header_is_read(edges, load_files):
    dataset = load_files("3 1\n1 0\n2 0\n4 1\n", edges)
    assert dataset.graphs.as_graph().edges.tolist() == [[0, 1], [2, 2]]


def test_hashtag_ids_are_not_comments(load_files):
    dataset = load_files("id,label\n#a,x\n#b,y\nc,y\n", "#a #b\n# a comment\nc #a\n")
    assert (dataset.names.nodes, dataset.graphs.as_graph().num_edges) == (["#a", "#b", "c"], 2)


def test_unknown_integer_node_is_reported_or_dropped(load_files):
    tables = "id,label\n0,a\n1,b\n", "source,target\n0,1\n\n1,-1\n5,0\n"
    with pytest.raises(UserError, match=r"row 5: source '5' is not a node.*unknown_nodes=drop"):
        load_files(*tables)
    dataset = load_files(*tables, unknown_nodes="drop")
    assert dataset.graphs.sources.tolist() == [1, 0] and "dropped 2 edge(s)" in dataset.notes[0]


def test_graphml_applies_defaults_for_all_and_omits_gephi_layout(load_files, tmp_path):
    keys = "".join(
        f'<key id="{name}" for="node" attr.name="{name}" attr.type="int"/>' for name in ("r", "g", "b", "size")
    )
    layout = "".join(f'<data key="{name}">1</data>' for name in ("r", "g", "b", "size"))
    (path := tmp_path / "g.graphml").write_text(
        f'<graphml>{keys}<key id="k" for="all" attr.name="label" attr.type="string"><default>c</default></key>'
        f'<graph><node id="a"/><node id="b"><data key="k">d</data>{layout}</node>'
        '<edge source="a" target="b"/></graph></graphml>'
    )
    dataset = load_files(path=path)
    assert (dataset.names.classes, dataset.labels.tolist(), dataset.feature_names) == (["c", "d"], [0, 1], ())


def test_gml_with_repeated_edge_takes_class_from_value(load_files, tmp_path):
    nodes = "".join(f'node [ id {index} label "n{index}" value {index % 2} ]\n' for index in range(3))
    (path := tmp_path / "g.gml").write_text(f"graph\n[\n{nodes}" + "edge [ source 0 target 1 ]\n" * 2 + "]")
    dataset = load_files(path=path)
    assert (dataset.label_name, dataset.labels.tolist(), dataset.feature_names) == ("value", [0, 1, 0], ())
    assert "1 repeated edge(s) merged" in dataset.notes


def test_ogb_graph_directory_gives_graphs_and_split(load_files, tmp_path):
    parts = {"raw/edge": "0,1\n0,2\n", "raw/num-node-list": "2\n1\n3\n", "raw/num-edge-list": "1\n0\n1\n"}
    parts |= {"raw/graph-label": "1\n\n0\n", "split/s/train": "2\n", "split/s/valid": "1\n", "split/s/test": "0\n"}
    for name, text in parts.items():
        (path := tmp_path / "ogb" / f"{name}.csv.gz").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()))
    dataset = load_files(path=tmp_path / "ogb")
    assert (dataset.labels.tolist(), dataset.graphs.sources.tolist()) == ([1, -1, 0], [1, 0, 5, 3])
    assert dataset.public_splits[0].argmax(axis=1).tolist() == [2, 1, 0]


@pytest.mark.parametrize("suffix", ["gml", "gexf", "json", "net", "mat", "mtx", "npz", "npy", "xlsx", "csv.gz", "pt"])
def test_web_page_under_any_suffix_raises_user_error(suffix, load_files, tmp_path):
    (path := tmp_path / f"page.{suffix}").write_text("<html>Sign in</html>")
    with pytest.raises(UserError, match=f"page.{suffix}"):
        load_files(edges=path)


def test_damaged_or_ambiguous_archive_raises(load_files, tmp_path):
    (truncated := tmp_path / "edges.xz").write_bytes(lzma.compress(b"source,target\n7,NA\n")[:-9])
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a", ""), archive.writestr("b", "")
    for path, message in (truncated, "not a complete"), (tmp_path / "two.zip", "holds 2 files"):
        with pytest.raises(UserError, match=message):
            load_files(edges=path)


def test_input_beyond_memory_is_refused_before_it_is_read(load_files, tmp_path):
    with (huge := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**40)  # a sparse file, which takes no disk space
    (matrix := tmp_path / "g.mtx").write_text(f"%%MatrixMarket matrix coordinate pattern general\n4 4 {10**13}\n")
    for path in huge, matrix:
        with pytest.raises(UserError, match="needs about"):
            load_files(edges=path)
    huge.unlink()
