import os

import pytest
import torch
from hypothesis import HealthCheck, settings

# Deadlines would time Numba's first compilation.
settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
torch.set_num_threads(1)
if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")  # Triton reads it on import
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True, scope="session")
def _private_wandb(tmp_path_factory):
    """Isolate the tests from the user's API key, settings and directories."""
    home = tmp_path_factory.mktemp("wandb")
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        del os.environ[name]
    os.environ |= {f"WANDB_{kind}_DIR": str(home) for kind in ("CONFIG", "CACHE", "DATA")}
    os.environ |= {"NETRC": str(home / "netrc"), "WANDB_ERROR_REPORTING": "false"}
