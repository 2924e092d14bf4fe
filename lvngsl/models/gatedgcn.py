"""The residual gated graph convolutional network (Bresson and Laurent, 2017), with edge states."""

from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models import parameters
from lvngsl.models.backbone import Backbone
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.block import Block, Linear, apply_norm
from lvngsl.models.convolution import Convolution
from lvngsl.models.edge_features import get_adjacency, get_edge_features
from lvngsl.models.inputs import Inputs
from lvngsl.models.network import Network
from lvngsl.models.norms import create_norm
from lvngsl.ops.edge_messages import average_gated_messages


class GatedState(NamedTuple):
    nodes: ops.Features
    edges: ops.Features


class GatedConvolution(Convolution):
    """``A x_v + sum(sigmoid(g) * B x_u) / sum(sigmoid(g))``, with the gates ``g = D x_v + E x_u + C e_uv``."""

    def __init__(self, in_width: int, out_width: int, edge_width: int) -> None:
        super().__init__(in_width, out_width)
        self.weight, self.bias = parameters.affine(in_width, 4 * out_width)  # A, B, D and E
        self.edge_weight = parameters.affine(edge_width, out_width)[0]  # D's bias serves C too

    def forward(self, state: GatedState, batch: Batch, projection: Linear | None = None) -> tuple[Tensor, Tensor]:
        """Return the output and the gates. ``projection`` is added to ``A``, which saves a product of its own."""
        weight: Tensor
        bias: Tensor
        operator, weight, bias = batch.operator(get_adjacency), self.weight, self.bias
        if projection is not None:
            padding = 0, 3 * self.out_width
            weight, bias = (
                weight + functional.pad(projection.weight, padding),
                bias + functional.pad(projection.bias, padding),
            )
        x, folded_weight = _fold_encoder(batch.nodes, state.nodes, weight)
        edges, edge_weight = _fold_encoder(operator.entries, state.edges, self.edge_weight)
        return average_gated_messages(operator, x, folded_weight, bias, edges, edge_weight)


def _fold_encoder(rows: ops.BatchLayout, x: ops.Features, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return dense features and a weight with the product ``x @ weight``."""
    if isinstance(x, ops.Factored) and isinstance(x.x, Tensor):
        return x.x, ops.linear(rows.with_uniform_size(x.weight.shape[1]), x.weight, weight)
    return ops.dense(rows, x), weight


class GatedBlock(nn.Module):
    """Applies ``node_block`` to the nodes. The gates become the next edge state, with a norm and a residual."""

    def __init__(self, backbone: Backbone, node_block: nn.Module, edge_column_count: int, is_last: bool) -> None:
        """Only the first block encodes edge features. For the others, ``edge_column_count`` is 0."""
        super().__init__()
        assert backbone.width
        self.backbone, self.node_block, self.is_last = backbone, node_block, is_last
        self.encoder_weight = parameters.glorot(edge_column_count, backbone.width) if edge_column_count else None
        self.edge_norm = None if is_last else create_norm(backbone.norm, backbone.width)

    def forward(self, convolution: GatedConvolution, state: Any, batch: Batch) -> GatedState | Tensor:
        arcs = batch.operator(get_adjacency).entries
        if self.encoder_weight is not None:
            state = GatedState(state, ops.Factored(get_edge_features(batch.inputs).select(arcs), self.encoder_weight))
        block = self.node_block
        if isinstance(block, Block) and type(convolution) is GatedConvolution and self.backbone.residual == "linear":
            output, gates = convolution(state, batch, block.projection)
            hidden = apply_norm(block.norm, output, batch.nodes, batch, self.backbone.create_activation(batch))
            nodes = block.finish(state.nodes, hidden, batch.nodes, batch)
        else:
            output, gates = convolution(state, batch)
            nodes = block(lambda *_: output, state.nodes, batch)
        if self.is_last:
            return nodes
        edges = apply_norm(self.edge_norm, gates, arcs, batch, self.backbone.create_activation(batch))
        if self.backbone.residual != "none":
            edges = edges + ops.dense(arcs, state.edges)
        return GatedState(nodes, edges)


@component
class GatedGCN(Model):
    """GatedGCN as in Dwivedi et al. (2023), "Benchmarking Graph Neural Networks". It has only the shared settings.

    Every arc has a hidden state, which starts as a linear map of its features. It gets the same norm, activation and
    dropout as a node's, and an identity connection unless ``residual`` is ``none``.
    """

    supports_per_layer_graph: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return "gatedgcn"

    def count_edge_activations(self) -> int:
        return 10 * (self.width or 0)

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        assert self.width
        return GatedConvolution(in_width, out_width, self.width)

    def build(self, inputs: Inputs, num_outputs: int) -> Network:
        network = super().build(inputs, num_outputs)
        blocks, column_count = list(network.blocks), get_edge_features(inputs).values.shape[1]
        network.blocks = nn.ModuleList(
            GatedBlock(self, block, column_count if block is blocks[0] else 0, block is blocks[-1]) for block in blocks
        )
        return network
