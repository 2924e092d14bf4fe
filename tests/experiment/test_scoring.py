import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from torch_geometric.data import Data

import lvngsl
from lvngsl import Training, models
from lvngsl.data import PublicSplit, RandomSplit
from lvngsl.experiment.constant import compute_constant_score, estimate_shuffled_score, estimate_standard_error
from lvngsl.launch.summary import Summary
from lvngsl.models.objective import Classification
from lvngsl.store.results import find_results


@pytest.fixture
def run_settings(tmp_path):
    return {"model": models.GCN(8, 2), "output_dir": tmp_path, "workers": 1, "quiet": True}


def create_degree_task(node_count, **attributes):
    """Return a graph with a constant feature. The even nodes form a cycle, and the odd nodes are class 1."""
    even_nodes, labels = torch.arange(0, node_count, 2), torch.arange(node_count) % 2
    edge_index = torch.stack([even_nodes, even_nodes.roll(1)])
    return Data(x=torch.ones(node_count, 1), edge_index=edge_index, y=labels, **attributes)


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_constant_classification_scores_match_scikit_learn(class_count, seed):
    train, val = np.random.default_rng(seed).integers(class_count, size=(2, 41))
    predictions = DummyClassifier(strategy="most_frequent").fit(train, train).predict(val)
    expected = metrics.accuracy_score(val, predictions), metrics.f1_score(val, predictions, average="macro"), 0.5
    names = "accuracy", "macro_f1", "roc_auc"
    actual = [compute_constant_score(Classification(class_count), name, train, val) for name in names]
    assert actual == pytest.approx(100 * np.array(expected))


@pytest.mark.parametrize(
    ("name", "strategy", "compute_error"),
    [("mae", "median", metrics.mean_absolute_error), ("rmse", "mean", metrics.root_mean_squared_error)],
)
def test_constant_regression_scores_match_scikit_learn(name, strategy, compute_error):
    train, val = np.random.default_rng(0).exponential(size=(2, 41, 3))
    expected = compute_error(val, DummyRegressor(strategy=strategy).fit(train, train).predict(val))
    assert compute_constant_score(None, name, train, val) == pytest.approx(expected)


@pytest.mark.parametrize("size", [100, 10_000])
def test_bootstrap_standard_error_matches_the_binomial_formula(size):
    error = estimate_standard_error(Classification(2), "accuracy", torch.arange(size) % 2, torch.ones(size, 1))
    assert error == pytest.approx(50 / size**0.5, rel=0.25)


def test_shuffled_score_of_perfect_predictions_is_the_chance_level():
    targets = torch.arange(400) % 4
    assert estimate_shuffled_score(Classification(4), "accuracy", targets, torch.eye(4)[targets]) == pytest.approx(
        25, abs=1
    )


def test_compare_flags_a_baseline_that_cannot_learn(run_settings):
    data, methods = create_degree_task(100), [models.MLP(8, 2, degree_feature=value) for value in (False, True)]
    run_settings |= {"split": RandomSplit(3), "train": Training(lr=0.05, max_epochs=20)}
    table = lvngsl.compare(data, methods, **run_settings)
    assert lvngsl.run(data, **run_settings | {"model": methods[0]})["learned_nothing"].all()
    assert table[["learned_nothing", "baseline_learned_nothing"]].to_numpy().tolist() == [[True, False], [False, True]]


def test_split_with_one_validation_class_does_not_fail_its_stack(run_settings):
    subsets = torch.tensor([[0] * 8 + [1, 2, 1, 2], [0] * 8 + [1, 1, 2, 2]]).T
    masks = {f"{name}_mask": subsets == index for index, name in enumerate(["train", "val", "test"])}
    training = Training(max_epochs=2, metric="roc_auc")
    table = lvngsl.run(create_degree_task(12, **masks), split=PublicSplit(4), train=training, **run_settings)
    assert table["status"].tolist() == ["undefined", "ok"] * 2
    assert table["measured.split_digest"].factorize()[0].tolist() == [0, 1, 0, 1]
    text = str(Summary(list(find_results(run_settings["output_dir"]))))
    assert "2 undefined" in text and "seeds only" in text and "nan" not in text


def test_split_with_non_finite_test_outputs_has_failed(run_settings):
    edge_index = torch.tensor([[0, 1], [1, 0]])
    graphs = [
        Data(x=torch.full((2, 8), index / 100), edge_index=edge_index, y=torch.tensor([index % 2]))
        for index in range(20)
    ]
    run_settings |= {"split": RandomSplit(1, 0.4, 0.1), "train": Training(max_epochs=2), "protocol": "lvn_paper"}
    table = lvngsl.run(graphs, **run_settings, keep_predictions=True)
    test_graph = pd.read_csv(table.folder[0] / "split_000.predictions.csv").query("part == 'test'").index[0]
    graphs[test_graph].x[:] = -3.4e38
    assert [table.status[0], lvngsl.run(graphs, **run_settings).status[0]] == ["ok", "diverged"]
