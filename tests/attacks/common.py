import functools
import os

import numpy as np
from torch_geometric.io import read_planetoid_data

from lvngsl.graph import Graph
from tests.graphs import to_arc_set


def compute_edits(attack, graph, seed=0, inputs=None):
    """Return the sets of edges that ``attack`` adds and removes."""
    before, after = graph.edges, attack.perturb(graph, np.random.default_rng(seed), inputs).edges
    return to_arc_set(after) - to_arc_set(before), to_arc_set(before) - to_arc_set(after)


@functools.cache
def load_planetoid(name):
    return Graph.from_data(read_planetoid_data(f"{os.environ['LVNGSL_DATA']}/{name}/raw", name))
