"""Graphs for tests: random graphs, degenerate graphs, and the optional reference files."""

import json
import os
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import strategies as st
from scipy import sparse
from torch_geometric.data import Data

from lvngsl.graph import Graph


def from_networkx(graph):
    graph = nx.convert_node_labels_to_integers(graph)
    return Graph.from_arcs(np.array(graph.edges, int).T, len(graph))


def to_networkx(graph):
    return nx.from_scipy_sparse_array(graph.adjacency)


def to_data(graph, **attributes):
    return Data(edge_index=torch.as_tensor(graph.arcs), num_nodes=graph.num_nodes, **attributes)


def to_arc_set(arcs):
    return set(map(tuple, np.asarray(arcs).T.tolist()))


DEGENERATE_GRAPHS = {
    "one node": from_networkx(nx.empty_graph(1)),
    "edgeless": from_networkx(nx.empty_graph(4)),
    "one edge": from_networkx(nx.path_graph(2)),
    "complete": from_networkx(nx.complete_graph(5)),
    "star": from_networkx(nx.star_graph(5)),
    "disconnected": from_networkx(nx.disjoint_union_all([nx.path_graph(4), nx.empty_graph(1), nx.cycle_graph(5)])),
}
parametrize_degenerate_graphs = pytest.mark.parametrize("graph", DEGENERATE_GRAPHS.values(), ids=DEGENERATE_GRAPHS)


@st.composite
def graphs(draw, max_nodes=12):
    """Draw a random graph of any density or, occasionally, a degenerate graph."""
    if draw(st.integers(0, 5)) == 0:
        return draw(st.sampled_from(list(DEGENERATE_GRAPHS.values())))
    size, density = draw(st.integers(2, max_nodes)), draw(st.sampled_from([0.15, 0.3, 0.5, 0.8]))
    return from_networkx(nx.gnp_random_graph(size, density, seed=draw(st.integers(0, 2**16))))


def _load_references():
    directory = os.environ.get("LVNGSL_REFERENCE")
    if directory is None:
        reason = "set LVNGSL_REFERENCE to a directory of reference outputs"
        return [pytest.param(None, marks=pytest.mark.skip(reason=reason))]
    paths = sorted(Path(directory).glob("*.json"))
    assert paths, f"no reference files in {directory}"
    return [pytest.param(json.loads(path.read_text()), id=path.stem) for path in paths]


parametrize_references = pytest.mark.parametrize("reference", _load_references())


def load_reference_graph(reference):
    return Graph.from_arcs(np.array(reference["edges"], int).T, reference["num_nodes"])


requires_real_data = pytest.mark.skipif(
    "LVNGSL_DATA" not in os.environ, reason="set LVNGSL_DATA to a PyG root that holds the real datasets"
)


def build_block_diagonal(blocks):
    """Return a sparse array that stores every entry of the dense ``blocks``, including zeros."""
    return sparse.block_diag([*blocks, sparse.coo_array((0, 0))])  # SciPy 1.18 warns unless one block is sparse.
