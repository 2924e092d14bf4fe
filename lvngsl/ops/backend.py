"""The base class of backends, and the dispatch of each primitive to a backend's override."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor


class GraphCache(Protocol):
    def run(self, key: Hashable, function: Callable[[], None]) -> None:
        """Call ``function``, or replay the device operations of an earlier call with the same ``key``.

        ``function`` must read and write preallocated tensors only, and must not transfer data to or from the host.
        """


@dataclass(frozen=True)
class Backend:
    """The portable backend, which runs torch operators on any device."""

    device: torch.device

    name: ClassVar[str] = "portable"
    kernels: ClassVar[bool | str] = False
    """The value of the ``kernels`` setting that selects this backend."""
    array_library: ClassVar[Any] = torch
    """The module for arithmetic on the per-replica values that ``as_array`` returns."""

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def as_array(self, tensor: Tensor) -> Any:
        """Return an array of ``array_library`` that shares the memory of ``tensor``."""
        return tensor

    def create_graph_cache(self) -> GraphCache | None:
        """Return None if this backend cannot capture CUDA graphs."""
        return None


class Primitive[**P, T]:
    """Decorator for the portable form of a function that backends may override.

    The first argument selects the implementation. It is a ``Backend``, or has one as its ``backend`` attribute.
    """

    def __init__(self, portable_form: Callable[P, T]) -> None:
        functools.update_wrapper(self, portable_form)
        self.portable_form = portable_form
        self._overrides: dict[str, Callable[P, T]] = {}
        self._check: Callable[P, None] | None = None

    def override(self, backend_name: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
        return lambda function: self._overrides.setdefault(backend_name, function)

    def register_check(self, check: Callable[P, None]) -> None:
        """Decorator for a shape check that runs before every override, because kernels do not check bounds."""
        self._check = check

    def __call__(self, *arguments: P.args, **options: P.kwargs) -> T:
        first: Any = arguments[0] if arguments else next(iter(options.values()))
        override = self._overrides.get(getattr(first, "backend", first).name)
        if override and self._check:
            self._check(*arguments, **options)
        return (override or self.portable_form)(*arguments, **options)
