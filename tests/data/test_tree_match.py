import numpy as np
import pytest

from lvngsl.data import TreeMatch
from lvngsl.experiment.plan import Plan
from lvngsl.models import GCN
from lvngsl.parallel.workers import Workers
from lvngsl.rewiring import RandomEdges
from tests.experiments import open_experiment
from tests.graphs import to_arc_set

TREE_ARCS = {(1, 0), (2, 0), (3, 1), (4, 1), (5, 2), (6, 2)}


@pytest.mark.parametrize(("depth", "graph_count"), [(2, 96), (3, 8000)])
def test_label_is_value_of_leaf_with_key_of_root(depth, graph_count):
    dataset, leaf_count = TreeMatch(depth).load(None, None), 2**depth
    features = dataset.features.toarray().reshape(graph_count, -1, 2 * leaf_count)
    keys, values = features[..., :leaf_count], features[..., leaf_count:]
    matches = np.einsum("gk,gnk->gn", keys[:, 0], keys)
    np.testing.assert_array_equal(np.einsum("gn,gnv->gv", matches, values), np.eye(leaf_count)[dataset.labels])
    assert not features[:, 1:-leaf_count].any() and not values[:, 0].any()
    assert (values.sum(axis=1) == 1).all()
    assert len(set(map(bytes, features))) == graph_count
    assert dataset.readout_mask.nonzero()[0].tolist() == dataset.graphs.offsets[:-1].tolist()


def test_arcs_lead_to_parent_and_stay_one_way_under_rewiring(tmp_path):
    plan = Plan(TreeMatch(2), rewiring=RandomEdges(2), model=GCN(shuffle_nodes=True))
    experiment = open_experiment(plan, tmp_path)
    assert to_arc_set(experiment.dataset.graphs.slice_graphs(95, 96).arcs) == TREE_ARCS
    prepared = experiment.prepare(0, Workers())
    tree = prepared.graphs.slice_graphs(95, 96)
    assert to_arc_set(tree.arcs[:, ~tree.is_added]) == TREE_ARCS
    assert tree.is_added.sum() == 4
    assert (prepared.measured["rewiring.edges_added"], prepared.measured["rewiring.edges_removed"]) == (2 * 96, 0)
