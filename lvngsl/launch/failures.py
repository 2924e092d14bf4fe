"""Classifies the errors raised in workers, and stores them as results."""

import contextlib
import re

import torch

from lvngsl.errors import UserError
from lvngsl.experiment.experiment import Experiment
from lvngsl.parallel.process import WorkerKilledError, format_error

# cuBLAS reports a handle that it cannot allocate as CUBLAS_STATUS_NOT_INITIALIZED, from cublasCreate.
_ALLOCATION_FAILURE = re.compile(
    r"(cuda|cublas|cusparse|cusolver).*(out.of.memory|alloc.failed|insufficient.resources|cublasCreate)", re.IGNORECASE
)


def is_out_of_gpu_memory(error: BaseException | None) -> bool:
    """Return whether ``error`` is a failed allocation in torch, a CUDA library or Triton, or was raised after one.

    Only torch's own allocator raises ``torch.OutOfMemoryError``. A failure during CUDA graph capture can be masked
    by a second error from ending the capture.
    """
    if error is None:
        return False
    is_library_failure = isinstance(error, RuntimeError) and _ALLOCATION_FAILURE.search(str(error)) is not None
    return isinstance(error, torch.OutOfMemoryError) or is_library_failure or is_out_of_gpu_memory(error.__context__)


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether ``error`` is a failed allocation on the host or on a GPU."""
    is_torch_host_failure = isinstance(error, RuntimeError) and "DefaultCPUAllocator" in str(error)
    return isinstance(error, MemoryError) or is_torch_host_failure or is_out_of_gpu_memory(error)


def record_failure(experiment: Experiment, splits: list[int], error: BaseException) -> None:
    status = "killed" if isinstance(error, WorkerKilledError) else "error"
    if is_out_of_memory(error):
        status = "out_of_memory"
    with contextlib.suppress(UserError):  # the original error may be a full disk
        experiment.directory.save_failure(splits, status, experiment.provenance | {"error": format_error(error)})
