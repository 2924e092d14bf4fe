"""The configurations of an experiment, read from its file in ``conf/experiment``."""

import sys
from collections.abc import Collection, Sequence
from functools import cached_property

import pandas as pd

from lvngsl import train
from lvngsl.analysis.probe import Probe
from lvngsl.cli import config, spaces
from lvngsl.cli.grid import Grid, Point, get_override_value
from lvngsl.errors import PairingError, UserError
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.report.settings import normalize_value
from lvngsl.store.results import LABEL_GROUPS

EXPERIMENTS = tuple(sorted(path.stem for path in (config.BUILTIN_CONFIG_DIRECTORY / "experiment").glob("*.yaml")))
PROBED = "lvn_table5"
"""The experiment whose configurations each expand to the arms of ``analysis=probe``."""


class Definition:
    def __init__(self, name: str, overrides: Sequence[str] = ()) -> None:
        self.name, self.arguments = name, [f"experiment={name}", *overrides]
        with config.translate_hydra_errors():
            self.grid = Grid.from_arguments(config.defer_override_validation(self.arguments))
            self.points = self.grid.list_points()
            self.first_settings = self.grid.resolve_settings(self.points[0])

    @property
    def runtime(self) -> Runtime:
        return config.build_components(self.first_settings)[1]

    @property
    def size(self) -> tuple[int, int]:
        """The number of configurations, and of splits in all of them."""
        default = f"split.count={self.first_settings['split']['count']}"
        counts = [int(get_override_value(point.get("split.count", default))) for point in self.points]
        factor = len(self.compose_plans()) // len(counts) if self.name == PROBED else self.trial_count
        return len(counts) * factor, sum(counts) * factor

    @property
    def trial_count(self) -> int:
        """The number of plans for each point."""
        return self.first_settings.get("search", {}).get("budget", 1)

    @cached_property
    def names(self) -> pd.DataFrame:
        """The group options and ``attack.ratio`` of each point. Unlike ``compose_plans``, this composes nothing."""
        defaults = {group: self.grid.command.hydra.runtime.choices[group] for group in LABEL_GROUPS}
        keys = [*LABEL_GROUPS, "attack.ratio"]
        overrides = (
            {key: normalize_value(key, get_override_value(point[key])) for key in keys if key in point}
            for point in self.points
        )
        return pd.DataFrame([defaults | values for values in overrides])

    def compose_plans(self, datasets: Collection[str] | None = None) -> list[Plan]:
        """Return the plans, or only those on ``datasets``: composing one takes a sixth of a second."""
        named = zip(self.points, self.names["dataset"], strict=True)
        points = [point for point, name in named if datasets is None or name in datasets]
        if "search" in self.first_settings:
            points = [trial for point in points for trial in self._sample_trials(point)]
        plans = list(filter(None, map(self._compose, points)))
        if self.name != PROBED:
            return plans
        return [arm.resolve_defaults() for plan in plans for arm in Probe().build_arm_plans(plan).values()]

    def train(self) -> None:
        if self.name != PROBED:
            sys.argv[1:] = self.arguments
            train.main()
        elif self.first_settings["dry_run"] or any(
            argument.startswith("hydra/launcher=") for argument in self.arguments
        ):
            raise UserError(f"Probes train on this machine, and have no dry run. Use lvngsl-train experiment={PROBED}.")
        else:
            for plan in filter(None, map(self._compose, self.points)):
                Probe().train_arms(plan, self.runtime)

    def _sample_trials(self, point: Point) -> list[Point]:
        """Return the points that ``search=grid`` draws, without opening the dataset. The space must not repeat one."""
        search, plan = self.first_settings["search"], self._compose(point)
        space = spaces.build_space(self.grid, point, plan, search["space"]) if plan else {}
        free_axes = {key: axis for key, axis in space.items() if key not in point}
        return [point | spaces.sample_point(free_axes, search["seed"], index) for index in range(self.trial_count)]

    def _compose(self, point: Point) -> Plan | None:
        """Return None for a pairing that a sweep skips."""
        try:
            with config.translate_hydra_errors():
                return config.build_components(self.grid.resolve_settings(point))[0].resolve_defaults()
        except PairingError:
            return None
