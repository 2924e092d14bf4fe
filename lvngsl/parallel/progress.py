"""Progress bars, for a terminal or a log file."""

import contextlib
import sys
import threading
from typing import TextIO

from tqdm import tqdm


class _ProgressBar(tqdm):
    monitor_interval = 0  # the monitor is a thread, and workers are forked while a bar is shown


_ProgressBar.set_lock(threading.RLock())  # a forked worker may be killed while it holds tqdm's shared lock


def create_progress_bar(label: str, total: int, unit: str, quiet: bool, initial: int = 0) -> tqdm:
    """If stderr is not a terminal, the bar is printed every 30 seconds, on a new line."""
    is_log_file = not sys.stderr.isatty()
    return _ProgressBar(
        desc=label,
        total=total,
        initial=initial,
        unit=unit,
        disable=quiet,
        leave=is_log_file,
        bar_format="{l_bar}{bar}{r_bar}\n" if is_log_file else None,
        smoothing=0,
        miniters=1,
        mininterval=30 if is_log_file else 0.1,
        delay=30 if is_log_file else 0,
    )


def print_message(message: str, stream: TextIO) -> None:
    """Print above the progress bar on a terminal. In a log file that would repeat the bar for every message."""
    with _ProgressBar.external_write_mode(stream) if sys.stderr.isatty() else contextlib.nullcontext():
        print(message, file=stream, flush=True)
