"""Runs attacks and rewirings in CPU workers, which fill the cache while the GPUs train."""

from collections import deque
from functools import partial
from itertools import chain

from lvngsl.experiment.experiment import Experiment, Trial
from lvngsl.groups import COMPONENT_GROUPS
from lvngsl.parallel.workers import Workers, WorkItem
from lvngsl.store.cache import compute_key


class Prefetcher:
    """Creates a work item for each uncached version of the graphs, and defers the GPU work that reads it.

    The metadata of each of ``work_items`` is a key. Pass it to ``release_deferred`` when that work item ends.
    """

    def __init__(self, groups: list[list[Trial]], workers: Workers) -> None:
        sources: dict[str, tuple[Experiment, int]] = {}
        if workers.cpu_worker_count:
            for experiment, splits in chain(*groups):
                sources |= {_get_graphs_key(experiment, split): (experiment, split) for split in splits}
        if len(groups) == len(sources) == 1:  # no training could overlap with it
            sources = {}
        missing = {key: source for key, source in sources.items() if not source[0].is_prepared(source[1])}
        rewirers = create_rewirers(workers.cpu_worker_count, len(missing), workers.quiet)
        self.work_items = [WorkItem(partial(_fill_cache, *source, rewirers), key) for key, source in missing.items()]
        self._pending_keys = set(missing)
        self._deferred: list[tuple[set[str], WorkItem]] = []

    def enqueue_when_cached(
        self, item: WorkItem, experiment: Experiment, splits: list[int], queue: deque[WorkItem]
    ) -> None:
        """Put ``item`` at the front of ``queue``, once the graphs of ``splits`` are cached."""
        keys = {_get_graphs_key(experiment, split) for split in splits} if self._pending_keys else set()
        if keys & self._pending_keys:
            self._deferred.append((keys, item))
        else:
            queue.appendleft(item)

    def release_deferred(self, key: str, queue: deque[WorkItem]) -> None:
        """Queue the work that waited only for ``key``. If the prefetch failed, that work repeats it and raises."""
        self._pending_keys.discard(key)
        queue.extendleft(item for keys, item in self._deferred if keys.isdisjoint(self._pending_keys))
        self._deferred = [(keys, item) for keys, item in self._deferred if not keys.isdisjoint(self._pending_keys)]


def create_rewirers(core_count: int, caller_count: int, quiet: bool) -> Workers:
    """Return the pool that each of ``caller_count`` concurrent callers uses to rewire its graphs."""
    return Workers(max(core_count // max(caller_count, 1), 1), quiet or caller_count > 1)


def _get_graphs_key(experiment: Experiment, split: int) -> str:
    """Return a key that is equal only for splits with the same attacked and rewired graphs."""
    has_attack = experiment.plan.has_attack
    ignored = ("model",) if has_attack else ("model", "attack", "split", "seed")
    prefixes = tuple(key for key in (*COMPONENT_GROUPS, "seed") if key not in ignored)
    settings = {name: value for name, value in experiment.directory.settings.items() if name.startswith(prefixes)}
    return compute_key([settings, split if has_attack else None])


def _fill_cache(experiment: Experiment, split: int, rewirers: Workers) -> None:
    """Return nothing, so that the graphs are not sent to the parent process."""
    experiment.prepare(split, rewirers)
