"""Errors that the user can fix. The commands print them as one message, without a traceback."""

import difflib
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from lvngsl.memory_limits import read_available_memory


class UserError(ValueError):
    """An invalid setting, combination or input. The message names the cause and the fix."""


class SettingError(UserError):
    """One invalid setting of the component or group ``owner``. ``problem`` starts with the setting's name."""

    def __init__(self, owner: str, problem: str) -> None:
        super().__init__(owner, problem)
        self.owner, self.problem = owner, problem

    def __str__(self) -> str:
        return f"{self.owner}.{self.problem}" if self.owner else self.problem


class PairingError(UserError):
    """Two choices that are each valid, but cannot work together."""


def format_suggestion(input_name: str, options: Collection[str]) -> str:
    """Return a sentence that suggests the option closest to ``input_name``, or lists all ``options``."""
    if matches := difflib.get_close_matches(input_name.lower(), options, n=1, cutoff=0.75):
        return f"Did you mean '{matches[0]}'?"
    return f"Choose from: {', '.join(options)}." if options else "It takes no settings."


def require_memory(num_bytes: float, operation: str, hint: str) -> None:
    """Raise a ``UserError`` that names ``operation`` and ends with ``hint`` if ``num_bytes`` are not available."""
    if num_bytes < 1e7:  # Querying the system takes longer than most operations on a small graph.
        return
    if num_bytes > (free := read_available_memory()):
        raise UserError(f"{operation} needs about {num_bytes / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB are free. {hint}")


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        sys.exit(f"error: {error}")
    except MemoryError as error:
        sys.exit(f"error: Memory ran out. Use a smaller dataset, or raise the memory limit. {error}".strip())
