"""Process setup for the Hydra commands."""

import argparse
import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from lvngsl.cli.arguments import normalize_arguments
from lvngsl.cli.config import defer_override_validation, translate_hydra_errors
from lvngsl.errors import exit_on_user_error


@contextmanager
def hydra_command(interrupt_message: str) -> Iterator[None]:
    """Prepare ``sys.argv`` and Hydra, and exit with one message on a user error or Ctrl-C."""
    # Python 3.14 rejects Hydra 1.3's help text for --shell-completion, which is not a str.
    argparse.ArgumentParser._check_help = lambda self, action: None  # type: ignore[attr-defined]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises exceptions instead of printing them
    sys.argv[1:] = defer_override_validation(normalize_arguments(sys.argv[1:]))
    try:
        with exit_on_user_error(), translate_hydra_errors():
            yield
    except KeyboardInterrupt:
        print(f"\n{interrupt_message}", file=sys.stderr)
        sys.exit(130)


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Raise ``SystemExit`` on SIGTERM and SIGHUP. Unwinding the stack stops the workers at a checkpoint."""
    numbers = [signal.SIGTERM] + [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)  # as by nohup
    handlers = {number: signal.signal(number, lambda received, _: sys.exit(128 + received)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def freeze_imports() -> Iterator[None]:
    """Exclude the modules imported in this context from garbage collection, since they live until exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@atexit.register
def _unfreeze_for_triton() -> None:
    """Triton, which PyG imports, prints a leak report at exit unless the garbage collector can free its objects."""
    if "triton" in sys.modules:
        gc.unfreeze()
