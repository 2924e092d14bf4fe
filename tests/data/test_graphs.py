import dataclasses

import numpy as np
import pytest

from lvngsl.data import Karate
from lvngsl.data.dataset import Dataset
from lvngsl.data.graphs import Graphs
from lvngsl.errors import UserError
from lvngsl.store.cache import Cache, compute_digest

# The path 0 - 1 - 2. Arc (u, v) has the features (u, v).
PATH_ARCS = np.array([[2, 0, 1, 1], [1, 1, 2, 0]])
PATH = Graphs.from_arcs(3, PATH_ARCS, np.array([5, 2, 4, 3]), arc_features=PATH_ARCS.T.astype(np.float32))


def get_arc_data(graphs):
    arcs = zip(graphs.sources.tolist(), graphs.targets.tolist(), strict=True)
    return dict(zip(arcs, zip(graphs.weights.tolist(), graphs.arc_features.tolist(), strict=True), strict=True))


def test_join_promotes_dtypes_and_rejects_different_fields():
    def create_graph(**fields):
        return Graphs.from_arcs(1, np.zeros((2, 0), int), **fields)

    joined = Graphs.join([create_graph(features=np.array([[1]])), create_graph(features=np.array([[0.5]]))])
    assert joined.features.tolist() == [[1], [0.5]]
    with pytest.raises(UserError, match="differ in their node_kind"):
        Graphs.join([create_graph(), create_graph(node_kind=np.array([0]))])


def test_arc_features_stay_aligned_through_join_slice_filter_and_cache(tmp_path):
    expected = {(1, 0): (3, [1, 0]), (0, 1): (2, [0, 1]), (2, 1): (5, [2, 1]), (1, 2): (4, [1, 2])}
    assert get_arc_data(PATH) == expected
    filtered = PATH.filter_arcs(PATH.sources != 1)
    assert get_arc_data(filtered) == {(0, 1): (2, [0, 1]), (2, 1): (5, [2, 1])}
    joined = Graphs.join([filtered, PATH])
    assert get_arc_data(joined.slice_graphs(1, 2)) == expected
    Cache(tmp_path).get("graphs", "key", joined.arrays)
    assert get_arc_data(Graphs(**Cache(tmp_path).get("graphs", "key", dict))) == get_arc_data(joined)
    dataset = dataclasses.replace(Karate().load(None, None), graphs=PATH)
    assert get_arc_data(Dataset.from_arrays(dataset.arrays()).graphs) == expected


def test_arc_features_enter_digest_only_if_present():
    expected = compute_digest({name: getattr(PATH, name) for name in ("offsets", "indptr", "sources", "weights")})
    assert dataclasses.replace(PATH, arc_features=None).digest == expected != PATH.digest


def test_inherit_arc_data_copies_kept_arcs_and_fills_new_arcs():
    graphs = Graphs.from_arcs(3, np.array([[0, 2, 0, 1], [1, 1, 2, 1]])).inherit_arc_data(PATH)
    assert get_arc_data(graphs) == {(0, 1): (2, [0, 1]), (2, 1): (5, [2, 1]), (0, 2): (1, [0, 0]), (1, 1): (1, [0, 0])}
    assert graphs.weights.dtype == graphs.arc_features.dtype == np.float32


def test_inherit_arc_data_finds_parents_through_origin_in_each_graph():
    # Nodes 1 and 2 are copies of input node 1, and node 3 is new.
    graph = Graphs.from_arcs(4, np.array([[0, 2, 1, 3], [1, 0, 2, 0]]), origin=np.array([2, 1, 1, -1]))
    doubled = dataclasses.replace(PATH, weights=2 * PATH.weights)
    graphs = Graphs.join([graph, graph]).inherit_arc_data(Graphs.join([PATH, doubled]))
    new_arcs = {(1, 2): (1, [0, 0]), (3, 0): (1, [0, 0])}
    assert get_arc_data(graphs.slice_graphs(0, 1)) == {(0, 1): (5, [2, 1]), (2, 0): (4, [1, 2])} | new_arcs
    assert get_arc_data(graphs.slice_graphs(1, 2)) == {(0, 1): (10, [2, 1]), (2, 0): (8, [1, 2])} | new_arcs


def test_inherit_arc_data_keeps_transform_weights_and_adds_no_absent_field():
    arcs = np.array([[0], [1]])
    assert get_arc_data(Graphs.from_arcs(3, arcs, np.array([7])).inherit_arc_data(PATH)) == {(0, 1): (7, [0, 1])}
    graphs = Graphs.from_arcs(3, arcs).inherit_arc_data(Graphs.from_arcs(3, PATH_ARCS))
    assert graphs.weights is None and graphs.arc_features is None


def test_inherit_arc_data_from_edgeless_input_fills_all_arcs():
    graphs = Graphs.from_arcs(3, np.array([[0], [1]])).inherit_arc_data(PATH.filter_arcs(np.zeros(4, bool)))
    assert get_arc_data(graphs) == {(0, 1): (1, [0, 0])}
