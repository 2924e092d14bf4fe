"""The network of a ``Plan`` in stock PyG layers, as the benchmark's baseline."""

import itertools
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from lvngsl.errors import UserError
from lvngsl.experiment.plan import Plan
from scripts.benchmark.stock_layers import DenseVNGSL, FullyAdjacentConv, PandaConv, RGINConv, SnapshotConv

_NORMS = {"none": nn.Identity, "batch": nn.BatchNorm1d, "layer": nn.LayerNorm}


class StockNetwork(nn.Module):
    def __init__(self, plan: Plan, data: Data, num_classes: int, normalize: bool) -> None:
        super().__init__()
        model, rewiring = cast(Any, plan.model), cast(Any, plan.rewiring)
        self.model, self.rewiring, self.task = model, rewiring, plan.dataset.task
        if model.feed_forward or model.head == "mlp" or (rewiring.name == "panda" and model.has_head):
            raise UserError("The stock network has no feed-forward block or MLP head, and PANDA has no head in it.")
        self.encoder = nn.Linear(data.num_features, model.width) if model.input_layer else nn.Identity()
        self.embeddings = nn.Embedding(int(data.node_kind.max()) + 1, model.width) if "origin" in data else None
        self.head = nn.Linear(model.width, num_classes) if model.has_head else nn.Identity()
        widths = [
            model.width if model.input_layer else data.num_features,
            *[model.width] * (model.depth - 1),
            model.width if model.has_head else num_classes,
        ]
        pairs = [(widths[0], num_classes)] if model.name == "sgc" else list(itertools.pairwise(widths))
        hidden_pairs = pairs if model.has_head else pairs[:-1]
        self.layers = nn.ModuleList(
            self._build_layer(*pair, index == len(hidden_pairs), data, normalize) for index, pair in enumerate(pairs)
        )
        self.norms = nn.ModuleList(_NORMS[model.norm](out_width) for _, out_width in hidden_pairs)
        self.shortcuts = nn.ModuleList(
            nn.Linear(*pair) if model.residual == "linear" or pair[0] != pair[1] else nn.Identity()
            for pair in hidden_pairs
            if model.residual != "none"
        )
        if rewiring.name == "panda":
            wide = [widths[0], *(int(width * rewiring.factor) for width in widths[1:-1]), num_classes]
            self.layers = nn.ModuleList(map(PandaConv, pairs, itertools.pairwise(wide)))
        elif rewiring.name == "laser":
            self.layers[-1] = SnapshotConv(*pairs[-1], rewiring.num_snapshots)
        elif rewiring.name == "last_layer_fa":
            self.layers[-1] = FullyAdjacentConv(*pairs[-1])

    def _build_layer(self, in_width: int, out_width: int, is_output: bool, data: Data, normalize: bool) -> nn.Module:
        model = self.model
        if model.name in ("gat", "gatv2"):
            heads = model.output_heads if is_output else model.heads
            convolution_type = pyg.GATConv if model.name == "gat" else pyg.GATv2Conv
            head_width = out_width if is_output else out_width // heads
            return convolution_type(in_width, head_width, heads, concat=not is_output, dropout=model.attention_dropout)
        layers: dict[str, Callable[[], nn.Module]] = {
            "gcn": lambda: pyg.GCNConv(in_width, out_width, normalize=normalize),
            "gin": lambda: pyg.GINConv(
                nn.Sequential(nn.Linear(in_width, model.width), nn.ReLU(), nn.Linear(model.width, out_width))
            ),
            "sage": lambda: pyg.SAGEConv(in_width, out_width),
            "rgcn": lambda: pyg.RGCNConv(in_width, out_width, num_relations=2),
            "rgin": lambda: RGINConv(in_width, model.width, out_width),
            "sgc": lambda: pyg.SGConv(
                in_width, out_width, K=model.depth, cached=self.task == "node" and not model.input_layer
            ),
            "cheb": lambda: pyg.ChebConv(in_width, out_width, K=model.terms),
            "vngsl": lambda: DenseVNGSL(in_width, out_width, data.num_nodes, model),
            "appnp": lambda: nn.Linear(in_width, out_width),
            "mlp": lambda: nn.Linear(in_width, out_width),
        }
        if model.name not in layers:
            raise UserError(
                f"There is no stock network for model={model.name}. Choose from: gat, gatv2, {', '.join(layers)}."
            )
        return layers[model.name]()

    def forward(self, data: Data) -> Tensor:
        model, x = self.model, self.encoder(data.x)
        if self.embeddings is not None:
            vectors = self.embeddings(data.node_kind.clamp(min=0))
            x = torch.where(
                data.node_kind[:, None] < 0, x, x + vectors if getattr(self.rewiring, "mode", "") == "add" else vectors
            )
        x = functional.dropout(x, model.input_dropout, self.training)
        for index, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=False)):
            hidden = self._apply_layer(layer, x, data)
            if model.residual == "linear":
                hidden = hidden + self.shortcuts[index](x)
            hidden = functional.dropout(
                getattr(functional, model.activation)(norm(hidden)), model.dropout, self.training
            )
            x = hidden + self.shortcuts[index](x) if model.residual == "identity" else hidden
        if not model.has_head:
            x = self._apply_layer(self.layers[-1], x, data)
        if model.name == "appnp":
            return self._pool(pyg.APPNP(model.hops, model.alpha)(self.head(x), data.edge_index), data)
        return self.head(self._pool(x, data))

    def _pool(self, x: Tensor, data: Data) -> Tensor:
        if self.task == "graph":
            return scatter(x, data.batch, reduce=self.model.pooling)
        return x if self.embeddings is None else scatter(x, data.origin + 1, reduce="mean")[1:]

    def _apply_layer(self, layer: Any, x: Tensor, data: Data) -> Tensor:
        match layer:
            case SnapshotConv() | FullyAdjacentConv():
                return layer(x, data)
            case PandaConv():
                return layer(x, data.edge_index, data.node_kind == 0)
            case nn.Linear():
                return layer(x)
            case pyg.GCNConv():
                return layer(x, data.edge_index, data.edge_weight)
            case pyg.RGCNConv() | RGINConv():
                return layer(x, data.edge_index, data.relation)
        return layer(x, data.edge_index)
