import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from lvngsl.attacks import LocalNoise
from tests.attacks.common import compute_edits, load_planetoid
from tests.graphs import from_networkx, graphs, requires_real_data

# Two hubs of degree 8, nodes 0 and 9. The mean degree is 16/9 and the mode is 1.
TWO_STARS = from_networkx(nx.disjoint_union(nx.star_graph(8), nx.star_graph(8)))

RATIOS = [0.05, 0.1, 0.2, 0.3, 0.5, 0.8]
ARC_COUNTS = {
    ("Cora", "mean", "delete"): [7150, 6500, 6148, 6068, 6060, 6068],
    ("Cora", "mean", "flip"): [10684, 10796, 10856, 10856, 10856, 10856],
    ("Cora", "mean", "add"): [13740, 14441, 14767, 14767, 14767, 14767],
    ("Cora", "mode", "delete"): [6632, 5526, 4520, 4040, 3611, 3518],
    ("Cora", "mode", "flip"): [10730, 10958, 11380, 11712, 11937, 11937],
    ("Cora", "mode", "add"): [13906, 15122, 16532, 17388, 17938, 17938],
    ("CiteSeer", "mean", "delete"): [6495, 5854, 5391, 5356, 5363, 5356],
    ("CiteSeer", "mean", "flip"): [9489, 9692, 9756, 9756, 9756, 9756],
    ("CiteSeer", "mean", "add"): [11930, 12724, 13681, 13781, 13781, 13781],
}


@pytest.mark.parametrize(
    ("operation", "threshold", "num_added", "num_removed"),
    [
        ("delete", "mean", 0, 6),
        ("delete", "mode", 0, 7),
        ("flip", "mean", 5, 5),
        ("flip", "mode", 6, 6),
        ("add", "mean", 5, 0),
        ("add", "mode", 5, 0),
    ],
)
def test_local_noise_with_tied_hubs_edits_lowest_index(operation, threshold, num_added, num_removed):
    added, removed = compute_edits(LocalNoise(operation, 0.1, threshold), TWO_STARS)
    assert (len(added), len(removed)) == (num_added, num_removed)
    assert all(low == 0 for low, _ in added | removed)


def test_local_delete_counts_edges_removed_by_earlier_hubs():
    # The mean degree is 1. A node that has already lost one of its two edges keeps the other.
    triangle = from_networkx(nx.disjoint_union(nx.complete_graph(3), nx.empty_graph(3)))
    assert {len(compute_edits(LocalNoise("delete", 1), triangle, seed)[1]) for seed in range(20)} == {2}


@given(graphs())
def test_local_delete_at_ratio_one_caps_degrees_below_mean_plus_one(graph):
    noisy = LocalNoise("delete", 1).perturb(graph, np.random.default_rng(0))
    assert noisy.degrees.max() < graph.degrees.mean() + 1


@requires_real_data
@pytest.mark.parametrize(("dataset", "threshold", "operation"), ARC_COUNTS)
def test_local_noise_on_citation_graphs_gives_expected_arc_counts(dataset, threshold, operation):
    """Both sides are means of about four seeds, so their difference has a standard deviation up to 20."""
    graph, rng = load_planetoid(dataset), np.random.default_rng(0)
    counts = [
        np.mean([2 * LocalNoise(operation, ratio, threshold).perturb(graph, rng).num_edges for _ in range(4)])
        for ratio in RATIOS
    ]
    assert counts == pytest.approx(ARC_COUNTS[dataset, threshold, operation], abs=60)
