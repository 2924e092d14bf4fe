"""Result files with chosen scores."""

import csv
import io

import orjson

from lvngsl.report.build import build_report
from lvngsl.store.results import Result, ResultDirectory

SIZES = {"train_size": 80, "val_size": 10, "test_size": 10}
NOT_LEARNED = SIZES | {"val_best_constant_score": 50, "val_median_score": 48, "val_standard_error": 5}
NOT_LEARNED |= {"val_constant_score": 47, "val_shuffled_score": 50}
"""The measurements of a model whose validation score of 50 equals that of a constant prediction."""


def write_results(
    directory, test, dataset="mutag", rewiring="none", model="gcn", val=None, measured=SIZES, notices=(), **changes
):
    """Write one configuration's results. A string in ``test`` is a failure, and None a task without accuracy.

    ``train__lr`` sets ``train.lr``. A value of None removes the setting.
    A list in ``measured`` has a value per split.
    """
    settings = {
        "dataset.name": dataset,
        "dataset.digest": f"digest-{dataset}",
        "rewiring.name": rewiring,
        "model.name": model,
        "model.input_layer": True,
        "attack.name": "none",
        "split.name": "random",
        "split.train": 0.8,
        "split.val": 0.1,
        "train.lr": 0.001,
        "seed": 0,
    } | {key.replace("__", "."): value for key, value in changes.items()}
    store = ResultDirectory(directory, {key: value for key, value in settings.items() if value is not None})
    store.path.mkdir(parents=True, exist_ok=True)
    for split, score in enumerate(test):
        outcome = (score, None, None, None) if isinstance(score, str) else ("ok", val[split] if val else 50, score, 3)
        if score is None:
            outcome = "ok", None, None, 3
        values = {key: value[split] if isinstance(value, list) else value for key, value in measured.items()}
        result = Result(store.settings, split, *outcome, 10, 1.5, values, {"notices": notices})
        store.get_path(split).write_bytes(orjson.dumps(result))
    return store


def read_cells(path, **options):
    """Return the rows of the ``csv`` report, keyed by row and column label."""
    rows = csv.DictReader(io.StringIO(build_report([path], "csv", **options)))
    return {(row["row"], row["column"]): row for row in rows}


def read_row_labels(path, **options):
    return list(dict.fromkeys(row for row, _ in read_cells(path, **options)))
