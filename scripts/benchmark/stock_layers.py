"""Methods that PyG lacks, written directly in it: the benchmark's baselines and the tests' oracles."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import MLP, GCNConv, GINConv, global_mean_pool
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from lvngsl.models import VNGSL


class PandaConv(nn.Module):
    """All nodes share one array, in which narrow nodes use the first columns."""

    def __init__(self, narrow: tuple[int, int], wide: tuple[int, int]) -> None:
        super().__init__()
        self.narrow, self.wide = nn.Linear(*narrow, bias=False), nn.Linear(*wide, bias=False)
        self.up, self.score = nn.Linear(narrow[1], wide[1]), nn.Linear(narrow[1] + wide[1], wide[1])

    def forward(self, x: Tensor, edge_index: Tensor, is_wide: Tensor) -> Tensor:
        narrow_width = self.narrow.out_features
        z = x.new_zeros(len(x), self.wide.out_features)
        z[is_wide], z[~is_wide, :narrow_width] = (
            self.wide(x[is_wide]),
            self.narrow(x[~is_wide, : self.narrow.in_features]),
        )
        (sources, targets), weights = gcn_norm(edge_index, num_nodes=len(x))
        messages = z.index_select(0, sources)
        up, down = ~is_wide[sources] & is_wide[targets], is_wide[sources] & ~is_wide[targets]
        messages[up] = self.up(z[sources[up], :narrow_width])
        wide_messages = z[sources[down]]
        scores = self.score(torch.cat([z[targets[down], :narrow_width], wide_messages], dim=1)).relu()
        chosen = scores.argsort(dim=1, descending=True, stable=True)[:, :narrow_width]
        messages[down] = nn.functional.pad(wide_messages.gather(1, chosen), (0, z.shape[1] - narrow_width))
        return z.index_add(0, targets, messages * weights[:, None])


class SnapshotConv(nn.Module):
    def __init__(self, in_width: int, out_width: int, num_snapshots: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(GCNConv(in_width, out_width) for _ in range(num_snapshots))

    def forward(self, x: Tensor, data: Data) -> Tensor:
        outputs = [conv(x, data.edge_index[:, data.edge_type == k]) for k, conv in enumerate(self.convs)]
        return torch.stack(outputs).sum(0)


class RGINConv(nn.Module):
    def __init__(self, in_width: int, hidden_width: int, out_width: int) -> None:
        super().__init__()
        self.root = nn.Linear(in_width, out_width)
        self.convs = nn.ModuleList(GINConv(MLP([in_width, hidden_width, out_width])) for _ in range(2))

    def forward(self, x: Tensor, edge_index: Tensor, relation: Tensor) -> Tensor:
        return sum((conv(x, edge_index[:, relation == k]) for k, conv in enumerate(self.convs)), self.root(x))


class FullyAdjacentConv(nn.Linear):
    """On a complete graph, a GCN layer and mean pooling amount to an affine map of the mean."""

    def forward(self, x: Tensor, data: Data) -> Tensor:  # type: ignore[override]
        return super().forward(global_mean_pool(x, data.batch))[data.batch]


class DenseVNGSL(nn.Module):
    """A VN-GSL layer as the paper writes it, on n x n matrices."""

    def __init__(self, in_width: int, out_width: int, num_nodes: int, settings: VNGSL) -> None:
        super().__init__()
        self.settings, self.linear = settings, GCNConv(in_width, out_width)
        shapes = [(num_nodes, settings.rank), (settings.rank, settings.rank), (settings.rank, num_nodes)] * 2
        self.factors = nn.ParameterList(nn.init.xavier_uniform_(torch.empty(shape)) for shape in shapes)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        (b, c, d, e, f, g), adjacency = self.factors, torch.eye(len(x), device=x.device)
        adjacency[edge_index[1], edge_index[0]] = 1
        discovered = self._softmax(b @ c @ d)
        discovered = discovered * (discovered > self.settings.discover_threshold)
        weights = self._softmax(
            (adjacency + discovered + adjacency * (e @ f @ g)).masked_fill(adjacency + discovered == 0, -torch.inf)
        )
        return (weights * (weights > self.settings.prune_threshold)) @ self.linear.lin(x) + self.linear.bias

    def _softmax(self, scores: Tensor) -> Tensor:
        if self.training:
            scores = scores - torch.rand_like(scores).clamp(min=1e-30).log().neg().log()
        return (scores / self.settings.temperature).softmax(1)
