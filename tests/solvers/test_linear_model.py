"""Built-in objectives with kinks, which `minimize` hands to the solver of the estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from solvers.problems import quietly

from talweg import constraints, minimize, penalties
from talweg.objectives import EmpiricalRisk, Hinge
from talweg.solvers import ConvergenceWarning

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 4))
Y = np.sign(X[:, 0] + RNG.normal(size=60))


@pytest.mark.parametrize("method", [None, "subgradient"])
def test_hinge_agrees_with_scikit_learn(method):
    from sklearn.svm import LinearSVC

    objective = Hinge(X, Y, alpha=0.1)
    peer = LinearSVC(loss="hinge", C=1 / 6, fit_intercept=False, tol=1e-10, max_iter=10**6).fit(X, Y)
    result = minimize(objective, np.zeros(4), method=method, progress=True)
    assert result.method == (method or "linear-model")
    assert result.fun == pytest.approx(objective(peer.coef_), rel=1e-6)
    with pytest.raises(ValueError, match=r"needs a smooth objective.*'subgradient', 'linear-model'"):
        minimize(objective, np.zeros(4), method="lbfgs")


@pytest.mark.parametrize("unit", [1, 1e5])
def test_an_l1_penalty_with_bounds_and_an_intercept_agrees_with_a_linear_program(unit):
    data, weights = X * [1, unit, 1, 1], np.array([1, 2, 0, 1, 0])
    rows = Y[:, None] * np.c_[data, np.ones(60)]
    limits = [(0, 0.5)] * 4 + [(0, None)] + [(0, 0.1)] * 4 + [(0, None)] * 61
    costs = np.r_[0.02 * weights, 0.02 * weights, np.full(60, 1 / 60)]
    least = optimize.linprog(costs, np.c_[-rows, rows, -np.eye(60)], -np.ones(60), bounds=limits).fun
    terms = {"penalty": penalties.L1(0.02, weights), "bounds": [(-0.1, 0.5)] * 4 + [(None, None)]}
    result = minimize(Hinge(data, Y, fit_intercept=True), np.zeros(5), **terms)
    assert (result.status, result.certificate) == ("converged", "duality") and result.gap <= 1e-6 * least
    assert_allclose(result.fun, least, rtol=1e-6)
    early = quietly(minimize, Hinge(data, Y, fit_intercept=True), np.zeros(5), max_iter=1, **terms)
    assert early.status == "max_iter" and early.gap >= early.fun - least


@pytest.mark.parametrize("alpha", [0, 0.1])
@pytest.mark.parametrize(
    "penalty",
    [None, penalties.ElasticNet(0.05), penalties.L2Norm(0.05), penalties.SparseGroupLasso([0, 0, 1, 1], 0.05)],
)
def test_subgradient_steps_reach_the_same_value(penalty, alpha):
    objective = EmpiricalRisk(X, Y, "quantile", alpha=alpha, sample_weight=np.arange(60) % 3, offset=X[:, 1] ** 2)
    result = minimize(objective, np.zeros((2, 2)), penalty=penalty)
    peer = quietly(minimize, objective, np.zeros(4), penalty=penalty, method="subgradient")
    assert result.success and result.x.shape == (2, 2)
    assert peer.fun * (1 - 1e-3) <= result.fun <= peer.fun + result.gap


@pytest.mark.parametrize(
    ("terms", "reason"),
    [({"constraint": constraints.L2Ball(0.5)}, "constraint L2Ball"), ({"penalty": penalties.L1(0.1)}, "intercept")],
)
def test_a_hinge_that_stops_short_says_what_would_not(terms, reason):
    with pytest.warns(ConvergenceWarning, match=f"'linear-model' certifies.*{reason}"):
        minimize(Hinge(X, Y, alpha=0.1, fit_intercept=True), np.zeros(5), max_iter=20, **terms)
