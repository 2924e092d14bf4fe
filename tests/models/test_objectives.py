"""Losses and metrics of numeric targets equal torch's and scikit-learn's, with ties and missing labels."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import lvngsl
from lvngsl.data import PerClass, RandomSplit
from lvngsl.errors import PairingError
from lvngsl.experiment.plan import Plan
from lvngsl.launch.dispatch import run_experiment
from lvngsl.models import GCN, GINE, GatedGCN
from lvngsl.models.batch import LabeledBatch
from lvngsl.models.objective import Classification, MultiLabel, Regression
from lvngsl.training.settings import Training
from tests.experiments import get_outcomes, open_experiment
from tests.molecules import FixedSource, create_molecule_dataset
from tests.networks import create_batch, create_graph_task, create_inputs, parametrize_backends

ORACLES = {
    "roc_auc": lambda *columns: 100 * metrics.roc_auc_score(*columns),
    "ap": lambda *columns: 100 * metrics.average_precision_score(*columns),
    "mae": metrics.mean_absolute_error,
    "rmse": metrics.root_mean_squared_error,
}


def compute_expected_metric(name, targets, predictions):
    """Average scikit-learn's score over the columns for which it is defined."""
    columns = [(y[~np.isnan(y)], p[~np.isnan(y)]) for y, p in zip(targets.T, predictions.T, strict=True)]
    scores = [ORACLES[name](y, p) for y, p in columns if len(set(y)) > (name in ("roc_auc", "ap"))]
    return np.mean(scores) if scores else np.nan


def create_plan(objective, dataset=None, **components):
    defaults = {"split": RandomSplit(2, 0.5, 0.25), "model": GCN(8, 2), "train": Training(max_epochs=3, batch_size=5)}
    return Plan(FixedSource(dataset or create_molecule_dataset(objective)), **defaults | components)


@pytest.mark.parametrize("name", ORACLES)
@settings(max_examples=15)
@given(st.integers(1, 30), st.integers(1, 4), st.integers(0, 1000))
def test_metric_matches_sklearn_with_ties_and_missing_labels(name, item_count, column_count, seed):
    rng, shape = np.random.default_rng(seed), (2, item_count, column_count)
    targets = np.where(rng.random(shape) < 0.3, np.nan, rng.random(shape) < 0.3).astype(np.float32)
    predictions = rng.integers(-2, 3, shape).astype(np.float32)
    objective = (Regression if name in ("mae", "rmse") else MultiLabel)(column_count)
    actual = objective.compute_metric(name, torch.tensor(targets), torch.tensor(predictions))
    expected = [compute_expected_metric(name, *pair) for pair in zip(targets, predictions, strict=True)]
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_average_precision_of_two_classes_matches_sklearn():
    labels, logits = [0, 1, 1, 0, 1, -1], [0.5, 0.5, 2.0, 1.0, -1.0, 9.0]
    actual = Classification(2).compute_metric("ap", torch.tensor([labels]), torch.tensor([logits])[..., None])
    assert actual.item() == pytest.approx(ORACLES["ap"](labels[:5], logits[:5]))


@parametrize_backends
@pytest.mark.parametrize(
    ("objective", "oracle"),
    [
        (MultiLabel(3), "binary_cross_entropy_with_logits"),
        (Regression(3), "mse_loss"),
        (Regression(3, True), "l1_loss"),
    ],
)
def test_loss_skips_missing_labels_and_is_zero_without_any(backend, objective, oracle):
    targets = torch.tensor([[[1, 0, np.nan], [np.nan, 1, 1]], np.full((2, 3), np.nan).tolist()], device=backend.device)
    logits = torch.linspace(-2, 3, 12, device=backend.device).view(2, 2, 3).requires_grad_()
    batch, is_labeled = create_batch(create_inputs(backend, "graph", create_graph_task(2))), ~targets.isnan()
    losses, _ = objective.compute_loss(logits, LabeledBatch(batch, targets))
    expected = getattr(torch.nn.functional, oracle)(logits[is_labeled], targets[is_labeled])
    torch.testing.assert_close(losses, torch.stack([expected, 0 * expected]))
    torch.testing.assert_close(torch.autograd.grad(losses.sum(), logits), torch.autograd.grad(expected, logits))


@pytest.mark.parametrize(("objective", "metric"), [("regression", "rmse"), ("regression", "mae"), ("multilabel", "ap")])
def test_stored_scores_match_predictions_and_best_epoch(objective, metric, tmp_path):
    plan = create_plan(objective, train=Training(max_epochs=6, lr=0.05, metric=metric))
    experiment = open_experiment(plan, tmp_path, keep_predictions=True)
    for result in run_experiment(experiment):
        table = pd.read_csv(experiment.directory.get_path(result.split, ".predictions.csv")).query("part == 'test'")
        expected = compute_expected_metric(metric, table.iloc[:, 2:5].to_numpy(), table.iloc[:, 5:].to_numpy())
        assert result.measured[f"test_{metric}"] == pytest.approx(expected, rel=1e-5)
        curve = result.curves[f"val_{metric}"]
        assert (
            result.measured[f"val_{metric}"] == (max if metric == "ap" else min)(curve) == curve[result.best_epoch - 1]
        )
        assert (result.val_acc, result.test_acc, result.curves.get("val_acc")) == (None, None, None)


def test_regression_ignores_unit_of_targets_and_test_targets(tmp_path):
    dataset = create_molecule_dataset("regression")

    def train_curve(values):
        plan = create_plan("regression", dataclasses.replace(dataset, values=values), split=RandomSplit(1))
        return run_experiment(open_experiment(plan, tmp_path))[0].curves["val_rmse"]

    expected, changed = train_curve(dataset.values), dataset.values.copy()
    np.testing.assert_allclose(train_curve(dataset.values / 1000 - 3), np.array(expected) / 1000, rtol=1e-3)
    changed[RandomSplit().draw(dataset, 0, 0).test] *= 50
    assert train_curve(changed) == expected


@pytest.mark.parametrize(("objective", "model"), [("regression", GatedGCN(9, 2)), ("multilabel", GINE(9, 2))])
def test_result_does_not_depend_on_stack(objective, model, tmp_path):
    plan = create_plan(objective, model=model, attack=lvngsl.attacks.UniformNoise("flip", 0.3))
    alone, stacked = (run_experiment(open_experiment(plan, tmp_path / str(size), stack_size=size)) for size in (1, 2))
    assert get_outcomes(alone) == get_outcomes(stacked)


@pytest.mark.parametrize(
    ("components", "message"),
    [
        ({"train": Training(metric="accuracy")}, "Use rmse or mae"),
        ({"train": Training(class_weight="balanced")}, "class_weight=balanced needs one class per item"),
        ({"split": PerClass()}, "split=per_class needs one class per item"),
    ],
)
def test_regression_rejects_settings_that_need_classes(components, message):
    with pytest.raises(PairingError, match=message):
        create_plan("regression", **components).resolve_defaults()


def test_validation_set_without_positive_label_has_no_score(tmp_path):
    dataset = create_molecule_dataset("multilabel")
    plan = create_plan("multilabel", dataclasses.replace(dataset, values=0 * dataset.values))
    experiment = open_experiment(plan, tmp_path)
    experiment.fit([0])
    assert experiment.load_results()[0].status == "undefined"
