"""A learned vector per kind of virtual node, as the weights of a one-hot column."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from lvngsl.data.graphs import Graphs
from lvngsl.models.encoders import InputLayer
from lvngsl.models.inputs import FeatureBuilder, Inputs


def append_embedding_columns(
    columns: sparse.sparray, graphs: Graphs, embedding_count: int, replace: bool
) -> sparse.csr_array:
    """Append a one-hot column per kind of virtual node. With ``replace``, a virtual node's other columns become 0."""
    kinds = graphs.node_kind
    assert kinds is not None
    virtual, shape = np.flatnonzero(kinds >= 0), (len(kinds), embedding_count)
    one_hot = sparse.csr_array((np.ones(len(virtual), np.float32), (virtual, kinds[virtual])), shape=shape)
    if replace:
        columns = sparse.diags_array((kinds < 0).astype(np.float32)) @ columns
    return sparse.hstack([columns, one_hot], format="csr")


@dataclass(frozen=True)
class EmbeddingColumns:
    """A feature builder. Equal instances share one cached feature matrix."""

    inner: FeatureBuilder
    embedding_count: int
    replace: bool

    def __call__(self, inputs: Inputs) -> sparse.sparray:
        return append_embedding_columns(self.inner(inputs), inputs.graphs, self.embedding_count, self.replace)


def add_virtual_embeddings(encoder: torch.nn.Module, embedding_count: int, replace: bool) -> InputLayer:
    """The vectors, drawn from N(0, 1), are the last ``embedding_count`` rows of the new layer's weight."""
    assert isinstance(encoder, InputLayer)
    vectors = torch.randn(1, embedding_count, encoder.weight.shape[2], dtype=torch.float32)
    return InputLayer(
        EmbeddingColumns(encoder.build_features, embedding_count, replace), torch.cat([encoder.weight, vectors], dim=1)
    )
