"""Prepares the node features that every method sees, before any rewiring."""

import numpy as np
from scipy import sparse

from lvngsl.data.graphs import Graphs
from lvngsl.encodings.base import Encoding, NoEncoding
from lvngsl.encodings.degree import compute_degree_feature
from lvngsl.models.backbone import Backbone
from lvngsl.store.cache import Cache
from lvngsl.training.process import limit_to_one_thread


def append_encoding(features: sparse.csr_array, graphs: Graphs, encoding: Encoding, cache: Cache) -> sparse.csr_array:
    if isinstance(encoding, NoEncoding):
        return features
    description = [encoding.settings(), graphs.digest]
    with limit_to_one_thread():  # the rounding of an eigensolver depends on the thread count
        columns = cache.get("encoding", description, lambda: {"columns": encoding.encode(graphs)})["columns"]
    return sparse.hstack([features, sparse.csr_array(columns)], format="csr", dtype=np.float32)


def prepare_features(features: sparse.csr_array, graphs: Graphs, backbone: Backbone) -> sparse.csr_array:
    """Apply ``model.degree_feature`` and ``model.standardize``. Neither reads a label."""
    if backbone.degree_feature and (features.min(axis=0) != features.max(axis=0)).nnz == 0:
        degrees = compute_degree_feature(np.diff(graphs.indptr))
        features = sparse.hstack([features, sparse.csr_array(degrees)], format="csr")
    return standardize_columns(features) if backbone.standardize else features


def standardize_columns(features: sparse.csr_array) -> sparse.csr_array:
    """Make the features independent of each column's unit.

    A continuous column that is mostly nonzero gets a mean of 0 and a variance of 1 over all nodes. Any other is
    divided by the root mean square of its nonzero values, which keeps indicators as they are and sparse columns sparse.
    """
    node_count, column_count = features.shape
    features = features.copy()
    features.eliminate_zeros()
    values, columns = features.data.astype(np.float64), features.indices
    counts = np.bincount(columns, minlength=column_count)
    features.data[:] = values / np.sqrt(np.bincount(columns, values**2, column_count)[columns] / counts[columns])
    is_continuous = np.bincount(columns[features.data != 1], minlength=column_count) > 0
    is_dense = is_continuous & (counts > node_count / 2)
    if not is_dense.any():
        return features
    dense = features[:, is_dense].toarray().astype(np.float64)
    dense = (dense - dense.mean(axis=0)) / np.where(np.ptp(dense, axis=0) > 0, dense.std(axis=0), np.inf)
    original_order = np.argsort(np.argsort(~is_dense, kind="stable"))
    joined = sparse.hstack([sparse.csr_array(dense), features[:, ~is_dense]], format="csr", dtype=np.float32)
    return joined[:, original_order].sorted_indices()
