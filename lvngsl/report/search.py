"""Score a method that was run with several settings."""

import math
import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from lvngsl.report.cells import TIE_DECIMALS, Cells, get_signs
from lvngsl.report.settings import METHOD, is_condition

SELECTED = "selected"
"""The value of a setting that was searched over."""
TRIAL = "measured.trial"
"""The column of a selected split that holds the cell that it came from."""


def select_on_validation(trials: Cells) -> Cells:
    """Select, for each split, the settings with the best score on that split's validation set.

    Splits overlap, so selecting on the mean over splits would leak test items. Ties go to the settings that sort
    first. Conditions, versions, ``train.metric`` and the layout's keys are never selected over.
    """
    settings = trials.settings
    label_keys = [*METHOD, *trials.layout.axis_keys, "train.metric"]
    fixed_keys = [key for key in settings if is_condition(key) or key in label_keys or key.endswith(".version")]
    search_ids = settings.groupby(fixed_keys, sort=False).ngroup()
    merged = settings.mask(settings.groupby(search_ids).transform("nunique") > 1, SELECTED)

    splits = trials.splits.assign(**{key: merged[key] for key in merged if key not in fixed_keys})
    splits[TRIAL] = splits.index
    signed_scores = (get_signs(splits["metric"]) * splits["val_score"]).round(TIE_DECIMALS)
    # Without a validation score nothing can be selected, so the first settings that did not fail are used.
    fallback_scores = np.where(splits["status"].isin(["ok", "undefined"]), -sys.float_info.max, -math.inf)
    signed_scores = signed_scores.where(signed_scores.notna(), fallback_scores).reset_index(drop=True)
    best = signed_scores.groupby([search_ids[splits.index].to_numpy(), splits["split"].to_numpy()]).idxmax()
    cells = Cells.from_scored_splits(splits.iloc[best], trials.layout)

    # Both numberings follow the order of first appearance, so search k became cell k.
    by_search = trials.scores.groupby(search_ids)
    means, failed = by_search["mean"], by_search["failed"].sum()
    statistics = means.agg(tried="size", lowest="min", median="median", highest="max")
    statistics = statistics.assign(failed_trials=failed, trials=by_search["runs"].sum())
    statistics["trial_cells"] = pd.Series({search: list(cells) for search, cells in by_search.groups.items()})
    # The best of many trials that learned nothing can exceed the noise that the check of one trial allows for.
    learned_nothing = cells.scores["learned_nothing"] | by_search["learned_nothing"].all()
    return replace(cells, scores=cells.scores.join(statistics).assign(learned_nothing=learned_nothing))
