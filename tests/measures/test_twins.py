from itertools import combinations

from hypothesis import given

from lvngsl.measures.twins import compute_twin_classes
from tests.curvature_oracles import graphs_with_twins


@given(graphs_with_twins())
def test_twin_classes_are_equal_iff_closed_neighbourhoods_are_equal(graph):
    classes = compute_twin_classes((graph.indptr, graph.indices))
    closed = [{node, *graph.neighbours(node)} for node in range(graph.num_nodes)]
    assert set(classes) == set(range(classes.max() + 1))
    for u, v in combinations(range(graph.num_nodes), 2):
        assert (classes[u] == classes[v]) == (closed[u] == closed[v])
