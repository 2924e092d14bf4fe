import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from lvngsl import ops
from lvngsl.models.baselines.base import to_operator
from lvngsl.models.matrices import build_gcn_matrix, build_sum_matrix
from lvngsl.ops.numba.affine import get_sparse_arguments
from lvngsl.rewiring import LVN
from tests.graphs import build_block_diagonal
from tests.networks import KERNELS, create_batch, create_graph_task, create_inputs


@given(st.integers(6, 40), st.booleans(), st.sampled_from([build_gcn_matrix, build_sum_matrix]), st.integers(0, 99))
def test_delta_encoding_of_lvn_groups_halves_entries_and_keeps_result(group_size, directed, build_matrix, seed):
    originals = create_graph_task(4, seed=seed, density=0.9)
    graphs = [LVN(5, group_size, directed=directed)(data) for data in originals]
    operator = create_batch(create_inputs(KERNELS, "graph", graphs, originals)).operator(build_matrix)
    _, encoded_values, *_ = get_sparse_arguments(operator)
    assert len(encoded_values) < 0.5 * len(operator.matrix.values)

    x = torch.randn(1, operator.rows.size, 21, generator=torch.Generator().manual_seed(seed), requires_grad=True)
    out, matrix = ops.propagate(operator, x), operator.matrix.to_scipy().astype(np.float64)
    tolerance = 3e-6 * matrix.sum(axis=1).max()
    assert out[0].detach().numpy() == pytest.approx(matrix @ x[0].detach().numpy(), abs=tolerance)
    assert torch.autograd.grad(out, x, x)[0][0].numpy() == pytest.approx(
        matrix.T @ x[0].detach().numpy(), abs=tolerance
    )


def test_delta_encoding_with_stored_zeros_does_not_cross_graphs():
    offsets = np.array([0, 1, 10])
    matrix = ops.Matrix.from_scipy(KERNELS, build_block_diagonal([np.ones((1, 1)), np.eye(9)]), offsets, offsets)
    rows, x = ops.BatchLayout(KERNELS, np.array([[1]]), offsets), torch.arange(9.0).view(1, 9, 1)
    operator = ops.Operator(matrix, rows, rows)
    _, _, is_delta, *_ = get_sparse_arguments(operator)
    assert not is_delta[1]
    assert torch.equal(ops.propagate(operator, x), x)


def propagate_blocks(blocks, x, bias):
    """Return the kernels' product of the block-diagonal matrix, and the encoded matrix's entry count."""
    offsets = np.cumsum([0, *map(len, blocks)])
    matrix = ops.Matrix.from_scipy(KERNELS, sparse.block_diag(list(map(sparse.csr_array, blocks))), offsets, offsets)
    rows = ops.BatchLayout(KERNELS, np.arange(len(blocks))[None], offsets)
    operator = ops.Operator(matrix, rows, rows)
    out = ops.propagate(operator, torch.from_numpy(x)[None], bias=torch.from_numpy(bias)[None, None])
    return out[0].numpy(), len(get_sparse_arguments(operator)[1])


def create_normalized_cliques(node_count, generator):
    """Return GCN's matrix of four overlapping cliques, whose members have scattered indices and unequal degrees."""
    membership = generator.random((node_count, 4)) < 0.5
    adjacency = (membership @ membership.T) | np.eye(node_count, dtype=bool)
    scales = adjacency.sum(axis=1) ** -0.5
    return (scales[:, None] * adjacency * scales).astype(np.float32)


@given(st.integers(80, 700), st.sampled_from([1, 5, 21, 64, 70]), st.integers(0, 99))
def test_delta_encoding_of_overlapping_cliques_quarters_entries_and_keeps_result(node_count, width, seed):
    generator = np.random.default_rng(seed)
    block = create_normalized_cliques(node_count, generator)
    x, bias = generator.standard_normal((node_count, width), np.float32), generator.standard_normal(width, np.float32)
    out, entry_count = propagate_blocks([block], x, bias)
    assert entry_count < 0.25 * np.count_nonzero(block)
    np.testing.assert_allclose(out, block.astype(np.float64) @ x + bias, rtol=1e-5, atol=5e-6)


@given(st.integers(1, 40), st.integers(0, 99))
def test_delta_encoding_of_graph_does_not_depend_on_preceding_graph(preceding_size, seed):
    generator = np.random.default_rng(seed)
    blocks = [create_normalized_cliques(size, generator) for size in (preceding_size, 600)]
    x, bias = generator.standard_normal((preceding_size + 600, 8), np.float32), np.ones(8, np.float32)
    expected, _ = propagate_blocks(blocks[1:], x[preceding_size:], bias)
    np.testing.assert_array_equal(propagate_blocks(blocks, x, bias)[0][preceding_size:], expected)


def test_delta_encoding_does_not_cancel_large_weight():
    block = np.ones((20, 20), np.float32)
    block[0, -1] = 1e7
    x = np.random.default_rng(0).standard_normal((20, 8), np.float32)
    out, _ = propagate_blocks([block], x, np.zeros(8, np.float32))
    np.testing.assert_allclose(out[1:], block[1:].astype(np.float64) @ x, atol=1e-5)


@pytest.mark.parametrize("is_temporary", [False, True])
def test_temporary_matrix_and_its_transpose_are_not_encoded(is_temporary):
    operator = to_operator(KERNELS, sparse.csr_array(np.ones((20, 30))), is_temporary=is_temporary)
    for side in (operator, operator.transposed):
        assert (len(get_sparse_arguments(side)[1]) == 20 * 30) == is_temporary
