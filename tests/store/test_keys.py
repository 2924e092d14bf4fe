import pytest

import lvngsl
from lvngsl.component import component
from lvngsl.models import GCN
from lvngsl.store.cache import compute_key
from lvngsl.store.keys import ADDED_SETTINGS, compute_result_key, fill_added_settings
from lvngsl.store.results import WEIGHTS_SUFFIX, find_results


def define_model_with_gain():
    """Return a fake of the built-in GCN in a later release, which has the extra setting ``gain``."""
    namespace = {"__module__": GCN.__module__, "__annotations__": {"gain": float}, "gain": 1.0}
    return component(type("GCN", (GCN,), namespace))


def snapshot_results(output_directory):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in output_directory.rglob("split_*")}


@pytest.mark.parametrize("entry", [1.0, {"gcn": 1.0}], ids=["whole group", "one component"])
def test_added_setting_with_earlier_value_reuses_and_loads_stored_results(entry, tmp_path, monkeypatch):
    runtime = {"output_dir": tmp_path, "device": "cpu", "workers": 1, "quiet": True}

    def run_model(model):
        split, train = lvngsl.data.RandomSplit(2), lvngsl.Training(max_epochs=2)
        lvngsl.run("karate", model=model, split=split, train=train, keep_weights=True, **runtime)
        return snapshot_results(tmp_path)

    stored = run_model(GCN())
    weights_paths = sorted(tmp_path.rglob(f"*{WEIGHTS_SUFFIX}"))
    expected = [lvngsl.load(path, **runtime).predictions() for path in weights_paths]
    assert len(expected) == 2

    new_model = define_model_with_gain()
    monkeypatch.setitem(ADDED_SETTINGS, "model.gain", entry)
    assert run_model(new_model()) == stored
    for path, predictions in zip(weights_paths, expected, strict=True):
        assert lvngsl.load(path, model=new_model(), **runtime).predictions().equals(predictions)
    with pytest.raises(ValueError, match=r"model\.gain=1\.0, not 2\.0"):
        lvngsl.load(weights_paths[0], model=new_model(gain=2.0), **runtime)

    assert len({path.parent for path in run_model(new_model(gain=2.0))}) == 2
    assert sorted(result.settings["model.gain"] for result in find_results(tmp_path)) == [1, 1, 2, 2]


def test_setting_of_one_component_is_ignored_for_other_components(monkeypatch):
    monkeypatch.setitem(ADDED_SETTINGS, "rewiring.seed", {"fosr": 0})
    for name_column in "rewiring.name", "rewiring":
        assert fill_added_settings({name_column: "fosr"})["rewiring.seed"] == 0
        assert "rewiring.seed" not in fill_added_settings({name_column: "sdrf"})
    settings = {"rewiring.name": "sdrf", "rewiring.seed": 0}
    assert compute_result_key(settings) == compute_key(settings)[:20]


@pytest.mark.parametrize(("earlier_value", "equal_value", "other_value"), [(None, None, 0.0), ([1], (1,), (2,))])
def test_result_key_omits_only_earlier_value(earlier_value, equal_value, other_value, monkeypatch):
    monkeypatch.setitem(ADDED_SETTINGS, "train.extra", earlier_value)
    expected = compute_key({"seed": 0})[:20]
    assert compute_result_key({"seed": 0, "train.extra": equal_value}) == expected
    assert compute_result_key({"seed": 0, "train.extra": other_value}) != expected
    assert fill_added_settings({"train.extra": other_value})["train.extra"] == other_value
