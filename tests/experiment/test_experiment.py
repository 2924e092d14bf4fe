import dataclasses

import numpy as np
import pandas as pd
import pytest
import safetensors.torch

import lvngsl
from lvngsl.attacks import LocalNoise, UniformNoise
from lvngsl.data import RandomSplit
from lvngsl.launch.dispatch import run_experiment
from lvngsl.models import GCN, VNGSL
from lvngsl.parallel.workers import Workers
from lvngsl.rewiring import LVN, FoSR
from lvngsl.training.settings import Training
from tests.experiments import build_initial_stack, create_small_plan, get_outcomes, open_experiment
from tests.networks import create_node_task

parametrize_tasks = pytest.mark.parametrize("task", ["graph", "node"])


def test_results_are_independent_of_workers_and_stack_size(tmp_path):
    plan = create_small_plan("graph", rewiring=LVN(2, 2), split=RandomSplit(5))
    alone = run_experiment(open_experiment(plan, tmp_path / "a", stack_size=1))
    assert get_outcomes(run_experiment(open_experiment(plan, tmp_path / "b", workers=2))) == get_outcomes(alone)
    assert len({str(result.curves) for result in alone}) == 5


def test_rerun_trains_only_missing_or_damaged_splits(tmp_path):
    first = open_experiment(create_small_plan("node"), tmp_path)
    before = run_experiment(first)
    first.directory.get_path(1).write_text(first.directory.get_path(1).read_text()[:50])
    after = run_experiment(
        open_experiment(create_small_plan("node", split=RandomSplit(5)), tmp_path, kernels=True, stack_size=1)
    )
    assert get_outcomes(after[:3]) == get_outcomes(before)
    assert [old == new for old, new in zip(before, after, strict=False)] == [True, False, True]  # by their seconds


def test_result_key_depends_only_on_data_and_settings(tmp_path):
    def get_key(plan, **runtime):
        return open_experiment(plan, tmp_path, **runtime).directory.key

    plan, relabelled = create_small_plan("node"), create_node_task()
    relabelled.y[0] = (relabelled.y[0] + 1) % 3
    same = [get_key(dataclasses.replace(plan, split=RandomSplit(7, 0.6, 0.2))), get_key(plan, workers=2, kernels=False)]
    changes = [
        {"seed": 1},
        {"model": GCN(17, 3)},
        {"rewiring": FoSR()},
        {"attack": LocalNoise("add")},
        {"split": RandomSplit(3, 0.5)},
        {"train": Training(lr=0.02)},
    ]
    others = [get_key(dataclasses.replace(plan, **change)) for change in changes] + [
        get_key(create_small_plan("node", relabelled))
    ]
    assert set(same) == {get_key(plan)}
    assert len({get_key(plan), *others}) == len(others) + 1


@parametrize_tasks
def test_saved_predictions_match_stored_accuracies(task, tmp_path):
    plan = create_small_plan(task, rewiring=LVN(2, 3), attack=UniformNoise("add"))
    plain = run_experiment(open_experiment(plan, tmp_path))
    experiment = open_experiment(plan, tmp_path, keep_predictions=True, keep_weights=True)
    assert get_outcomes(run_experiment(experiment)) == get_outcomes(plain)
    for result in plain:
        table = pd.read_csv(experiment.directory.get_path(result.split, ".predictions.csv"))
        accuracy = 100 * (table.label == table.predicted).groupby(table.part).mean()
        assert (accuracy["val"], accuracy["test"]) == pytest.approx((result.val_acc, result.test_acc))
        assert np.flatnonzero(table.part == "test").tolist() == experiment.draw_split(result.split).test.tolist()
        assert "encoder.weight" in safetensors.torch.load_file(
            experiment.directory.get_path(result.split, ".weights.safetensors")
        )


def test_retraining_rewrites_existing_artifacts(tmp_path):
    plan = create_small_plan("node", split=RandomSplit(1))
    first = open_experiment(plan, tmp_path, keep_weights=True)
    run_experiment(first)
    weights = first.directory.get_path(0, ".weights.safetensors")
    kept = weights.read_bytes()
    weights.write_bytes(b"as trained on another device")
    run_experiment(open_experiment(plan, tmp_path, keep_predictions=True))
    assert weights.read_bytes() == kept


def test_keep_graph_writes_learned_edge_list(tmp_path):
    experiment = open_experiment(create_small_plan("node", model=VNGSL(8, 2, prune=False)), tmp_path, keep_graph=True)
    measured = run_experiment(experiment)[0].measured
    edges = pd.read_csv(experiment.directory.get_path(0, ".graph.csv"))
    assert edges.groupby("layer").size().tolist() == [measured[f"layer{n}.eval_final_edges"] for n in (1, 2)]
    assert edges.groupby(["layer", "target"]).weight.sum().to_numpy() == pytest.approx(1)


def test_attacked_graph_depends_on_split_but_not_on_model(tmp_path):
    def get_digests(model, name):
        experiment = open_experiment(
            create_small_plan("node", attack=UniformNoise("flip", 0.3), model=model), tmp_path / name
        )
        return [experiment.prepare(index, Workers()).graphs.digest for index in range(3)]

    assert get_digests(GCN(), "a") == get_digests(VNGSL(), "b")
    assert len(set(get_digests(GCN(), "a"))) == 3


def test_results_record_changed_edge_counts(tmp_path):
    data = create_node_task()
    measured = run_experiment(
        open_experiment(create_small_plan("node", data, attack=UniformNoise("delete", 0.5), rewiring=FoSR(7)), tmp_path)
    )[0].measured
    changes = [measured[f"{stage}.edges_{kind}"] for stage in ("attack", "rewiring") for kind in ("added", "removed")]
    assert changes == [0, data.num_edges // 4, 7, 0]
    assert measured["rewiring.seconds"] > 0


def test_divergence_is_stored_as_failure(tmp_path):
    results = run_experiment(open_experiment(create_small_plan("node", train=Training("sgd", 1e30)), tmp_path))
    assert {(result.status, result.test_acc) for result in results} == {("diverged", None)}


def test_run_reaches_high_accuracy_on_karate(tmp_path):
    table = lvngsl.run(
        "karate", split=RandomSplit(4), train=Training(lr=0.01, max_epochs=30), output_dir=tmp_path, workers=1
    )
    assert table.split.tolist() == [0, 1, 2, 3]
    assert table.test_acc.mean() > 80


@pytest.mark.parametrize("input_layer", [True, False])
def test_virtual_nodes_add_only_embedding_rows(input_layer, tmp_path):
    def get_shapes(**parts):
        stack = build_initial_stack(
            open_experiment(create_small_plan("node", model=GCN(8, 2, input_layer=input_layer), **parts), tmp_path), [0]
        )
        return [list(value.shape) for value in stack.network.parameters()], stack.inputs

    (plain, _), (ours, inputs) = get_shapes(), get_shapes(rewiring=LVN(2, 3))
    plain[0][1] += 3  # a row for each embedding
    assert ours == plain
    if not input_layer:
        assert inputs.features[-6:].toarray().tolist() == np.tile(np.eye(3, 23, 20), (2, 1)).tolist()
