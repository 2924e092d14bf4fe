import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from lvngsl.measures.spectral import spectral_gap
from tests.graphs import DEGENERATE_GRAPHS, from_networkx, graphs, to_networkx


@given(graphs())
def test_spectral_gap_on_random_graphs_matches_networkx(graph):
    spectrum = nx.normalized_laplacian_spectrum(to_networkx(graph))
    assert spectral_gap(graph) == pytest.approx(spectrum[1] if len(spectrum) > 1 else 0, abs=1e-12)


@pytest.mark.parametrize("name", ["one node", "edgeless", "disconnected"])
def test_spectral_gap_of_disconnected_or_single_node_graph_is_zero(name):
    assert spectral_gap(DEGENERATE_GRAPHS[name]) == 0


@pytest.mark.parametrize(
    ("network", "expected"),
    [
        (nx.cycle_graph(500), 1 - np.cos(2 * np.pi / 500)),
        (nx.path_graph(500), 1 - np.cos(np.pi / 499)),
        (nx.star_graph(500), 1),
        (nx.complete_graph(310), 310 / 309),
    ],
    ids=["cycle", "path", "star", "complete"],
)
def test_spectral_gap_on_large_graphs_matches_closed_form(network, expected):
    assert spectral_gap(from_networkx(network)) == pytest.approx(expected)
