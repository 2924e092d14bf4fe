"""A worker process that runs the calls it receives through a pipe.

The standard pools are unsuitable: the death of one process fails the calls of all, and they start threads, after
which forking is unsafe.
"""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from lvngsl.errors import UserError

_PR_SET_PDEATHSIG = 1
_SHUTDOWN_MESSAGE = b""

busy_workers: set["Worker"] = set()  # of all pools, so that a signal handler can stop them


class WorkerKilledError(RuntimeError):
    pass


def format_error(error: BaseException) -> str:
    return str(error) if isinstance(error, UserError | WorkerKilledError) else f"{type(error).__name__}: {error}"


class Worker:
    def __init__(self, gpu: str | None) -> None:
        context = _get_process_context()
        self.pipe, child_connection = context.Pipe()
        self.process = context.Process(target=_run_worker_loop, args=(child_connection, os.getpid(), gpu))
        self.process.start()
        child_connection.close()  # the pipe now closes when the worker dies

    def send(self, message: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # ``receive`` reports the worker's death
            self.pipe.send_bytes(message)

    def submit(self, call: Callable[[], Any]) -> None:
        message = cloudpickle.dumps(call)
        busy_workers.add(self)
        self.send(message)

    def receive(self) -> tuple[Any, Exception | None]:
        """Wait for the submitted call, and return its return value and its exception."""
        try:
            return cloudpickle.loads(self.pipe.recv_bytes())
        except (EOFError, OSError):
            self.process.join()
            exit_code = self.process.exitcode
            cause = signal.Signals(-exit_code).name if exit_code < 0 else f"exit code {exit_code}"
            hint = " If memory ran out, lower workers or stack_size." if exit_code == -signal.SIGKILL else ""
            return None, WorkerKilledError(f"A worker process ended with {cause}.{hint}")
        finally:
            busy_workers.discard(self)


def stop_workers(workers: list[Worker], grace_seconds: float) -> None:
    """Stop ``workers``. A busy one is killed unless it writes its checkpoint and exits in the grace period."""
    alive, deadline = [worker for worker in workers if worker.process.is_alive()], time.monotonic() + grace_seconds
    for worker in alive:
        if worker in busy_workers:
            os.kill(worker.process.pid, signal.SIGUSR1)
        else:
            worker.send(_SHUTDOWN_MESSAGE)
    for worker in alive:
        worker.process.join(max(deadline - time.monotonic(), 0))
        if worker.process.is_alive():
            os.kill(worker.process.pid, signal.SIGKILL)
            worker.process.join()
    busy_workers.difference_update(workers)


def _get_process_context() -> Any:
    """Prefer fork, which needs no imports in the worker. It is unsafe with CUDA and on macOS."""
    import torch

    if sys.platform == "linux" and not torch.cuda.is_available():
        return multiprocessing.get_context("fork")
    from joblib.externals import loky

    return loky.backend.get_context("loky")  # unlike spawn, it does not run the user's script again


def _run_worker_loop(pipe: Connection, parent_pid: int, gpu: str | None) -> None:
    """Run calls until shutdown. The parent handles signals to the process group, and then sends SIGUSR1."""
    for signal_number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR2:
        signal.signal(signal_number, signal.SIG_IGN)
    signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    _exit_on_parent_death(parent_pid)
    busy_workers.clear()
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    import torch

    torch.set_num_threads(1)  # a fork does not copy OpenMP's threads, so a parallel operator would wait for ever
    while (message := pipe.recv_bytes()) != _SHUTDOWN_MESSAGE:
        pipe.send_bytes(_execute_call(message))


def _execute_call(message: bytes) -> bytes:
    try:
        return cloudpickle.dumps((cloudpickle.loads(message)(), None))
    except Exception as error:
        try:
            picklable_error = cloudpickle.loads(cloudpickle.dumps(error))
        except Exception:  # for example, if its constructor does not accept its ``args``
            picklable_error = RuntimeError(format_error(error))
        if not isinstance(error, UserError):  # pickling drops the traceback
            picklable_error.add_note("In a worker:\n" + "".join(traceback.format_exception(error)).rstrip())
        return cloudpickle.dumps((None, picklable_error))


def _exit_on_parent_death(parent_pid: int) -> None:
    def poll_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.2)
        os._exit(1)

    if sys.platform != "linux":
        threading.Thread(target=poll_parent, daemon=True).start()
        return
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))  # a thread would make forking unsafe here
    if os.getppid() != parent_pid:
        os._exit(1)
