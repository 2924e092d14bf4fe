"""``activation(operator @ x @ weight + bias)``, where every factor and term except ``x`` is optional."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lvngsl.ops.activation import IDENTITY, Activation, fuse_activation
from lvngsl.ops.backend import Primitive
from lvngsl.ops.layout import BatchLayout, Operator
from lvngsl.ops.tensors import check_shape, get_tensor_metadata


class Factored(NamedTuple):
    """``x @ weight``, left unmultiplied so that the next weight can be folded into this one."""

    x: Tensor | Operator
    weight: Tensor


Features = Tensor | Operator | Factored
"""The input of a layer. An ``Operator`` represents sparse features."""


class RowwiseBias(NamedTuple):
    """A bias with the shape of the output. Kernels add it without an extra pass."""

    term: Tensor


class RootTerm(NamedTuple):
    """The bias ``x @ weight + bias``, where ``x`` is the input of the aggregation. One kernel can compute both."""

    weight: Tensor
    bias: Tensor


Bias = Tensor | RowwiseBias | None


class LowRank(NamedTuple):
    """The operator ``spread @ gather + diagonal``: a complete graph at the cost of a star."""

    spread: Operator
    gather: Operator
    diagonal: Operator


def linear(
    rows: BatchLayout, x: Features, weight: Tensor, bias: Bias = None, activation: Activation = IDENTITY
) -> Tensor:
    """``weight`` is ``[replicas, in, out]`` and ``bias`` is ``[replicas, 1, out]``."""
    x, weight = _fold_weights(rows, x, weight)
    if isinstance(x, Operator):
        return _dispatch_affine(x.rows, weight, None, x, bias, activation)
    return _dispatch_affine(rows, x, weight, None, bias, activation)


def propagate(
    operator: Operator | LowRank, x: Features, weight: Tensor | None = None, bias: Bias | RootTerm = None,
    activation: Activation = IDENTITY,
) -> Tensor:  # fmt: skip
    """Aggregate ``x`` over the operator's entries, on the narrower side of ``weight``."""
    if isinstance(bias, RootTerm):
        return _dispatch_root_term(operator, x, weight, bias, activation)
    if isinstance(operator, LowRank):
        rows = operator.diagonal.rows
        x = dense(rows, x) if weight is None else linear(rows, x, weight)
        diagonal_term = propagate(operator.diagonal, x, None, bias)
        return propagate(operator.spread, propagate(operator.gather, x), None, RowwiseBias(diagonal_term), activation)
    if weight is None:
        return _dispatch_affine(operator.rows, dense(operator.columns, x), None, operator, bias, activation)
    x, weight = _fold_weights(operator.columns, x, weight)
    if isinstance(x, Operator) or operator.values is not None:
        return propagate(operator, linear(operator.columns, x, weight), None, bias, activation)
    if weight.shape[1] < weight.shape[2]:
        return linear(operator.rows, _aggregate(operator, x), weight, bias, activation)
    return _dispatch_affine(operator.rows, x, weight, operator, bias, activation)


def activate(rows: BatchLayout, x: Tensor, bias: Bias = None, activation: Activation = IDENTITY) -> Tensor:
    return _dispatch_affine(rows, x, None, None, bias, activation)


def dropout(rows: BatchLayout, x: Features, activation: Activation) -> Features:
    """Apply dropout to ``x``. For sparse features, it applies to the stored entries."""
    if activation.site is None:
        return x
    if isinstance(x, Operator):
        return x.with_values(activate(x.entries, x.stored_values, None, activation))
    return activate(rows, dense(rows, x), None, activation)


def dense(rows: BatchLayout, x: Features) -> Tensor:
    if isinstance(x, Operator):
        identity = torch.eye(x.columns.size, device=rows.backend.device)
        x = Factored(x, identity.expand(len(rows.ids), -1, -1))
    return linear(rows, *x) if isinstance(x, Factored) else x


def _fold_weights(rows: BatchLayout, x: Features, weight: Tensor) -> tuple[Tensor | Operator, Tensor]:
    if isinstance(x, Factored):
        return x.x, linear(rows.with_uniform_size(x.weight.shape[1]), x.weight, weight)
    return x, weight


def _dispatch_root_term(
    operator: Operator | LowRank, x: Features, weight: Tensor | None, root: RootTerm, activation: Activation
) -> Tensor:
    rows = operator.diagonal.rows if isinstance(operator, LowRank) else operator.rows
    if isinstance(operator, Operator) and operator.is_plain_square and weight is not None:
        features = x.x if isinstance(x, Factored) else x
        if isinstance(features, Tensor) and 2 * features.shape[2] <= weight.shape[2]:
            # One product of the concatenated inputs writes the wide output only once.
            weights = [_fold_weights(rows, x, factor)[1] for factor in (weight, root.weight)]
            inputs = torch.cat([_aggregate(operator, features), features], dim=2)
            return linear(rows, inputs, torch.cat(weights, dim=1), root.bias, activation)
        if isinstance(x, Tensor):
            return fuse_activation(rows, partial(propagate_with_root, operator, x, weight, *root), activation)
    return propagate(operator, x, weight, RowwiseBias(linear(rows, x, *root)), activation)


def _aggregate(operator: Operator, x: Tensor) -> Tensor:
    store = get_tensor_metadata(x, "feature_store")  # input features are aggregated once per dataset
    return propagate(operator, x) if store is None else store.get_aggregated(operator.matrix).select(operator.rows)


@Primitive
def propagate_with_root(
    operator: Operator, x: Tensor, weight: Tensor, root_weight: Tensor, bias: Tensor, activation: Activation
) -> Tensor:
    """Return ``activation(operator @ x @ weight + x @ root_weight + bias)``."""
    return propagate(operator, x, weight, RowwiseBias(linear(operator.rows, x, root_weight, bias)), activation)


@Primitive
def propagate_residual(operator: Operator, x: Tensor, weight: Tensor, bias: Tensor, activation: Activation) -> Tensor:
    """Return ``x + activation(operator @ x @ weight + bias)``."""
    return propagate(operator, x, weight, bias, activation) + x


def _check_layer(operator: Operator, x: Tensor, weight: Tensor, bias: Tensor) -> None:
    if not operator.is_plain_square:
        raise TypeError("Expected operator.values to be None, and operator.rows to be the same nodes as its columns.")
    check_shape(x, len(operator.rows.ids), operator.rows.size)
    check_shape(weight, len(x), x.shape[2])
    check_shape(bias, len(x), 1, weight.shape[2])


@propagate_with_root.register_check
def _check_root_term(
    operator: Operator, x: Tensor, weight: Tensor, root_weight: Tensor, bias: Tensor, activation: Activation
) -> None:
    _check_layer(operator, x, weight, bias)
    check_shape(root_weight, *weight.shape)


@propagate_residual.register_check
def _check_residual(operator: Operator, x: Tensor, weight: Tensor, bias: Tensor, activation: Activation) -> None:
    _check_layer(operator, x, weight, bias)
    check_shape(weight, len(x), x.shape[2], x.shape[2])


def _dispatch_affine(
    rows: BatchLayout, x: Tensor, weight: Tensor | None, operator: Operator | None, bias: Bias, activation: Activation
) -> Tensor:
    is_per_row, term = isinstance(bias, RowwiseBias), bias.term if isinstance(bias, RowwiseBias) else bias
    if rows.backend.kernels:  # kernels do not check bounds
        check_shape(x, len(rows.ids), (rows if operator is None else operator.columns).size)
        if weight is not None:
            check_shape(weight, len(x), x.shape[2])
        if term is not None:
            check_shape(term, len(x), rows.size if is_per_row else 1, (x if weight is None else weight).shape[2])
        if operator is not None and operator.values is not None:
            check_shape(operator.values, len(x), operator.entries.size)
    return fuse_activation(rows, partial(compute_affine, rows, x, weight, operator, term, is_per_row), activation)


@Primitive
def compute_affine(
    rows: BatchLayout, x: Tensor, weight: Tensor | None, operator: Operator | None,
    bias: Tensor | None, is_per_row: bool, activation: Activation,
) -> Tensor:  # fmt: skip
    """``rows`` is the layout of the output."""
    if weight is not None:
        x = torch.bmm(x, weight)
    if operator is not None:
        x = _multiply_operator(operator, x.flatten(0, 1)).unflatten(0, (len(rows.ids), rows.size))
    return activation.apply_portable(x if bias is None else x + bias)


def _multiply_operator(operator: Operator, x: Tensor) -> Tensor:
    # cuSPARSE's product is not deterministic, and torch's deterministic mode does not cover it.
    if operator.values is None and not (x.is_cuda and torch.are_deterministic_algorithms_enabled()):
        return _SparseProduct.apply(x, operator)
    row, column = operator.endpoints
    values = operator.entries.unpad(operator.stored_values if operator.values is None else operator.values)
    messages = x.index_select(0, column).unflatten(1, (values.shape[1], -1)) * values[:, :, None]
    out = x.new_zeros(len(operator.rows.ids) * operator.rows.size, x.shape[1])
    return out.index_add(0, row, messages.flatten(1))


def multiply_csr(operator: Operator, x: Tensor) -> Tensor:
    return operator.csr @ x


class _SparseProduct(torch.autograd.Function):
    """Caches the transposed matrix, which torch's backward pass would recompute at every layer."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, operator: Operator) -> Tensor:
        ctx.operator = operator
        return multiply_csr(operator, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return multiply_csr(ctx.operator.transposed, grad), None
