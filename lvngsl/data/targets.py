"""Numeric targets: those of regression and of multi-label classification."""

import dataclasses

import numpy as np

from lvngsl.data.dataset import Dataset
from lvngsl.metrics import ObjectiveName


def attach_targets(dataset: Dataset, objective: ObjectiveName, targets: np.ndarray) -> Dataset:
    """Return ``dataset`` with the ``[items, k]`` ``targets``, in which NaN is missing.

    Under classification, the one column holds class indices.
    """
    if objective == "classification":
        return dataclasses.replace(dataset, labels=np.nan_to_num(targets[:, 0], nan=-1).astype(np.int64))
    targets = targets.astype(np.float32)
    packed_names = dataset.names._replace(classes=list(map(str, range(targets.shape[1])))).pack()
    labels = mark_labeled_items(targets)
    return dataclasses.replace(dataset, labels=labels, packed_names=packed_names, objective=objective, values=targets)


def mark_labeled_items(targets: np.ndarray) -> np.ndarray:
    """Return ``Dataset.labels``, from which the splits draw: 0 for an item with any target, and otherwise -1."""
    return np.where(np.isnan(targets).all(axis=1), -1, 0)


def describe_targets(dataset: Dataset) -> list[str]:
    """Return each target's name, with its range or its number of positives, and its number of missing labels."""
    descriptions = []
    for name, column in zip(dataset.names.classes, dataset.targets.T, strict=True):
        known = column[~np.isnan(column)]
        summary = f"{np.count_nonzero(known):,} positive"
        if dataset.objective == "regression":
            summary = f"{known.min():.4g} to {known.max():.4g}"
        missing_count = len(column) - len(known)
        descriptions.append(f"{name!r} {summary}" + f" ({missing_count:,} missing)" * (missing_count > 0))
    return descriptions
