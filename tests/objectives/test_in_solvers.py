"""The built-in objectives and constraints inside `minimize`, which alone uses their restrictions to a line."""

import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose
from objectives import twins
from scipy import optimize

from talweg import constraints, minimize
from talweg.objectives import EmpiricalRisk, LeastSquares, Logistic, NeuralNetwork, Quadratic, Ridge

METHODS = ["gd", "accelerated", "newton", "trust-region", "bfgs", "lbfgs", "newton-cg"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
def test_each_method_finds_the_minimum_of_a_risk(loss, method):
    X, y, weights = twins.problem(loss, 80, 5)
    objective = EmpiricalRisk(X, y, loss, alpha=0.05, fit_intercept=True, sample_weight=weights, offset=X[:, 0] ** 2)
    result = minimize(objective, np.zeros(6), method=method)
    assert result.success
    assert_allclose(result.x, optimize.root(objective.gradient, np.zeros(6), tol=1e-12).x, atol=1e-5)
    assert_allclose(result.fun, objective(result.x), rtol=1e-13)


@pytest.mark.parametrize("method", METHODS)
def test_rounding_from_a_distant_start_is_not_kept(method):
    X, y, _ = twins.problem("squared", 80, 5)
    ridge = Ridge(X, y, 0.1)
    for objective in (ridge, Quadratic(ridge.hessian(np.zeros(5)), ridge.gradient(np.zeros(5)))):
        assert_allclose(
            minimize(objective, np.full(5, 1e13), method=method, gtol=1e-7, tol=0).x, ridge.solve(), atol=1e-5
        )


@pytest.mark.parametrize("alpha", [0, 1e-3])
def test_the_units_of_a_column_do_not_matter(alpha):
    X, y, _ = twins.problem("squared", 200, 20)
    X[:, 3] *= 1e7
    ridge = Ridge(X, y, alpha, fit_intercept=True)
    result = minimize(ridge, np.zeros(21), method="lbfgs")
    assert result.nit < 60
    assert_allclose(result.fun, ridge(ridge.solve()), rtol=1e-9)


def test_a_column_far_from_zero_does_no_harm():
    X, y, _ = twins.problem("logistic", 300, 4)
    stamps = 1.7e9 + 1e5 * np.random.default_rng(1).random(300)
    shifted, centred = (Logistic(np.c_[X, t], y, fit_intercept=True) for t in (stamps, stamps - stamps.mean()))
    assert_allclose(minimize(shifted, np.zeros(6)).fun, minimize(centred, np.zeros(6)).fun, rtol=1e-8)


def test_constrained_fits_match_scipy():
    X, y, _ = twins.problem("squared", 80, 6)
    objective, A = LeastSquares(X, y), np.random.default_rng(0).normal(size=(4, 6))
    positive = minimize(objective, np.ones(6), constraint=constraints.NonNegative())
    assert_allclose(positive.x, optimize.nnls(X, y)[0], atol=1e-5)
    inside = minimize(objective, np.ones(6), constraint=constraints.Polyhedron(A, -1))
    rows = optimize.LinearConstraint(A, ub=-1)
    peer = optimize.minimize(objective, np.ones(6), jac=objective.gradient, constraints=rows, tol=1e-14)
    assert_allclose(inside.x, peer.x, atol=1e-5)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_stops_a_long_evaluation():
    network = NeuralNetwork(*twins.problem("squared", 200_000, 2)[:2], (1000, 1000))  # 10¹² multiply-adds
    x = network.initial_parameters()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        network.gradient(x)


@pytest.mark.parametrize("level", [0, 0.1])
def test_a_network_refuses_a_start_at_which_its_units_are_alike(level):
    X, y, _ = twins.problem("squared", 80, 2)
    network = NeuralNetwork(X, y, (3,), alpha=0.1)
    with pytest.raises(ValueError, match="initial_parameters"):
        minimize(network, np.full(network.size, level))
    assert minimize(network, network.initial_parameters()).method == "lbfgs"
    assert minimize(NeuralNetwork(X, y, ()), np.full(3, level)).success
