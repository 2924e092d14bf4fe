"""Load a trained model. Its files hold only numbers and JSON, so loading them runs no code."""

import contextlib
import dataclasses
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
import safetensors.torch

from lvngsl import data
from lvngsl.api.presets import list_builtin_classes
from lvngsl.code_digest import differs_only_by_legacy_digest
from lvngsl.component import Component
from lvngsl.errors import UserError
from lvngsl.experiment import exports
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.protocol import Protocol
from lvngsl.experiment.runtime import Runtime
from lvngsl.groups import COMPONENT_GROUPS
from lvngsl.models.backbone import Backbone
from lvngsl.models.network import Network
from lvngsl.parallel.workers import Workers
from lvngsl.rewiring.chain import Chain
from lvngsl.store.results import WEIGHTS_SUFFIX, Result, read_result
from lvngsl.training.process import limit_to_one_thread
from lvngsl.training.settings import Training
from lvngsl.training.stack import Stack
from lvngsl.training.weights import copy_network_with_state

REBUILT_GROUPS = [group for group in COMPONENT_GROUPS if group != "dataset"]


@dataclass(frozen=True)
class TrainedModel:
    """One split's network at its best epoch, on the graphs that it was trained on."""

    result: Result
    network: Network
    _experiment: Experiment
    _stack: Stack

    @classmethod
    def load(cls, weights: Path, dataset: data.DatasetSource | None, components: dict, runtime: Runtime) -> Self:
        result, state = _read_weights(weights)
        settings = result.settings
        components = {group: components.get(group) or _rebuild_component(group, settings) for group in REBUILT_GROUPS}
        training = Training(**_get_field_values(Training, "train", settings))
        # A user's model may leave settings to the protocol, so the stored values stand in for that.
        stored = {"model": _get_field_values(Backbone, "model", settings)}
        dataset, protocol = dataset or _rebuild_dataset(settings), Protocol(stored, stored)
        plan = Plan(dataset, **components, train=training, seed=settings["seed"], protocol=protocol)
        experiment = Experiment.open(plan, runtime)
        _require_same_settings(settings, experiment.directory.settings, weights)

        stack = experiment.build_initial_stack([result.split], Workers(runtime.cores))
        if state.keys() != stack.best_weights.keys():
            raise UserError(f"{weights} does not match the model in its result file. Train that split again.")
        state = {name: value.to(stack.inputs.backend.device) for name, value in state.items()}
        return cls(result, copy_network_with_state(stack.network, state), experiment, stack)

    def predictions(self) -> pd.DataFrame:
        """Return the table that ``keep_predictions`` writes."""
        split, dataset = self._experiment.draw_split(self.result.split), self._experiment.dataset
        with limit_to_one_thread():
            return exports.build_prediction_table(self._stack, self.network, split, dataset)

    def edges(self) -> pd.DataFrame:
        """Return the edge list that ``keep_graph`` writes."""
        with limit_to_one_thread():
            return exports.build_edge_table(self._stack, self.network, self._experiment.dataset)


def _read_weights(weights: Path) -> tuple[Result, dict[str, Any]]:
    result_path = weights.with_name(weights.name.removesuffix(WEIGHTS_SUFFIX) + ".json")
    try:
        return read_result(result_path), safetensors.torch.load(weights.read_bytes())
    except (OSError, safetensors.SafetensorError) as error:
        raise UserError(
            f"Cannot load {weights} ({error}). Pass a split_NNN{WEIGHTS_SUFFIX} file that keep_weights=true wrote, "
            "and keep split_NNN.json beside it."
        ) from None


def _rebuild_dataset(settings: dict[str, Any]) -> data.DatasetSource:
    try:
        source: Any = data.named(settings["dataset.name"])
    except UserError:
        raise UserError(f"The dataset '{settings['dataset.name']}' is not built in. Pass it as dataset=.") from None
    return dataclasses.replace(source, **_get_field_values(source, "dataset", settings))


def _get_field_values(cls: Any, group: str, settings: dict[str, Any]) -> dict[str, Any]:
    keys = {field.name: f"{group}.{field.name}" for field in dataclasses.fields(cls)}
    return {name: settings[key] for name, key in keys.items() if key in settings}


def _rebuild_component(group: str, settings: dict[str, Any]) -> Component:
    """Find the class by trying the built-in ones. A result file names no class, so it cannot trigger an import."""
    if steps := [key.removesuffix("name") for key in settings if re.fullmatch(rf"{group}\.step\d+\.name", key)]:
        step_settings = [
            {f"{group}.{key.removeprefix(step)}": value for key, value in settings.items() if key.startswith(step)}
            for step in steps
        ]
        return Chain(tuple(_rebuild_component(group, values) for values in step_settings))
    name = settings[f"{group}.name"]
    for cls in list_builtin_classes(group):
        with contextlib.suppress(UserError):  # another method's settings
            if (candidate := cls(**_get_field_values(cls, group, settings))).name == name:
                return candidate
    raise UserError(f"The {group} '{name}' is not built in. Pass it as {group}=, with the settings used in training.")


def _require_same_settings(stored: dict[str, Any], current: dict[str, Any], weights: Path) -> None:
    if current["dataset.digest"] != stored["dataset.digest"]:
        raise UserError(f"{weights} was trained on other data. Pass the same data, read the same way, as dataset=.")
    for key in sorted(stored.keys() | current.keys()):
        value = list(current[key]) if isinstance(current.get(key), tuple) else current.get(key)
        is_user_name = key.endswith(".name") and "+" in str(current.get(key.replace(".name", ".version")))
        if key.startswith("dataset.") or is_user_name or stored.get(key) == value:
            continue
        if not differs_only_by_legacy_digest(stored.get(key), value):
            raise UserError(
                f"{weights} was trained with {key}={stored.get(key)}, not {value}. Use the same settings and code."
            )
        warnings.warn(
            f"{weights} was written by lvngsl 0.1, whose code digest in {key}={stored[key]} cannot be verified. "
            "Make sure that your code has not changed since training.",
            stacklevel=4,
        )
