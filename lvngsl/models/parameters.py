"""Initial values for one split, ``[1, rows, columns]``. The trainer stacks splits along the first axis."""

import math

import torch
from torch import Tensor
from torch.nn import Parameter


def uniform(rows: int, columns: int, bound: float) -> Tensor:
    return torch.empty(1, rows, columns, dtype=torch.float32).uniform_(-bound, bound)


def glorot(rows: int, columns: int) -> Parameter:
    return Parameter(uniform(rows, columns, math.sqrt(6 / (rows + columns))))


def zeros(columns: int) -> Parameter:
    return Parameter(torch.zeros(1, 1, columns, dtype=torch.float32))


def affine(rows: int, columns: int) -> tuple[Parameter, Parameter]:
    """A weight and a bias, drawn as ``torch.nn.Linear`` draws them."""
    return Parameter(uniform(rows, columns, rows**-0.5)), Parameter(uniform(1, columns, rows**-0.5))
