"""Paired significance tests on the per-split differences between two methods."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from lvngsl.errors import UserError, format_suggestion
from lvngsl.report.cells import SPLIT_ID, TIE_DECIMALS, Cells
from lvngsl.report.columns import SPLIT_DIGEST
from lvngsl.report.intervals import average_repeats, compute_half_width
from lvngsl.report.load import SIZES
from lvngsl.report.settings import METHOD, build_filter_mask, determines_splits, is_condition, parse_filter

CORRECTED, ASSUMED, PLAIN = "corrected", "corrected, sizes assumed", "plain"
SIGNIFICANCE_LEVEL = 0.05
_ASSUMED_RATIO = 0.25
"""The test ratio of a 60/20/20 split, the more conservative of the two default splits."""


def run_t_test(differences: pd.DataFrame, test_ratio: pd.Series | float) -> pd.DataFrame:
    """Run a two-sided test on each row of differences, skipping NaN.

    The corrected resampled t-test of Nadeau and Bengio (2003) scales the sample variance by 1/n + test_ratio, the
    ratio of test items to training and validation items. With a ratio of 0 it is the paired t-test.
    """
    count, mean = differences.count(axis=1), differences.mean(axis=1)
    deviation = differences.std(axis=1)
    is_constant = deviation.round(TIE_DECIMALS) == 0
    error = deviation.mask(is_constant) * np.sqrt(1 / count + test_ratio)
    p = 2 * special.stdtr(count - 1, -(mean / error).abs())
    # The statistic is undefined for a constant difference. If that constant is 0, report p = 1.
    p = p.mask(is_constant & (mean.round(TIE_DECIMALS) == 0), 1.0)
    half_width = compute_half_width(error, count)
    return pd.DataFrame({"pairs": count, "difference": mean, "difference_ci95": half_width, "p": p})


def apply_holm_correction(p: pd.Series) -> pd.Series:
    """Apply Holm's step-down adjustment to the p-values that are not NaN."""
    ordered = p.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def compare_to_baseline(cells: Cells, baseline: str) -> pd.DataFrame:
    """Return a row of test results per non-baseline cell, with NaN if it has no comparable baseline."""
    is_baseline, named_keys = _match_baselines(cells.settings, baseline)
    baseline_cells = _find_nearest_baselines(cells, is_baseline, named_keys)
    scores, split_ids = (cells.pivot_splits(key).loc for key in ("test_score", SPLIT_ID))
    differences = scores[baseline_cells.index].to_numpy(float) - scores[baseline_cells].to_numpy(float)
    observations = np.full_like(differences, np.nan)
    for index, values in enumerate(map(average_repeats, differences, split_ids[baseline_cells.index].to_numpy())):
        observations[index, : len(values)] = values
    design = _choose_tests(cells).loc[baseline_cells.index]
    tests = run_t_test(pd.DataFrame(observations, baseline_cells.index), design["test_ratio"])
    tests["p_holm"] = tests["p"].groupby(cells.settings["dataset"]).transform(apply_holm_correction)
    tests.insert(0, "baseline", [_label_baseline(cells, *pair) for pair in baseline_cells.items()])
    tests = tests.join(design).reindex(is_baseline.index[~is_baseline])
    is_flagged = baseline_cells.map(cells.scores["learned_nothing"])
    return tests.assign(baseline_learned_nothing=is_flagged.reindex(tests.index, fill_value=False).astype(bool))


def _label_baseline(cells: Cells, cell: int, baseline_cell: int) -> str:
    """Return the label of the baseline's method, and its other label if that differs from the one of ``cell``."""
    axes = ["column", "row"] if cells.layout.has_method_columns else ["row", "column"]
    method_labels, other_labels = (cells.scores[axis] for axis in axes)
    qualifier = f" ({other_labels[baseline_cell]})" if other_labels[baseline_cell] != other_labels[cell] else ""
    return method_labels[baseline_cell] + qualifier


def _match_baselines(settings: pd.DataFrame, baseline: str) -> tuple[pd.Series, set[str]]:
    """Return a mask of cells, and the keys that ``baseline`` filters on.

    A term of ``baseline`` is a filter, a model, a rewiring, or ``model + rewiring``.
    """
    mask, named_keys = pd.Series(True, settings.index), set()
    model, rewiring = settings["model"], settings["rewiring"]
    for term in map(str.strip, baseline.split(",")):
        is_match = ((model == term) & (rewiring == "none")) | (rewiring == term)
        is_match |= model + "+" + rewiring == term.replace(" + ", "+")
        if not is_match.any():
            if "=" not in term:
                suggestion = format_suggestion(term, sorted({*model[rewiring == "none"], *rewiring}))
                raise UserError(f"No method is named '{term}'. {suggestion}")
            is_match = build_filter_mask(settings, term)
            named_keys.add(parse_filter(settings, term)[0])
        mask &= is_match
    if mask.all() or not mask.any():
        raise UserError(f"--baseline {baseline} matches {'every' if mask.any() else 'no'} result: nothing to compare.")
    return mask, named_keys


def _find_nearest_baselines(cells: Cells, is_baseline: pd.Series, named_keys: set[str]) -> pd.Series:
    """Map each cell to the comparable baseline that differs in the fewest conditions, then other settings.

    A comparable baseline has the same items, labels and splits. It also has the same attack, and the same value of
    each setting in ``--rows`` and ``--columns`` that it has at all, except for ``named_keys`` and their groups.
    """
    settings, baseline_cells = cells.settings, {}
    free_keys = {key for key in settings if {key, key.partition(".")[0]} & named_keys}
    fixed_keys = [key for key in settings if determines_splits(key) or (_is_attack_key(key) and key not in free_keys)]
    is_axis_key = settings.columns.isin(set(cells.layout.axis_keys) - set(METHOD) - free_keys)
    codes = settings.apply(lambda column: pd.factorize(column)[0]).to_numpy()
    is_required = (settings != "").to_numpy() & is_axis_key
    weights = np.where([is_condition(key) for key in settings], settings.shape[1], 1)
    have_same_items = _create_item_comparison(cells)
    for _, group in is_baseline.groupby([settings.groupby(fixed_keys).ngroup(), cells.scores["metric"]]):
        baselines = group.index[group].to_numpy()  # Cells are numbered from 0, so they index the arrays.
        for cell in group.index[~group]:
            differs = codes[baselines] != codes[cell]
            is_comparable = ~(differs & is_required[baselines]).any(axis=1)
            is_comparable &= np.array([have_same_items(cell, other) for other in baselines], bool)
            if not is_comparable.any():
                continue
            distance = differs[is_comparable] @ weights
            baseline_cells[cell], *tied = baselines[is_comparable][distance == distance.min()]
            if tied:
                first, second = settings.loc[baseline_cells[cell]], settings.loc[tied[0]]
                key = (first != second).idxmax()
                raise UserError(
                    f"Several baselines match '{cells.scores['row'][cell]}' on {first['dataset']}. Add a setting to "
                    f"--baseline, as in NAME,{key}={first[key]}, or use --select."
                )
    return pd.Series(baseline_cells, dtype=int)


def _is_attack_key(key: str) -> bool:
    return key.partition(".")[0] == "attack"


def _create_item_comparison(cells: Cells) -> Callable[[int, int], bool]:
    """Return a function that tells whether two cells have the same graphs, labels and splits."""
    split_digests = [set(digests) - {""} for digests in cells.splits[SPLIT_DIGEST].groupby("cell").unique()]
    datasets = cells.settings.reindex(columns=["dataset.digest", "dataset.scale_rows"], fill_value="")
    dataset_digests, scalings = datasets.to_numpy().T

    def have_same_items(cell: int, other: int) -> bool:
        if split_digests[cell] and split_digests[other]:
            return not split_digests[cell].isdisjoint(split_digests[other])
        # Release 0.1 stored only the dataset's digest, which also covers the features that scale_rows changes.
        return dataset_digests[cell] == dataset_digests[other] or {scalings[cell], scalings[other]} == {"true", "false"}

    return have_same_items


def _choose_tests(cells: Cells) -> pd.DataFrame:
    """Return each cell's test type and test ratio. Validation items count as training items: they select the epoch."""
    train, val, test = cells.splits.reindex(columns=SIZES).astype(float).groupby("cell").mean().to_numpy().T
    keys = ["split.name", "split.train", "split.val", "split.folds"]
    split_settings = cells.settings.reindex(columns=keys, fill_value="")
    numbers = split_settings.apply(pd.to_numeric, errors="coerce")
    ratio = pd.Series(test / (train + val), split_settings.index)
    ratio = ratio.fillna(1 / (numbers["split.train"] + numbers["split.val"]) - 1)
    ratio = ratio.fillna(1 / (numbers["split.folds"] - 1))
    is_resampled = split_settings["split.name"].isin(["random", "kfold", ""])
    kind = np.select([~is_resampled, ratio.isna()], [PLAIN, ASSUMED], CORRECTED)
    return pd.DataFrame({"t_test": kind, "test_ratio": ratio.fillna(_ASSUMED_RATIO).where(is_resampled, 0.0)})
