"""The training loop. The device trains, validates and decides when to stop.

A window is a run of consecutive epochs after which the host reads the training state from the device. It has up to
``Stack.window_length`` epochs where CUDA graphs replay the steps, and one epoch otherwise.
"""

import itertools
from collections.abc import Callable, Iterator

from lvngsl.jit import read_wall_time
from lvngsl.training.replay import Replay
from lvngsl.training.stack import Stack


def fit(stack: Stack, after_window: Callable[[Stack], None] = lambda _: None) -> Iterator[Stack]:
    """Train until every replica has stopped. Each is yielded, as a stack of one, after the window in which it does."""
    assert stack.training.max_epochs is not None
    while running := _find_running(stack):
        epochs_left = stack.training.max_epochs - min(stack.replicas[index].history.epochs for index in running)
        run_epochs(stack, min(stack.window_length, epochs_left))
        remaining = _find_running(stack)
        yield from (stack.select_replicas([index]) for index in running if index not in remaining)
        if remaining:
            # A new stack needs new CUDA graphs, so finished replicas stay, masked, until they are half of it.
            if stack.replay is None or 2 * len(remaining) <= len(stack.replicas):
                stack = stack.select_replicas(remaining)
            after_window(stack)


def run_epochs(stack: Stack, count: int = 1) -> None:
    """Run a window of ``count`` epochs, at most ``stack.window_length``, and then update the histories."""
    start = read_wall_time()
    if stack.replay is None:
        stack.train_epoch()
        stack.finish_epoch()
    elif stack.training.batch_size is None:
        _replay_full_batch_epochs(stack, stack.replay, count)
    else:
        for offset in range(count):
            for ids in stack.shuffle_batch_ids(offset):
                stack.replay.run_batch(stack.train_batch, stack.train_loader, ids)
            stack.replay.cuda_graphs.run("finish", stack.finish_epoch)
    stack.training_state.write_histories(start)


def _replay_full_batch_epochs(stack: Stack, replay: Replay, count: int) -> None:
    """A validation pass and the next step form one CUDA graph, because they share the first layer's output."""

    def finish_and_train() -> None:
        stack.finish_epoch()
        stack.train_epoch()

    def finish() -> None:
        stack.finish_epoch()
        stack.discard_first_output()

    for function in itertools.chain([stack.train_epoch], [finish_and_train] * (count - 1), [finish]):
        replay.cuda_graphs.run(function.__name__, function)


def _find_running(stack: Stack) -> list[int]:
    return [index for index, replica in enumerate(stack.replicas) if not replica.history.finished]
