"""``--help`` for the Hydra commands. Hydra's implementation takes over a second, because it lists every preset."""

import argparse
import contextlib
import string
import sys
import textwrap
from pathlib import Path

import hydra
from omegaconf import OmegaConf, open_dict

from lvngsl.plugins.directories import BUILTIN_CONFIG_DIRECTORY

_HIDDEN_GROUP_WORDS = ("preset", "shared", "hydra")


def exit_if_help_requested(config_name: str) -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--help", "-h", action="store_true")
    parser.add_argument("--config-dir", "-cd", type=Path, action="append", default=[])
    options, arguments = parser.parse_known_args()
    if options.help:
        overrides = [argument for argument in arguments if not argument.startswith("-")]
        with contextlib.suppress(BrokenPipeError):  # raised when piped to `head`
            print(format_usage(config_name, overrides, options.config_dir))
        sys.exit()


def format_usage(config_name: str, overrides: list[str], user_directories: list[Path]) -> str:
    urls = ",".join(f"'file://{directory.absolute()}'" for directory in user_directories)
    with hydra.initialize_config_dir(str(BUILTIN_CONFIG_DIRECTORY), version_base="1.3"):
        composed = hydra.compose(config_name, [*overrides, f"hydra.searchpath=[{urls}]"], return_hydra_config=True)
    with open_dict(composed):
        hydra_config = composed.pop("hydra")
    groups = [group for group in hydra_config.runtime.choices if not any(word in group for word in _HIDDEN_GROUP_WORDS)]
    directories, lines = [BUILTIN_CONFIG_DIRECTORY, *user_directories], []
    for group in [*sorted(groups), "hydra/launcher"]:
        options = {path.stem for directory in directories for path in (directory / group).glob("*.yaml")}
        lines.append(textwrap.fill(f"{group}: {', '.join(sorted(options))}", 100, subsequent_indent="  ") + "\n")
    template = string.Template(hydra_config.help.template)
    return template.substitute(APP_CONFIG_GROUPS="".join(lines), CONFIG=OmegaConf.to_yaml(composed)).strip()
