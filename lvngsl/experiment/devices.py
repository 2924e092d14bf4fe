"""Explains why a GPU, or the Triton backend on it, cannot be used."""

import importlib.util
import os
import shutil
import sysconfig
from pathlib import Path

import torch


def diagnose_missing_gpu() -> str:
    """Return why torch cannot use the NVIDIA driver, or "" if it can, there is none, or the GPUs are hidden."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if torch.cuda.is_available() or is_hidden or not shutil.which("nvidia-smi"):
        return ""
    if torch.version.cuda is None:
        problem = "is a CPU-only build"
    else:
        problem = f"finds no GPU with a driver for CUDA {torch.version.cuda}"
    return (
        f"An NVIDIA driver is installed, but torch {torch.__version__} {problem}. Install a build of torch for "
        'the CUDA version that nvidia-smi shows: see "GPUs" in docs/sweeps.md.'
    )


def diagnose_missing_triton(device: torch.device) -> str:
    """Return why the Triton kernels cannot run on the GPU ``device``, or "" if they can."""
    if importlib.util.find_spec("triton") is None:
        return "Triton is not installed. The CUDA builds of torch for Linux include it."
    if torch.version.cuda is None or torch.cuda.get_device_capability(device) < (8, 0):
        return "Triton needs an NVIDIA GPU of compute capability 8.0 or higher."
    # Triton builds a C extension when it first runs.
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "Triton needs a C compiler. Install gcc, or set the CC environment variable."
    if not Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").exists():
        return "Triton needs Python.h. Install Python's development headers."
    return ""
