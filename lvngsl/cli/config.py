"""Converts Hydra's composed configuration to validated Python objects."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from lvngsl.cli import winners
from lvngsl.errors import SettingError, UserError, exit_on_user_error, format_suggestion
from lvngsl.groups import COMPONENT_GROUPS
from lvngsl.plugins.directories import BUILTIN_CONFIG_DIRECTORY, is_built_in_option, register_config_directories

if TYPE_CHECKING:  # slow imports, which --help and invalid settings should not wait for
    from lvngsl.cli.tracking import NullLogger, WandB
    from lvngsl.experiment.plan import Plan
    from lvngsl.experiment.runtime import Runtime

PLAN_KEYS = (*COMPONENT_GROUPS, "train", "seed")
_CHAIN_TARGET = "lvngsl.rewiring.chain.Chain"
ORIGIN_KEY = "_origin_"
"""Holds the group options and the user's directories from which resolved settings were composed."""
_COMMAND_KEYS = ("search", "dry_run", "fail_fast", winners.RECORD_KEY, ORIGIN_KEY)

OmegaConf.register_new_resolver("winner_name", winners.format_winner_name, replace=True)


def validate_config(composed: DictConfig) -> dict[str, Any]:
    """Return the resolved settings. Unlike Hydra, reject an unknown key even if it has a ``+`` prefix."""
    hydra_config = HydraConfig.get()
    register_config_directories(get_user_directories(hydra_config.runtime), hydra_config.runtime.choices)
    overrides = list(hydra_config.overrides.task)
    keys = {override: override.lstrip("+").partition("=")[0] for override in overrides if override.startswith("+")}
    if added := {override: key for override, key in keys.items() if key not in hydra_config.runtime.choices}:
        other_overrides = [override for override in overrides if override not in added]
        base = hydra.compose(hydra_config.job.config_name, other_overrides)
        for key in added.values():
            OmegaConf.update(base, key, OmegaConf.select(composed, key))  # raises if the key is unknown
    return resolve_config(composed) | {ORIGIN_KEY: describe_origin(hydra_config.runtime)}


def describe_origin(hydra_runtime: Any) -> dict[str, Any]:
    groups = [*COMPONENT_GROUPS, "protocol", "tuned_preset"]
    options = {group: option for group in groups if (option := hydra_runtime.choices.get(group))}
    return {"options": options, "directories": list(map(str, get_user_directories(hydra_runtime)))}


def resolve_config(composed: DictConfig) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))


def add_implied_multirun(arguments: list[str]) -> list[str]:
    """Add ``-m`` for Slurm. Hydra ignores the launcher in a single run, which would then train on the login node."""
    mode_flags = ("-m", "--multirun", "--cfg", "-c", "--help", "-h", "--info", "-i", "-sc")
    has_mode = any(argument.partition("=")[0] in mode_flags for argument in arguments)
    return ["-m", *arguments] if "hydra/launcher=slurm" in arguments and not has_mode else arguments


def defer_override_validation(arguments: list[str]) -> list[str]:
    """In a sweep, prefix components' settings with ``++``. Hydra would check them against the default options only."""
    sweep_prefixes = ("-m", "--multirun", "experiment=", "search=", "hydra/launcher=")
    if not any(argument.startswith(sweep_prefixes) for argument in arguments):
        return arguments
    group_prefixes = tuple(f"{group}." for group in COMPONENT_GROUPS)
    return [f"++{argument}" if argument.startswith(group_prefixes) else argument for argument in arguments]


def build_components(settings: dict[str, Any]) -> tuple[Plan, Runtime, NullLogger | WandB]:
    from lvngsl.component import Component
    from lvngsl.experiment.plan import Plan
    from lvngsl.experiment.protocol import Protocol
    from lvngsl.experiment.runtime import Runtime
    from lvngsl.training.settings import Training

    remaining = {key: value for key, value in settings.items() if key not in _COMMAND_KEYS}
    if missing := [key for key in (*PLAN_KEYS, "logger") if key not in remaining]:
        raise UserError(f"'{missing[0]}' cannot be removed. Set {missing[0]}=VALUE instead.")
    remaining["rewiring"] = resolve_rewiring(settings)
    components = {group: instantiate(group, remaining.pop(group)) for group in COMPONENT_GROUPS}
    for group, option in settings.get(ORIGIN_KEY, {}).get("options", {}).items():
        is_user_method = isinstance(part := components.get(group), Component) and part.get_user_code() is not None
        if is_user_method and not is_built_in_option(group, option):
            components[group] = components[group].rename(option)
    train = instantiate("train", remaining.pop("train"), Training)
    protocol = instantiate("protocol", remaining.pop("protocol", {}), Protocol)
    plan = Plan(**components, train=train, seed=remaining.pop("seed"), protocol=protocol)
    logger = instantiate("logger", remaining.pop("logger"))
    return plan, instantiate("", remaining, Runtime), logger


def resolve_rewiring(settings: dict[str, Any]) -> Any:
    """Return the settings of the group ``rewiring``, with the steps of a chain instantiated."""
    if not isinstance(rewiring := settings["rewiring"], dict) or rewiring.get("_target_") != _CHAIN_TARGET:
        return rewiring
    steps = rewiring["steps"] if isinstance(rewiring["steps"], list) else [rewiring["steps"]]
    return rewiring | {"steps": [_instantiate_step(step, settings) for step in steps]}


def _instantiate_step(step: Any, settings: dict[str, Any]) -> Any:
    """``step`` is an option of the group ``rewiring``, or a mapping of its ``name`` and its settings."""
    overrides = dict(step) if isinstance(step, dict) else {"name": step}
    if not isinstance(name := overrides.pop("name", None), str):
        raise UserError(f"rewiring.steps contains {step!r}. Write a step as fosr or as {{name:fosr,num_edges:5}}.")
    with translate_hydra_errors():
        defaults = OmegaConf.to_container(hydra.compose(None, [f"+rewiring={name}"]).rewiring)
        root = OmegaConf.create(settings | {"rewiring": OmegaConf.merge(defaults, overrides)})
        return instantiate(name, resolve_config(root)["rewiring"])


def get_user_directories(hydra_runtime: Any) -> list[Path]:
    """Return the directories given with ``--config-dir``. ``hydra_runtime`` is the node ``hydra.runtime``."""
    directories = [Path(source.path).absolute() for source in hydra_runtime.config_sources if source.schema == "file"]
    return [directory for directory in directories if directory != BUILTIN_CONFIG_DIRECTORY]


def list_applied_presets(hydra_runtime: Any = None) -> list[str]:
    """Return the selected presets that exist. Results record them, because Hydra silently skips a missing one."""
    hydra_runtime = hydra_runtime or HydraConfig.get().runtime
    directories, choices = [BUILTIN_CONFIG_DIRECTORY, *get_user_directories(hydra_runtime)], hydra_runtime.choices
    names = [f"{group.partition('@')[0]}/{option}" for group, option in choices.items() if "preset" in group]
    return [name for name in names if any((directory / f"{name}.yaml").exists() for directory in directories)]


def is_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


@contextmanager
def handle_job_errors() -> Iterator[None]:
    """Exit on a user error in a single run. In a sweep, raise it, because exiting would end the other jobs too."""
    with nullcontext() if is_sweep() else exit_on_user_error(), translate_hydra_errors():
        yield


@contextmanager
def translate_hydra_errors() -> Iterator[None]:
    """Convert an error of Hydra or OmegaConf to a ``UserError``, without their advice to add a ``+``."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(_format_hydra_error(error)) from error


def _format_hydra_error(error: Exception) -> str:
    cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else error
    if isinstance(cause, MissingMandatoryValue):
        return f"{cause.full_key} is required. Add {cause.full_key}=VALUE."
    parent = getattr(cause, "parent_node", None)
    if isinstance(cause, KeyError | AttributeError) and isinstance(parent, DictConfig):
        options = [str(key) for key in parent if key not in ("_target_", "hydra")]
        key = str(getattr(cause, "full_key", ""))
        return f"There is no setting '{key}'. {format_suggestion(key.rpartition('.')[2], options)}"
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        return f"There is no {group} '{option}'. {format_suggestion(option, error.options)}"
    if isinstance(error, OverrideParseException):
        return f"Cannot parse '{error.override}'. Write KEY=VALUE, and quote special characters: \"KEY='VALUE'\"."
    return str(cause).partition("\n    full_key")[0].strip()


def instantiate(group: str, settings: Any, constructor: Callable[..., Any] | None = None) -> Any:
    """Call ``constructor``, or else the ``_target_`` in ``settings``. Errors name each setting as ``group.key``."""
    if not isinstance(settings, dict):
        raise UserError(f"{group}={settings} is not valid. Set its keys one by one: {group}.KEY=VALUE.")
    arguments = dict(settings)
    try:
        return (constructor or _import_target(arguments.pop("_target_", "")))(**arguments)
    except SettingError as error:
        raise SettingError(group, error.problem) from None


def _import_target(target: str) -> Any:
    try:
        return hydra.utils.get_object(target)
    except (ImportError, ValueError) as error:
        hint = "Put its module in the --config-dir directory, or on PYTHONPATH."
        raise UserError(f"Cannot import '{target}' ({error.__cause__ or error}). {hint}") from error
