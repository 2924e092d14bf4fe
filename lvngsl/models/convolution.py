"""The interface of a convolution: the message-passing formula of one layer, and nothing else."""

import functools
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from lvngsl import ops


class Affine(NamedTuple):
    """``operator @ x @ weight + bias``, left unevaluated so that one kernel can also apply what follows it."""

    x: ops.Features
    weight: Tensor | None = None
    bias: Tensor | ops.RowwiseBias | ops.RootTerm | None = None
    operator: ops.Operator | ops.LowRank | None = None


type Output = Tensor | Affine | list[Output]
"""What a convolution returns. A list stands for the sum of its terms."""


class Convolution(nn.Module):
    """``forward(x, batch)`` maps features ``[replicas, nodes, in_width]`` to an ``Output`` of ``out_width`` columns."""

    is_deterministic: ClassVar[bool] = False
    """Whether ``forward`` gives the same result in training and in evaluation."""
    reads_edge_features: ClassVar[bool] = False

    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__()
        self.in_width, self.out_width = in_width, out_width


def evaluate_output(rows: ops.BatchLayout, output: Output, activation: ops.Activation = ops.IDENTITY) -> Tensor:
    """Return ``activation(output)``, in one kernel where the output is an ``Affine``."""
    if isinstance(output, list):
        output = functools.reduce(torch.add, (evaluate_output(rows, term) for term in output))
    if isinstance(output, Tensor):
        return output if activation is ops.IDENTITY else ops.activate(rows, output, None, activation)
    x, weight, bias, operator = output
    if operator is not None:
        return ops.propagate(operator, x, weight, bias, activation)
    if isinstance(bias, ops.RootTerm):
        raise TypeError("An Affine whose bias is a RootTerm needs an operator.")
    if weight is not None:
        return ops.linear(rows, x, weight, bias, activation)
    return ops.activate(rows, ops.dense(rows, x), bias, activation)
