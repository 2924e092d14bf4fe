import numpy as np
import pytest
import torch

from lvngsl.data.readers.pyg import convert_pyg_graphs
from lvngsl.experiment import transforms
from lvngsl.launch.dispatch import run_experiment
from lvngsl.parallel.workers import Workers
from lvngsl.rewiring import BORF, DIGL, LASER, LVN, SDRF, FoSR, VirtualNode
from lvngsl.store.cache import Cache
from lvngsl.training.settings import Training
from tests.experiments import create_small_plan, open_experiment
from tests.graphs import to_arc_set
from tests.networks import create_graph_task


def test_rewiring_cache_key_covers_data_settings_and_version(tmp_path, monkeypatch):
    built = []
    monkeypatch.setattr(transforms, "count_changed_edges", lambda *_: built.append(1) or (0, 0))

    def is_rebuilt(rewiring, data=None, **parts):
        built.clear()
        run_experiment(open_experiment(create_small_plan("graph", data, rewiring=rewiring, **parts), tmp_path))
        return bool(built)

    assert [is_rebuilt(BORF(), train=Training(lr=lr, max_epochs=1)) for lr in (0.1, 0.01, 0.001)] == [
        True,
        False,
        False,
    ]
    assert not is_rebuilt(BORF(), seed=1)
    assert is_rebuilt(BORF(num_add=4))
    assert is_rebuilt(BORF(), create_graph_task(seed=1))
    assert [is_rebuilt(FoSR(seed=seed)) for seed in (0, 1, 0)] == [True, True, False]
    assert [is_rebuilt(SDRF(temperature=t)) for t in (1, float("inf"))] == [True, True]
    monkeypatch.setattr(BORF, "version", 2)
    assert is_rebuilt(BORF())


@pytest.mark.parametrize(
    "rewiring",
    [FoSR(3), BORF(one_way=True), DIGL(0.2, 0.05), LVN(2, 3, directed=True), LASER(3), VirtualNode(2)],
    ids=lambda r: r.name,
)
def test_dataset_rewiring_equals_per_graph_rewiring(rewiring, tmp_path, monkeypatch):
    monkeypatch.setattr(transforms, "_MIN_ARCS_PER_SLICE", 40)
    graphs = create_graph_task(12, weighted=True)
    result = transforms.apply_rewiring(convert_pyg_graphs(graphs).graphs, rewiring, Cache(tmp_path), Workers())
    growth = 0
    for number, data in enumerate(graphs):
        ours, expected = result.graphs.slice_graphs(number, number + 1), rewiring(data)
        matrix = torch.sparse_coo_tensor(
            expected.edge_index.flip(0), expected.edge_weight, (expected.num_nodes,) * 2, check_invariants=True
        )
        np.testing.assert_allclose(ours.adjacency.toarray(), matrix.to_dense(), rtol=1e-6)
        growth += (
            len({frozenset(arc) for arc in to_arc_set(expected.edge_index) if arc[0] != arc[1]}) - data.num_edges // 2
        )
    assert result.edges_added - result.edges_removed == growth
    assert (result.edges_removed > 0) <= (rewiring.name in ("borf", "digl"))
