"""Where and how an experiment runs. None of this changes a result beyond rounding."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import field
from pathlib import Path
from typing import Annotated, Literal

import joblib
import torch
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt

from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.experiment.devices import diagnose_missing_gpu, diagnose_missing_triton
from lvngsl.ops import Backend, NumbaBackend
from lvngsl.parallel.progress import print_message
from lvngsl.parallel.workers import Workers
from lvngsl.store.cache import Cache

_Directory = Annotated[Path, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
"""YAML parses a name such as 2024 as an integer."""


@functools.cache
def _warn_once(message: str) -> None:
    print_message(f"warning: {message}", sys.stderr)


@component
class Runtime:
    """The settings of where and how an experiment runs. None of them changes a result beyond rounding.

    Args:
        device: The device that trains: ``cpu``, ``cuda`` or ``cuda:N``. ``auto`` is ``cuda`` if a GPU is available.
        workers: The maximum number of CPU cores to use. ``auto`` uses all that are available to the process.
        stack_size: The maximum number of splits that one process trains at once. ``auto`` fits it to the memory.
        kernels: With ``True``, the CPU runs Numba kernels and a GPU runs plain torch operators. ``triton`` also uses
            Triton kernels and CUDA graphs on a GPU. ``False`` uses plain torch operators everywhere.
        data_dir: The PyG root directory into which datasets are downloaded.
        output_dir: The directory in which results are stored.
        cache_dir: The directory for parsed datasets and rewired graphs, which can be deleted at any time. ``None``
            means ``OUTPUT_DIR/cache``.
        keep_weights: Whether each split's trained weights are stored beside its result.
        keep_predictions: Whether each split's predictions for all items are stored beside its result.
        keep_graph: Whether each split's learned graph is stored or, if the model learns none, the rewired graph.
        quiet: Whether progress bars are hidden.
        checkpoint_minutes: The number of minutes between the checkpoints of a running split.
        deterministic: Whether torch is restricted to deterministic operations, so that a run on a GPU repeats exactly.
    """

    device: str = "auto"
    workers: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"] = "auto"
    stack_size: PositiveInt | Literal["auto"] = "auto"
    kernels: bool | Literal["triton"] = True
    data_dir: _Directory = field(default_factory=lambda: Path(os.environ.get("LVNGSL_DATA", "data")))
    output_dir: _Directory = Path("outputs")
    cache_dir: _Directory | None = None
    keep_weights: bool = False
    keep_predictions: bool = False
    keep_graph: bool = False
    quiet: bool = False
    checkpoint_minutes: NonNegativeFloat = 3.0
    deterministic: bool = False

    def __post_init__(self) -> None:
        kind, _, index = self.device.partition(":")
        if self.device not in ("auto", "cpu") and (kind != "cuda" or not (index or "0").isdecimal()):
            raise UserError(f"device={self.device} is not valid. Use auto, cpu, cuda or cuda:N.")
        # Absolute, because a pool's workers stay in the directory where they started.
        for name in "data_dir", "output_dir", "cache_dir":
            if (path := getattr(self, name)) is not None:
                object.__setattr__(self, name, path.expanduser().absolute())

    @property
    def cache(self) -> Cache:
        return Cache(self.cache_dir or self.output_dir / "cache")

    @property
    def cores(self) -> int:
        if self.workers != "auto":
            return self.workers
        # joblib reads the CPU affinity and the cgroup, but a cluster need not use either to confine its jobs.
        allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
        return min(joblib.cpu_count(), int(allocated or sys.maxsize))

    def create_pool(self) -> Workers:
        """Return a pool that runs at most one task per core."""
        return Workers(self.cores, self.quiet, self.list_gpus()[: self.cores])

    def list_gpus(self) -> tuple[str | None, ...]:
        """Return each GPU in use as a value of CUDA_VISIBLE_DEVICES, or as None if ``device`` selects it by index."""
        device = self.get_device()
        if device.type == "cpu":
            return ()
        if device.index is not None:
            return (None,)
        count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
        return tuple(visible.split(",")[:count] if visible else map(str, range(count)))

    def report_unusable_gpu(self) -> None:
        """Warn if ``device=auto`` selects the CPU on a machine with an NVIDIA driver, or if Triton cannot run."""
        if self.device == "auto" and not torch.cuda.is_available() and (reason := diagnose_missing_gpu()):
            _warn_once(f"device=auto trains on the CPU. {reason} Set device=cpu to silence this warning.")
        device = self.get_device()
        if self.kernels == "triton" and device.type == "cuda" and (reason := diagnose_missing_triton(device)):
            _warn_once(f"The GPU runs plain torch operators, which is slower. {reason}")

    @contextmanager
    def configure_determinism(self) -> Iterator[None]:
        """With ``deterministic``, torch uses only operations that repeat exactly, and raises on the others."""
        is_enabled_here = self.deterministic and not torch.are_deterministic_algorithms_enabled()
        if is_enabled_here:
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.use_deterministic_algorithms(True)
        try:
            yield
        finally:
            if is_enabled_here:
                torch.use_deterministic_algorithms(False)

    def select_device(self) -> AbstractContextManager[object]:
        """Return a context in which ``device=cuda:N`` is the current GPU, which Triton and CUDA graphs use."""
        device = self.get_device()
        return nullcontext() if device.index is None else torch.cuda.device(device)

    def get_device(self) -> torch.device:
        name = ("cuda" if torch.cuda.is_available() else "cpu") if self.device == "auto" else self.device
        if name == "cpu":
            return torch.device(name)
        if int(name.partition(":")[2] or 0) >= torch.cuda.device_count():
            hint = f"Use device=cpu. {diagnose_missing_gpu()}".strip()
            raise UserError(f"device={name}, but torch sees {torch.cuda.device_count()} GPU(s). {hint}")
        return torch.device(name)

    def create_backend(self) -> Backend:
        device = self.get_device()
        if device.type == "cpu":
            return NumbaBackend(device) if self.kernels else Backend(device)
        if self.kernels != "triton" or diagnose_missing_triton(device):
            return Backend(device)
        from lvngsl.ops.triton import TritonBackend

        return TritonBackend(device)
