from collections import Counter
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvngsl.attacks import CommunityNoise, GlobalNoise, LocalNoise
from lvngsl.attacks.partitions import assign_roles, compute_structural_features, detect_communities
from tests.attacks.common import compute_edits, load_planetoid
from tests.graphs import from_networkx, graphs, requires_real_data, to_arc_set, to_networkx


def count_pairs_per_group(noise, graph, pairs):
    if noise is GlobalNoise:
        return Counter(frozenset(assign_roles(graph)[list(pair)]) for pair in pairs)
    labels = detect_communities(graph)
    return Counter(labels[low] if labels[low] == labels[high] else "crossing" for low, high in pairs)


@pytest.mark.parametrize("noise", [CommunityNoise, GlobalNoise])
@given(graph=graphs(max_nodes=30), threshold=st.sampled_from(["mean", "mode"]))
def test_grouped_noise_edits_quota_per_group_up_to_non_edge_count(noise, graph, threshold):
    num_trimmed = len(compute_edits(LocalNoise("delete", 0.8, threshold), graph)[1])
    sizes = count_pairs_per_group(noise, graph, to_arc_set(graph.edges))
    quotas = Counter({group: size * num_trimmed // graph.num_edges for group, size in sizes.items()})
    non_edge_counts = count_pairs_per_group(noise, graph, combinations(range(graph.num_nodes), 2)) - sizes
    expected = {
        "add": [quotas & non_edge_counts, Counter()],
        "flip": [quotas & non_edge_counts, quotas],
        "delete": [Counter(), quotas],
    }
    for operation, counts in expected.items():
        changed = compute_edits(noise(operation, 0.8, threshold), graph)
        assert [count_pairs_per_group(noise, graph, pairs) for pairs in changed] == counts


def test_community_noise_samples_communities_uniformly_regardless_of_size():
    graph = from_networkx(nx.disjoint_union_all(map(nx.complete_graph, [3, 3, 30])))
    *_, (_, sample_new) = CommunityNoise("add").iterate_groups(graph)
    rng = np.random.default_rng(0)
    joins_small_communities = [sample_new(1, rng).max() < 6 for _ in range(600)]
    assert np.mean(joins_small_communities) == pytest.approx(1 / 3, abs=0.06)
    assert len(to_arc_set(sample_new(1000, rng))) == 9 + 2 * 90


def test_detect_communities_on_ring_of_cliques_finds_cliques():
    labels = detect_communities(from_networkx(nx.ring_of_cliques(4, 5))).reshape(4, 5)
    assert (labels == labels[:, :1]).all()
    assert sorted(labels[:, 0]) == [0, 1, 2, 3]


def test_assign_roles_on_isomorphic_components_gives_equal_roles():
    labels = assign_roles(from_networkx(nx.disjoint_union_all([nx.star_graph(6), nx.complete_graph(4)] * 2)))
    assert labels[:11].tolist() == labels[11:].tolist()
    assert len({labels[0], labels[1], labels[7]}) == len(set(labels)) == 3


@pytest.mark.parametrize("partition", [detect_communities, assign_roles])
def test_partition_of_equal_graphs_is_cached(partition):
    assert partition(from_networkx(nx.wheel_graph(9))) is partition(from_networkx(nx.wheel_graph(9)))


@given(graphs())
def test_structural_features_match_networkx(graph):
    network, features = to_networkx(graph), compute_structural_features(graph)
    assert features.shape == (graph.num_nodes, 21)
    for node in network:
        ego, neighbour_features = nx.ego_graph(network, node), features[list(network[node]), :9]
        assert features[node, :3].tolist() == [len(neighbour_features), ego.size(), nx.cut_size(network, ego)]
        sums, means = neighbour_features.sum(axis=0), neighbour_features.sum(axis=0) / max(len(neighbour_features), 1)
        np.testing.assert_allclose(features[node, 3:], np.hstack([sums[:3], means[:3], sums[3:], means[3:]]))


@requires_real_data
@pytest.mark.parametrize(("noise", "total"), [(CommunityNoise, 2205), (GlobalNoise, 2243)])
def test_grouped_noise_on_cora_deletes_expected_count(noise, total):
    assert len(compute_edits(noise("delete", 0.5), load_planetoid("Cora"))[1]) == pytest.approx(total, abs=35)


@requires_real_data
def test_assign_roles_on_cora_gives_expected_sizes():
    assert sorted(np.bincount(assign_roles(load_planetoid("Cora")))) == pytest.approx(
        [1, 162, 253, 577, 751, 964], abs=10
    )
