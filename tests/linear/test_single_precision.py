"""The Gram matrix of many dense columns is multiplied in single precision, which must never show in an answer."""

import numpy as np
import pytest
from problems import dense, estimator, losses, uneven_weights
from reference import Objective, assert_certified, assert_gap_holds

from talweg import fit_path

SHAPE = (2400, 150)  # large enough for it

orders = pytest.mark.parametrize("order", ["C", "F"])
units = pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-25, 0), (1e25, 0), (1, 30)])
correlations = pytest.mark.parametrize("correlation", [0.3, 0.99999])


@orders
@units
@correlations
@pytest.mark.parametrize("tol", [1e-2, 1e-6])
def test_a_path_counts_the_rounding_in_its_gaps(order, scale, shift, correlation, tol):
    X, y = dense(shape=SHAPE, correlation=correlation, zeros=0)
    X = np.asarray((X + shift) * scale, order=order)
    path = fit_path(X, y, alphas=60, tol=tol)
    assert path.gaps.max() <= tol
    for k in range(0, 60, 4):
        objective = Objective(X, y, "squared", path.alphas[k])
        assert_gap_holds(objective, path.coefs[[k]].toarray()[0], path.intercepts[k], path.gaps[k], allowance=tol)


@orders
@losses
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("flaw", ["none", "near twins", "twins", "empty columns", "large means", "float32"])
def test_a_fit_reaches_a_tight_tolerance_in_few_steps(order, loss, l1_ratio, flaw):
    X, y = dense(loss, SHAPE, zeros=0)
    if "twins" in flaw:
        X[:, 1::4] = X[:, ::4] + (flaw == "near twins") * 1e-4 * X[:, 1::4]
    X[:, 2:6] *= flaw != "empty columns"
    X = np.asarray(X + 500 * (flaw == "large means"), np.float32 if flaw == "float32" else float, order=order)
    weights = uneven_weights(len(y))
    model = estimator(loss, alpha=1e-4, l1_ratio=l1_ratio, tol=1e-7).fit(X, y, weights)
    assert_certified(model, X.astype(float), y, weights)
    assert model.n_iter_ <= (8 if loss == "squared" else 25)


@pytest.mark.parametrize("smallest", [1, 1e-3, 1e-5, 1e-7])
def test_ridge_has_the_digits_of_a_stable_factorisation_at_any_tolerance(smallest):
    rng, (n, p), alpha = np.random.default_rng(0), SHAPE, smallest**2 / 100
    left, right = np.linalg.qr(rng.normal(size=SHAPE))[0], np.linalg.qr(rng.normal(size=(p, p)))[0]
    values = np.sqrt(n) * np.geomspace(1, smallest, p)
    X = left * values @ right
    y = X @ rng.normal(size=p)
    model = estimator("squared", alpha=alpha, l1_ratio=0, fit_intercept=False, tol=1e-2).fit(X, y)
    exact = (y @ left) * values / (values**2 + n * alpha) @ right
    assert abs(model.coef_ - exact).max() < 1e-12 / smallest
