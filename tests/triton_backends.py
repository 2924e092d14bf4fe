"""The Triton backend on a GPU or under the interpreter, and a fake of CUDA graphs that runs on the CPU."""

import dataclasses
from unittest import mock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

pytest.importorskip("triton", reason="torch includes Triton on Linux only")

from triton.runtime.interpreter import interpreter_builder
from triton.runtime.jit import KernelInterface

from lvngsl.ops import Backend
from lvngsl.ops.triton import TritonBackend

# The interpreter spends a quarter of its time on overflow conditions that only its debug mode asserts.
interpreter_builder.options = dataclasses.replace(interpreter_builder.options, sanitize_overflow=False)

TRITON = TritonBackend(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
_ALLOCATIONS = {"empty", "empty_like", "new_empty", "empty_strided", "_unsafe_view"}
_HOST_TRANSFERS = {"_local_scalar_dense", "lift_fresh", "nonzero", "masked_select"}


class Recording(TorchDispatchMode):
    """Records operators and kernel launches with the tensors and the Python values that they were given."""

    def __init__(self, function):
        super().__init__()
        self.launches = []
        with (
            mock.patch.object(KernelInterface, "__getitem__", self._wrap_launcher(KernelInterface.__getitem__)),
            mock.patch.object(Backend, "tensor", side_effect=AssertionError("A captured function uploads an array.")),
            mock.patch.object(torch.Tensor, "numpy", side_effect=AssertionError("A captured function reads a tensor.")),
            mock.patch.object(
                torch.Tensor, "tolist", side_effect=AssertionError("A captured function reads a tensor.")
            ),
            self,
        ):
            function()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.overloadpacket.__name__, kwargs or {}
        assert name not in _HOST_TRANSFERS, f"A captured function calls {name}."
        outputs = function(*args, **kwargs)

        def rerun_operator():
            for old, new in zip(tree_leaves(outputs), tree_leaves(function(*args, **kwargs)), strict=True):
                if isinstance(old, torch.Tensor):
                    old.data.copy_(new)

        if not function.is_view and name not in _ALLOCATIONS and torch.Tag.inplace_view not in function.tags:
            self.launches.append(rerun_operator)
        return outputs

    def _wrap_launcher(self, get_launcher):
        def record_launch(kernel, grid, *arguments, **options):
            self.launches.append(lambda: get_launcher(kernel, grid)(*arguments, **options))
            with _disable_current_modes():
                self.launches[-1]()

        return lambda kernel, grid: lambda *arguments, **options: record_launch(kernel, grid, *arguments, **options)

    @torch.no_grad()
    def replay(self):
        for launch in self.launches:
            launch()


class RecordingCache:
    """Mimics ``CudaGraphCache``: the first call is eager, the second is recorded, and later ones are replayed."""

    def __init__(self):
        self.recordings, self.replayed_keys = {}, set()

    def run(self, key, function):
        if key not in self.recordings:
            self.recordings[key] = function()
        elif self.recordings[key] is None:
            self.recordings[key] = Recording(function)
        else:
            self.recordings[key].replay()
            self.replayed_keys.add(key)


class RecordingBackend(TritonBackend):
    def create_graph_cache(self):
        return RecordingCache()
