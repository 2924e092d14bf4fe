"""Compiles Triton kernels without a GPU. It needs a separate process, in which the interpreter is off.

python -m tests.triton_compilation 80 90
"""

import sys
from unittest import mock

import numpy as np
import torch
import triton
from scipy import sparse
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import KernelInterface

from lvngsl import ops
from lvngsl.ops import normalization, update
from lvngsl.ops.support import add_discovered_edges
from lvngsl.ops.triton import TritonBackend


class StubDriver:
    """Triton caches compiled kernels by device, so each architecture is reported as a device."""

    def __init__(self, architecture):
        self.architecture = architecture

    def get_current_device(self):
        return self.architecture

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", self.architecture, 32)


def compile_launches(architecture, function):
    """Call ``function``, and return the compiled form of each kernel that it would launch."""
    compiled = []

    def get_launcher(kernel, grid):
        return lambda *arguments, **options: compiled.append(kernel.warmup(*arguments, grid=grid, **options))

    triton.runtime.driver.set_active(StubDriver(architecture))
    with mock.patch.object(KernelInterface, "__getitem__", get_launcher):
        function()
    return compiled


def launch_every_kernel():
    backend, offsets = TritonBackend(torch.device("meta")), np.array([0, 50])
    rows = ops.BatchLayout(backend, np.zeros((2, 1), np.int64), offsets)
    operator = ops.Operator(ops.Matrix.from_scipy(backend, sparse.eye_array(50), offsets, offsets), rows, rows)
    steps, rates = backend.tensor(np.zeros(2, np.int64)), backend.tensor(np.zeros(2))
    x, weight, bias = (torch.empty(2, height, 6, device="meta", requires_grad=True) for height in (50, 6, 1))
    keys = ops.DropoutKeys(steps, steps)

    support, scores = add_discovered_edges(operator, x, x, 0.9, 1.0, keys.allocate_site())
    scores = scores + ops.dot_scores(support, x, x) + ops.gumbel(support.entries, keys)
    hidden = ops.propagate(support.with_values(scores), x, None, bias, ops.Activation.from_keys("elu", 0.5, keys))
    hidden = ops.linear(rows, hidden, weight, bias, ops.Activation.from_keys("relu", 0.5, keys))
    running = bias.detach().clone(), bias.detach().clone()
    coefficients = normalization.compute_coefficients(rows, *normalization.moments(rows, hidden), bias, bias, running)
    hidden = normalization.unit_relu(rows, ops.activate(rows, hidden, bias), *coefficients)
    hidden = normalization.scale_shift(rows, hidden, bias, bias, ops.Activation.from_keys("relu", 0.5, keys))
    hidden = normalization.layer_norm(rows, hidden, bias, bias, 1e-5, ops.Activation.from_keys("gelu", 0.5, keys))
    hidden, targets = ops.propagate_max(operator, hidden), backend.tensor(np.zeros((2, 50), np.int64))
    losses = sum(ops.cross_entropy(backend, hidden, targets, weights)[0] for weights in (None, bias[:, 0]))
    gradients = torch.autograd.grad(losses.sum(), [x, weight])
    groups = update.TensorGroups(backend, 2, [[tensor.detach()] * 3 for tensor in (x, weight)])
    gradients = update.clip_gradients(groups, gradients, 1.0)
    for is_decoupled in False, True:
        update.adam(groups, gradients, update.StepSettings(steps > 0, steps, rates, rates), is_decoupled)


if __name__ == "__main__":
    for architecture in map(int, sys.argv[1:]):
        for kernel in compile_launches(architecture, launch_every_kernel):
            assert kernel.asm["cubin"] and f".target sm_{architecture}" in kernel.asm["ptx"]
            assert "atom." not in kernel.asm["ptx"] and "\tred." not in kernel.asm["ptx"], f"{kernel.name} is atomic"
            print(architecture, kernel.src.fn.module.rpartition(".")[2], kernel.name)
