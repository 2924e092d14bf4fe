import tracemalloc

import networkx as nx
from hypothesis import given

from lvngsl.attacks.partitions import compute_structural_features
from lvngsl.measures.triangles import count_triangles
from tests.graphs import from_networkx, graphs, to_networkx


@given(graphs())
def test_count_triangles_matches_networkx(graph):
    assert dict(enumerate(count_triangles(graph))) == nx.triangles(to_networkx(graph))


def test_structural_features_of_star_need_linear_memory():
    star = from_networkx(nx.star_graph(3000))
    count_triangles(star)  # compiles the kernel
    tracemalloc.start()
    compute_structural_features(star)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1000 * star.num_edges
