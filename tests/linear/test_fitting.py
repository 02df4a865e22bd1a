"""Degenerate problems get an optimal fit, and fits that stop short say so."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import dense, estimator, losses, penalties, sizes, storages, text
from reference import Objective, assert_certified, parameters
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from talweg import LinearClassifier, LinearRegressor


def with_redundant_columns(X):
    return np.column_stack([X, np.zeros(len(X)), np.ones(len(X)), np.full(len(X), 0.1), X[:, 0], -X[:, 4]])


@losses
@penalties
@storages
@sizes
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_empty_constant_and_duplicate_columns(loss, l1_ratio, store, shape, fit_intercept):
    X, y = dense(loss, shape)
    X = with_redundant_columns(X)
    model = estimator(loss, alpha=0.01, l1_ratio=l1_ratio, fit_intercept=fit_intercept).fit(store(X), y)
    assert_certified(model, X, y)
    assert model.coef_.ravel()[shape[1]] == 0
    assert model.n_iter_ <= 30


@losses
@storages
@sizes
def test_redundant_columns_without_a_penalty(loss, store, shape):
    X, y = dense(loss, shape)
    plain, padded = Objective(X, y, loss, 0), Objective(with_redundant_columns(X), y, loss, 0)
    model = estimator(loss, alpha=0).fit(store(padded.X), y)
    assert padded.value(*parameters(model)) == pytest.approx(plain.value(*plain.minimize()), rel=1e-6)
    assert abs(model.coef_).max() < 100


@losses
@penalties
@storages
@pytest.mark.parametrize("alpha", [None, 0, 0.1])
@pytest.mark.parametrize("value", [0, 0.1])
def test_x_that_says_nothing(loss, l1_ratio, store, alpha, value):
    y = dense(loss)[1]
    X = np.full((len(y), 3), value)
    model = estimator(loss, alpha=alpha, l1_ratio=l1_ratio).fit(store(X), y)
    assert_allclose(model.coef_, 0, atol=1e-12)
    assert_allclose(model.predict(X) if loss == "squared" else model.predict_proba(X)[:, 1], y.mean())


@penalties
@storages
@pytest.mark.parametrize("alpha", [None, 0, 0.1])
@pytest.mark.parametrize("n_rows", [1, 60])
def test_one_row_or_constant_y(l1_ratio, store, alpha, n_rows):
    model = LinearRegressor(alpha=alpha, l1_ratio=l1_ratio).fit(store(dense()[0][:n_rows]), np.full(n_rows, 0.1))
    assert_allclose(model.coef_, 0, atol=1e-15)
    assert model.intercept_ == pytest.approx(0.1)
    assert model.gap_ <= model.tol


@penalties
@storages
def test_one_row_without_an_intercept(l1_ratio, store):
    X, y = np.array([[1.0, -3.0, 0.0, 2.0]]), [2.0]
    assert_certified(LinearRegressor(alpha=0.1, l1_ratio=l1_ratio, fit_intercept=False).fit(store(X), y), X, y)


def test_unpenalised_wide_fit_interpolates():
    X, y = text()
    assert_allclose(LinearRegressor(alpha=0).fit(X, y).predict(X), y, atol=1e-6)


@storages
@sizes
@pytest.mark.parametrize("tol", [1e-2, 1e-6, 1e-12])
@pytest.mark.parametrize("is_complete", [True, False], ids=["separable", "quasi-separable"])
def test_separable_classes_have_no_optimum(store, shape, tol, is_complete):
    X, y = dense("logistic", shape)
    if is_complete:
        y = X[:, 0] + X[:, 1] > 1
    else:
        X[:, 1] = y & (np.arange(len(y)) < 12)  # a level that only one class takes
    with pytest.warns(ConvergenceWarning, match="No finite optimum"):
        model = LinearClassifier(alpha=0, tol=tol).fit(store(X), y)
    assert np.isfinite(model.coef_).all()
    assert not is_complete or model.score(X, y) == 1


@storages
def test_one_overlapping_pair_gives_an_optimum(store):
    X = np.linspace(-1, 1, 200)[:, None]
    y = X[:, 0] > 0
    y[[99, 100]] = y[[100, 99]]
    model = LinearClassifier(alpha=0).fit(store(X), y)
    assert (model.predict_proba(X)[:, 1] - y) @ X == pytest.approx(0, abs=1e-10)


@penalties
@storages
@sizes
def test_any_penalty_gives_separable_classes_an_optimum(l1_ratio, store, shape):
    X = dense(shape=shape)[0]
    y = X[:, 0] + X[:, 1] > 1
    assert_certified(LinearClassifier(alpha=1e-7, l1_ratio=l1_ratio).fit(store(X), y), X, y)


@pytest.mark.parametrize(
    ("loss", "alpha", "l1_ratio"),
    [("squared", 1e-5, 1), ("logistic", 1e-5, 1), ("logistic", 1e-5, 0), ("logistic", 0, 1)],
)
def test_iteration_limit_warns_with_the_gap(loss, alpha, l1_ratio):
    X, y = text(loss, (3000, 500))
    with pytest.warns(ConvergenceWarning, match="max_iter=1 ") as caught:
        model = estimator(loss, alpha=alpha, l1_ratio=l1_ratio, max_iter=1, tol=1e-10).fit(X, y)
    (warning,) = caught
    assert model.gap_ > model.tol
    assert f"gap of {model.gap_:.2g}" in str(warning.message)
    assert warning.filename == __file__


@losses
@penalties
def test_columns_scattered_over_a_huge_width(loss, l1_ratio):
    X, y = dense(loss)
    places = np.arange(X.shape[1]) * 10**6 + 7
    narrow = sparse.csr_array(X)
    wide = sparse.csr_array((narrow.data, places[narrow.indices], narrow.indptr), shape=(len(X), 10**7))
    model = estimator(loss, l1_ratio=l1_ratio).fit(wide, y)
    assert np.allclose(model.coef_.ravel()[places], estimator(loss, l1_ratio=l1_ratio).fit(X, y).coef_.ravel())
    assert np.count_nonzero(model.coef_) <= len(places)
