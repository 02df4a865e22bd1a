"""The reported gap is the one that NumPy computes, and never flatters the fit."""

import warnings
from functools import cache

import numpy as np
import pytest
from problems import LARGE, dense, estimator, losses, penalties, storages, text, uneven_weights
from reference import Objective, assert_certified, assert_gap_holds, parameters
from sklearn.exceptions import ConvergenceWarning

PROBLEMS = {
    "tall": lambda loss: (*dense(loss, LARGE), 0.01),
    "wide": lambda loss: (*dense(loss, (90, 260), correlation=0.05), 0.03),
    "text": lambda loss: (*text(loss, (700, 300), n_words=50), 0.0005),
}


@cache
def solved(name, loss, l1_ratio, is_plain):
    X, y, alpha = PROBLEMS[name](loss)
    weights = None if is_plain else 0.1 + uneven_weights(len(y))
    objective = Objective(X, y, loss, alpha, l1_ratio, name != "wide" or is_plain, weights)
    optimum = objective.minimize()
    assert X.size > 20_000
    assert objective.gap(*optimum) < 1e-10
    return X, y, weights, objective, objective.value(*optimum)


@losses
@penalties
@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("is_plain", [True, False], ids=["plain", "weighted"])
@pytest.mark.parametrize(("tol", "max_iter"), [(0.1, 1000), (1e-3, 1000), (1e-6, 1000), (1e-11, 1000), (1e-11, 1)])
def test_gap_is_exact_and_bounds_the_distance_to_the_optimum(name, loss, l1_ratio, is_plain, tol, max_iter):
    X, y, weights, objective, minimum = solved(name, loss, l1_ratio, is_plain)
    model = estimator(loss, alpha=objective.alpha, l1_ratio=l1_ratio, fit_intercept=objective.fit_intercept)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.set_params(tol=tol, max_iter=max_iter).fit(X, y, weights)

    assert model.gap_kind_ == "duality gap"
    assert_gap_holds(objective, *parameters(model), model.gap_)
    assert model.gap_ >= 1 - minimum / objective.value(*parameters(model))
    assert model.n_iter_ <= max_iter
    assert model.gap_ <= tol or max_iter == 1
    assert [warning.category for warning in caught] == [ConvergenceWarning] * (model.gap_ > tol)


@losses
@penalties
@storages
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_small_problems_are_finished_whatever_the_tolerance(loss, l1_ratio, store, fit_intercept):
    X, y = dense(loss)
    model = estimator(loss, alpha=0.02, l1_ratio=l1_ratio, fit_intercept=fit_intercept, tol=0.1).fit(store(X), y)
    assert model.gap_ < 1e-13
    assert np.append(*parameters(model)) == pytest.approx(np.append(*Objective.of(model, X, y).minimize()), abs=1e-9)


@losses
@storages
def test_unpenalised_fit_reports_the_newton_decrement(loss, store):
    X, y = dense(loss, LARGE)
    model = estimator(loss, alpha=0).fit(store(X), y)
    objective = Objective.of(model, X, y)
    assert model.gap_kind_ == "Newton decrement"
    assert model.gap_ <= model.tol
    assert 1 - objective.value(*objective.minimize()) / objective.value(*parameters(model)) <= model.tol


@losses
@penalties
def test_zero_tolerance_stops_at_rounding(loss, l1_ratio):
    X, y = text(loss)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = estimator(loss, l1_ratio=l1_ratio, tol=0).fit(X, y)
    assert model.n_iter_ < 100
    assert_certified(model.set_params(tol=1e-12), X, y)
