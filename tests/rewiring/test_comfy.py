import itertools

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lvngsl.attacks.partitions import detect_communities
from lvngsl.errors import UserError
from lvngsl.rewiring import ComFy, comfy
from tests.graphs import from_networkx, graphs, to_arc_set, to_data, to_networkx


def rewire_by_brute_force(graph, features, num_add, num_remove):
    network, labels = to_networkx(graph), detect_communities(graph)
    result, sizes = network.copy(), np.bincount(labels)
    blocks = list(itertools.combinations_with_replacement(range(len(sizes)), 2))
    total_area = sum(sizes[i] * sizes[j] for i, j in blocks)
    for i, j in blocks:
        pairs = [pair for pair in itertools.combinations(network, 2) if sorted(labels[list(pair)]) == [i, j]]
        similarity = {pair: float(torch.cosine_similarity(*features[list(pair)], dim=0)) for pair in pairs}
        pairs.sort(key=similarity.get)
        if edges := [pair for pair in pairs if network.has_edge(*pair)]:
            mean, area = np.mean([similarity[edge] for edge in edges]), sizes[i] * sizes[j]
            non_edges = [pair for pair in reversed(pairs) if pair not in edges and similarity[pair] > mean]
            result.add_edges_from(non_edges[: num_add * area // total_area])
            result.remove_edges_from([e for e in edges if similarity[e] < mean][: num_remove * area // total_area])
    return set(result.to_directed().edges)


@given(graphs(max_nodes=16), st.integers(0, 30), st.integers(0, 30), st.sampled_from([7, 2**21]))
def test_comfy_matches_brute_force(graph, num_add, num_remove, chunk_entries):
    features = torch.tensor(graph.rng(0).normal(size=(graph.num_nodes, 3)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(comfy, "_CHUNK_ENTRIES", chunk_entries)
        result = ComFy(num_add, num_remove)(to_data(graph, x=features))
    assert to_arc_set(result.edge_index) == rewire_by_brute_force(graph, features, num_add, num_remove)
    assert torch.equal(result.x, features)


def test_comfy_on_star_joins_similar_leaves_and_cuts_dissimilar_leaf():
    star, features = from_networkx(nx.star_graph(3)), np.array([[1.0, 0], [1, 1], [2, 2], [-1, 0]])
    assert {arc for arc in to_arc_set(ComFy(1, 1).rewire_with(star, features, None).arcs) if arc[0] < arc[1]} == {
        (0, 1),
        (0, 2),
        (1, 2),
    }
    for constant in np.ones((4, 3)), np.zeros((4, 3)):
        assert to_arc_set(ComFy(9, 9).rewire_with(star, constant, None).arcs) == to_arc_set(star.arcs)


def test_comfy_beyond_node_limit_or_without_features_raises(monkeypatch):
    star = from_networkx(nx.star_graph(3))
    with pytest.raises(UserError, match=r"data\.x is None"):
        ComFy()(to_data(star))
    monkeypatch.setattr(comfy, "MAX_NODE_COUNT", 3)
    with pytest.raises(UserError, match="limited to 3 nodes"):
        ComFy().rewire_with(star, np.eye(4), None)
