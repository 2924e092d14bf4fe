"""Each Triton kernel equals the portable backend, gradients and dropout masks included."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from lvngsl import ops
from lvngsl.ops import normalization, update
from lvngsl.ops.layout import GraphIdBuffer
from tests.networks import PORTABLE, create_dropout_keys
from tests.triton_backends import TRITON, Recording

SIZES = [5, 1, 70, 9]
IDS = np.array([[2, 0, 1], [3, -1, -1], [-1, -1, -1]])
"""The last replica has no graph, as in an uneven last batch."""


def create_operator(backend, sizes=SIZES, density=0.05):
    """Directed graphs. The first and the middle node of each are hubs, and the last is isolated."""
    rng, blocks = np.random.default_rng(0), []
    for size in sizes:
        adjacency = rng.random((size, size)) < density
        adjacency[[0, size // 2]] = adjacency[:, [0, size // 2]] = True
        adjacency[-1] = adjacency[:, -1] = False
        blocks.append(sparse.csr_array(adjacency * rng.normal(size=adjacency.shape)))
    offsets = np.append(0, np.cumsum(sizes))
    rows = ops.BatchLayout(backend, IDS, offsets, GraphIdBuffer(backend.tensor(IDS)))
    return ops.Operator(ops.Matrix.from_scipy(backend, sparse.block_diag(blocks), offsets, offsets), rows, rows)


def zero_padding(rows, x):
    return x.where(torch.arange(rows.size)[:, None] < torch.tensor(rows.counts)[:, None, None], 0)


def assert_backends_agree(compute, *shapes, output_rows="rows", **operator_options):
    """A shape is (height, width), and a height may name the operator's ``rows`` or ``entries``."""
    results = []
    for backend in TRITON, PORTABLE:
        operator, generator = create_operator(backend, **operator_options), torch.Generator().manual_seed(0)

        def draw_tensor(height, width, operator=operator, generator=generator):
            rows = getattr(operator, height) if isinstance(height, str) else None
            x = torch.randn(len(IDS), rows.size if rows else height, width, generator=generator)
            return zero_padding(rows, x) if rows else x

        leaves = [draw_tensor(*shape).requires_grad_() for shape in shapes]
        out = compute(operator, *(leaf.to(backend.device) for leaf in leaves)).cpu()
        gradients = torch.autograd.grad(out, leaves, draw_tensor(output_rows, out.shape[2]), materialize_grads=True)
        if backend is PORTABLE and isinstance(output_rows, str):
            out = zero_padding(getattr(operator, output_rows), out)
        results.append([out, *gradients])
    assert results[1][0].any()
    torch.testing.assert_close(*results, rtol=1e-4, atol=3e-4)


def create_activation(backend, nonlinearity, rate):
    keys = create_dropout_keys(backend, [3, 2**62 + 5, 7], [0, 9, 2**20], dropout=[0.2, 0.5, 0.7])
    keys.allocate_site()
    return ops.Activation.from_keys(
        nonlinearity, keys.dropout_rates["dropout"] if rate == "per replica" else rate, keys
    )


def assert_affine_agrees(has_matrix, in_width, out_width, bias_kind, nonlinearity, rate, **operator_options):
    """An ``out_width`` of None means no weight."""

    def compute(operator, x, weight, bias):
        bias = {"none": None, "shared": bias, "per row": ops.RowwiseBias(bias)}[bias_kind]
        activation, weight = create_activation(operator.backend, nonlinearity, rate), weight if out_width else None
        if has_matrix:
            return ops.propagate(operator, x, weight, bias, activation)
        if out_width:
            return ops.linear(operator.rows, x, weight, bias, activation)
        return ops.activate(operator.rows, x, bias, activation)

    width = out_width or in_width
    shapes = ("rows", in_width), (in_width, width), ("rows" if bias_kind == "per row" else 1, width)
    assert_backends_agree(compute, *shapes, **operator_options)


AFFINE_CASES = [
    (True, 33, 33, "shared", "relu", 0.5),
    (True, 37, 7, "shared", "elu", "per replica"),
    (True, 130, None, "per row", "relu", 0),
    (True, 1, None, "none", "none", 0.3),
    (False, 70, 131, "shared", "relu", "per replica"),
    (False, 3, 20, "per row", "elu", 0.1),
    (False, 64, 1, "shared", "none", 0),
    (False, 19, None, "shared", "none", 0.55),
    (True, 9, 5, "shared", "gelu", "per replica"),
    (False, 3, 131, "per row", "gelu", 0),
]


@pytest.mark.parametrize("case", AFFINE_CASES, ids=str)
def test_triton_affine_matches_portable(case):
    assert_affine_agrees(*case)


@settings(max_examples=6)
@given(
    st.booleans(),
    st.integers(1, 40),
    st.none() | st.integers(1, 40),
    st.sampled_from(["none", "shared", "per row"]),
    st.sampled_from(["none", "relu", "elu"]),
    st.sampled_from([0, 0.4, "per replica"]),
)
@pytest.mark.slow
def test_triton_affine_in_random_combinations_matches_portable(
    has_matrix, in_width, out_width, bias_kind, nonlinearity, rate
):
    assert_affine_agrees(has_matrix, in_width, out_width, bias_kind, nonlinearity, rate)


def test_triton_aggregation_of_long_rows_matches_portable():
    assert_affine_agrees(True, 5, None, "shared", "relu", 0.5, sizes=[1, 1, 4, 2, 200], density=0.9)


def test_triton_dropout_mask_matches_portable_exactly():
    masks = []
    for backend in TRITON, PORTABLE:
        rows, ones = create_operator(backend).rows.with_uniform_size(40), torch.ones(3, 40, 23, device=backend.device)
        masks.append(ops.activate(rows, ones, None, create_activation(backend, "none", "per replica")).cpu())
    assert torch.equal(*masks) and 0.3 < masks[0].count_nonzero() / masks[0].numel() < 0.7


def test_triton_pooling_and_feature_selection_matches_portable():
    def compute(operator, x):
        offsets, graph_offsets = operator.rows.offsets, np.arange(len(SIZES) + 1)
        means = sparse.csr_array((np.repeat(1 / np.array(SIZES), SIZES), np.arange(offsets[-1]), offsets))
        matrix = ops.Matrix.from_scipy(operator.backend, means, graph_offsets, offsets)
        features = ops.DenseFeatureStore(
            operator.backend, np.arange(offsets[-1] * 5, dtype=np.float32).reshape(-1, 5) / 100
        )
        pooling = ops.Operator(matrix, operator.rows.with_offsets(graph_offsets), operator.rows)
        return ops.propagate(pooling, x * features.select(operator.rows))

    assert_backends_agree(compute, ("rows", 5), output_rows=3)


@pytest.mark.parametrize(("heads", "width"), [(1, 7), (3, 15)])
def test_triton_aggregation_with_batch_values_matches_portable(heads, width):
    def compute(operator, x, values):
        return ops.propagate(operator.with_values(values), x)

    assert_backends_agree(compute, ("rows", width), ("entries", heads))


def test_triton_additive_scores_matches_portable():
    assert_backends_agree(ops.additive_scores, ("rows", 6), ("rows", 6), (2, 3), output_rows="entries")


def test_triton_dot_scores_matches_portable():
    assert_backends_agree(ops.dot_scores, ("rows", 7), ("rows", 7), output_rows="entries")


def test_triton_softmax_matches_portable():
    assert_backends_agree(lambda operator, x: ops.softmax(operator, 50 * x), ("entries", 3), output_rows="entries")


def test_triton_gumbel_matches_portable():
    def compute(operator, x):
        return x * ops.gumbel(operator.entries, create_dropout_keys(operator.backend, [1, 2, 3], [4, 5, 6]))

    assert_backends_agree(compute, ("entries", 1), output_rows="entries")


def test_triton_ranked_aggregation_matches_portable():
    assert_backends_agree(ops.propagate_ranked, ("rows", 7), ("rows", 3), (3, 7), ("rows", 7))


def test_triton_moments_matches_portable():
    def compute(operator, x):
        return torch.cat(normalization.moments(operator.rows, x), dim=1)

    assert_backends_agree(compute, ("rows", 133), output_rows=2)


@pytest.mark.parametrize("is_training", [False, True])
def test_triton_batch_norm_coefficients_match_portable(is_training):
    def compute(operator, mean, deviation, weight, bias):
        running = weight.detach().clone(), bias.detach().clone()
        arguments = mean, deviation.square() + 0.1, weight, bias, running if is_training else None
        return torch.cat([*normalization.compute_coefficients(operator.rows, *arguments), *running], dim=1)

    assert_backends_agree(compute, *[(1, 133)] * 4, output_rows=4)


def test_triton_unit_relu_matches_portable():
    def compute(operator, *tensors):
        return normalization.unit_relu(operator.rows, *tensors)

    assert_backends_agree(compute, ("rows", 133), (1, 133), (1, 133))


@pytest.mark.parametrize(
    ("width", "nonlinearity", "rate"),
    [(133, "relu", 0.5), (7, "elu", "per replica"), (1, "none", 0), (19, "gelu", 0.3)],
)
@pytest.mark.parametrize("is_layer_norm", [False, True])
def test_triton_scale_shift_and_layer_norm_match_portable(width, nonlinearity, rate, is_layer_norm):
    def compute(operator, *tensors):
        activation = create_activation(operator.backend, nonlinearity, rate)
        if is_layer_norm:
            return normalization.layer_norm(operator.rows, *tensors, 1e-2, activation)
        return normalization.scale_shift(operator.rows, *tensors, activation)

    assert_backends_agree(compute, ("rows", width), (1, width), (1, width))


def test_triton_propagate_max_with_ties_matches_portable():
    def compute(operator, x):
        return ops.propagate_max(operator, x - x.detach() + x.detach().round())

    assert_backends_agree(compute, ("rows", 5))


@pytest.mark.parametrize("width", [1, 7])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_triton_cross_entropy_matches_portable(width, is_weighted):
    targets = np.random.default_rng(0).integers(-1, max(width, 2), (3, 600))
    targets[2] = -1

    def compute(operator, logits):
        backend, weights = operator.backend, np.random.default_rng(1).random((3, max(width, 2)), np.float32) / 1000
        class_weights = backend.tensor(weights) if is_weighted else None
        outputs = ops.cross_entropy(backend, logits.mul(3), backend.tensor(targets), class_weights)
        return torch.stack([600 * outputs[0], outputs[1]], dim=1)[:, None]

    assert_backends_agree(compute, (600, width), output_rows=1)


@pytest.mark.parametrize("rule", ["adam", "adamw", "sgd", "copy"])
def test_triton_update_matches_portable(rule):
    """There are more tensors than one launch takes, and the masked replica has NaN gradients."""
    results = []
    for backend in TRITON, PORTABLE:
        rng, mask = np.random.default_rng(0), np.array([True, False, True])
        arrays = [rng.random((4, 3, size), np.float32) for size in [1500, *[3] * 12]]
        for group in arrays:
            group[3, 1] = np.nan
        tensors = [list(map(backend.tensor, group)) for group in arrays]
        groups = update.TensorGroups(backend, 3, [group[: 3 if rule.startswith("adam") else 2] for group in tensors])
        values = mask, np.array([1, 0, 700]), np.array([0.1, 0.1, 0.003]), np.array([0.05, 0.1, 0])
        arguments = groups, [group[3] for group in tensors], update.StepSettings(*map(backend.tensor, values))
        if rule == "copy":
            update.copy_selected(groups, backend.tensor(mask))
        else:
            update.sgd(*arguments, 0.8) if rule == "sgd" else update.adam(*arguments, is_decoupled=rule == "adamw")
        results.append([[tensor.cpu() for tensor in group] for group in groups.tensors])
    torch.testing.assert_close(*results)


def test_triton_max_pooling_and_clipping_replay_on_new_values():
    """``Recording`` also fails on a host transfer."""
    operator, generator = create_operator(TRITON, sizes=[5, 1, 7, 9]), torch.Generator().manual_seed(0)
    first, second = torch.randn(2, 3, operator.rows.size, 3, generator=generator).to(TRITON.device)
    groups, results = update.TensorGroups(TRITON, 3, []), []

    def pool_and_clip():
        results.extend(update.clip_gradients(groups, [ops.propagate_max(operator, first)], 0.5))

    pool_and_clip()
    recording = Recording(pool_and_clip)
    first.copy_(second)
    recording.replay()
    pool_and_clip()
    assert torch.equal(results[1], results[2]) and not torch.equal(results[0], results[1])
