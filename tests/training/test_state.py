import numpy as np
import pytest
import torch

from lvngsl.metrics import METRICS, Metric
from lvngsl.training.history import History
from lvngsl.training.settings import Training
from lvngsl.training.state import TrainingState
from tests.networks import KERNELS, PORTABLE


def record_epoch(history, train_loss, val_loss, accuracy, training):
    """It alternates between the two array libraries."""
    state = TrainingState((KERNELS, PORTABLE)[history.epochs % 2], training, [history], window_length=1)
    state.train_loss.fill_(train_loss)
    state.record_epoch(*torch.tensor([[val_loss], [accuracy], [accuracy]], dtype=torch.float64))
    state.write_histories(0)


def record_scores(accuracies, **settings):
    training, history = Training(**settings).for_task("graph"), History(0, 1e-3)
    for accuracy in accuracies:
        record_epoch(history, 1.0, 1.0, accuracy, training)
        if history.finished:
            break
    return history


def test_small_improvement_updates_best_epoch_but_not_early_stopping():
    history = record_scores([50, 50.2, 50.4, 50.4, 99], patience=3)
    assert (history.epochs, history.best_epoch, history.best_accuracy) == (4, 3, 50.4)


def test_improvement_is_measured_from_last_reset():
    assert record_scores([50, 50.3, 50.6, 0, 0, 0, 0, 0], patience=3).epochs == 6


def test_min_and_max_epochs_bound_early_stopping():
    assert record_scores([50] * 99, patience=2, min_epochs=10).epochs == 10
    assert record_scores(range(1, 99), max_epochs=7).epochs == 7


@pytest.mark.parametrize("seed", range(5))
def test_plateau_schedule_matches_torch(seed):
    training, history = Training(plateau_patience=3).for_task("graph"), History(0, 1e-3)
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1e-3)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=3)
    for loss in 1 + np.random.default_rng(seed).normal(-1e-4, 4e-4, 150).cumsum():
        record_epoch(history, loss, 1.0, 50, training)
        schedule.step(loss)
        assert history.lr == optimizer.param_groups[0]["lr"]
    assert history.lr < 1e-5


def test_plateau_schedule_on_val_loss_with_min_lr_matches_torch():
    training = Training(plateau_on="val_loss", plateau_factor=0.5, plateau_patience=2, min_lr=1e-5).for_task("graph")
    history, optimizer = History(0, 1e-3), torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1e-3)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=2, min_lr=1e-5)
    for epoch, loss in enumerate(np.random.default_rng(0).random(60), 1):
        record_epoch(history, 1 / epoch, loss, 50, training)
        schedule.step(loss)
        assert history.lr == optimizer.param_groups[0]["lr"]
    assert history.lr == 1e-5


def test_scored_epoch_last_does_not_change_early_stopping():
    history = record_scores([50, 70, 60, 40, 99], patience=2, scored_epoch="last")
    assert (history.epochs, history.best_epoch, history.best_accuracy) == (4, 4, 40)


def test_lower_is_better_metric_selects_the_lowest_score_and_stops(monkeypatch):
    monkeypatch.setitem(METRICS, "accuracy", Metric("error", "", -1))
    history = record_scores([5, 4, 3.99, 4.5, 6, 1], patience=3)
    assert (history.epochs, history.best_epoch, history.best_val_score) == (5, 3, -3.99)
