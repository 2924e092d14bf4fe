"""The edge features of a dataset, for the models that read them."""

import numpy as np
from scipy import sparse

from lvngsl import ops
from lvngsl.data.graphs import Graphs
from lvngsl.models.inputs import Inputs


def get_adjacency(graphs: Graphs) -> sparse.csr_array:
    """A matrix builder whose entries are the arcs, in the order of their features."""
    return graphs.adjacency


def get_edge_features(inputs: Inputs) -> ops.DenseFeatureStore:
    """The columns are the dataset's, a flag for the arcs that a rewiring added, and ones for the bias."""

    def create_store() -> ops.DenseFeatureStore:
        graphs, arc_count = inputs.graphs, len(inputs.graphs.sources)
        features = np.empty((arc_count, 0), bool) if graphs.arc_features is None else graphs.arc_features
        is_added = np.zeros(arc_count, bool) if graphs.is_added is None else graphs.is_added
        columns = [features, is_added[:, None], np.ones((arc_count, 1), bool)]
        return ops.DenseFeatureStore(inputs.backend, np.hstack(columns, dtype=np.float32))

    return inputs.get_or_compute(get_edge_features, create_store)
