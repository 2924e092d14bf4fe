import numpy as np
import pytest
import torch
from torch_geometric import transforms as pyg_transforms

import lvngsl
from lvngsl.component import component
from lvngsl.data import RandomSplit
from lvngsl.errors import UserError
from lvngsl.experiment import transforms
from lvngsl.launch.dispatch import run_experiment
from lvngsl.models import RGCN
from lvngsl.plugins import PyGTransform
from lvngsl.rewiring import CGP, EGP, LASER, LVN, Chain, ComFy, DegreeFeatures, FoSR, ProxyAdd, RandomEdges, VirtualNode
from lvngsl.store.results import find_results
from tests.experiments import QUICK_OVERRIDES, create_small_plan, open_experiment, run_cli
from tests.graphs import to_arc_set
from tests.networks import create_graph_task


def build_inputs(steps, graphs, output_directory):
    plan = create_small_plan("graph", graphs, rewiring=Chain(steps))
    return open_experiment(plan, output_directory).build_initial_stack([0]).inputs


@pytest.mark.parametrize(
    "steps",
    [
        [FoSR(2), LVN(2, 2)],
        [LVN(2, 2), DegreeFeatures(), ComFy(20, 5), ProxyAdd(1)],
        [DegreeFeatures(), CGP(), DegreeFeatures(), RandomEdges(2)],
        [DegreeFeatures(), PyGTransform(pyg_transforms.Constant()), DegreeFeatures()],
    ],
    ids=lambda steps: Chain(steps).name,
)
def test_chain_on_dataset_equals_composed_transforms(steps, tmp_path):
    graphs = create_graph_task(12)
    inputs = build_inputs(steps, graphs, tmp_path)
    expected_graphs = [Chain(steps)(data.clone()) for data in graphs]
    np.testing.assert_allclose(inputs.features.toarray(), torch.cat([data.x for data in expected_graphs]), rtol=1e-6)
    for index, expected in enumerate(expected_graphs):
        actual = inputs.graphs.slice_graphs(index, index + 1)
        assert to_arc_set(actual.arcs) == to_arc_set(expected.edge_index)
        for name in {"origin", "node_kind"} & set(expected.keys()):
            assert getattr(actual, name).tolist() == expected[name].tolist()


def test_chain_marks_arcs_of_every_step_as_added(tmp_path):
    graphs = create_graph_task(12)
    rewired = build_inputs([RandomEdges(2), VirtualNode(), FoSR(1)], graphs, tmp_path).graphs
    for index, data in enumerate(graphs):
        actual = rewired.slice_graphs(index, index + 1)
        assert to_arc_set(actual.arcs[:, ~actual.is_added]) == to_arc_set(data.edge_index)


@component
class LeafLVN(LVN):
    def compute_centrality(self, graph):
        return -graph.degrees


def test_chain_with_user_step_trains_and_stores_code_digest(tmp_path):
    plan = create_small_plan("node", rewiring=Chain([FoSR(2), LeafLVN()]))
    result, *_ = run_experiment(open_experiment(plan, tmp_path))
    assert (result.status, result.settings["rewiring.name"]) == ("ok", "fosr_then_leaf_lvn")
    assert result.settings["rewiring.step2.version"] == f"1+{LeafLVN().code_digest}"


def test_chain_caches_each_step(tmp_path, monkeypatch):
    built, graphs = [], create_graph_task(12)
    monkeypatch.setattr(transforms, "count_changed_edges", lambda *_: built.append(1) or (0, 0))
    counts = []
    for steps in [FoSR(2)], [FoSR(2), LVN(1)], [FoSR(2), LVN(2)], [FoSR(2), LVN(1)], [FoSR(3), LVN(1)]:
        built.clear()
        build_inputs(steps, graphs, tmp_path)
        counts.append(len(built))
    assert counts == [1, 1, 1, 0, 2]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "has no steps"),
        (["fosr"], "must be a rewiring"),
        ([LVN(), VirtualNode()], "assign node kinds"),
        ([LASER(), EGP()], "both replace layers"),
    ],
)
def test_invalid_chain_raises(steps, message, tmp_path):
    with pytest.raises(UserError, match=message):
        build_inputs(steps, create_graph_task(12), tmp_path)


@pytest.mark.slow
def test_command_line_chain_equals_python_chain_and_loads(tmp_path, monkeypatch):
    overrides = ["rewiring=chain", "rewiring.steps=[{name:fosr,num_edges:3},lvn]", "model=rgcn", "seed=2"]
    run_cli(monkeypatch, *QUICK_OVERRIDES, *overrides, "keep_weights=true", f"output_dir={tmp_path}")
    chain, runtime = Chain([FoSR(3, seed=2), LVN(seed=2)]), {"output_dir": tmp_path, "workers": 1, "quiet": True}
    train = lvngsl.Training(max_epochs=2)
    lvngsl.run("karate", rewiring=chain, model=RGCN(), split=RandomSplit(2), train=train, seed=2, **runtime)
    assert [result.settings["rewiring.name"] for result in find_results(tmp_path)] == ["fosr_then_lvn"] * 2
    loaded = lvngsl.load(next(tmp_path.rglob("*.safetensors")), **runtime)
    assert loaded.edges().equals(lvngsl.rewired_edges("karate", chain, seed=2, **runtime))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("[fsr]", "Did you mean 'fosr'"),
        ("[{name:fosr,edges:1}]", r"fosr\.edges is not a setting"),
        ("[3]", "contains 3"),
    ],
)
def test_command_line_chain_with_invalid_step_exits_with_message(steps, message, tmp_path, monkeypatch):
    with pytest.raises(SystemExit, match=message):
        run_cli(monkeypatch, *QUICK_OVERRIDES, "rewiring=chain", f"rewiring.steps={steps}", f"output_dir={tmp_path}")
