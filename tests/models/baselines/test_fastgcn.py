import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy import sparse

from lvngsl.launch.dispatch import run_experiment
from lvngsl.models import FastGCN
from lvngsl.models.baselines.fastgcn import compute_column_probabilities, sample_columns
from lvngsl.rewiring import LVN
from tests.experiments import create_small_plan, open_experiment
from tests.models.baselines.common import normalize_adjacency, to_dense_adjacency
from tests.networks import build_network, create_batch, create_inputs, create_node_task, parametrize_backends


def test_sample_columns_has_mean_and_variance_of_importance_sampling():
    graph, samples, trials = normalize_adjacency(to_dense_adjacency(create_node_task(12, density=0.3))).numpy(), 5, 2000
    probabilities = (graph**2).sum(0) / (graph**2).sum()
    np.testing.assert_allclose(compute_column_probabilities(sparse.csr_array(graph)), probabilities)
    torch.manual_seed(0)
    rows, estimates = sparse.csr_array(graph), np.zeros((trials, 12, 12))
    for estimate in estimates:
        indices, matrix = sample_columns(rows, probabilities, samples)
        estimate[:, indices] = matrix.toarray()
    variance = graph**2 * (1 - probabilities) / (samples * probabilities)
    assert (abs(estimates.mean(0) - graph) <= 4 * np.sqrt(variance / trials)).all()
    np.testing.assert_allclose(estimates.var(0), variance, rtol=0.2)


@parametrize_backends
@pytest.mark.parametrize(("depth", "rewiring"), [(1, None), (3, None), (2, LVN(3, 2))])
def test_fastgcn_with_many_samples_matches_full_forward_pass(backend, depth, rewiring):
    data, nodes = create_node_task(20, density=0.2), np.array([7, 0, 19, 3, 12])
    inputs = create_inputs(backend, "node", [rewiring(data) if rewiring else data], [data])
    network = build_network(FastGCN(8, depth, input_layer=bool(rewiring), samples=400_000), inputs, rewiring=rewiring)
    batch = create_batch(inputs)
    torch.testing.assert_close(
        network.compute_sampled_logits(batch, nodes), network(batch)[:, nodes], rtol=0.02, atol=0.01
    )


@pytest.mark.parametrize("model", [FastGCN(8, 2), FastGCN(8, 2, bias=True)], ids=["default", "bias"])
def test_fastgcn_trains_bias_only_on_request(model, tmp_path):
    run_experiment(open_experiment(create_small_plan("node", model=model), tmp_path, keep_weights=True))
    weights = load_file(next(tmp_path.rglob("*.safetensors")))
    assert [bool(weights[f"layers.{index}.bias"].any()) for index in range(2)] == [model.bias] * 2
