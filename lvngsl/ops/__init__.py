"""The primitives that every model is written in.

Tensors are ``[replicas, rows, width]``, and parameters have the same leading axis, so code for one split trains many.
The modules in this directory define each primitive in portable torch. ``numba/`` (CPU) and ``triton/`` (GPU) override
them for speed. Two modules serve one method each: ``panda`` (PANDA) and ``support`` (VN-GSL).
"""

import copyreg
import importlib

import torch

from lvngsl.ops.activation import IDENTITY, Activation, DropoutKeys
from lvngsl.ops.affine import (
    Factored,
    Features,
    LowRank,
    RootTerm,
    RowwiseBias,
    activate,
    dense,
    dropout,
    linear,
    propagate,
    propagate_residual,
)
from lvngsl.ops.backend import Backend
from lvngsl.ops.endpoints import gather_columns, gather_rows
from lvngsl.ops.entries import additive_scores, dot_scores, gumbel, softmax
from lvngsl.ops.gradients import read_only_parameter_gradients
from lvngsl.ops.layout import BatchLayout, DenseFeatureStore, Matrix, Operator, get_row_counts
from lvngsl.ops.loss import cross_entropy, probabilities
from lvngsl.ops.normalization import moments
from lvngsl.ops.numba import NumbaBackend
from lvngsl.ops.panda import propagate_ranked
from lvngsl.ops.pooling import propagate_max

__all__ = [
    "IDENTITY",
    "Activation",
    "Backend",
    "BatchLayout",
    "DenseFeatureStore",
    "DropoutKeys",
    "Factored",
    "Features",
    "LowRank",
    "Matrix",
    "NumbaBackend",
    "Operator",
    "RootTerm",
    "RowwiseBias",
    "activate",
    "additive_scores",
    "cross_entropy",
    "dense",
    "dot_scores",
    "dropout",
    "gather_columns",
    "gather_rows",
    "get_row_counts",
    "gumbel",
    "linear",
    "moments",
    "probabilities",
    "propagate",
    "propagate_max",
    "propagate_ranked",
    "propagate_residual",
    "read_only_parameter_gradients",
    "softmax",
]

# If a user's function names both ``torch`` and ``ops``, cloudpickle sends ``torch.ops`` to the workers with it.
copyreg.pickle(type(torch.ops), lambda _: (importlib.import_module, ("torch.ops",)))  # type: ignore[arg-type, return-value]
