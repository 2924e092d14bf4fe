"""Checkpoints, with one file per split, so that a resumed run may stack the splits differently."""

import dataclasses
import json
import signal
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from lvngsl.errors import UserError
from lvngsl.parallel.progress import print_message
from lvngsl.store.cache import read_arrays, write_arrays
from lvngsl.store.results import CHECKPOINT_SUFFIX, ResultDirectory
from lvngsl.training.history import History
from lvngsl.training.stack import Replica, Stack
from lvngsl.training.weights import Weights, copy_network_with_state, get_state_tensors

_CHECKPOINT_SIGNALS = (signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
_HISTORY_KEY = "history.v2"
"""Change it when the fields of ``History`` change. A split with an older checkpoint then restarts."""


class Checkpoints:
    """Context manager that defers SIGHUP, SIGTERM, SIGUSR1 and SIGUSR2 until ``save_if_due`` has run."""

    def __init__(self, directories: Sequence[ResultDirectory], minutes: float) -> None:
        """``directories`` is indexed by ``Replica.trial``."""
        self.directories, self.interval, self.last_save_time = directories, 60 * minutes, time.monotonic()
        self._received: list[int] = []
        self._handlers: dict[int, Any] = {}
        self._has_warned = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _CHECKPOINT_SIGNALS:
                self._handlers[number] = signal.signal(number, lambda received, _: self._received.append(received))
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        while self._received:
            signal.raise_signal(self._received.pop(0))

    def save_if_due(self, stack: Stack) -> None:
        if self._received or time.monotonic() - self.last_save_time >= self.interval:
            try:
                self.save(stack)
            except UserError as error:  # the disk may have space again by the time the result is written
                if not self._has_warned:
                    print_message(f"warning: Training continues without a new checkpoint. {error}", sys.stderr)
                self._has_warned = True
            self.last_save_time = time.monotonic()
        if self._received:
            self.__exit__()
            self.__enter__()

    def save(self, stack: Stack) -> None:
        for replica, tensors in zip(stack.replicas, _split_by_replica(stack), strict=True):
            if replica.history.finished:  # its result is stored, but it has not left the stack yet
                continue
            arrays = {name: value.cpu().numpy() for name, value in tensors.items()}
            history = np.frombuffer(json.dumps(vars(replica.history)).encode(), np.uint8)
            write_arrays(self._get_path(replica), arrays | {_HISTORY_KEY: history})

    def resume(self, stack: Stack) -> Stack:
        """Return the untrained ``stack`` with each split restored from its checkpoint, if it has a readable one."""
        replicas, parts = list(stack.replicas), _split_by_replica(stack)
        for index, replica in enumerate(replicas):
            arrays = read_arrays(self._get_path(replica))
            if arrays and arrays.keys() == {_HISTORY_KEY, *parts[index]}:
                history = History(**json.loads(arrays.pop(_HISTORY_KEY).tobytes()))
                history.resumed_at.append(history.epochs)
                replicas[index] = dataclasses.replace(replica, history=history)
                device = stack.inputs.backend.device
                parts[index] = {name: torch.tensor(values, device=device) for name, values in arrays.items()}
        if not any(replica.history.epochs for replica in replicas):
            return stack

        def join(name: str) -> torch.Tensor:
            return torch.cat([part[name] for part in parts]) if len(parts) > 1 else parts[0][name]

        return dataclasses.replace(
            stack,
            replicas=replicas,
            network=copy_network_with_state(
                stack.network, {name: join(f"now/{name}") for name in get_state_tensors(stack.network)}
            ),
            best_weights={name: join(f"best/{name}") for name in stack.best_weights},
            moments={
                name: [join(f"{k}/{name}") for k in range(len(moments))] for name, moments in stack.moments.items()
            },
        )

    def _get_path(self, replica: Replica) -> Path:
        return self.directories[replica.trial].get_path(replica.history.split, CHECKPOINT_SUFFIX)


def _split_by_replica(stack: Stack) -> list[Weights]:
    """A stack of one is kept whole, as its tensors need not have a replica axis."""
    tensors = {f"now/{name}": value for name, value in get_state_tensors(stack.network).items()}
    tensors |= {f"best/{name}": value for name, value in stack.best_weights.items()}
    tensors |= {f"{k}/{name}": value for name, moments in stack.moments.items() for k, value in enumerate(moments)}
    if len(stack.replicas) == 1:
        return [tensors]
    return [{name: value[row : row + 1] for name, value in tensors.items()} for row in range(len(stack.replicas))]
