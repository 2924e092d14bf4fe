"""Result keys that stay the same when a setting is added."""

from collections.abc import Mapping
from typing import Any

from lvngsl.store.cache import compute_key

ADDED_SETTINGS: dict[str, Any] = {
    "dataset.mask_missing_labels": {"citeseer": False},
    "split.seed": None,
    "split.group_duplicates": False,
    "encoding.name": "none",
    "model.residual": "none",
    "model.norm": "none",
    "model.feed_forward": False,
    "model.pooling": "mean",
    "model.head": "none",
    "model.head_depth": 2,
    "model.degree_feature": False,
    "model.standardize": False,
    "model.shuffle_nodes": False,
    "model.bias": {"fastgcn": True},
    "train.schedule": "plateau",
    "train.warmup_epochs": 0,
    "train.clip_norm": None,
    "train.class_weight": "none",
    "train.tie_break": "first",
}
"""For each setting added since release 0.1, the JSON value that gives the behaviour from before it existed.

Write ``"train.clip_norm": None`` if the whole group has the setting, and ``"model.heads": {"gat": 1}`` if only the
named components do. Never change or remove an entry: the keys of stored results depend on it.
"""


def compute_result_key(settings: Mapping[str, Any]) -> str:
    """Hash the flat ``settings``, except the added settings that have their earlier value."""
    return compute_key(strip_added_settings(settings))[:20]


def strip_added_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    values = {name: list(value) if isinstance(value, tuple) else value for name, value in settings.items()}
    earlier_values = _get_earlier_values(settings).items()
    return dict(item for item in values.items() if item not in earlier_values)


def fill_added_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of the flat ``settings`` in which each absent added setting has its earlier value."""
    absent = {name: value for name, value in _get_earlier_values(settings).items() if name not in settings}
    return {**settings, **absent}


def _get_earlier_values(settings: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for name, entry in ADDED_SETTINGS.items():
        group = name.partition(".")[0]
        component_name = settings.get(f"{group}.name", settings.get(group))  # A CSV column omits ".name".
        if not isinstance(entry, dict):
            values[name] = entry
        elif component_name in entry:
            values[name] = entry[component_name]
    return values
