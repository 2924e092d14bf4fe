import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvngsl.cli import run_content
from lvngsl.launch.summary import Summary, get_score_key
from lvngsl.metrics import METRICS
from lvngsl.store.results import Result

CURVES = st.lists(st.lists(st.none() | st.floats(-9, 9), min_size=1, max_size=12), min_size=1, max_size=4)


def create_result(split, curve=(0.0,), metric="accuracy", status="ok", **measured):
    curves = {"my/scalar": list(curve)}
    return Result({"train.metric": metric}, split, status, None, None, 1, len(curve), 2.0 + split, measured, {}, curves)


@given(CURVES, st.integers(1, 15))
def test_mean_curves_match_a_forward_fill_in_pandas(curves, point_count):
    frame = pd.concat([pd.Series(curve, range(1, len(curve) + 1), float) for curve in curves], axis=1, sort=True)
    expected = frame.dropna(how="all").ffill().mean(axis=1)
    rows = run_content.build_mean_curves([create_result(*item) for item in enumerate(curves)], point_count)
    epochs = [row["epoch"] for row in rows]
    assert len(epochs) == min(point_count, len(expected))
    assert epochs[-1:] == expected.index[-1:].tolist()
    assert [row["mean/my/scalar"] for row in rows] == pytest.approx(expected[epochs].tolist())
    assert [row["mean/splits_running"] for row in rows] == [sum(len(c) >= epoch for c in curves) for epoch in epochs]


def test_split_curves_sample_the_epochs_at_which_a_scalar_was_logged():
    rows = run_content.build_split_curves(create_result(0, [None, 5.0, None, 6.0, 7.0, None]), 2)
    assert rows == [{"split": 0, "epoch": 2, "curve/my/scalar": 5}, {"split": 0, "epoch": 5, "curve/my/scalar": 7}]


@pytest.mark.parametrize("metric", sorted(METRICS.keys() - {"accuracy"}))
def test_totals_have_each_metric_and_measurement_and_omit_undefined_values(metric):
    val_key, test_key = (get_score_key(subset, metric) for subset in ("val", "test"))
    results = [
        create_result(split, metric=metric, note="text", **{val_key: score, test_key: 2 * score, "edges": edge_count})
        for split, (score, edge_count) in enumerate([(1.0, 10), (3.0, None)])
    ]
    totals = run_content.build_totals(Summary([*results, create_result(2, metric=metric, status="diverged", edges=0)]))
    expected = {val_key: 2, test_key: 4, "seconds": 2.5, "measured/edges": 10, "splits_ok": 2, "splits_failed": 1}
    assert totals.items() >= expected.items()
    assert totals[f"{val_key}_ci95"] == pytest.approx(12.706, abs=1e-3)
    assert not {"val_acc", "test_acc", "measured/note"} & totals.keys()
