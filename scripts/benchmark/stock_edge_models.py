"""GINE and GatedGCN with batch norm, in stock PyG: the benchmark's baselines and the tests' oracles."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import GINEConv, MessagePassing, global_mean_pool
from torch_geometric.utils import scatter

from lvngsl.models.base import Model


class GatedGCNConv(MessagePassing):
    """The layer of the Long Range Graph Benchmark. PyG's ``ResGatedGraphConv`` has no edge state and no mean."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.root, self.value, self.target, self.source, self.edge = (nn.Linear(width, width) for _ in range(5))

    def forward(self, x: Tensor, edge_index: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
        gates = self.edge_updater(edge_index, target=self.target(x), source=self.source(x), edges=self.edge(edges))
        weights = gates.sigmoid()
        totals = scatter(weights, edge_index[1], dim_size=len(x))
        return self.root(x) + self.propagate(edge_index, value=self.value(x), weights=weights) / (totals + 1e-6), gates

    def edge_update(self, target_i: Tensor, source_j: Tensor, edges: Tensor) -> Tensor:
        return target_i + source_j + edges

    def message(self, value_j: Tensor, weights: Tensor) -> Tensor:
        return weights * value_j


class StockEdgeNetwork(nn.Module):
    """``model`` is GINE or GatedGCN with ReLU, batch norm, a residual connection and a linear head."""

    def __init__(self, model: Model, feature_count: int, edge_feature_count: int, output_count: int) -> None:
        super().__init__()
        assert model.width and model.depth and model.dropout is not None
        width, layers, self.is_gated = model.width, range(model.depth), model.name == "gatedgcn"
        self.encoder, self.head = nn.Linear(feature_count, width), nn.Linear(width, output_count)
        self.activation = nn.Sequential(nn.ReLU(), nn.Dropout(model.dropout))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in layers)
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in layers if model.residual == "linear")
        if self.is_gated:
            self.edge_encoder = nn.Linear(edge_feature_count, width)
            self.edge_norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in layers[:-1])
            self.convs = nn.ModuleList(GatedGCNConv(width) for _ in layers)
        else:
            perceptrons = (nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)) for _ in layers)
            self.convs = nn.ModuleList(GINEConv(layer, edge_dim=edge_feature_count) for layer in perceptrons)

    def forward(self, data: Data) -> Tensor:
        x, edges = self.encoder(data.x), self.edge_encoder(data.edge_attr) if self.is_gated else data.edge_attr
        for index, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True)):
            hidden = conv(x, data.edge_index, edges)
            if self.is_gated:
                hidden, gates = hidden
                if index < len(self.edge_norms):
                    edges = edges + self.activation(self.edge_norms[index](gates))
            if self.projections:
                x = self.activation(norm(hidden + self.projections[index](x)))
            else:
                x = x + self.activation(norm(hidden))
        return self.head(global_mean_pool(x, data.batch))


def compute_stock_loss(logits: Tensor, targets: Tensor, is_regression: bool) -> Tensor:
    loss = nn.functional.mse_loss if is_regression else nn.functional.binary_cross_entropy_with_logits
    is_labeled = ~torch.isnan(targets)
    return loss(logits[is_labeled], targets[is_labeled])
