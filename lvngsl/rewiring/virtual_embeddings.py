from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from lvngsl.component import component
from lvngsl.rewiring.base import Rewiring

if TYPE_CHECKING:
    from scipy import sparse

    from lvngsl.data.graphs import Graphs
    from lvngsl.models.base import Model
    from lvngsl.models.network import Network


@component
class VirtualNodeRewiring(Rewiring, ABC):
    """Base class of methods that add virtual nodes. A virtual node's ``node_kind`` indexes a learned embedding.

    The embeddings are rows of the input layer or, in a model without one, of the first layer: adding an input layer
    would change the backbone, and so bias the comparison.
    """

    @abstractmethod
    def get_embedding_settings(self) -> tuple[int, bool]:
        """Return the embedding count, and whether an embedding replaces the features instead of being added to them."""

    def adapt_features(self, features: sparse.csr_array, graphs: Graphs, model: Model) -> sparse.csr_array:
        from lvngsl.models.virtual_embeddings import append_embedding_columns

        if model.input_layer:
            return features
        return append_embedding_columns(features, graphs, *self.get_embedding_settings())

    def adapt(self, network: Network) -> None:
        from lvngsl.models.virtual_embeddings import add_virtual_embeddings

        if network.model.input_layer:
            network.encoder = add_virtual_embeddings(network.encoder, *self.get_embedding_settings())
