"""The node degree as a feature."""

import numpy as np

from lvngsl.component import component
from lvngsl.data.graphs import Graphs
from lvngsl.encodings.base import Encoding


def compute_degree_feature(degrees: np.ndarray) -> np.ndarray:
    return np.log1p(degrees, dtype=np.float32)[:, None]


@component
class Degree(Encoding):
    """Append log(1 + degree). Unlike ``rewiring=degree_features``, it can be combined with any rewiring."""

    def encode(self, graphs: Graphs) -> np.ndarray:
        return compute_degree_feature(np.diff(graphs.indptr))
