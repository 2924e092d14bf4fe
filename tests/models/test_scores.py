import functools
import math

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.metrics import f1_score, roc_auc_score

from lvngsl.models.objective import Classification


def compute_metric(name, labels, logits):
    """Stack the case above another replica, and append an item that is not scored."""
    targets = torch.tensor(np.array([[*labels, -1], [*labels[::-1], 0]]))
    padded = np.vstack([logits, np.full_like(logits[:1], np.nan)])
    stacked_logits = torch.tensor(np.array([padded, np.ones_like(padded)]))
    return Classification(max(logits.shape[1], 2)).compute_metric(name, targets, stacked_logits)[0].item()


macro_f1, roc_auc = (functools.partial(compute_metric, name) for name in ("macro_f1", "roc_auc"))


@pytest.mark.parametrize("seed", range(5))
def test_binary_scores_with_ties_match_sklearn(seed):
    rng = np.random.default_rng(seed)
    labels, logits = (rng.random(50) < 0.2).astype(int), rng.integers(-3, 3, (50, 1)).astype(np.float32)
    assert roc_auc(labels, logits) == pytest.approx(100 * roc_auc_score(labels, logits[:, 0]))
    assert macro_f1(labels, logits) == pytest.approx(100 * f1_score(labels, logits[:, 0] > 0, average="macro"))


@pytest.mark.parametrize("seed", range(5))
def test_multiclass_scores_match_sklearn(seed):
    rng = np.random.default_rng(seed)
    labels, logits = rng.integers(4, size=60), rng.normal(size=(60, 4))
    assert roc_auc(labels, logits) == pytest.approx(100 * roc_auc_score(labels, softmax(logits, 1), multi_class="ovr"))
    for subset in slice(None), slice(3):  # three items lack a class
        expected = f1_score(labels[subset], logits[subset].argmax(1), average="macro")
        assert macro_f1(labels[subset], logits[subset]) == pytest.approx(100 * expected)


def test_roc_auc_of_single_class_is_nan():
    assert math.isnan(roc_auc(np.ones(3, int), np.zeros((3, 1))))
