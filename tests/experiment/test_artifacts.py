import json

import pytest

from lvngsl.launch.dispatch import run_experiment
from lvngsl.store.results import GRAPH_SUFFIX, PREDICTIONS_SUFFIX, WEIGHTS_SUFFIX
from tests.experiments import create_small_plan, open_experiment

SUFFIXES = WEIGHTS_SUFFIX, PREDICTIONS_SUFFIX, GRAPH_SUFFIX


@pytest.mark.parametrize("has_digests", [True, False], ids=["current", "release_0_1"])
def test_damaged_files_are_written_again(has_digests, tmp_path):
    keep = dict.fromkeys(["keep_weights", "keep_predictions", "keep_graph"], True)
    experiment = open_experiment(create_small_plan("node"), tmp_path, **keep)
    run_experiment(experiment)
    for path in [] if has_digests else experiment.directory.path.glob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"provenance": {}}))
    assert experiment.find_pending_splits([0, 1, 2]) == []

    paths = [experiment.directory.get_path(split, suffix) for split, suffix in enumerate(SUFFIXES)]
    contents = [path.read_bytes() for path in paths]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content[:-3] + bytes([content[-3] ^ 1]) + content[-2:] if has_digests else content[:-3])
    assert experiment.find_pending_splits([0, 1, 2]) == [0, 1, 2]
    run_experiment(experiment)
    assert [path.read_bytes() for path in paths] == contents
