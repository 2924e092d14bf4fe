"""A protocol: the values of the model and training settings that a configuration leaves unset."""

import dataclasses
from dataclasses import field
from typing import Any

from lvngsl.component import Task, component
from lvngsl.errors import UserError, format_suggestion
from lvngsl.models.base import Model
from lvngsl.training.settings import Training


@component
class Protocol:
    """Each task has a ``model`` and a ``train`` mapping. Settings that stay unset take the values of ``lvn_paper``."""

    graph: dict[str, dict[str, Any]] = field(default_factory=dict)
    node: dict[str, dict[str, Any]] = field(default_factory=dict)
    data: dict[str, bool] = field(default_factory=dict)
    """Settings of the dataset and the split. Each applies to the components that have it."""

    def fill_data_defaults[T](self, part: T) -> T:
        unset = {name: value for name, value in self.data.items() if getattr(part, name, False) is None}
        return dataclasses.replace(part, **unset) if unset else part  # type: ignore[type-var]

    def fill_defaults(self, task: Task, model: Model, train: Training) -> tuple[Model, Training]:
        defaults = getattr(self, task)
        for group, part in ("model", model), ("train", train):
            names = [field.name for field in dataclasses.fields(part)]
            if unknown := [name for name in defaults.get(group, {}) if name not in names]:
                raise UserError(f"The protocol sets {group}.{unknown[0]}. {format_suggestion(unknown[0], names)}")
        model_defaults = {name: value for name, value in defaults.get("model", {}).items() if model.supports(name)}
        return model.fill_defaults(**model_defaults), train.infer_schedule().fill_defaults(**defaults.get("train", {}))
