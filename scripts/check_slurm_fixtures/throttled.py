"""A model that trains slowly while THROTTLE_DIRECTORY exists, so that the Slurm check depends on no timing."""

import contextlib
import os
import time
from pathlib import Path

import torch


class Throttled(torch.nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        if self.training and (directory := os.environ.get("THROTTLE_DIRECTORY")):
            job_id = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
            with contextlib.suppress(FileNotFoundError):
                Path(directory, f"{job_id} {os.environ['SLURM_TASK_PID']}").touch()
                time.sleep(2)
        return self.linear(x)
