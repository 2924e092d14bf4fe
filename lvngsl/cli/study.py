"""The search for one method under one condition, and its distinct trials."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lvngsl.cli import config, spaces, winners
from lvngsl.cli.grid import Axes, Point, expand_axes
from lvngsl.cli.sweep import Sweep
from lvngsl.errors import UserError
from lvngsl.launch.job import Job
from lvngsl.metrics import METRICS
from lvngsl.report.settings import is_condition

_MAX_REJECTION_COUNT = 1000


@dataclass(eq=False)
class Study:
    """``job`` has the ``fixed`` overrides only. Each of ``trials`` adds a point of ``space``."""

    sweep: Sweep
    job: Job
    fixed: Point
    space: Axes
    title_keys: Collection[str]
    trials: dict[Job, Point] = field(default_factory=dict)
    rejection_count: int = 0
    """The number of points that ``add_trial`` has rejected since it last accepted one."""
    _seen_points: set[tuple[str, ...]] = field(default_factory=set)
    _result_keys: set[str] = field(default_factory=set)

    @property
    def metric(self) -> str:
        return str(self.job.experiment.plan.train.metric)

    @property
    def winner_name(self) -> str:
        return winners.get_winner_name(self.sweep.grid.compose_groups(self.fixed).options)

    @cached_property
    def splits_overlap(self) -> bool:
        splits = [self.job.experiment.draw_split(index) for index in self.job.experiment.indices]
        val, test = np.concatenate([split.val for split in splits]), np.concatenate([split.test for split in splits])
        return bool(np.isin(val, test).any())

    @property
    def is_exhausted(self) -> bool:
        return len(self._seen_points) >= spaces.count_points(self.space) or self.rejection_count >= _MAX_REJECTION_COUNT

    def add_trial(self, point: Point) -> Job | None:
        """Return the job of ``point``, or None if it is an invalid pairing or has the settings of an earlier trial."""
        self.rejection_count += 1
        if (overrides := tuple(point.values())) in self._seen_points:
            return None
        self._seen_points.add(overrides)
        (job,) = self.sweep.build_jobs([self.fixed | point], [*self.title_keys, *point])
        if job is None or job.directory.key in self._result_keys:
            return None
        self._result_keys.add(job.directory.key)
        self.trials[job], self.rejection_count = point, 0
        return job

    def get_score(self, job: Job) -> float:
        """Return the mean validation score of ``job``, or the worst possible score if it failed or is undefined."""
        score = self.sweep.progress.val_scores.get(job.directory.key, math.nan)
        return -METRICS[self.metric].sign * math.inf if math.isnan(score) else score

    def validate_space(self) -> None:
        """Raise now for an invalid value, which would otherwise stop the search only when it is sampled."""
        bounds = [{key: bound} for key, axis in self.space.items() for bound in spaces.list_bounds(axis)]
        self.sweep.build_jobs([self.fixed | point for point in bounds])


def create_studies(sweep: Sweep, shared_space: str | None) -> list[Study]:
    """Return a study for each combination of swept groups and conditions. Other swept keys extend its search space."""
    grid, cells, studies = sweep.grid, [], []
    # An earlier winner must not change the settings of a search.
    without_winner = winners.get_disabling_overrides(config.get_user_directories(grid.command.hydra.runtime))
    for row in grid.list_rows():
        fixed_keys = [key for key in row if grid.is_group(key) or is_condition(key) or not row[key].is_sweep_override()]
        searched_axes = {key: axis for key, axis in row.items() if key not in fixed_keys}
        fixed_points = expand_axes({key: row[key] for key in fixed_keys})
        cells += [(fixed | without_winner, searched_axes) for fixed in fixed_points]
    points = [fixed for fixed, _ in cells]
    for (fixed, searched_axes), job in zip(cells, sweep.build_jobs(points), strict=True):
        if job:
            default_space = spaces.build_space(grid, fixed, job.experiment.plan, shared_space)
            space = {key: axis for key, axis in default_space.items() if key not in fixed} | searched_axes
            title_keys = [key for key in fixed if any(point.get(key) != fixed[key] for point in points)]
            studies.append(Study(sweep, job, fixed, space, title_keys))
    if not studies:
        raise UserError(next(iter(sweep.progress.skipped.values())))
    return studies
