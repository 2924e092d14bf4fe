import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from lvngsl.errors import UserError
from lvngsl.measures import laplacian
from tests.graphs import from_networkx, graphs


@given(graphs())
def test_count_factor_entries_matches_dense_cholesky(graph):
    order = graph.rng(0).permutation(graph.num_nodes)
    matrix = (np.diag(graph.degrees + 1) - graph.adjacency.toarray())[np.ix_(order, order)]
    count = laplacian.count_factor_entries(graph.indptr, graph.indices, np.argsort(order), 10**6)
    assert count == np.count_nonzero(np.linalg.cholesky(matrix))


def test_solver_requests_memory_of_actual_factor_and_refuses_beyond_limit(monkeypatch):
    grid, requests = from_networkx(nx.grid_2d_graph(60, 60)), []
    monkeypatch.setattr(laplacian, "require_memory", lambda byte_count, *_: requests.append(byte_count))
    factor_entries = laplacian.build_laplacian_solver(grid, np.ones(3600)).args[3]
    assert requests == [laplacian._BYTES_PER_FACTOR_ENTRY * len(factor_entries)]
    monkeypatch.setattr(laplacian, "_MAX_FACTOR_ENTRIES", 10_000)
    with pytest.raises(UserError, match="over 10,000 entries"):
        laplacian.build_laplacian_solver(grid, np.ones(3600))
