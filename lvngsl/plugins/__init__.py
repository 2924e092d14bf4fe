"""Adapters for code that was written for PyG."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lvngsl.plugins.module import PyGModule
    from lvngsl.plugins.transform import PyGTransform

__all__ = ["PyGModule", "PyGTransform"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the command line can use this package before it imports torch.
    if name not in __all__:
        raise AttributeError(f"module 'lvngsl.plugins' has no attribute '{name}'")
    return getattr(importlib.import_module(f"lvngsl.plugins.{name.removeprefix('PyG').lower()}"), name)
