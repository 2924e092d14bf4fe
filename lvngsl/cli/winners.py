"""Saved winners: the presets that ``search.save`` writes, and the checks on a run that applies one."""

from __future__ import annotations

import functools
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import OmegaConf

from lvngsl.errors import UserError

if TYPE_CHECKING:  # slow imports, which --help and invalid settings should not wait for
    from lvngsl.experiment.experiment import Experiment

RECORD_KEY = "tuned_on"
"""The key under which a winner's file describes the search that chose it."""
BIAS_NOTE = (
    "The settings are a saved winner's, tuned on items of these test sets, so the test score is biased upward. "
    "Report the search's own score, from lvngsl-report --select."
)
_GROUP = "tuned_preset"


def format_winner_name(
    dataset: str, split: str, rewiring: str, model: str, encoding: str, attack: str, protocol: str
) -> str:
    """Return the option of ``tuned_preset`` for these group options. It omits the last three at their defaults."""
    parts = [option for option in (encoding, attack) if option != "none"] + [protocol] * (protocol != "standard")
    return f"{dataset}/{split}/{'-'.join(map(str, [rewiring, model, *parts]))}"


def get_winner_name(options: dict[str, str]) -> str:
    groups = "dataset", "split", "rewiring", "model", "encoding", "attack", "protocol"
    return format_winner_name(*(options.get(group, "none") for group in groups))


def get_winner_path(directory: Path, name: str) -> Path:
    return directory.expanduser() / _GROUP / f"{name}.yaml"


def get_disabling_overrides(directories: list[Path]) -> dict[str, str]:
    """Return the override that turns winners off, by key. Hydra rejects it if no directory has the group."""
    return {_GROUP: f"~{_GROUP}"} if any((directory / _GROUP).is_dir() for directory in directories) else {}


def format_winner(overrides: Iterable[str], experiment: Experiment) -> str:
    """Return the YAML file that sets ``overrides``, which a search chose on the splits of ``experiment``."""
    settings = OmegaConf.from_dotlist([override.lstrip("+") for override in overrides])
    settings[RECORD_KEY] = {"attack": _describe_attack(experiment), "test_set": _digest_test_set(experiment)}
    return f"# @package _global_\n{OmegaConf.to_yaml(settings)}"


def validate_overwrite(path: Path, experiment: Experiment) -> None:
    """Raise unless ``path`` is free, or holds a winner that was tuned under the attack settings of ``experiment``."""
    if not path.exists():
        return
    stored: Any = OmegaConf.load(path)
    if (stored.get(RECORD_KEY) or {}).get("attack") != _describe_attack(experiment):
        raise UserError(
            f"{path} holds a winner from release 0.1, or for other attack settings. "
            "Delete it, or set search.save to another directory."
        )


def check_winner(settings: dict[str, Any], origin: dict[str, Any], experiment: Experiment) -> None:
    """Raise if the saved winner in ``settings`` is for other conditions. Record in ``experiment`` if it is biased."""
    if _GROUP not in origin["options"]:
        return
    directories = list(map(Path, origin["directories"]))
    _reject_unassigned_winner(origin["options"], directories)
    if not any(get_winner_path(directory, origin["options"][_GROUP]).exists() for directory in directories):
        return
    record, attack = settings.get(RECORD_KEY) or {}, _describe_attack(experiment)
    if record.get("attack", attack) != attack:
        raise UserError(
            f"The saved winner {origin['options'][_GROUP]} was tuned under {record['attack']}, but this run has "
            f"{attack}. Add '~{_GROUP}' to run without it, or search under these settings with another search.save."
        )
    if not record.get("test_set") or record["test_set"] != _digest_test_set(experiment):
        experiment.provenance["selection_bias"] = BIAS_NOTE
        _warn_once(f"{experiment.plan.title}: {BIAS_NOTE}")


def _reject_unassigned_winner(options: dict[str, str], directories: list[Path]) -> None:
    """Release 0.1 saved every winner under the name that now stands for ``protocol=standard``, without a record."""
    default_options = options | {"encoding": "none", "attack": "none", "protocol": "standard"}
    for directory in directories:
        path = get_winner_path(directory, get_winner_name(default_options))
        if path.exists() and RECORD_KEY not in OmegaConf.load(path):
            protocol = "citation" if options["split"] in ("public", "per_class") else "lvn_paper"
            new_path = get_winner_path(directory, get_winner_name(default_options | {"protocol": protocol}))
            raise UserError(
                f"{path} has no '{RECORD_KEY}' key, so it is a winner of release 0.1 and belongs to "
                f"protocol={protocol}. Rename it with: {shlex.join(['mv', str(path), str(new_path)])}"
            )


def _describe_attack(experiment: Experiment) -> str:
    settings = experiment.plan.attack.settings()
    overrides = [f"attack.{name}={value}" for name, value in settings.items() if name not in ("name", "version")]
    return " ".join([f"attack={settings['name']}", *overrides])


def _digest_test_set(experiment: Experiment) -> str | None:
    """Return a digest of the test set that all splits share, or None if they have different test sets."""
    from lvngsl.store.cache import compute_key

    test_sets = (experiment.draw_split(index).test.tolist() for index in experiment.indices)
    first = next(test_sets)
    return compute_key(first) if all(test_set == first for test_set in test_sets) else None


@functools.cache
def _warn_once(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
