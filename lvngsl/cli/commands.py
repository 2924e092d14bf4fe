"""Records how a configuration was composed, and builds the ``lvngsl-train`` command that gives it again."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import OmegaConf

from lvngsl.cli import config, winners
from lvngsl.errors import UserError
from lvngsl.groups import COMPONENT_GROUPS
from lvngsl.plugins.directories import BUILTIN_CONFIG_DIRECTORY, is_built_in_option
from lvngsl.store.keys import compute_result_key
from lvngsl.store.results import Result, flatten_settings

_RECORDED_KEYS = (*config.PLAN_KEYS, "protocol", "data_dir")
_ABSENT = object()


def record_command(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the group options and the composed ``settings``, which include the paths that a result's key omits."""
    origin, working_directory = settings[config.ORIGIN_KEY], Path.cwd()
    directories = [_shorten_path(Path(directory), working_directory) for directory in origin["directories"]]
    return {
        "working_directory": str(working_directory),
        "directories": directories,
        "options": {group: option for group, option in origin["options"].items() if group != "tuned_preset"},
        "settings": {key: settings[key] for key in _RECORDED_KEYS if key in settings},
    }


def build_command(result: Result, split_count: int, output_directory: Path) -> str:
    """Return a shell command with the key of ``result``. It reads YAML files, but imports none of the user's code."""
    record = result.provenance.get("command") or _infer_record(result.settings)
    expected = record["settings"] | {"split": record["settings"]["split"] | {"count": split_count}}
    recorded_directory = Path(record["working_directory"])
    working_directory = recorded_directory if recorded_directory.is_dir() else Path.cwd()
    directories = [working_directory / directory for directory in record["directories"]]
    if missing := [directory for directory in directories if not directory.is_dir()]:
        raise UserError(f"Its --config-dir was {missing[0]}, which no longer exists.")

    options = record["options"].items()
    overrides = [f"{group}={_format_value(option)}" for group, option in options if option != "none"]
    overrides += [f"seed={expected['seed']}"] * (expected["seed"] != 0)
    overrides += winners.get_disabling_overrides(directories).values()
    overrides += _list_differences(expected, _compose_settings(overrides, directories))
    overrides.append(f"output_dir={_format_value(_shorten_path(output_directory.absolute(), working_directory))}")
    if len(directories) > 1:  # Hydra takes only one --config-dir.
        overrides.append(_format_search_path(directories))
    flags = ["--config-dir", *record["directories"]] if len(directories) == 1 else []
    prefix = "" if working_directory == Path.cwd() else f"cd {shlex.quote(str(working_directory))} && "
    return prefix + shlex.join(["lvngsl-train", *flags, *overrides])


def _infer_record(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a record for a result of ``lvngsl.run`` or release 0.1. It sets every value, so no protocol fills any."""
    options = {group: stored.get(f"{group}.name", "none") for group in COMPONENT_GROUPS}
    for group, option in options.items():
        if not is_built_in_option(group, option) or option == "files":
            raise UserError(f"It was made in Python or by release 0.1, and its {group} '{option}' is not built in.")
    options["protocol"] = "lvn_paper"
    composed = _compose_settings([f"{group}={option}" for group, option in options.items()], [])
    for key, value in stored.items():
        group, _, name = key.partition(".")
        if name not in ("", "name") and name in composed.get(group, {}):
            composed[group][name] = value
    composed["seed"] = stored["seed"]
    _require_same_key(composed, stored)
    settings = {key: composed[key] for key in config.PLAN_KEYS}
    return {"working_directory": str(Path.cwd()), "directories": [], "options": options, "settings": settings}


def _require_same_key(composed: dict[str, Any], stored: dict[str, Any]) -> None:
    """Python can set what no YAML file offers, and can give any data or method the name of a built-in one."""
    plan = config.build_components(composed)[0].resolve_defaults()
    current = flatten_settings({key: getattr(plan, key).settings() for key in config.PLAN_KEYS if key != "seed"})
    expected = {key: value for key, value in stored.items() if key not in ("seed", "dataset.digest")}
    if compute_result_key(current) != compute_result_key(expected):
        raise UserError("It was made with settings or versions of methods that the command line does not offer.")


def _compose_settings(overrides: list[str], directories: list[Path]) -> dict[str, Any]:
    with (
        config.translate_hydra_errors(),
        hydra.initialize_config_dir(str(BUILTIN_CONFIG_DIRECTORY), version_base="1.3"),
    ):
        composed = hydra.compose("config", [*overrides, _format_search_path(directories)])
        return OmegaConf.to_container(composed, resolve=True)  # type: ignore[return-value]


def _list_differences(expected: dict[str, Any], composed: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the overrides that give ``composed`` the values of ``expected``."""
    for name, value in expected.items():
        current = composed.get(name, _ABSENT)
        if isinstance(value, dict) and isinstance(current, dict):
            yield from _list_differences(value, current, f"{prefix}{name}.")
        elif repr(current) != repr(value):  # In a method's options, 1 and 1.0 give different keys.
            yield f"{'+' * (current is _ABSENT)}{prefix}{name}={_format_value(value)}"


def _format_value(value: Any) -> str:
    """Return ``value`` in Hydra's override grammar."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}:{_format_value(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_format_value, value))}]"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    is_plain = re.fullmatch(r"[A-Za-z_/][\w./-]*", value, re.ASCII)
    is_keyword = value.lower() in ("null", "true", "false", "inf", "nan")
    return value if is_plain and not is_keyword else QuotedString(value, Quote.double).with_quotes()


def _format_search_path(directories: list[Path]) -> str:
    return f"hydra.searchpath={_format_value([f'file://{directory}' for directory in directories])}"


def _shorten_path(path: Path, working_directory: Path) -> str:
    return os.path.relpath(path, working_directory) if path.is_relative_to(working_directory) else str(path)
