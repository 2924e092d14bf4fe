"""VN-GSL (Zhang et al., Mathematics 11(6):1397, 2023): each layer discovers, reweights and prunes edges.

The paper has no code and leaves steps open. Here, with Gumbel noise in training and none in evaluation:

1. A is the adjacency matrix with self-loops, not normalised. The paper's is binary; edge weights are kept.
2. Discovery: the entries of softmax((BCD + noise) / temperature), over whole rows, that exceed a threshold.
3. Z is A, plus the discovered entries, plus EFG on the entries of A.
4. S is softmax((Z + noise) / temperature) over each row's entries of Z. Pruning zeroes the small ones.
5. The output is S H W + b.
"""

from typing import Annotated, Any, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from lvngsl import ops
from lvngsl.component import component
from lvngsl.models import parameters
from lvngsl.models.backbone import Backbone
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Affine, Convolution
from lvngsl.models.inputs import Inputs
from lvngsl.models.matrices import add_self_loops
from lvngsl.models.network import Network
from lvngsl.models.node_model import NodeModel
from lvngsl.ops.support import add_discovered_edges, has_fixed_shape


class LowRankScores(nn.Module):
    """An n x n matrix as three factors, through ``rank`` virtual nodes. The last is stored transposed."""

    def __init__(self, num_nodes: int, rank: int) -> None:
        super().__init__()
        self.left, self.middle = parameters.glorot(num_nodes, rank), parameters.glorot(rank, rank)
        self.right = parameters.glorot(num_nodes, rank)

    def forward(self, nodes: ops.BatchLayout) -> tuple[Tensor, Tensor]:
        return ops.linear(nodes, self.left, self.middle), self.right


class VNGSLConvolution(Convolution):
    def __init__(self, in_width: int, out_width: int, settings: "VNGSL") -> None:
        super().__init__(in_width, out_width)
        self.settings, self.weight = settings, parameters.glorot(in_width, out_width)
        self.bias = parameters.zeros(out_width) if settings.bias else None

    def add_factors(self, num_nodes: int) -> None:
        self.discovery = LowRankScores(num_nodes, self.settings.rank) if self.settings.discover else None
        self.reweighting = LowRankScores(num_nodes, self.settings.rank) if self.settings.reweight else None

    def forward(self, x: ops.Features, batch: Batch) -> Affine:
        return Affine(x, self.weight, self.bias, self.compute_graph(batch))

    def compute_graph(self, batch: Batch) -> ops.Operator:
        support, scores = self._discover(batch)
        if self.reweighting is not None:
            scores = scores + ops.dot_scores(support, *self.reweighting(batch.nodes)) * (support.stored_values != 0)
        if batch.dropout_keys:
            scores = scores + ops.gumbel(support.entries, batch.dropout_keys)
        weights = ops.softmax(support, scores * (1 / self.settings.temperature))
        if self.settings.prune:
            weights = functional.threshold(weights, self.settings.prune_threshold, 0)
        return support.with_values(weights)

    def _discover(self, batch: Batch) -> tuple[ops.Operator, Tensor]:
        """Return the pattern of Z with A's values, and the values of A plus the discovered ones."""
        adjacency, settings = batch.operator(add_self_loops), self.settings
        if self.discovery is None:
            return adjacency, adjacency.stored_values
        site = batch.dropout_keys.allocate_site() if batch.dropout_keys else None
        left, right = self.discovery(batch.nodes)
        return add_discovered_edges(adjacency, left, right, settings.discover_threshold, settings.temperature, site)


class VNGSLNetwork(Network):
    model: "VNGSL"
    layers: Any

    def __init__(self, model: Backbone, inputs: Inputs, encoder: nn.Module, layers: list[Convolution]) -> None:
        super().__init__(model, inputs, encoder, layers)
        for layer in self.layers:
            layer.add_factors(int(inputs.graphs.offsets[1]))

    def is_capturable(self, inputs: Inputs) -> bool:
        is_on_device = has_fixed_shape(int(inputs.graphs.offsets[1]), self.model.discover_threshold)
        return super().is_capturable(inputs) and (is_on_device or not self.model.discover)

    def collect_diagnostics(self, batch: Batch) -> dict[str, Any]:
        """Count arcs, self-loops included, with noise as the paper does, and without noise (``eval_``)."""
        counts, initial = {}, int(batch.operator(add_self_loops).entries.counts[0])
        for number, layer in enumerate(self.layers, 1):
            counts[f"layer{number}.initial_edges"] = initial
            for prefix, variant in ("", batch), ("eval_", batch.with_dropout_keys(None)):
                graph = layer.compute_graph(variant)
                total, final = int(graph.entries.counts[0]), int(graph.values.count_nonzero())
                kinds = {"added": total - initial, "masked": total - final, "final": final}
                counts |= {f"layer{number}.{prefix}{kind}_edges": count for kind, count in kinds.items()}
        return counts

    def get_learned_graphs(self, batch: Batch) -> list[sparse.coo_array]:
        matrices = []
        for graph in (layer.compute_graph(batch) for layer in self.layers):
            rows, columns = (end.numpy(force=True) for end in graph.endpoints)
            matrices.append(sparse.coo_array((graph.values.numpy(force=True).ravel()[: len(rows)], (rows, columns))))
        return matrices


@component
class VNGSL(NodeModel):
    """VN-GSL (Zhang et al., Mathematics 11(6):1397, 2023): each layer discovers, reweights and prunes edges.

    Node pairs are scored by low-rank matrices, whose inner dimension is a set of virtual nodes. It works on node tasks
    only.

    Args:
        rank: The number of virtual nodes, which is the rank of the score matrices (p).
        temperature: The temperature of the Gumbel softmax in discovery and in the final weights (tau).
        discover: Whether each layer adds new edges.
        discover_threshold: The softmax probability above which a node pair is added (lambda1).
        reweight: Whether learned scores are added to the existing edges.
        prune: Whether edges with a small final weight are removed.
        prune_threshold: Final weights up to this value are set to 0 (lambda2).
        bias: Whether each layer has a bias, which the paper's equation lacks.
    """

    rank: Annotated[PositiveInt, Field(le=1024)] = 7
    temperature: PositiveFloat = 1.0
    discover: bool = True
    discover_threshold: Annotated[float, Field(gt=0, le=1)] = 0.98
    reweight: bool = True
    prune: bool = True
    prune_threshold: Annotated[float, Field(ge=0, lt=1)] = 0.01
    bias: bool = True

    learns_graph: ClassVar[bool] = True
    network_type: ClassVar[type[Network]] = VNGSLNetwork

    def count_edge_activations(self) -> int:
        return 15

    def create_convolution(self, in_width: int, out_width: int) -> Convolution:
        return VNGSLConvolution(in_width, out_width, self)
