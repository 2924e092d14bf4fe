"""Statistics, structure tables and drawings."""

import networkx as nx
import numpy as np
import pytest
import torch

from lvngsl.analysis.drawing import Drawing
from lvngsl.analysis.statistics import Statistics
from lvngsl.analysis.structure import Structure
from lvngsl.attacks.uniform import UniformNoise
from lvngsl.data import named
from lvngsl.experiment.plan import Plan
from lvngsl.rewiring import LVN, VirtualNode
from tests.analysis.helpers import create_runtime, draw_axes
from tests.experiments import create_small_plan
from tests.graphs import DEGENERATE_GRAPHS, to_data

KARATE, CLUB = named("karate"), nx.Graph(list(nx.karate_club_graph().edges))
DEGENERATE_DATASET = [
    to_data(graph, x=torch.ones(graph.num_nodes, 1), y=torch.tensor([index % 2]))
    for index, graph in enumerate([*DEGENERATE_GRAPHS.values()] * 2)
]


def test_statistics_match_known_counts(tmp_path):
    row = Statistics().run(Plan(KARATE), create_runtime(tmp_path)).data.iloc[0]
    labels = KARATE.load(tmp_path, create_runtime(tmp_path).cache).labels
    assert row[["nodes", "edges", "arcs", "train", "val", "test"]].tolist() == [34, 78, 156, 20, 6, 8]
    assert row["edge_homophily"] == pytest.approx(np.mean([labels[u] == labels[v] for u, v in CLUB.edges]))
    row = Statistics().run(create_small_plan("graph", DEGENERATE_DATASET), create_runtime(tmp_path)).data.iloc[0]
    degree = np.mean([0, 0, 1, 4, 10 / 6, 16 / 10])
    assert row[["graphs", "nodes", "edges", "degree"]].tolist() == pytest.approx([12, 28 / 6, 24 / 6, degree])


def test_structure_matches_networkx(tmp_path):
    rows = Structure(("gap", "resistance")).run(Plan(KARATE, rewiring=VirtualNode()), create_runtime(tmp_path)).data
    for row, graph in zip(rows.itertuples(), [CLUB, nx.compose(CLUB, nx.star_graph(range(34, -1, -1)))], strict=True):
        pairs = len(graph) * (len(graph) - 1) / 2
        assert (row.nodes, row.edges) == (len(graph), len(graph.edges))
        assert row.gap == pytest.approx(nx.normalized_laplacian_spectrum(graph)[1])
        assert row.resistance == pytest.approx(nx.effective_graph_resistance(graph) / pairs)
    assert rows["homophily"].nunique() == 1


def test_structure_handles_degenerate_graphs(tmp_path):
    plan = create_small_plan("graph", DEGENERATE_DATASET, rewiring=LVN(1, 2))
    rows = Structure().run(plan, create_runtime(tmp_path)).data.set_index(["change", "graph"])
    assert rows.loc[("none", 1), ["resistance", "forman_min", "ollivier_mean"]].isna().all()
    assert rows.loc[("none", 3), ["resistance", "forman_min", "ollivier_mean"]].tolist() == pytest.approx(
        [0.4, 1.25, 0.75]
    )
    assert rows.loc[("lvn", 4), ["nodes", "edges"]].tolist() == [7, 10]
    sample = Structure((), max_graphs=4).run(plan, create_runtime(tmp_path)).data.groupby("change")["graph"].agg(list)
    assert sample["none"] == sample["lvn"] and len(set(sample["none"])) == 4


def test_drawing_marks_added_and_removed_edges(tmp_path):
    findings = Drawing().run(Plan(KARATE, attack=UniformNoise("flip", 0.2)), create_runtime(tmp_path))
    pairs = findings.data.assign(pair=list(map(frozenset, findings.data[["source", "target"]].to_numpy())))
    edges, old = pairs.groupby("kind")["pair"].agg(set), set(map(frozenset, CLUB.edges))
    assert edges["kept"] | edges["removed"] == old
    assert edges["added"] and edges["removed"] and not edges["added"] & old and not edges["kept"] & edges["removed"]
    assert len(draw_axes(findings)[1].collections) == 3


def test_drawing_of_large_graph_is_cropped_around_the_change(tmp_path):
    rows = Drawing(max_nodes=10).run(Plan(KARATE, rewiring=LVN(1, 3)), create_runtime(tmp_path)).data
    counts = rows.groupby(["stage", "kind"]).size()
    assert (counts["before", "node"], counts["after", "node"], counts["after", "virtual node"]) == (10, 9, 3)


@pytest.mark.parametrize("index", range(len(DEGENERATE_GRAPHS)), ids=DEGENERATE_GRAPHS)
def test_drawing_of_degenerate_graph_has_distinct_coordinates(index, tmp_path):
    rows = (
        Drawing(index)
        .run(create_small_plan("graph", DEGENERATE_DATASET, rewiring=VirtualNode()), create_runtime(tmp_path))
        .data
    )
    coordinates = rows.query("stage == 'after' and source == target")[["x", "y"]].round(3)
    assert len(coordinates.dropna().drop_duplicates()) == DEGENERATE_DATASET[index].num_nodes + 1
