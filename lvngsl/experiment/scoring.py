"""Scores a finished split on its test set. No earlier code reads a test label."""

import functools
import math
from typing import Any

import torch

from lvngsl.data.dataset import Dataset
from lvngsl.data.splits import Split
from lvngsl.experiment.constant import measure_validation, select_scored_items
from lvngsl.models.objective import count_ranked_columns
from lvngsl.store.cache import compute_digest
from lvngsl.store.results import Result
from lvngsl.training.batches import Subset, iterate_batches
from lvngsl.training.evaluation import evaluate_batches
from lvngsl.training.stack import Stack


def _compute_split_digest(dataset: Dataset, split: Split) -> str:
    """Identify the graphs, the labels and the three subsets, so that reports can pair results and find repeats."""
    arrays = {name: values for name, values in dataset.arrays().items() if not name.startswith("features.")}
    return compute_digest(arrays | split._asdict())


def evaluate_split(
    stack: Stack,
    split: Split,
    dataset: Dataset,
    settings: dict[str, Any],
    measured: dict[str, Any],
    provenance: dict[str, Any],
) -> Result:
    """Return the result of a stack of one, with the weights of its best epoch."""
    measured = measured | {"split_digest": _compute_split_digest(dataset, split)}
    (replica,), backend = stack.replicas, stack.inputs.backend
    history, network = replica.history, stack.get_best_network()
    measured = measured | {f"{part}_size": len(items) for part, items in split._asdict().items()}
    provenance = provenance | {"device": str(backend.device), "kernels": backend.kernels}
    if backend.device.type == "cuda":
        provenance["gpu"] = torch.cuda.get_device_name(backend.device)
    provenance["resumed_at"] = history.resumed_at
    curves = {
        name: curve for name, curve in history.curves.items() if name != "val_acc" or stack.objective.has_accuracy
    }
    history_fields: dict[str, Any] = {"epochs": history.epochs, "seconds": history.seconds, "curves": curves}
    create_result = functools.partial(Result, settings, history.split, provenance=provenance, **history_fields)
    create_unscored = functools.partial(create_result, val_acc=None, test_acc=None, best_epoch=None, measured=measured)
    if history.diverged:
        return create_unscored(status="diverged")
    if not history.best_epoch:  # The validation score was NaN in every epoch, as for the ROC AUC of one class.
        return create_unscored(status="undefined", curves={})

    test_set = Subset(split.test, dataset.targets[split.test], replica.val.first_graph)
    batches = {"val": stack.validation_batches}
    batches["test"] = list(iterate_batches(stack.inputs, [test_set], stack.training.batch_size))
    evaluations = {part: evaluate_batches(network, batches[part], stack.objective) for part in batches}
    if not select_scored_items(evaluations["test"])[1].isfinite().all():
        error = f"Split {history.split} has test outputs that are not finite. Look for extreme feature values."
        return create_unscored(status="diverged", provenance=provenance | {"error": error})
    test_acc: float | None = 100 * evaluations["test"].correct_counts.item() / len(split.test)
    with torch.no_grad():
        metric = str(stack.training.metric)
        curve = history.curves.get(f"val_{metric}") or history.curves["val_acc"]
        measured |= measure_validation(metric, replica.train.labels, evaluations["val"], curve)
        measured |= network.collect_diagnostics(batches["test"][0].batch.with_dropout_keys(stack.create_dropout_keys()))
    for part, evaluation in evaluations.items():
        scores = {f"{part}_{name}": evaluation.compute_metric(name).item() for name in stack.objective.metric_names}
        measured |= {name: None if math.isnan(value) else value for name, value in scores.items()}
    if dataset.objective == "multilabel":  # the number of labels that the metrics average over
        measured |= {"test_label_count": count_ranked_columns(test_set.labels)}
    val_acc, test_acc = (history.best_accuracy, test_acc) if stack.objective.has_accuracy else (None, None)
    best_epoch = history.best_epoch
    return create_result(status="ok", val_acc=val_acc, test_acc=test_acc, best_epoch=best_epoch, measured=measured)
