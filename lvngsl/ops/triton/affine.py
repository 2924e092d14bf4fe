"""``activation(operator @ x @ weight + bias)`` as one or two kernels, the last of which applies the epilogue."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lvngsl.ops.activation import IDENTITY, Activation, apply_gelu
from lvngsl.ops.affine import compute_affine
from lvngsl.ops.layout import BatchLayout, Operator
from lvngsl.ops.triton import matmul
from lvngsl.ops.triton.activation import NO_EPILOGUE, Epilogue, activate, backpropagate_epilogue
from lvngsl.ops.triton.entries import compute_entry_products, multiply_operator


@compute_affine.override("triton")
def _compute_affine(
    rows: BatchLayout, x: Tensor, weight: Tensor | None, operator: Operator | None, bias: Tensor | None,
    is_per_row: bool, activation: Activation,
) -> Tensor:  # fmt: skip
    epilogue = Epilogue(bias, is_per_row, activation)
    if operator is None:
        return _Linear.apply(x, weight, *epilogue, rows)
    if weight is None:
        return _Aggregate.apply(x, operator.values, *epilogue, operator)
    if weight.shape[2] < weight.shape[1]:
        return _Aggregate.apply(_Linear.apply(x, weight, *NO_EPILOGUE, operator.columns), None, *epilogue, operator)
    # In this order the backward pass of the epilogue is part of the product's kernel.
    return _Linear.apply(_Aggregate.apply(x, None, *NO_EPILOGUE, operator), weight, *epilogue, rows)


@apply_gelu.override("triton")
def _apply_gelu(rows: BatchLayout, x: Tensor, activation: Activation) -> Tensor:
    return _Gelu.apply(x.contiguous(), activation, rows)


class _Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, activation: Activation, rows: BatchLayout) -> Tensor:
        ctx.activation, ctx.rows = activation, rows
        ctx.save_for_backward(x)
        return activate(rows, x, Epilogue(activation=activation))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        grad_x, _ = backpropagate_epilogue(ctx.rows, grad.contiguous(), ctx.saved_tensors[0], ctx.activation, False)
        return grad_x, None, None


class _Linear(torch.autograd.Function):
    """Without a weight it applies only the epilogue."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Any, bias: Any, is_per_row: bool, activation: Activation, rows: BatchLayout
    ) -> Tensor:
        x, weight, bias = _make_contiguous(x, weight, bias)
        epilogue = Epilogue(bias, is_per_row, activation)
        out = activate(rows, x, epilogue) if weight is None else matmul.multiply(rows, x, weight, epilogue)
        ctx.call = is_per_row, activation, rows
        ctx.save_for_backward(None if weight is None else x, weight, _select_saved_output(out, activation))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (is_per_row, activation, rows), (x, weight, out), grad = ctx.call, ctx.saved_tensors, grad.contiguous()
        needs_x, _, needs_bias = ctx.needs_input_grad[:3]
        sums_rows = needs_bias and not is_per_row
        if weight is None:
            grad, grad_bias = backpropagate_epilogue(rows, grad, out, activation, sums_rows)
            return grad, None, grad if is_per_row else grad_bias, None, None, None
        is_wide = weight.shape[2] > matmul.MAX_FUSED_WIDTH
        if is_wide or is_per_row:
            grad, out, activation = backpropagate_epilogue(rows, grad, out, activation, False)[0], None, IDENTITY
        grad_x, grad_weight, grad_bias = matmul.backpropagate_product(
            rows, x, weight, grad, out, activation, needs_x and not is_wide, sums_rows
        )
        if needs_x and is_wide:
            grad_x = matmul.multiply(rows, grad, weight, NO_EPILOGUE, is_transposed=True)
        return grad_x, grad_weight, grad if is_per_row else grad_bias, None, None, None


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, values: Any, bias: Any, is_per_row: bool, activation: Activation, operator: Operator
    ) -> Tensor:
        x, values, bias = _make_contiguous(x, values, bias)
        out = multiply_operator(operator, x, values, epilogue=Epilogue(bias, is_per_row, activation))
        ctx.call = is_per_row, activation, operator
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, values, _select_saved_output(out, activation))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (is_per_row, activation, operator), (x, values, out) = ctx.call, ctx.saved_tensors
        needs_x, needs_values, needs_bias = ctx.needs_input_grad[:3]
        sums_rows = needs_bias and not is_per_row
        grad, grad_bias = backpropagate_epilogue(operator.rows, grad.contiguous(), out, activation, sums_rows)
        grad_x = multiply_operator(operator, grad, values, is_transposed=True) if needs_x else None
        grad_values = compute_entry_products(operator, grad, x, values.shape[2]) if needs_values else None
        return grad_x, grad_values, grad if is_per_row else grad_bias, None, None, None


def _make_contiguous(*tensors: Tensor | None) -> list[Any]:
    return [None if tensor is None else tensor.contiguous() for tensor in tensors]


def _select_saved_output(out: Tensor, activation: Activation) -> Tensor | None:
    return None if activation.nonlinearity == "none" else out
