"""Optimiser steps and copies of the best weights, with one launch for many tensors."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from lvngsl.ops import update
from lvngsl.ops.triton.launch import count_blocks, launch
from lvngsl.ops.update import BETA1, BETA2, EPSILON

_TENSORS_PER_LAUNCH = 12
"""The kernel is unrolled over the tensors, so a higher limit would only lengthen compilation."""
_BLOCK_SIZE = tl.constexpr(1024)
_BETA1, _BETA2, _EPSILON = map(tl.constexpr, (BETA1, BETA2, EPSILON))
_LOG_BETA1, _LOG_BETA2 = tl.constexpr(math.log(BETA1)), tl.constexpr(math.log(BETA2))


@update.adam.override("triton")
def _adam(
    groups: update.TensorGroups, gradients: Sequence[Tensor], settings: update.StepSettings, is_decoupled: bool = False
) -> None:
    _launch_on_groups(_append_gradients(groups, gradients), *settings, 0.0, RULE="adamw" if is_decoupled else "adam")


@update.sgd.override("triton")
def _sgd(
    groups: update.TensorGroups, gradients: Sequence[Tensor], settings: update.StepSettings, momentum: float
) -> None:
    _launch_on_groups(_append_gradients(groups, gradients), *settings, float(momentum), RULE="sgd")


@update.copy_selected.override("triton")
def _copy_selected(groups: update.TensorGroups, mask: Tensor) -> None:
    _launch_on_groups(map(tuple, groups.tensors), mask, None, None, None, 0.0, RULE="copy")


def _append_gradients(groups: update.TensorGroups, gradients: Sequence[Tensor]) -> list[tuple[Tensor, ...]]:
    return [(*group, gradient.contiguous()) for group, gradient in zip(groups.tensors, gradients, strict=True)]


def _launch_on_groups(groups: Iterable[tuple[Tensor, ...]], mask: Tensor, *arguments: Any, **options: Any) -> None:
    for launch_groups in itertools.batched(groups, _TENSORS_PER_LAUNCH):
        sizes = tuple(group[0].shape[1] for group in launch_groups)
        grid = sum(count_blocks(size, _BLOCK_SIZE.value) for size in sizes), len(mask)
        launch(_update_kernel, grid, tuple(itertools.chain(*launch_groups)), sizes, mask, *arguments, **options)


@triton.jit(do_not_specialize_on_alignment=["lrs"])
def _update_kernel(tensors, sizes, mask, steps, lrs, weight_decays, momentum, RULE: tl.constexpr):
    """``tensors`` holds the groups one after another, and the programs cover their blocks in that order."""
    block, replica = tl.program_id(0), tl.program_id(1).to(tl.int64)
    GROUP_SIZE: tl.constexpr = len(tensors) // len(sizes)
    if tl.load(mask + replica):
        for index in tl.static_range(len(sizes)):
            if (block >= 0) & (block * _BLOCK_SIZE < sizes[index]):
                offsets = block * _BLOCK_SIZE + tl.arange(0, _BLOCK_SIZE)
                elements, is_element = replica * sizes[index] + offsets, offsets < sizes[index]
                parameters = tensors[GROUP_SIZE * index] + elements
                states = tensors[GROUP_SIZE * index + 1] + elements
                parameter = tl.load(parameters, is_element)
                if RULE == "copy":
                    tl.store(states, parameter, is_element)
                else:
                    gradient = tl.load(tensors[GROUP_SIZE * index + GROUP_SIZE - 1] + elements, is_element)
                    state, lr = tl.load(states, is_element), tl.load(lrs + replica)
                    if RULE == "adamw":
                        parameter *= (1 - lr * tl.load(weight_decays + replica)).to(tl.float32)
                    else:
                        gradient += tl.load(weight_decays + replica).to(tl.float32) * parameter
                    if RULE == "sgd":
                        state = state * momentum + gradient
                        change = lr.to(tl.float32) * state
                    else:
                        exp_avg_sqs = tensors[GROUP_SIZE * index + 2] + elements
                        exp_avg_sq, step = tl.load(exp_avg_sqs, is_element), tl.load(steps + replica).to(tl.float64)
                        state += (1 - _BETA1) * (gradient - state)
                        exp_avg_sq += (1 - _BETA2) * (gradient * gradient - exp_avg_sq)
                        tl.store(exp_avg_sqs, exp_avg_sq, is_element)
                        step_size = lr.to(tl.float32) / (1 - tl.exp(step * _LOG_BETA1)).to(tl.float32)
                        correction = tl.rsqrt((1 - tl.exp(step * _LOG_BETA2)).to(tl.float32))
                        change = step_size * state / (tl.sqrt(exp_avg_sq) * correction + _EPSILON)
                    tl.store(states, state, is_element)
                    tl.store(parameters, parameter - change, is_element)
            block -= tl.cdiv(sizes[index], _BLOCK_SIZE)
