"""Streams with a row far beyond all the others, and streams that fail in a batch."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from stochastic.sgd_twins import stream

from talweg import SGDClassifier, SGDRegressor

COEF = np.array([1.0, -2.0, 0.5, 1.0])


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 4))
    return X, X @ COEF + 0.1 * rng.normal(size=10_000)


def excess(model, X, y, rows=slice(None)):
    """Of the squared error on these rows, over that of the exact fit to all."""
    A = np.column_stack([(X - X.mean(axis=0)) / X.std(axis=0), np.ones(len(y))])
    exact = A @ np.linalg.lstsq(A, y, rcond=None)[0]
    return ((model.predict(X) - y)[rows] ** 2).sum() / ((exact - y)[rows] ** 2).sum() - 1


@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("scale", "shift", "far"), [(1, 0, 1e3), (1, 0, 1e6), (1, 50, -1e9), (1e5, 1.7e9, 0)])
@pytest.mark.parametrize("row", [-10, -5000])
def test_a_far_entry_leaves_a_stream_near_the_exact_fit(problem, as_matrix, scale, shift, far, row):
    X, y = problem
    X[:, 3] = scale * X[:, 3] + shift
    X[row, 3] = far
    model = stream(SGDRegressor(random_state=0), as_matrix(X), y, 500)
    assert excess(model, X, y, np.delete(np.arange(len(y)), row)) < 0.05
    if row == -10:  # a stream forgets an earlier row by degrees
        assert excess(model, X, y) < 0.05


def test_a_far_target_has_the_effect_that_it_has_on_the_exact_fit(problem):
    X, y = problem
    y[-10] = 1e6
    with pytest.warns(UserWarning, match="Row 490 .* 1e\\+06.*huber"):
        model = stream(SGDRegressor(random_state=0), X, y, 500)
    assert excess(model, X, y) < 1e-3


def test_a_far_row_that_the_model_gets_right_keeps_its_coefficient(problem):
    X, y = problem
    X[-10, 3] = y[-10] = 1e6
    with pytest.warns(UserWarning, match="Row 490"):
        assert_allclose(stream(SGDRegressor(random_state=0), X, y, 500).coef_, COEF, atol=0.05)
    assert stream(SGDClassifier("squared_hinge", random_state=0), X, y > 0, 500).score(X, y > 0) > 0.97


@pytest.mark.parametrize("in_x", [False, True])
def test_a_huber_stream_ignores_a_late_outlier(problem, in_x):
    X, y = problem
    (X[:, 3] if in_x else y)[-10] = 1e6
    assert_allclose(stream(SGDRegressor("huber", random_state=0), X, y, 500).coef_, COEF, atol=0.1)


@pytest.mark.parametrize("empty_columns", [0, 20_000])
def test_a_batch_that_fails_leaves_no_trace(problem, empty_columns):
    X, y = sparse.hstack([sparse.csr_array(problem[0]), sparse.csr_array((10_000, empty_columns))], "csr"), problem[1]
    model = SGDRegressor(random_state=0).partial_fit(X[:200], y[:200])
    twin = pickle.loads(pickle.dumps(model))
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        model.partial_fit(3 * X[200:400], 1e6 + y[200:400])
    assert_array_equal(*(m.partial_fit(X[400:600], y[400:600]).coef_ for m in (model, twin)))
