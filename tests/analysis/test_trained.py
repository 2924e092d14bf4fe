"""Analyses of trained networks."""

import dataclasses
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch

from lvngsl.analysis.drift import Drift
from lvngsl.analysis.edge_weights import EdgeWeights
from lvngsl.analysis.probe import Probe
from lvngsl.analysis.similarity import Similarity
from lvngsl.analysis.trained import train_with_weights
from lvngsl.analysis.tsne import TSNE
from lvngsl.data import RandomSplit
from lvngsl.errors import UserError
from lvngsl.launch.dispatch import run_experiment
from lvngsl.models import VNGSL
from lvngsl.rewiring.lvn import LVN
from lvngsl.store.results import GRAPH_SUFFIX, WEIGHTS_SUFFIX, find_results
from lvngsl.training.loop import run_epochs
from tests.analysis.helpers import create_runtime, draw_axes, get_row_texts
from tests.experiments import build_initial_stack, create_small_plan, open_experiment
from tests.networks import create_node_task

PLAN = create_small_plan("graph", rewiring=LVN(2, 3))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return train_with_weights(PLAN, create_runtime(tmp_path_factory.mktemp("trained")))


def load_encoder(experiment, split):
    return safetensors.numpy.load_file(experiment.directory.get_path(split, WEIGHTS_SUFFIX))["encoder.weight"][0]


def test_drift_matches_the_stored_run(source):
    findings, result = Drift(split=1).run(PLAN, source.runtime), source.directory.load(1)
    initial = build_initial_stack(source, [1]).network.encoder.weight.detach().numpy()[0]
    distances = findings.data.pivot(index="epoch", columns="embedding", values="distance")
    moved = np.linalg.norm(load_encoder(source, 1) - initial, axis=1)[-3:]
    assert distances.shape == (result.epochs + 1, 3) and moved.min() > 0
    assert distances.loc[result.best_epoch].tolist() == pytest.approx(moved, rel=1e-4)
    assert list(draw_axes(findings)[0].lines[2].get_ydata()) == distances[3].tolist()


def test_similarity_uses_stored_weights_without_retraining(source):
    written = source.directory.get_path(2).stat().st_mtime_ns
    findings, vectors = Similarity(split=2).run(PLAN, source.runtime), torch.tensor(load_encoder(source, 2)[-3:])
    expected = torch.cosine_similarity(vectors[:, None], vectors, dim=2).ravel().tolist()
    assert findings.data["trained"].tolist() == pytest.approx(expected, abs=1e-6)
    assert findings.data["initial"].tolist() != pytest.approx(expected, abs=1e-6)
    assert [text.get_text() for text in draw_axes(findings)[0].texts] == [f"{cosine:z.2f}" for cosine in expected]
    assert source.directory.get_path(2).stat().st_mtime_ns == written


def test_probe_freezes_each_splits_encoder(source):
    stack = build_initial_stack(Probe(width=8).open_experiments(PLAN, source.runtime)["trained embeddings"], [2, 0])
    head = stack.network.layers[0].weight.detach().clone()
    run_epochs(stack)
    assert np.array_equal(stack.network.encoder.weight, [load_encoder(source, 2), load_encoder(source, 0)])
    assert head.shape == (2, 16, 8) and not torch.equal(head, stack.network.layers[0].weight)


def test_probe_reports_and_stores_each_arm(source):
    findings = Probe(width=8).run(dataclasses.replace(PLAN, split=RandomSplit(2)), source.runtime)
    scores, (row,) = (
        findings.data.pivot(index="split", columns="arm", values="test_acc"),
        get_row_texts(findings.tables[0]),
    )
    assert scores.shape == (2, 4) and all(row[arm].startswith(f"{scores[arm].mean():.2f} ±") for arm in scores)
    assert scores["gcn + lvn"].tolist() == pytest.approx([result.test_acc for result in run_experiment(source)[:2]])
    models = Counter(result.settings["model.name"] for result in find_results(source.runtime.output_dir))
    assert models == {"gcn": 3, "mlp": 2, "trained_probe": 2, "untrained_probe": 2}


def test_probe_needs_weights_only_for_unprobed_splits(tmp_path):
    first = Probe(width=8).train_arms(dataclasses.replace(PLAN, split=RandomSplit(1)), create_runtime(tmp_path))[
        "gcn + lvn"
    ]
    first.directory.get_path(0, WEIGHTS_SUFFIX).unlink()
    Probe(width=8).train_arms(dataclasses.replace(PLAN, split=RandomSplit(2)), create_runtime(tmp_path))
    assert [path.name for path in tmp_path.rglob(f"*{WEIGHTS_SUFFIX}")] == [f"split_001{WEIGHTS_SUFFIX}"]


def test_probes_of_different_networks_have_different_keys(source):
    plans = PLAN, dataclasses.replace(PLAN, model=dataclasses.replace(PLAN.model, depth=4))
    assert (
        len({Probe().open_experiments(plan, source.runtime)["trained embeddings"].directory.key for plan in plans}) == 2
    )


@pytest.mark.parametrize("analysis", [Drift(), Similarity(), Probe()])
def test_embedding_analysis_without_input_layer_raises(analysis, tmp_path):
    plan = dataclasses.replace(PLAN, model=dataclasses.replace(PLAN.model, input_layer=False))
    with pytest.raises(UserError, match="input_layer=true"):
        analysis.run(plan, create_runtime(tmp_path))


def test_damaged_weights_are_trained_again(tmp_path):
    experiment = train_with_weights(dataclasses.replace(PLAN, split=RandomSplit(1)), create_runtime(tmp_path))
    expected = (path := experiment.directory.get_path(0, WEIGHTS_SUFFIX)).read_bytes()
    path.write_bytes(b"cut short")
    Similarity().run(PLAN, experiment.runtime)
    assert path.read_bytes() == expected


@pytest.mark.parametrize(("classes", "dimensions"), [(2, 2), (3, 3)])
def test_tsne_separates_separable_classes(classes, dimensions, tmp_path):
    data = create_node_task(45, classes=classes, density=0)
    data.x = torch.eye(classes)[data.y]
    plan = create_small_plan("node", data)
    plan = dataclasses.replace(plan, train=dataclasses.replace(plan.train, max_epochs=40, lr=0.05))
    findings = TSNE(items="all", dimensions=dimensions, perplexity=8).run(plan, create_runtime(tmp_path))
    points = torch.tensor(findings.data[list("xyz"[:dimensions])].to_numpy())
    nearest = torch.cdist(points, points).fill_diagonal_(torch.inf).argmin(dim=1)
    assert findings.data["label"].tolist() == data.y.tolist()
    assert (data.y[nearest] == data.y).float().mean() > 0.9
    assert len(draw_axes(findings)[0].collections) == classes


def test_edge_weights_match_the_exported_graph(tmp_path):
    data = create_node_task()
    plan = create_small_plan("node", data, model=VNGSL(16, 2, prune_threshold=0.15), split=RandomSplit(1))
    experiment = open_experiment(plan, tmp_path, keep_graph=True, keep_weights=True)
    run_experiment(experiment)
    findings = EdgeWeights(layer=2, nodes_per_class=6).run(plan, experiment.runtime)

    def to_dense(arcs, column):
        matrix = np.zeros((60, 60))
        matrix[arcs["target"], arcs["source"]] = arcs[column]
        return matrix

    exported, original = (
        to_dense(pd.read_csv(experiment.directory.get_path(0, GRAPH_SUFFIX)).query("layer == 2"), "weight"),
        np.eye(60),
    )
    original[*data.edge_index] = 1
    assert to_dense(findings.data, "learned") == pytest.approx(
        exported / exported.sum(axis=1, keepdims=True).clip(1e-9)
    )
    assert to_dense(findings.data, "original") == pytest.approx(original / original.sum(axis=1, keepdims=True))
    between, row = (data.y[:, None] != data.y).numpy() & (original > 0), get_row_texts(findings.tables[0])[1]
    assert (row["kind"], int(row["arcs"])) == ("between classes", between.sum())
    assert int(row["removed"]) == (exported[between] == 0).sum() > 0
    assert draw_axes(findings)[0].collections[0].get_array().shape == (12, 12)
