"""Detect a configuration that learned nothing, from validation scores only."""

from collections.abc import Mapping

import numpy as np

from lvngsl.metrics import METRICS
from lvngsl.report.columns import get_score_column

CHECK_COLUMNS = [
    f"measured.val_{name}"
    for name in ("best_constant_score", "constant_score", "shuffled_score", "median_score", "standard_error")
]
"""The measurements that ``experiment/constant.py`` stores for this check."""
EXPLANATION = "on validation it is no better, within noise, than a constant prediction"
_MAX_SELECTED_GAIN = 2.0
"""In standard errors. The best of many epochs gains about this much by chance."""
_MEAN_SELECTED_ACCURACY_GAIN = 1.25
"""The same bound for the mean accuracy of many splits. It is lower, because the best constant is also a selection."""
_MAX_MEDIAN_GAIN = 0.5
"""In standard errors. The median over epochs involves no selection, so a smaller gain is already evidence."""


def has_learned_nothing(metric: str, columns: Mapping[str, np.ndarray]) -> bool:
    """Return whether neither the selected epoch nor the median late epoch beats a constant prediction.

    ``metric`` is ``train.metric``. ``columns`` has a value per split under each column name, and NaN where unknown.
    """
    if (selected := columns.get(get_score_column("val", metric))) is None:
        return False
    values = np.array([selected, *(columns[key] for key in CHECK_COLUMNS)])
    is_complete = ~np.isnan(values).any(axis=0)
    if 2 * is_complete.sum() <= np.isfinite(selected).sum():
        return metric in ("accuracy", "macro_f1") and _predicts_one_class(columns)
    *scores, standard_error = values[:, is_complete].mean(axis=1)
    selected_score, best_constant, constant, shuffled, median_score = METRICS[metric].sign * np.array(scores)
    # Only the selected epoch has profited from a choice, so only it must beat the best constant.
    selected_gain, median_gain = selected_score - best_constant, median_score - max(constant, shuffled)
    max_gain = _MAX_SELECTED_GAIN
    if metric == "accuracy":
        max_gain -= (max_gain - _MEAN_SELECTED_ACCURACY_GAIN) * (1 - is_complete.sum() ** -0.5)
    return bool(selected_gain <= max_gain * standard_error and median_gain <= _MAX_MEDIAN_GAIN * standard_error)


def _predicts_one_class(columns: Mapping[str, np.ndarray]) -> bool:
    """Return whether most splits predict one class. Results of release 0.1 allow only this check.

    Predicting one of K classes with accuracy a gives a macro F1 of exactly 2a / (1 + a) / K.
    """
    if "measured.val_macro_f1" not in columns:
        return False
    is_known = (columns["val_acc"] > 0) & (columns["measured.val_macro_f1"] > 0)
    accuracy, macro_f1 = columns["val_acc"][is_known] / 100, columns["measured.val_macro_f1"][is_known] / 100
    class_counts = 2 * accuracy / (1 + accuracy) / macro_f1
    is_constant = (abs(class_counts - class_counts.round()) < 1e-6) & (class_counts > 1.5)
    return bool(2 * is_constant.sum() > np.isfinite(columns["val_acc"]).sum())
