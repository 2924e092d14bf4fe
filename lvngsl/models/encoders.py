"""Encoders, which turn a batch's node features into the input of the first block."""

from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from lvngsl import ops
from lvngsl.models import parameters
from lvngsl.models.batch import Batch
from lvngsl.models.inputs import FeatureBuilder, Inputs


class RawFeatures(nn.Module):
    def forward(self, batch: Batch) -> ops.Features:
        return batch.features()


def append_ones(inputs: Inputs) -> sparse.sparray:
    return sparse.hstack([inputs.features, sparse.csr_array(np.ones((inputs.graphs.num_nodes, 1), np.float32))])


class InputLayer(nn.Module):
    """A linear map of the columns that ``build_features`` returns. The bias is the weight of a column of ones."""

    def __init__(self, build_features: FeatureBuilder, weight: Tensor) -> None:
        super().__init__()
        self.build_features, self.weight = build_features, nn.Parameter(weight.detach())

    @classmethod
    def from_sizes(cls, feature_count: int, width: int) -> Self:
        return cls(append_ones, torch.cat(parameters.affine(feature_count, width), dim=1))

    def forward(self, batch: Batch) -> ops.Features:
        x, (_, column_count, width) = batch.features(self.build_features), self.weight.shape
        # Folding this weight into the next one is cheaper if it has fewer rows than the batch. The condition must
        # not depend on the graphs or replicas in the batch, or rounding would.
        if column_count < (batch.nodes.size if batch.inputs.task == "node" else 4 * width):
            return ops.Factored(x, self.weight)
        return ops.linear(batch.nodes, x, self.weight)
