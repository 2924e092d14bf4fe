import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hydra.utils import instantiate
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from lvngsl.attacks import LocalNoise, UniformNoise
from lvngsl.errors import UserError
from lvngsl.graph import Graph
from tests.attacks.common import compute_edits
from tests.graphs import DEGENERATE_GRAPHS, from_networkx, graphs

CONFIGS = {path.stem: OmegaConf.load(path) for path in (Path(__file__).parents[2] / "conf/attack").iterdir()}
NOISES = [
    f"{level}_{operation}"
    for level in ("local", "community", "global", "uniform")
    for operation in ("add", "flip", "delete")
]
parametrize_noises = pytest.mark.parametrize("name", NOISES)


@pytest.mark.parametrize("name", ["none", "prbcd", *NOISES])
def test_attack_yaml_matches_class_name_and_defaults(name):
    attack = instantiate(CONFIGS[name])
    required = {"operation": attack.operation} if name in NOISES else {}
    assert attack.name == name
    assert attack == type(attack)(**required)
    assert attack.settings().keys() - {"name", "version"} == CONFIGS[name].keys() - {"_target_"}
    assert attack.uses_labels == (name == "prbcd")


@parametrize_noises
@given(graph=graphs(), ratio=st.sampled_from([0, 0.3, 1]))
def test_noise_makes_only_edits_of_its_operation(name, graph, ratio):
    attack = instantiate(CONFIGS[name], ratio=ratio)
    added, removed = compute_edits(attack, graph)
    assert not added or (ratio > 0 and attack.operation != "delete")
    assert not removed or (ratio > 0 and attack.operation != "add")


@parametrize_noises
def test_noise_on_degenerate_graphs_preserves_nodes_and_loops(name):
    attack = instantiate(CONFIGS[name], ratio=1)
    for graph in [
        *DEGENERATE_GRAPHS.values(),
        Graph.from_arcs([], 0),
        DEGENERATE_GRAPHS["star"].edited(add=[[2], [2]]),
    ]:
        noisy = attack.perturb(graph, np.random.default_rng(0))
        assert noisy.num_nodes == graph.num_nodes
        assert noisy.loops.tolist() == graph.loops.tolist()


@parametrize_noises
def test_noise_is_determined_by_seed(name):
    attack, graph = instantiate(CONFIGS[name]), from_networkx(nx.karate_club_graph())
    assert (
        compute_edits(attack, graph, seed=1)
        == compute_edits(attack, graph, seed=1)
        != compute_edits(attack, graph, seed=2)
    )


@pytest.mark.parametrize("settings", [{"ratio": 1.5}, {"operation": "swap"}, {"threshold": "median"}])
def test_noise_invalid_settings_raise(settings):
    with pytest.raises(UserError, match=next(iter(settings))):
        LocalNoise(**{"operation": "add", **settings})


@given(graphs(), st.integers(0, 10))
def test_uniform_noise_edits_ratio_of_edges(graph, tenths):
    count, non_edge_count = (
        graph.num_edges * tenths // 10,
        graph.num_nodes * (graph.num_nodes - 1) // 2 - graph.num_edges,
    )
    expected = {
        "add": [min(count, non_edge_count), 0],
        "flip": [min(count, non_edge_count), count],
        "delete": [0, count],
    }
    for operation, counts in expected.items():
        assert list(map(len, compute_edits(UniformNoise(operation, tenths / 10), graph))) == counts


def test_uniform_noise_count_ignores_float_error():
    assert len(compute_edits(UniformNoise("delete", 0.29), from_networkx(nx.cycle_graph(100)))[1]) == 29


def test_attacks_import_loads_no_heavy_library():
    heavy_modules = "{'torch', 'networkx', 'sklearn'}"
    code = f"import sys, lvngsl.attacks; assert not {heavy_modules} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])
