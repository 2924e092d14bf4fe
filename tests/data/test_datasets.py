import functools
import http.server
import os
import shutil
import threading
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid, TUDataset

from lvngsl.data import TU, Bottleneck, Files, InMemory, Karate, NodeBenchmark, named
from lvngsl.data.readers.pyg import convert_pyg_graphs
from lvngsl.errors import UserError
from lvngsl.store.cache import Cache
from tests.graphs import requires_real_data, to_networkx

TOY = {"A": "1, 2\n2, 1\n3, 4\n4, 3\n4, 5\n5, 4\n", "graph_indicator": "1\n1\n2\n2\n2\n2\n", "graph_labels": "1\n-1\n"}


def write_toy(directory, **changes):
    directory.mkdir(parents=True, exist_ok=True)
    for part, text in (TOY | changes).items():
        (directory / f"TOY_{part}.txt").write_text(text)


def load_toy(root):
    return TU("TOY").load(root / "data", Cache(root / "cache"))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A directory served on loopback as a fake of the TU collection's site."""
    (tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(TUDataset, "url", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("PYG_HOME", str(tmp_path / "pyg"))
        yield tmp_path / "site"
        server.shutdown()


def test_tu_dataset_is_downloaded_on_first_use(tmp_path, mirror):
    write_toy(tmp_path / "source" / "TOY")
    shutil.make_archive(mirror / "TOY", "zip", tmp_path / "source")
    dataset = load_toy(tmp_path)
    assert (dataset.graphs.offsets.tolist(), dataset.labels.tolist()) == ([0, 2, 6], [1, 0])
    assert dataset.features.toarray().tolist() == [[1]] * 6
    (mirror / "TOY.zip").unlink()
    assert load_toy(tmp_path).digest == dataset.digest


@pytest.mark.parametrize("response_body", [None, "<html>Sign in</html>"])
def test_failed_download_error_names_files_url_and_directory(response_body, tmp_path, mirror):
    if response_body:
        (mirror / "TOY.zip").write_text(response_body)
    with pytest.raises(UserError, match=rf"(?s)Could not download.*TOY_A.txt.*TOY.zip.*{tmp_path}/data/TOY/raw"):
        load_toy(tmp_path)
    assert not (tmp_path / "data/TOY/raw").exists()


def test_download_uses_proxy_variable(tmp_path, mirror, monkeypatch):
    proxied_urls = []

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            proxied_urls.append(self.path)
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(UserError, match="Could not download"):
            load_toy(tmp_path)
        proxy.shutdown()
    assert f"{TUDataset.url}/TOY.zip" in proxied_urls


def test_web_page_is_not_kept_as_raw_file(tmp_path, mirror, monkeypatch):
    monkeypatch.setattr(Planetoid, "url", TUDataset.url)
    for part in "x", "tx", "allx", "y", "ty", "ally", "graph", "test.index":
        (mirror / f"ind.cora.{part}").write_text("<!DOCTYPE html><html>Sign in</html>")
    with pytest.raises(UserError, match="sent a web page"):
        named("cora").load(tmp_path, Cache(tmp_path))
    assert not (tmp_path / "Cora/raw").exists()


def test_tu_dataset_notes_unused_node_attributes(tmp_path):
    write_toy(tmp_path / "data/TOY/raw", node_attributes="0.5\n" * 6)
    for _ in "parsed", "cached":
        assert "dataset.node_attributes=true" in load_toy(tmp_path).notes[-1]


@requires_real_data
def test_citeseer_gaps_are_unlabelled_only_when_masked(tmp_path):
    for is_masked, expected in (True, [15, 249]), (False, [0, 264]):
        source = NodeBenchmark("citeseer", mask_missing_labels=is_masked)
        labels = source.load(Path(os.environ["LVNGSL_DATA"]), Cache(tmp_path)).labels
        assert np.bincount(labels + 1)[:2].tolist() == expected


def test_changed_raw_files_are_reread_and_pyg_root_is_unmodified(tmp_path):
    write_toy(tmp_path / "data/TOY/raw")
    load_toy(tmp_path)
    status = (path := tmp_path / "data/TOY/raw/TOY_graph_labels.txt").stat()
    path.write_text("1\n20\n")  # the same size
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert load_toy(tmp_path).labels.tolist() == [0, 1]
    assert [path.name for path in (tmp_path / "data/TOY").iterdir()] == ["raw"]


def test_tu_reader_matches_pyg(tmp_path):
    write_toy(tmp_path / "TOY/raw", node_labels="3\n1\n1\n3\n1\n1\n", node_attributes="0.1, -2\n" * 6)
    for attributes in False, True:
        expected = convert_pyg_graphs(TUDataset(str(tmp_path), "TOY", use_node_attr=attributes))
        assert TU("TOY", attributes).load(tmp_path, Cache(tmp_path)).digest == expected.digest


def test_tu_reader_accepts_edgeless_graphs_and_unsorted_nodes(tmp_path):
    parts = {"A": "1,3\r\n2,4", "graph_indicator": "1\n2\n1\n2\n3\n", "graph_labels": "2\n1\n2\n"}
    write_toy(tmp_path / "data/TOY/raw", **parts, graph_attributes="0\n0\n1\n")
    dataset = load_toy(tmp_path)
    assert (dataset.labels.tolist(), dataset.graphs.offsets.tolist()) == ([1, 0, 1], [0, 2, 4, 5])
    assert dataset.graphs.sources.tolist() == [1, 0, 3, 2]
    names = Files(path=tmp_path / "data/TOY/raw").load(tmp_path, Cache(tmp_path)).names
    assert names == (["1", "2"], ["1", "3", "2", "4", "5"], ["1", "2", "3"])


def test_raw_file_without_final_newline_raises(tmp_path):
    (raw := tmp_path / "texas/raw").mkdir(parents=True)
    for name in "out1_node_feature_label.txt", *(f"texas_split_0.6_0.2_{index}.npz" for index in range(10)):
        (raw / name).touch()
    (raw / "out1_graph_edges.txt").write_text("node_id\tnode_id\n0\t1")
    with pytest.raises(UserError, match="does not end in a newline"):
        named("texas").load(tmp_path, Cache(tmp_path))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": "<html>\n"}, "not lines of numbers"),
        ({"A": "0, 1\n"}, "names nodes 0 to 1"),
        ({"A": "2, 3\n"}, "joins two graphs"),
        ({"A": "1, 2\n1, 2\n2, 3\n"}, "restart in each graph"),
        ({"node_labels": "0, 1\n0, 1, 4, 0\n"}, "Temporal labels are not supported"),
        ({"node_labels": "0\n" * 5 + "5000000000\n"}, "Number them without gaps"),
        ({"graph_labels": "1\n2\n1\n"}, "from 1 to 3"),
        ({"node_labels": "1\n"}, "not 6 of 1"),
    ],
)
def test_tu_reader_raises_on_damaged_files(changes, message, tmp_path):
    write_toy(tmp_path / "data/TOY/raw", **changes)
    with pytest.raises(UserError, match=message):
        load_toy(tmp_path)


def test_from_pyg_symmetrises_arcs_and_renumbers_labels():
    data = Data(
        edge_index=torch.tensor([[0, 1, 1, 2], [1, 1, 2, 1]]),
        edge_weight=torch.tensor([2.0, 3, 4, 5]),
        y=torch.tensor([7, -1, 3, 7]),
        num_nodes=4,
    )
    dataset = convert_pyg_graphs(data)
    assert dataset.graphs.adjacency.toarray().T.tolist() == [[0, 2, 0, 0], [2, 0, 4, 0], [0, 5, 0, 0], [0] * 4]
    assert dataset.labels.tolist() == [1, -1, 0, 1]


def test_in_memory_dataset_notes_unused_attributes():
    data = Data(edge_index=torch.tensor([[0], [1]]), edge_attr=torch.ones(1), y=torch.tensor([0, 1]), num_nodes=2)
    assert "not using data.edge_attr" in InMemory(data).load(None, None).notes


def test_bottleneck_label_depends_on_both_sides_of_bridge():
    dataset = Bottleneck().load(None, None)
    colours = dataset.features.toarray().argmax(axis=1)
    first_colours, last_colours = colours[dataset.graphs.offsets[:-1]], colours[dataset.graphs.offsets[1:] - 1]
    assert (dataset.labels == (first_colours == last_colours)).all()
    assert dataset.labels[first_colours == 0].mean() == dataset.labels[last_colours == 0].mean() == 0.5
    for index in range(200):
        graph = to_networkx(dataset.graphs.slice_graphs(index, index + 1).as_graph())
        assert nx.edge_connectivity(graph, 0, len(graph) - 1) == 1


def test_karate_has_expected_edge_and_class_counts():
    dataset = Karate().load(None, None)
    assert (dataset.graphs.as_graph().num_edges, np.bincount(dataset.labels).tolist()) == (78, [17, 17])


@requires_real_data
@pytest.mark.parametrize(
    ("name", "expected_counts"),
    [
        ("mutag", (3371, 7442, 7, 2, 0)),
        ("cora", (2708, 10556, 1433, 7, 1)),
        ("texas", (183, 558, 1703, 5, 10)),
        ("actor", (7600, 53318, 932, 5, 10)),
        ("chameleon", (2277, 62742, 2325, 5, 10)),
        ("chameleon_filtered", (890, 17708, 2325, 5, 10)),
    ],
)
def test_real_dataset_of_each_format_has_expected_counts(name, expected_counts, tmp_path):
    dataset = named(name).load(Path(os.environ["LVNGSL_DATA"]), Cache(tmp_path))
    graphs, sums = dataset.graphs, dataset.features.sum(axis=1)
    counts = graphs.num_nodes, len(graphs.sources), dataset.features.shape[1], dataset.num_classes
    assert (*counts, len(dataset.public_splits)) == expected_counts
    assert sums[sums > 0] == pytest.approx(1, rel=1e-4)
