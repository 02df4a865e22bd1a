"""A change of unit or origin changes the answer only as it must."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import LARGE, assert_same_model, dense, estimator, layouts, losses, penalties, sizes, storages
from reference import Objective, parameters

from talweg import LinearRegressor

every_penalty = pytest.mark.parametrize(("alpha", "l1_ratio"), [(0.01, 1), (0.01, 0.5), (0.01, 0), (0, 1)])


@storages
@sizes
@pytest.mark.parametrize("unit", [1e-200, 1e-5, 1e5, 1e200])
def test_unit_of_y(store, shape, unit):
    X, y = dense(shape=shape)
    model = LinearRegressor(alpha=0.01 * unit, tol=1e-10).fit(store(X), y * unit)
    coef, intercept = Objective(X, y, "squared", 0.01).minimize()
    assert_allclose(np.append(*parameters(model)) / unit, np.append(coef, intercept), atol=1e-6)


@storages
@penalties
def test_origin_of_y(store, l1_ratio):
    X, y = dense(shape=LARGE)
    plain, shifted = (LinearRegressor(l1_ratio=l1_ratio, tol=1e-10).fit(store(X), y + shift) for shift in (0, 1e9))
    assert_allclose(shifted.coef_, plain.coef_, atol=1e-6)


@losses
@storages
@sizes
@pytest.mark.parametrize("alpha", [None, 0])
@pytest.mark.parametrize("unit", [1e-200, 1e-20, 1e20, 1e200])
def test_unit_of_x(loss, store, shape, alpha, unit):
    X, y = dense(loss, shape)
    plain, scaled = (estimator(loss, alpha=alpha, tol=1e-10).fit(store(X * factor), y) for factor in (1, unit))
    assert scaled.alpha_ / unit == pytest.approx(plain.alpha_)
    scaled.coef_ *= unit
    assert_same_model(scaled, plain, 1e-5)


@losses
@storages
@sizes
@pytest.mark.parametrize("l1_ratio", [0.5, 0])
def test_penalty_is_negligible_beside_huge_x(loss, store, shape, l1_ratio):
    X, y = dense(loss, shape)
    model = estimator(loss, alpha=1.0, l1_ratio=l1_ratio, tol=1e-10).fit(store(X * 1e200), y)
    model.coef_ *= 1e200
    assert_same_model(model, estimator(loss, alpha=0, tol=1e-10).fit(X, y), 1e-4)


@losses
@storages
@sizes
@penalties
def test_tiny_x_is_negligible_beside_the_penalty(loss, store, shape, l1_ratio):
    X, y = dense(loss, shape)
    model = estimator(loss, alpha=1.0, l1_ratio=l1_ratio).fit(store(X * 1e-200), y)
    assert abs(model.coef_).max() < 1e-190
    assert model.intercept_ == pytest.approx(y.mean() if loss == "squared" else np.log(y.mean() / (1 - y.mean())))


@losses
@storages
@sizes
@every_penalty
@pytest.mark.parametrize("shift", [100, 1.7e9])
def test_origin_of_a_column(loss, store, shape, alpha, l1_ratio, shift):
    X, y = dense(loss, shape)
    shifts = shift * np.eye(1, shape[1])
    X = X + shifts - shifts  # rounded, so that the shift is exact
    plain, shifted = (
        estimator(loss, alpha=alpha, l1_ratio=l1_ratio, tol=1e-11).fit(store(X + offset), y) for offset in (0, shifts)
    )
    assert_allclose(shifted.coef_, plain.coef_, atol=1e-4)
    assert_allclose(shifted.predict(X + shifts), plain.predict(X), atol=1e-4)


@losses
@storages
@sizes
@every_penalty
@pytest.mark.parametrize("span", [100, 3e7])
def test_useless_timestamps_do_no_harm(loss, store, shape, alpha, l1_ratio, span):
    X, y = dense(loss, shape)
    stamped = np.column_stack([X, 1.7e9 + np.random.default_rng(1).uniform(0, span, len(y))])
    models = [(estimator(loss, alpha=alpha, l1_ratio=l1_ratio).fit(store(A), y), A) for A in (X, stamped)]
    plain, with_stamps = (Objective.of(model, A, y).value(*parameters(model)) for model, A in models)
    assert with_stamps <= plain * (1 + 1e-6)


@losses
@storages
@every_penalty
@pytest.mark.parametrize("shape", [(200, 20), (3000, 200)], ids=["small", "large"])
@pytest.mark.parametrize("unit", [1e5, 1e7])
def test_one_large_column_does_no_harm(loss, store, shape, alpha, l1_ratio, unit):
    """It lightens that column's penalty, so the minimum can only fall."""
    X, y = dense(loss, shape)
    stretched = X * np.where(np.arange(shape[1]) == 4, unit, 1)
    models = [(estimator(loss, alpha=alpha, l1_ratio=l1_ratio).fit(store(A), y), A) for A in (X, stretched)]
    plain, with_large = (Objective.of(model, A, y).value(*parameters(model)) for model, A in models)
    assert with_large <= plain * (1 + 1e-6)


@layouts
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(1e-5, 1), (0, 1)])
def test_float32_with_a_million_rows_and_large_means(store, alpha, l1_ratio):
    rng = np.random.default_rng(0)
    X = 1000 + rng.standard_normal((1_000_000, 2), np.float32)
    model = LinearRegressor(alpha=alpha, l1_ratio=l1_ratio).fit(store(X), X @ [1.0, -2.0] + rng.normal(0, 0.1, len(X)))
    assert_allclose(model.coef_, [1, -2], atol=1e-3)
