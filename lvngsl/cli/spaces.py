"""Search spaces: which settings a method searches, and how points are sampled from them."""

import math
import random
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, Override

from lvngsl.cli.grid import Axes, Grid, Point, expand_axis
from lvngsl.errors import UserError, format_suggestion
from lvngsl.experiment.plan import Plan

_METHOD_GROUPS = ("model", "encoding", "rewiring")


def build_space(grid: Grid, point: Point, plan: Plan, shared_name: str | None) -> Axes:
    """Return the shared space ``shared_name`` and the spaces of the options that ``point`` selects.

    A key of the shared space has the shared values for every method. It is omitted if the model does not use it.
    """
    if shared_name is not None and shared_name not in grid.space_names:
        raise UserError(f"There is no search.space '{shared_name}'. {format_suggestion(shared_name, grid.space_names)}")
    composition, task = grid.compose_groups(point), plan.dataset.task
    space = grid.load_search_space(shared_name, task) if shared_name else {}
    model_keys = {f"model.{name}" for name in map(str, composition.settings.model) if plan.model.supports(name)}
    space = {key: axis for key, axis in space.items() if key in model_keys or not key.startswith("model.")}
    for option in filter(None, map(composition.options.get, _METHOD_GROUPS)):
        space |= {key: axis for key, axis in grid.load_search_space(option, task).items() if key not in space}
    return space


def count_points(space: Axes) -> float:
    """Return the number of points in ``space``, which is infinite with an interval of real numbers."""
    return math.prod(map(_count_values, space.values()))


def _count_values(axis: Override) -> float:
    if not isinstance(interval := axis.value(), IntervalSweep):
        return len(set(expand_axis(axis)))
    return interval.end - interval.start + 1 if isinstance(interval.start, int) else math.inf


def sample_point(space: Axes, seed: int, index: int) -> Point:
    """Return draw ``index``. Each key has its own stream, so all methods draw the same values for shared keys."""
    return {key: random.Random(f"{seed} {index} {key}").choice(expand_axis(axis)) for key, axis in space.items()}


def list_bounds(axis: Override) -> list[str]:
    """Return overrides for both ends of an interval, or for all values of a discrete axis."""
    if not isinstance(interval := axis.value(), IntervalSweep):
        return expand_axis(axis)
    assert interval.start is not None and interval.end is not None
    if interval.start >= interval.end:
        raise UserError(f"{axis.input_line} is not valid. Write interval(LOW,HIGH), with LOW below HIGH.")
    if "log" in interval.tags and interval.start <= 0:
        raise UserError(f"{axis.input_line} is not valid. Start a logarithmic interval above 0.")
    return [f"{axis.get_key_element()}={end}" for end in (interval.start, interval.end)]


def suggest_override(trial: Any, key: str, axis: Override) -> str:
    """``int(interval(a, b))`` samples integers, and ``tag(log, interval(a, b))`` samples on a logarithmic scale."""
    if isinstance(interval := axis.value(), IntervalSweep):
        suggest = trial.suggest_int if isinstance(interval.start, int) else trial.suggest_float
        return f"{axis.get_key_element()}={suggest(key, interval.start, interval.end, log='log' in interval.tags)}"
    overrides = expand_axis(axis)
    if len(overrides) > 1 and all(type(value) in (int, float) for value in axis.sweep_iterator()):
        return overrides[trial.suggest_int(key, 0, len(overrides) - 1)]  # a list of numbers is ordinal
    return trial.suggest_categorical(key, overrides)
