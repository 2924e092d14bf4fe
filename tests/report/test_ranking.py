import math

import pandas as pd
import pytest

from lvngsl.report.ranking import compute_critical_difference, compute_friedman_p, find_indistinct_groups


def test_critical_difference_matches_hand_computation():
    """Nemenyi's q is 2.569 for four methods."""
    assert compute_critical_difference(4, 14) == pytest.approx(2.569 * math.sqrt(4 * 5 / (6 * 14)), abs=1e-3)


def test_friedman_p_matches_hand_computation():
    """One order on four datasets gives a chi-square of 8, on two degrees of freedom."""
    assert compute_friedman_p(pd.DataFrame([[1] * 4, [2] * 4, [3] * 4])) == pytest.approx(math.exp(-4))
    assert compute_friedman_p(pd.DataFrame([[2] * 4] * 3)) == 1


def test_indistinct_groups_are_maximal():
    assert find_indistinct_groups(pd.Series([1.5, 1, 1.8, 2.4, 5]), 1) == [(1, 1.8), (1.5, 2.4)]
