"""Tells backward kernels whether the gradient of a hidden state is read, or only passed on to the parameters."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from torch import Tensor

_reads_only_parameters = ContextVar("reads_only_parameters", default=False)


@contextmanager
def read_only_parameter_gradients() -> Iterator[None]:
    """Declare that a backward pass in this context returns the gradients of parameters only.

    A kernel may then omit the gradient at a ReLU's zero outputs, which the ReLU would discard.
    """
    token = _reads_only_parameters.set(True)
    try:
        yield
    finally:
        _reads_only_parameters.reset(token)


def is_gradient_read(hidden: Tensor) -> bool:
    """Return whether the caller of the current backward pass, or a hook, may read the gradient of ``hidden``."""
    return not _reads_only_parameters.get() or hidden.retains_grad or bool(hidden._backward_hooks)
