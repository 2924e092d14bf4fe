"""Does this change to the graph really help? ``lvngsl.compare`` tries several methods on the same splits."""

import importlib
import warnings
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lvngsl import attacks, data, encodings, measures, models, plugins, rewiring
    from lvngsl.api.experiments import compare, load, rewired_edges, run
    from lvngsl.api.presets import preset
    from lvngsl.training.settings import Training

__all__ = [
    "Training",
    "attacks",
    "compare",
    "data",
    "encodings",
    "load",
    "measures",
    "models",
    "plugins",
    "preset",
    "rewired_edges",
    "rewiring",
    "run",
]

# Importing PyG 2.8 triggers this warning, and users cannot act on it.
warnings.filterwarnings("ignore", r"`torch\.jit\.script` is ", module=r"torch\.jit")

_MODULE_BY_NAME = {"Training": "training.settings", "preset": "api.presets"} | dict.fromkeys(
    ["compare", "load", "rewired_edges", "run"], "api.experiments"
)


def __getattr__(name: str) -> Any:
    # Lazy, so that reports, --help and mistyped settings do not wait for torch.
    if name in _MODULE_BY_NAME:
        return getattr(importlib.import_module(f"lvngsl.{_MODULE_BY_NAME[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"lvngsl.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("lvngsl")
    raise AttributeError(f"module 'lvngsl' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
