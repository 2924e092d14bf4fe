"""Cross-entropy, its gradient and the number of correct predictions, in one kernel."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from lvngsl.ops.backend import Backend
from lvngsl.ops.loss import cross_entropy
from lvngsl.ops.triton.launch import launch, round_block


@cross_entropy.override("triton")
def _cross_entropy(
    backend: Backend, logits: Tensor, targets: Tensor, class_weights: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    weights = None if class_weights is None else class_weights.detach().contiguous()
    return _CrossEntropy.apply(logits.contiguous(), targets.contiguous(), weights)


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor, class_weights: Tensor | None) -> tuple[Tensor, Tensor]:
        replica_count, size, width = logits.shape
        ctx.gradient = torch.empty_like(logits)
        losses, correct_counts = logits.new_empty(replica_count), targets.new_empty(replica_count)
        block_classes = round_block(width, minimum=2)
        launch(
            _cross_entropy_kernel, (replica_count,),
            *(logits, targets, class_weights, ctx.gradient, losses, correct_counts, size),
            WIDTH=width, BLOCK_ROWS=round_block(4096 // block_classes, maximum=512), BLOCK_CLASSES=block_classes,
            num_warps=16,
        )  # fmt: skip
        ctx.set_materialize_grads(False)
        return losses, correct_counts

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, _: None) -> tuple[Tensor, None, None]:
        return ctx.gradient * grad.view(-1, 1, 1), None, None


@triton.jit
def _load_target_weights(class_weights, replica, target, CLASS_COUNT: tl.constexpr):
    """Return 0 for a target of -1. Without ``class_weights`` the result is an integer, whose sum is exact."""
    if class_weights is None:
        weights = (target >= 0).to(tl.int32)
    else:
        weights = tl.load(class_weights + replica * CLASS_COUNT + target, (target >= 0) & (target < CLASS_COUNT), 0.0)
    return weights


@triton.jit(do_not_specialize=["size"], do_not_specialize_on_alignment=["targets"])
def _cross_entropy_kernel(
    logits, targets, class_weights, gradient, losses, correct_counts, size,
    WIDTH: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_CLASSES: tl.constexpr,
):  # fmt: skip
    """One program per replica. A single logit is that of class 1, against 0 for class 0."""
    replica, classes = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK_CLASSES)[None, :]
    columns = classes - 1 if WIDTH == 1 else classes
    CLASS_COUNT: tl.constexpr = 2 if WIDTH == 1 else WIDTH
    weight_sums = tl.zeros((BLOCK_ROWS, 1), tl.int32 if class_weights is None else tl.float32)
    for start in range(0, size, BLOCK_ROWS):
        rows = start + tl.arange(0, BLOCK_ROWS)[:, None]
        target = tl.load(targets + replica * size + rows, rows < size, -1).to(tl.int32)
        weight_sums += _load_target_weights(class_weights, replica, target, CLASS_COUNT)
    total_weight = tl.sum(weight_sums)
    total_weight = tl.where(total_weight == 0, 1, total_weight)

    loss_sums, correct = tl.zeros((BLOCK_ROWS, 1), tl.float32), tl.zeros((BLOCK_ROWS, 1), tl.int32)
    for start in range(0, size, BLOCK_ROWS):
        rows = start + tl.arange(0, BLOCK_ROWS)[:, None]
        target = tl.load(targets + replica * size + rows, rows < size, -1).to(tl.int32)
        elements, is_column = (replica * size + rows) * WIDTH + columns, (columns >= 0) & (columns < WIDTH)
        scores = tl.where(columns < WIDTH, tl.load(logits + elements, (target >= 0) & is_column, 0.0), -float("inf"))
        scores -= tl.max(scores, 1, keep_dims=True)
        weights, is_target = tl.exp(scores), classes == target
        total = tl.sum(weights, 1, keep_dims=True)
        loss = tl.log(total) - tl.sum(tl.where(is_target, scores, 0.0), 1, keep_dims=True)
        errors = weights / total - is_target.to(tl.float32)
        if class_weights is not None:
            target_weights = _load_target_weights(class_weights, replica, target, CLASS_COUNT)
            loss, errors = loss * target_weights, errors * target_weights
        loss = tl.where(target < CLASS_COUNT, loss, float("nan"))  # the network has too few logits
        loss_sums += tl.where(target >= 0, loss, 0.0)
        predicted = tl.min(tl.where(scores == 0, classes, BLOCK_CLASSES), 1, keep_dims=True)
        correct += (predicted == target).to(tl.int32)
        grad_logits = tl.where(target >= 0, errors / total_weight, 0.0)
        tl.store(gradient + elements, grad_logits, (rows < size) & is_column)
    tl.store(losses + replica, tl.sum(loss_sums) / total_weight)
    tl.store(correct_counts + replica, tl.sum(correct))
