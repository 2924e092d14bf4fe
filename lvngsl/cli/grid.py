"""Expands a command line and its experiment file into configurations."""

import copy
import functools
import itertools
import shlex
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from lvngsl.cli import config
from lvngsl.errors import UserError
from lvngsl.plugins.directories import BUILTIN_CONFIG_DIRECTORY, register_config_directories

Point = dict[str, str]
"""One configuration: for each key, the override that sets it."""
Axes = dict[str, Override]
"""For each key, a parsed override, which may list several values."""


class Composition(NamedTuple):
    settings: DictConfig
    presets: list[str]
    options: dict[str, str]


class Grid:
    """``hydra.sweeper.params`` crossed with each of ``hydra.sweeper.rows``. The command line overrides both."""

    def __init__(self, loader: ConfigLoader, command: DictConfig) -> None:
        self.loader, self.command = loader, command
        parser = OverridesParser.create(loader)  # glob() needs the loader, which parse_override does not pass on
        self._parse_override = functools.cache(lambda override: parser.parse_overrides([override])[0])
        self._compositions: dict[tuple[str, ...], Composition] = {}
        self._spaces: dict[str, dict[str, Any]] = {}

    @classmethod
    def from_arguments(cls, arguments: list[str]) -> Self:
        """Create a grid outside a Hydra command."""
        loader = ConfigLoaderImpl(create_config_search_path(str(BUILTIN_CONFIG_DIRECTORY)))
        return cls(loader, loader.load_configuration("config", arguments, RunMode.MULTIRUN))

    def list_points(self) -> list[Point]:
        return [point for row in self.list_rows() for point in expand_axes(row)]

    def get_first_point(self) -> Point:
        return {key: expand_axis(axis)[0] for key, axis in self.list_rows()[0].items() if not axis.is_interval_sweep()}

    def list_rows(self) -> list[Axes]:
        sweeper = self.command.hydra.sweeper
        params, command_axes = self._parse_params(sweeper.params), self._parse_axes(self.command.hydra.overrides.task)
        if not all(isinstance(row, str) for row in sweeper.rows):
            raise UserError("Write each of hydra.sweeper.rows as a command line: rewiring=lvn rewiring.mode=add")
        rows = [self._override_row(self._parse_axes(shlex.split(row)), command_axes) for row in sweeper.rows or [""]]
        if all(row is None for row in rows):
            requested = " ".join(str(axis.input_line) for key, axis in command_axes.items() if self.is_group(key))
            raise UserError(f"No row of hydra.sweeper.rows has {requested}. The rows are: {'; '.join(sweeper.rows)}")
        return [params | row for row in rows if row is not None]

    def is_group(self, key: str) -> bool:
        return key in self.command.hydra.runtime.choices

    def resolve_settings(self, point: Point) -> dict[str, Any]:
        composed = copy.deepcopy(self.compose_groups(point).settings)
        for key, override in point.items():
            if not self._needs_composition(key, override):
                OmegaConf.update(composed, key, self._parse_override(override).value())  # raises if the key is unknown
        return config.resolve_config(composed)

    def compose_groups(self, point: Point) -> Composition:
        """Compose the group options of ``point`` without its values. This takes 0.1 s, so the result is cached."""
        overrides = tuple(override for key, override in point.items() if self._needs_composition(key, override))
        if overrides not in self._compositions:
            composed = self.loader.load_sweep_config(self.command, list(overrides))
            if composed.hydra.sweeper != self.command.hydra.sweeper:
                raise UserError("An experiment that defines a sweep cannot be swept. Give experiment= one value.")
            hydra_runtime = composed.hydra.runtime
            register_config_directories(config.get_user_directories(hydra_runtime), hydra_runtime.choices)
            settings = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
            OmegaConf.update(settings, config.ORIGIN_KEY, config.describe_origin(hydra_runtime), force_add=True)
            OmegaConf.set_struct(settings, True)
            presets = config.list_applied_presets(hydra_runtime)
            self._compositions[overrides] = Composition(settings, presets, dict(hydra_runtime.choices))
        return self._compositions[overrides]

    @functools.cached_property
    def space_names(self) -> list[str]:
        overrides = list(self.command.hydra.overrides.hydra)
        return self.loader.get_group_options("space", config_name="config", overrides=overrides)

    def load_search_space(self, name: str, task: str) -> Axes:
        """Read ``space/<name>.yaml``, if it exists. Keys under ``graph`` or ``node`` apply only to that ``task``."""
        if name not in self.space_names:
            return {}
        if name not in self._spaces:
            composed = self.loader.load_sweep_config(self.command, [f"+space={name}"])
            self._spaces[name] = config.resolve_config(composed.space)
        params = {key: value for key, value in self._spaces[name].items() if key not in ("graph", "node")}
        return self._parse_params(params | self._spaces[name].get(task, {}))

    def _needs_composition(self, key: str, override: str) -> bool:
        return self.is_group(key) or override.startswith("~")

    def _parse_params(self, params: Mapping[str, Any]) -> Axes:
        return self._parse_axes(f"{key}={'null' if value is None else value}" for key, value in params.items())

    def _parse_axes(self, overrides: Iterable[str]) -> Axes:
        return {axis.get_key_element().lstrip("+~"): axis for axis in map(self._parse_override, overrides)}

    def _override_row(self, row: Axes, command_axes: Axes) -> Axes | None:
        """Intersect group options, since the row's other settings depend on them. Return None if none is left."""
        merged = row | command_axes
        for key in filter(self.is_group, row.keys() & command_axes.keys()):
            if not (common := [option for option in expand_axis(row[key]) if option in expand_axis(merged[key])]):
                return None
            merged[key] = self._parse_override(f"{key}={','.join(map(get_override_value, common))}")
        return merged


def expand_axis(axis: Override) -> list[str]:
    """Return one override for each value of ``axis``."""
    if not axis.is_sweep_override():
        return [str(axis.input_line)]
    if not axis.is_discrete_sweep():
        raise UserError(f"A grid cannot cover {axis.input_line}. List the values, or add search=optuna.")
    if not (overrides := [f"{axis.get_key_element()}={value}" for value in axis.sweep_string_iterator()]):
        raise UserError(f"{axis.input_line} has no values.")
    return overrides


def expand_axes(axes: Axes) -> list[Point]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*map(expand_axis, axes.values()))]


def get_override_value(override: str) -> str:
    return override.partition("=")[2]
