"""Selects the objective of a dataset, and rejects the components that do not support it."""

from lvngsl.attacks.base import Attack
from lvngsl.data.dataset import Dataset, DatasetSource
from lvngsl.data.splits import PerClass, Splitter
from lvngsl.errors import PairingError
from lvngsl.metrics import OBJECTIVE_METRICS, ObjectiveName
from lvngsl.models.base import Model
from lvngsl.models.objective import MultiLabel, Objective, Regression
from lvngsl.training.settings import Training


def get_objective_name(source: DatasetSource) -> ObjectiveName:
    return getattr(source, "objective", "classification")


def get_default_metric(source: DatasetSource) -> str:
    return getattr(source, "metric", OBJECTIVE_METRICS[get_objective_name(source)][0])


def validate_objective(source: DatasetSource, split: Splitter, attack: Attack, model: Model, train: Training) -> None:
    objective = get_objective_name(source)
    metrics, description = OBJECTIVE_METRICS[objective], f"the objective of {source.settings()['name']} is {objective}"
    if train.metric not in metrics:
        raise PairingError(f"train.metric={train.metric} does not apply: {description}. Use {' or '.join(metrics)}.")
    needs_classes = {
        f"split={split.name}": isinstance(split, PerClass),
        f"attack={attack.name}": attack.uses_labels,
        f"model={model.name}": not model.supports_numeric_targets,
        f"train.class_weight={train.class_weight}": train.class_weight != "none",
    }
    for setting, is_needed in needs_classes.items():
        if is_needed and objective != "classification":
            raise PairingError(f"{setting} needs one class per item, but {description}. Choose another value.")


def create_objective(dataset: Dataset, model: Model, train: Training) -> Objective:
    if dataset.objective == "classification":
        return model.objective_type(dataset.num_classes)
    if dataset.objective == "multilabel":
        return MultiLabel(dataset.targets.shape[1])
    return Regression(dataset.targets.shape[1], uses_absolute_error=train.metric == "mae")
