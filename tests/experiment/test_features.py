import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.preprocessing import scale

from lvngsl.data.graphs import Graphs
from lvngsl.experiment.features import prepare_features, standardize_columns
from lvngsl.models import GCN


def create_columns(seed):
    """Return a continuous, an indicator, a sparse, a constant, an empty and another continuous column."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 9, 40) * (np.arange(40) % 5 == 0)
    columns = [rng.normal(50, 9, 40), np.arange(40) % 4 > 0, counts, np.ones(40), np.zeros(40), rng.random(40)]
    return np.stack(columns, axis=1).astype(np.float32)


def standardize(values):
    return standardize_columns(sparse.csr_array(values)).toarray()


def test_standardize_changes_only_continuous_columns():
    values = create_columns(0)
    expected = values.astype(np.float64)
    expected[:, [0, 5]] = scale(expected[:, [0, 5]])
    expected[:, 2] /= np.sqrt(np.mean(expected[::5, 2] ** 2))
    np.testing.assert_allclose(standardize(values), expected, atol=1e-5)


@given(st.integers(0, 1000), st.lists(st.floats(-8, 8), min_size=6, max_size=6))
def test_standardize_is_independent_of_each_columns_unit(seed, exponents):
    values = create_columns(seed)
    np.testing.assert_allclose(
        standardize(values * np.float32(10) ** np.float32(exponents)), standardize(values), atol=1e-4
    )


def test_degree_is_appended_only_to_constant_features():
    path, model = Graphs.from_arcs(3, np.array([[0, 1, 1, 2], [1, 0, 2, 1]])), GCN(degree_feature=True)
    constant, distinct = sparse.csr_array(np.ones((3, 1), np.float32)), sparse.eye_array(3, format="csr")
    np.testing.assert_allclose(prepare_features(constant, path, model).toarray()[:, 1], np.log([2, 3, 2]), rtol=1e-6)
    assert prepare_features(distinct, path, model) is distinct
