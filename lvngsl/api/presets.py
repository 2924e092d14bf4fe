"""Read the built-in methods and their published settings from the YAML files, without Hydra."""

import dataclasses
from typing import Any, cast

from omegaconf import OmegaConf

from lvngsl.callables import import_target
from lvngsl.errors import UserError, format_suggestion
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.protocol import Protocol
from lvngsl.plugins.directories import BUILTIN_CONFIG_DIRECTORY
from lvngsl.rewiring.base import Rewiring


def preset(rewiring: str, dataset: str = "", seed: int = 0) -> Rewiring:
    """Return the rewiring that ``rewiring=NAME dataset=NAME`` selects: its defaults, merged with any preset."""
    if rewiring not in (known := sorted(path.stem for path in (BUILTIN_CONFIG_DIRECTORY / "rewiring").glob("*.yaml"))):
        raise UserError(f"There is no rewiring '{rewiring}'. {format_suggestion(rewiring, known)}")
    preset_paths = (BUILTIN_CONFIG_DIRECTORY / "preset" / rewiring).glob("*.yaml")
    published = [path for path in preset_paths if path.stem == dataset]
    merged = OmegaConf.merge(_load_defaults(rewiring), *map(OmegaConf.load, published))
    root_config = OmegaConf.create({"seed": seed, "rewiring": merged})
    settings = cast(dict[str, Any], OmegaConf.to_container(root_config.rewiring, resolve=True))
    return import_target(settings.pop("_target_"))(**settings)


def apply_protocol(plan: Plan, name: str) -> Plan:
    """Return ``plan`` as ``protocol=NAME`` composes it. A value that differs from its class's default is kept."""
    if name not in (known := sorted(path.stem for path in (BUILTIN_CONFIG_DIRECTORY / "protocol").glob("*.yaml"))):
        raise UserError(f"There is no protocol '{name}'. {format_suggestion(name, known)}")
    # The names are compared as text, because a user's model or dataset may have any name.
    stems = f"{name}/{plan.model.name}", f"{name}/{plan.model.name}/{plan.dataset.settings()['name']}"
    directory = BUILTIN_CONFIG_DIRECTORY / "model_preset"
    available = {
        path.relative_to(directory).as_posix().removesuffix(".yaml"): path for path in directory.rglob("*.yaml")
    }
    paths = [
        BUILTIN_CONFIG_DIRECTORY / "protocol" / f"{name}.yaml",
        *(available[stem] for stem in stems if stem in available),
    ]
    config: Any = OmegaConf.merge({"protocol": {}, "model": {}, "train": {}}, *map(OmegaConf.load, paths))
    changes = {}
    for group in "model", "train":
        part = getattr(plan, group)
        for field in dataclasses.fields(part):
            if field.name in config[group] and getattr(part, field.name) != field.default:
                config[group][field.name] = getattr(part, field.name)
        changes[group] = dataclasses.replace(part, **config[group]) if config[group] else part
    protocol = Protocol(**cast(dict[str, Any], OmegaConf.to_container(config.protocol)))
    return dataclasses.replace(plan, protocol=protocol, **changes)


def list_builtin_classes(group: str) -> list[Any]:
    """Return the ``_target_`` classes of a group's YAML files, which are the only registry of methods."""
    options: list[Any] = [OmegaConf.load(path) for path in sorted((BUILTIN_CONFIG_DIRECTORY / group).glob("*.yaml"))]
    targets = [option.get(group, option).get("_target_") for option in options]  # a global file nests settings
    return [import_target(target) for target in dict.fromkeys(targets) if target]


def _load_defaults(rewiring: str) -> Any:
    """Merge a rewiring's YAML file over the files in its defaults list."""
    config: Any = OmegaConf.load(BUILTIN_CONFIG_DIRECTORY / "rewiring" / f"{rewiring}.yaml")
    bases = [_load_defaults(name) for name in config.pop("defaults", []) if name != "_self_"]
    return OmegaConf.merge(*bases, config)
