"""Success means a stationary point, whatever the units, and anything else is said aloud."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der
from solvers.problems import CURVATURE_METHODS, SMOOTH_METHODS, Quadratic, logistic, quietly

from talweg import constraints, minimize, objectives
from talweg.solvers import Accelerated, ConvergenceWarning

every_method = pytest.mark.parametrize("method", SMOOTH_METHODS)


@every_method
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 12), st.integers(0, 999), st.integers(-30, 30), st.integers(-6, 6), st.sampled_from([0, 1, -1e6]))
def test_five_digits_in_any_units(method, size, seed, value_exponent, x_exponent, offset):
    q, scale, unit = Quadratic(size, 30, seed), 10.0**value_exponent, 10.0**x_exponent
    value, gradient = lambda x: scale * (q.value(x / unit) + offset), lambda x: scale / unit * q.gradient(x / unit)
    result = minimize(value, q.start * unit, gradient, method=method)
    assert result.success
    assert abs(result.x / unit - q.solution).max() <= 1e-5 * abs(q.solution).max()


@every_method
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-8, 0), (1, 1e9), (1e12, 0)])
def test_rosenbrock_scaled_or_shifted(method, scale, offset):
    result = minimize(lambda x: scale * rosen(x) + offset, [-1.2, 1], lambda x: scale * rosen_der(x), method=method)
    assert_allclose(result.x, 1, atol=1e-4)


@pytest.mark.parametrize("method", CURVATURE_METHODS)
@pytest.mark.parametrize(("scale", "offset", "error"), [(1, 0, 1e-6), (1e-8, 0, 1e-6), (1, 1e9, 1e-2)])
def test_rosenbrock_scaled_or_shifted_with_no_gradient(method, scale, offset, error):
    assert_allclose(minimize(lambda x: scale * rosen(x) + offset, [-1.2, 1], method=method).x, 1, atol=error)


@every_method
@pytest.mark.parametrize("outside", [np.inf, np.nan, -np.inf])
@pytest.mark.parametrize("jac", [lambda x: 10 - 1 / x if x[0] > 0 else x * np.nan, None])
def test_non_finite_values_are_backed_away_from(method, outside, jac):
    result = minimize(lambda x: 10 * x[0] - np.log(x[0]) if x[0] > 0 else outside, [0.5], jac, method=method)
    assert result.x[0] == pytest.approx(0.1, rel=1e-5)


@every_method
@pytest.mark.parametrize("nudge", [0, 1e-15, 1e-9, 1e-4])
def test_a_start_at_or_near_the_minimum(method, nudge):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 4)), rng.normal(size=30)
    solution = np.linalg.lstsq(X, y, rcond=None)[0]
    f = lambda w: (np.sum((X @ w - y) ** 2), 2 * X.T @ (X @ w - y))  # noqa: E731
    result = minimize(f, solution + nudge, True, method=method)
    assert_allclose(result.x, solution, atol=1e-8)
    assert result.nfev < 500


@every_method
def test_tol_zero_runs_until_rounding_stops_it(method):
    q = Quadratic()
    assert_allclose(q.minimize(method=method, tol=0).x, q.solution, atol=1e-12)


@every_method
@pytest.mark.parametrize("stiffness", [1e6, 1e9, 1e12])
def test_a_flat_direction_is_not_missed(method, stiffness):
    d = np.array([stiffness, 1])
    result = quietly(
        minimize, lambda x: d @ (x - 1) ** 2, [2, 3], lambda x: 2 * d * (x - 1), method=method, max_iter=999
    )
    assert result.success or method not in CURVATURE_METHODS
    assert not result.success or abs(result.x - 1).max() < 1e-4


@every_method
@pytest.mark.parametrize("wrong", [lambda x: -2 * x, lambda x: 2 * x + [9, 0]])
def test_a_wrong_gradient_gives_the_best_point_and_says_so(method, wrong):
    seen = []
    with pytest.warns(ConvergenceWarning, match="check_gradient"):
        result = minimize(lambda x: seen.append(x @ x) or seen[-1], [1.0, 2.0], wrong, method=method, max_iter=999)
    assert not result.success and (result.status == "stalled" or method == "accelerated")  # momentum creeps on
    assert (
        result.fun
        == result.x @ result.x
        == pytest.approx(min(seen if result.status == "stalled" else result.history.fun))
    )


@every_method
def test_a_kink_or_an_edge_is_not_called_stationary(method):
    kinked = lambda x: (10 * abs(x[0] - x[1]) + x @ x / 2, 10 * np.sign(x[0] - x[1]) * np.array([1, -1]) + x)  # noqa: E731
    result = quietly(minimize, kinked, [3.0, 2.1], True, method=method, max_iter=500)
    assert not result.success or result.fun < 1e-6
    edged = lambda x: (x @ x if x[0] > 1 else np.inf, 2 * x)  # noqa: E731
    assert not quietly(minimize, edged, [3.0, 2.0], True, method=method, max_iter=500).success


@every_method
@pytest.mark.parametrize(("scale", "shift"), [(1e5, 0), (1e7, 0), (1e7, 1.7e9)])
def test_one_column_in_huge_units(method, scale, shift):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 6))
    y, X[:, 0] = X.sum(axis=1) + 0.1 * rng.normal(size=100), scale * X[:, 0] + shift
    objective = objectives.LeastSquares(X, y)
    least = objective(objective.solve())
    assert minimize(objective, np.zeros(6), method=method).fun == pytest.approx(least, rel=1e-6)
    unaided = quietly(minimize, objective.value_and_gradient, np.zeros(6), True, method=method, max_iter=300)
    assert unaided.success or method not in CURVATURE_METHODS
    assert not unaided.success or unaided.fun == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize("method", ["proximal", "accelerated"])
def test_a_column_in_huge_units_does_not_fake_success_in_a_set(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 20))
    y, X[:, 0] = X @ rng.normal(size=20), 1e7 * X[:, 0]
    options = {"method": method, "constraint": constraints.L2Ball(50), "max_iter": 300}
    result = quietly(minimize, objectives.LeastSquares(X, y), np.zeros(20), **options)
    assert not result.success or result.fun < 1e-6


@every_method
def test_no_finite_minimum(method):
    with pytest.warns(ConvergenceWarning, match="no finite minimum"):
        assert minimize(lambda x: -x.sum(), [1.0, 2.0], lambda x: -np.ones(2), method=method).status == "unbounded"
    X = np.random.default_rng(0).normal(size=(20, 2))
    with pytest.warns(ConvergenceWarning, match="no finite minimum"):
        minimize(logistic(X, np.sign(X[:, 0])), [0, 0], True, method=method)


@pytest.mark.parametrize("method", ["gd", "subgradient", "accelerated", Accelerated(restart=False), "lbfgs"])
@pytest.mark.parametrize("has_gradient", [True, False])
def test_nothing_is_evaluated_outside_the_bounds(method, has_gradient):
    lower, upper, target = (
        np.array([0, 0, 1, 2, 0]),
        np.array([1, 1, 1, 2 + 1e-9, 1]),
        np.array([-1, 2, 0, 5, 0.999999]),
    )

    def value(x):
        assert (lower <= x).all() and (x <= upper).all()
        return np.sum((x - target) ** 2)

    jac = (lambda x: 0 * value(x) + 2 * (x - target)) if has_gradient else None
    result = quietly(minimize, value, [0.5, -3, 7, 0, 0.2], jac, method=method, bounds=(lower, upper))
    assert result.success or method == "subgradient"
    assert_allclose(result.x, target.clip(lower, upper), atol=1e-5)


@every_method
def test_the_iteration_limit_warns_in_scikit_learns_class(method):
    from sklearn.exceptions import ConvergenceWarning as Theirs

    with pytest.warns(Theirs, match=r"after 3 steps with optimality .*raise max_iter") as caught:
        result = minimize(rosen, [-1.2, 1], rosen_der, method=method, max_iter=3)
    assert (result.status, result.nit, caught[0].filename) == ("max_iter", 3, __file__)
    assert_allclose(result.jac, rosen_der(result.x))


def test_each_rule_is_named_when_it_fires():
    q = Quadratic(10, 100)
    points = []
    assert q.minimize(method="gd", xtol=1e-2, callback=points.append).status == "xtol"
    moves = abs(np.diff(points, axis=0)).max(axis=1)
    assert moves[-1] <= 1e-2 < moves[:-1].min()
    result = q.minimize(method="gd", ftol=1e-2, gtol=1e-9)
    assert result.status == "ftol" and -np.diff(result.history.fun)[-1] <= 1e-2 < -np.diff(result.history.fun)[-2]
    result = q.minimize(gtol=0.1, xtol=1e-9)
    assert result.status == "gtol" and result.history.residual[-1] <= 0.1 < result.history.residual[-2]
    result = q.minimize(method="gd", min_step=0.1)
    assert result.status == "min_step" and result.success and result.history.step[-1] < 0.1
    assert quietly(q.minimize, max_seconds=0).status == "max_seconds"
    assert quietly(q.minimize, max_iter=0).nit == 0


@pytest.mark.parametrize("method", ["gd", "accelerated", "trust-region"])
def test_a_wrong_gradient_at_zero_is_not_blamed_on_the_step(method):
    q = Quadratic()
    with pytest.warns(ConvergenceWarning, match="check_gradient"):
        minimize(q.value, 0 * q.start, lambda x: -q.gradient(x), method=method, max_iter=999)
