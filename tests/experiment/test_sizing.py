from types import SimpleNamespace
from unittest.mock import MagicMock

import psutil
import pytest

from lvngsl.attacks import UniformNoise
from lvngsl.experiment import sizing
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.models import GAT, GCN, VNGSL, GATv2
from lvngsl.parallel.workers import Workers
from lvngsl.plugins import PyGModule
from lvngsl.rewiring import PANDA
from lvngsl.training.settings import Training
from tests.experiments import create_small_plan, open_experiment, simulate_gpus

# The task, and the numbers of graphs, nodes, arcs, features and nonzero feature values.
REDDIT_BINARY = "graph", 2000, 859_254, 1_991_016, 1, 859_254
PUBMED = "node", 1, 19_717, 88_648, 500, 988_031
MUTAG = "graph", 188, 3371, 7442, 7, 3371


@pytest.fixture
def estimate_limits(monkeypatch):
    def estimate(dataset_sizes, free_bytes=80e9, kernels=True, **parts):
        task, graph_count, node_count, arc_count, feature_count, value_count = dataset_sizes
        simulate_gpus(monkeypatch, free_bytes=free_bytes)
        monkeypatch.setattr(sizing, "read_shared_allowance", lambda: 128e9)
        graphs = MagicMock(num_nodes=node_count, sources=range(arc_count))
        graphs.__len__.return_value = graph_count
        features = SimpleNamespace(shape=(node_count, feature_count), nnz=value_count)
        dataset = SimpleNamespace(task=task, features=features, settings=lambda: {"name": "sizes"})
        plan = Plan(dataset, **{"model": GCN(), "train": Training(), **parts}).resolve_defaults()
        return sizing.estimate_stack_limits(plan, Runtime("cpu", kernels=kernels), dataset, graphs)

    return estimate


@pytest.mark.parametrize("workers", ["auto", 4])
def test_stack_count_follows_the_slurm_memory_request(workers, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=512e9))
    monkeypatch.setattr(GCN, "estimate_extra_bytes", lambda *_: 14e9)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "16384")
    experiment = open_experiment(create_small_plan("node"), tmp_path, workers=workers)
    limits, _ = experiment.plan_stacks([0, 1, 2], Workers(), 4)
    assert (limits.stack_count, limits.stack_size) == (1, 1)


def test_worker_count_follows_the_slurm_cpu_request(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert Runtime().cores == 3


def test_partition_splits_balances_stacks_over_processes():
    assert [len(stack) for stack in sizing.partition_splits(list(range(50)), 13, 3)] == [9, 9, 8, 8, 8, 8]


def test_stack_size_counts_graph_copies_only_under_attack(tmp_path, monkeypatch):
    def get_max_stack_size(**parts):
        experiment = open_experiment(create_small_plan("graph", **parts), tmp_path, stack_size=10)
        monkeypatch.setattr(sizing, "MAX_ARCS", 5 * len(experiment.dataset.graphs.sources))
        return max(map(len, experiment.plan_stacks(list(range(10)), Workers(), 1)[1]))

    assert get_max_stack_size() == 10
    assert get_max_stack_size(attack=UniformNoise("flip")) <= 2


@pytest.mark.parametrize("dataset_sizes", [REDDIT_BINARY, PUBMED], ids=["reddit_binary", "pubmed"])
@pytest.mark.parametrize("kernels", [True, False])
def test_fifty_gcn_splits_are_one_stack_on_an_80_gb_gpu(estimate_limits, dataset_sizes, kernels):
    limits = estimate_limits(dataset_sizes, kernels=kernels)
    assert 50 <= limits.stack_size < 400
    assert limits.stack_count_per_gpu == 1


def test_stack_size_on_small_graphs_is_capped(estimate_limits):
    assert estimate_limits(MUTAG).stack_size == 400


@pytest.mark.parametrize("kernels", [True, False])
def test_per_edge_tensors_reduce_the_stack_size(estimate_limits, kernels):
    def get_stack_size(**parts):
        return estimate_limits(PUBMED, kernels=kernels, **parts).stack_size

    assert get_stack_size() > get_stack_size(model=GAT()) > get_stack_size(model=GAT(heads=8))
    assert get_stack_size() > get_stack_size(model=VNGSL())
    edge_bytes = 4 * 4 * 4 * 128 * PUBMED[3]  # 4 layers with 4 float32 tensors of [arcs, 128]
    assert 1 < get_stack_size(model=GATv2()) < 40e9 / edge_bytes
    assert 1 < get_stack_size(rewiring=PANDA()) < 40e9 / edge_bytes


def test_workers_per_gpu_for_unstackable_models_follow_free_memory(estimate_limits):
    model = PyGModule(module="torch_geometric.nn.GCN")
    counts = [estimate_limits(PUBMED, size, model=model).stack_count_per_gpu for size in (2e9, 16e9, 80e9)]
    assert counts[0] == 1 < counts[1] < counts[2]
