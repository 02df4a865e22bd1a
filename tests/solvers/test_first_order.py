import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der
from solvers.problems import Quadratic, quietly, trace

from talweg import minimize
from talweg.constraints import L2Ball
from talweg.objectives import LeastSquares, Logistic
from talweg.penalties import L1
from talweg.solvers import Accelerated, Backtracking, ConvergenceWarning, GradientDescent, ProximalGradient, Subgradient


def soft_threshold(v, threshold):
    return np.sign(v) * np.maximum(abs(v) - threshold, 0)


def test_fixed_step_is_the_textbook_iteration_with_an_error_of_order_one_over_t():
    q = Quadratic(30, 1e4)
    result, points = trace(q.value, q.start, q.gradient, method=GradientDescent(1 / q.beta), max_iter=300)
    assert_allclose(points[1:], [x - q.gradient(x) / q.beta for x in points[:-1]], rtol=1e-12)
    assert (result.history.fun[1:] <= q.beta * np.sum((q.start - q.solution) ** 2) / (2 * np.arange(1, 301))).all()


def test_fixed_step_reaches_a_small_gradient_on_a_non_convex_function():
    value, gradient = lambda x: np.sum(x**2 / 2 + 3 * np.cos(x)), lambda x: x - 3 * np.sin(x)
    start = np.array([0.1, -7.0, 20.0])
    result = minimize(value, start, gradient, method=GradientDescent(1 / 4), gtol=1e-3)
    assert result.status == "gtol" and np.linalg.norm(gradient(result.x)) <= 1e-3
    assert result.nit <= 2 * 4 * (value(start) - result.fun) / 1e-6


@pytest.mark.parametrize("solver", [GradientDescent, Subgradient])
@pytest.mark.parametrize("smoothing", [0, 1])
def test_guarantee(solver, smoothing):
    centre = np.array([1.0, -2.0, 0.3])

    def f(x):
        lengths = np.hypot(x - centre, smoothing)
        return (lengths - smoothing).sum(), (x - centre) / np.maximum(lengths, 1e-300)

    method = solver(radius=3, gradient_bound=2, epsilon=0.1)
    result, points = trace(f, np.zeros(3), True, method=method)
    assert result.success and result.step == pytest.approx(3 / (2 * 60))
    assert result.nit == 3600 or (smoothing and result.status == "converged")
    assert result.fun <= result.gap + 1e-15 and result.gap <= 0.1 + 1e-15
    assert result.fun == pytest.approx(min(f(x)[0] for x in points), abs=1e-15)


def test_guarantee_is_withheld_if_its_terms_are_not_met():
    method = Subgradient(radius=3, gradient_bound=1, epsilon=0.1)
    with pytest.raises(ValueError, match="met a gradient of length 5"):
        minimize(lambda x: 5 * abs(x[0]), [1.01], lambda x: 5 * np.sign(x), method=method)
    with pytest.warns(ConvergenceWarning):
        assert minimize(lambda x: abs(x[0]), [1.0], np.sign, method=method, max_iter=3).status == "max_iter"
    with pytest.raises(ValueError, match="raise epsilon"):
        minimize(abs, [1.0], method=Subgradient(radius=1, gradient_bound=1, epsilon=1e-200))


@pytest.mark.parametrize("factor", [0.5, 0.8])
def test_backtracking_takes_the_first_step_that_meets_the_inequality(factor):
    result, points = trace(rosen, [-1.2, 1], rosen_der, method=GradientDescent(Backtracking(factor)), max_iter=40)
    for x, following, step in zip(points[:-1], points[1:], result.history.step[1:], strict=True):
        g, expected = rosen_der(x), 1.0
        while rosen(x - expected * g) > rosen(x) - expected / 2 * g @ g:
            expected *= factor
        assert step == expected
        assert_allclose(following, x - step * g)


def test_shrinking_subgradient_steps_and_the_best_point():
    f, method = lambda x: abs(x).sum(), Subgradient(0.7, "shrinking")
    result, points = trace(f, [1.0, -2.0], np.sign, method=method, max_iter=201)
    assert_allclose(abs(np.diff(points[:, 0])), 0.7 / np.sqrt(np.arange(1, 202)))
    assert result.fun == f(result.x) == min(map(f, points)) < f(points[-1])
    assert not result.success


def test_default_subgradient_finds_a_median_in_any_units():
    data = np.random.default_rng(0).normal(size=(21, 4))
    for unit in (1e-4, 1, 1e5):
        f = lambda x, data: (abs(x - data).sum(), np.sign(x - data).sum(axis=0))  # noqa: E731
        result = minimize(f, np.zeros(4), True, args=unit * data, method="subgradient")
        assert_allclose(result.x / unit, np.median(data, axis=0), atol=1e-6)
        assert not quietly(minimize, f, np.zeros(4), True, args=unit * data, method="subgradient", max_iter=300).success


def test_proximal_steps_are_soft_thresholding_or_projection():
    q, method = Quadratic(), ProximalGradient(0.1)
    _, points = trace(q.value, q.start, q.gradient, method=method, penalty=L1(2.0), max_iter=20)
    assert_allclose(points[1:], [soft_threshold(x - 0.1 * q.gradient(x), 0.2) for x in points[:-1]], atol=1e-14)
    _, points = trace(q.value, 0 * q.start, q.gradient, method=method, constraint=L2Ball(0.5), max_iter=20)
    targets = [x - 0.1 * q.gradient(x) for x in points[:-1]]
    assert_allclose(points[1:], [v * min(1, 0.5 / np.linalg.norm(v)) for v in targets], atol=1e-14)


def test_plain_acceleration_is_the_textbook_iteration():
    q = Quadratic(10, 100)
    method = Accelerated(1 / q.beta, restart=False)
    _, points = trace(q.value, q.start, q.gradient, method=method, penalty=L1(1.0), max_iter=50)
    for k in range(1, 51):
        v = points[k - 1] + (k - 2) / (k + 1) * (points[k - 1] - points[max(k - 2, 0)])
        assert_allclose(points[k], soft_threshold(v - q.gradient(v) / q.beta, 1 / q.beta), atol=1e-13)


@pytest.mark.parametrize("step", [1e-5, "backtracking", None])
def test_acceleration_has_an_error_of_order_one_over_k_squared(step):
    q = Quadratic(50, 1e5)
    result = quietly(q.minimize, method=Accelerated(step, restart=False), max_iter=1000)
    bound = 2 * np.sum((q.start - q.solution) ** 2) / result.history.step[1:] / np.arange(2, 1002) ** 2
    assert (result.history.fun[1:] <= bound).all()
    assert result.history.step[-1] >= 0.4 / q.beta
    assert result.fun < quietly(q.minimize, method=GradientDescent(1e-5), max_iter=1000).fun / 20


def test_restarts_pay_on_a_strongly_convex_problem():
    q = Quadratic(20, 1e3)
    plain, restarted = (q.minimize(method=Accelerated(1e-3, restart)) for restart in (False, True))
    assert restarted.nit < plain.nit / 2


def test_overshooting_a_low_point_is_not_a_stall():
    q = Quadratic(2, 1e3, seed=15)
    assert_allclose(q.minimize(method="accelerated").x, q.solution, atol=1e-5)


def test_lipschitz_step_comes_from_a_built_in_objective():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 5)), rng.normal(size=40)
    result = minimize(LeastSquares(X, y), np.zeros(5), method=GradientDescent("lipschitz"))
    assert_allclose(result.x, np.linalg.lstsq(X, y, rcond=None)[0], atol=1e-6)
    assert result.history.step[1] == pytest.approx(40 / np.linalg.norm(X, 2) ** 2, rel=0.05)
    with pytest.raises(ValueError, match="needs a built-in objective"):
        minimize(rosen, [0, 0], method=GradientDescent("lipschitz"))


@pytest.mark.parametrize(("step", "status"), [(1.5, "diverged"), (1.0, "stalled"), (1e-30, "stalled")])
def test_a_bad_fixed_step_gets_an_honest_status(step, status):
    with pytest.warns(ConvergenceWarning):
        result = minimize(lambda x: x @ x, [1.0, 2.0], lambda x: 2 * x, method=GradientDescent(step))
    assert (result.status, result.success, result.fun) == (status, False, 5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: GradientDescent(0),
        lambda: GradientDescent("armijo"),
        lambda: GradientDescent(radius=1),
        lambda: GradientDescent(0.1, radius=1, epsilon=1),
        lambda: Backtracking(1),
        lambda: Accelerated(restart="yes"),
        lambda: Subgradient(schedule="shrinking"),
        lambda: Subgradient(np.nan),
    ],
)
def test_bad_settings(make):
    with pytest.raises(ValueError, match=r"must|needs"):
        make()


def test_subgradient_steps_do_not_hop_across_the_minimum_for_ever():
    centre = np.array([1.0, -2.0, 3.0])
    result = minimize(lambda x: 0.5 * ([1, 2, 5.0] * (x - centre) ** 2).sum(), np.zeros(3), method="subgradient")
    assert_allclose(result.x, centre, rtol=1e-5)


def test_subgradient_steps_claim_no_optimum_for_separable_classes():
    X = np.random.default_rng(0).normal(size=(200, 10))
    with pytest.warns(ConvergenceWarning):
        assert not minimize(Logistic(X, X[:, 0] > 0), np.zeros(10), method="subgradient").success
