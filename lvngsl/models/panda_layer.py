"""PANDA's message passing between narrow and wide nodes."""

import itertools
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse
from torch import Tensor, nn

from lvngsl import ops
from lvngsl.models import parameters
from lvngsl.models.batch import Batch
from lvngsl.models.block import Block
from lvngsl.models.convolution import Affine, Convolution, evaluate_output
from lvngsl.models.inputs import Inputs
from lvngsl.models.matrices import build_gcn_matrix
from lvngsl.models.network import Network


class Hidden(NamedTuple):
    narrow: Tensor
    wide: Tensor


class EdgePartitions(NamedTuple):
    """The matrices that select each kind of node, and those of the four classes of arcs."""

    select_narrow: ops.Matrix
    select_wide: ops.Matrix
    among_narrow: ops.Matrix
    among_wide: ops.Matrix
    narrow_to_wide: ops.Matrix
    wide_to_narrow: ops.Matrix


class PandaConvolution(Convolution):
    def __init__(self, narrow: tuple[int, int], wide: tuple[int, int], is_compact: bool = False) -> None:
        """``narrow`` and ``wide`` are the input and output widths of each kind of node.

        Unless ``is_compact``, the narrow states also have a row of zeros for each wide node, which saves a gather.
        """
        super().__init__(*narrow)
        self.is_compact = is_compact
        low, high = narrow[1], wide[1]
        self.narrow_weight, self.wide_weight = parameters.glorot(*narrow), parameters.glorot(*wide)
        self.up_weight, self.up_bias = parameters.glorot(low, high), parameters.affine(low, high)[1]
        # The scores only select coordinates, so no gradient reaches these two.
        self.score_weight = parameters.glorot(low + high, high).requires_grad_(False)
        self.score_bias = parameters.affine(low + high, high)[1].requires_grad_(False)

    def forward(self, x: ops.Features | Hidden, batch: Batch) -> tuple[Affine, Affine]:
        """Return the outputs of the narrow and the wide nodes."""
        partitions, incoming_weight_sums = _get_partitions(batch.inputs, self.is_compact)
        _, select_wide, among_narrow, among_wide, narrow_to_wide, wide_to_narrow = map(batch.select, partitions)
        wide_nodes = select_wide.rows
        if isinstance(x, Hidden):
            low = ops.linear(among_narrow.rows, x.narrow, self.narrow_weight)
            high = ops.linear(wide_nodes, x.wide, self.wide_weight)
        else:
            low, high = ops.linear(batch.nodes, x, self.narrow_weight), ops.propagate(select_wide, x, self.wide_weight)

        target_weight, source_weight = self.score_weight.split([low.shape[2], high.shape[2]], dim=1)
        source_scores = ops.linear(wide_nodes, high.detach(), source_weight, self.score_bias)
        from_wide = ops.propagate_ranked(wide_to_narrow, high, low, target_weight, source_scores)
        # Messages to wide nodes are affine, so they are summed first, and the bias is scaled by the arcs' weights.
        biases = ops.RowwiseBias(ops.linear(wide_nodes, incoming_weight_sums.select(wide_nodes), self.up_bias))
        from_narrow = ops.linear(wide_nodes, ops.propagate(narrow_to_wide, low), self.up_weight, biases)
        return (
            Affine(low, None, ops.RowwiseBias(from_wide), among_narrow),
            Affine(high, None, ops.RowwiseBias(from_narrow), among_wide),
        )


class PandaBlock(nn.Module):
    """Applies one of ``blocks`` to each kind of node. The last block joins both kinds, and may have no ``blocks``."""

    def __init__(self, blocks: list[Block], is_last: bool) -> None:
        super().__init__()
        self.parts, self.is_last = nn.ModuleList(blocks), is_last

    def forward(self, convolution: PandaConvolution, x: Any, batch: Batch) -> Hidden | Affine:
        selections = list(map(batch.select, _get_partitions(batch.inputs, convolution.is_compact)[0][:2]))
        if convolution.is_compact and not isinstance(x, Hidden):
            x = ops.dense(batch.nodes, x)
            x = Hidden(*(ops.propagate(selection, x) for selection in selections))
        states = []
        for index, (output, selection) in enumerate(zip(convolution(x, batch), selections, strict=True)):
            if not self.parts:
                states.append(evaluate_output(selection.rows, output))
                continue
            block, state = cast(Block, self.parts[index]), x[index] if isinstance(x, Hidden) else x
            hidden = block.activate(state, output, selection.rows, batch, block.backbone.create_activation(batch))
            states.append(block.finish(state, hidden, selection.rows, batch))
        narrow, wide = states
        if not self.is_last:
            return Hidden(narrow, wide)
        if convolution.is_compact:
            narrow = ops.propagate(selections[0].transposed, narrow)
        return Affine(wide, None, ops.RowwiseBias(narrow), selections[1].transposed)


def widen_layers(network: Network, factor: float) -> None:
    """Replace the layers by PANDA's, in which the hidden states of wide nodes are ``factor`` times as wide."""
    model, layers = network.model, cast(list[Convolution], network.layers)
    narrow = [layers[0].in_width, *(layer.out_width for layer in layers)]
    wide = [narrow[0], *(int(width * factor) for width in narrow[1:-1]), narrow[-1]]
    # Residuals and norms would fill the rows of zeros, and batch statistics would count them.
    is_compact = (model.residual, model.norm, model.feed_forward) != ("none", "none", False)
    widths = list(zip(itertools.pairwise(narrow), itertools.pairwise(wide), strict=True))
    network.layers = nn.ModuleList(PandaConvolution(*pairs, is_compact) for pairs in widths)
    network.blocks = nn.ModuleList()
    for pairs in widths:
        is_last = pairs is widths[-1]
        blocks = [Block(model, *pair) for pair in pairs if model.has_head or not is_last]
        network.blocks.append(PandaBlock(blocks, is_last))


def _get_partitions(inputs: Inputs, is_compact: bool) -> tuple[EdgePartitions, ops.DenseFeatureStore]:
    """Also return each wide node's total weight of arcs from narrow nodes."""
    return inputs.get_or_compute((_partition_edges, is_compact), lambda: _partition_edges(inputs, is_compact))


def _partition_edges(inputs: Inputs, is_compact: bool) -> tuple[EdgePartitions, ops.DenseFeatureStore]:
    graphs = inputs.graphs
    assert graphs.node_kind is not None
    is_wide, identity = graphs.node_kind >= 0, sparse.eye_array(graphs.num_nodes, dtype=np.float32, format="csr")
    matrix = (build_gcn_matrix(graphs) + identity).astype(np.float32)  # a node's own term counts twice
    nodes = graphs.offsets
    select_wide, wide = identity[is_wide], np.append(0, is_wide.cumsum())[nodes]
    if is_compact:
        select_narrow, narrow = identity[~is_wide], nodes - wide
    else:
        select_narrow, narrow = sparse.diags_array((~is_wide).astype(np.float32), format="csr"), nodes
    to_narrow, to_wide = select_narrow @ matrix, select_wide @ matrix
    parts = [
        (select_narrow, narrow, nodes),
        (select_wide, wide, nodes),
        (to_narrow @ select_narrow.T, narrow, narrow),
        (to_wide @ select_wide.T, wide, wide),
        (to_wide @ select_narrow.T, wide, narrow),
        (to_narrow @ select_wide.T, narrow, wide),
    ]
    weight_sums = ops.DenseFeatureStore(inputs.backend, (to_wide @ (~is_wide).astype(np.float32))[:, None])
    return EdgePartitions(*(ops.Matrix.from_scipy(inputs.backend, *part) for part in parts)), weight_sums
