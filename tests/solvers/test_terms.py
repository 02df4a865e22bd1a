import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from solvers.problems import CURVATURE_METHODS, Quadratic, quietly

from talweg import constraints, minimize, objectives, penalties

Q = Quadratic(8, 50, seed=1)
RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(3, 8))


class Cubic(penalties.Penalty):
    def value(self, x):
        return np.sum(abs(x) ** 3) / 3

    def prox(self, x, step=1.0):
        return 2 * x / (1 + np.sqrt(1 + 4 * step * abs(x)))


PENALTIES = [
    penalties.L1(5.0),
    penalties.L1(1e4),
    penalties.L1(5.0, np.arange(8)),
    penalties.SquaredL2(2.0),
    penalties.ElasticNet(5.0, 0.5),
    penalties.L2Norm(3.0),
    penalties.GroupLasso([0, 0, 1, 1, 2, 2, 3, 3], 8.0),
    Cubic(),
]
CONSTRAINTS = [
    constraints.Box(-0.3, 0.4),
    constraints.NonNegative(),
    constraints.L2Ball(1.0),
    constraints.L2Ball(100.0),
    constraints.L1Ball(2.0),
    constraints.Simplex(),
    constraints.SumAtMost(-9.0),
    constraints.HalfSpace(ROWS[0], -9.0),
    constraints.AffineSet(ROWS, np.ones(3)),
    constraints.Polyhedron(ROWS, -np.ones(3)),
    constraints.Ellipsoid(np.arange(1.0, 9)),
    constraints.QuadraticCone([1.0, *[-1.0] * 7]),
]


@pytest.mark.parametrize("method", [None, "gd", "proximal", "accelerated"])
@pytest.mark.parametrize("term", PENALTIES + CONSTRAINTS, ids=lambda term: type(term).__name__)
def test_the_answer_is_a_fixed_point_of_the_proximal_step(method, term):
    is_penalty = any(term is penalty for penalty in PENALTIES)
    given = {"penalty" if is_penalty else "constraint": term}
    result = Q.minimize(method=method, **given)
    assert_allclose(result.x, term.prox(result.x - Q.gradient(result.x) / Q.beta, 1 / Q.beta), atol=1e-6)
    assert result.fun == pytest.approx(Q.value(result.x) + (term.value(result.x) if is_penalty else 0))
    assert_allclose(result.jac, Q.gradient(result.x), atol=1e-12)
    assert minimize(Q.value, result.x, Q.gradient, method=method, **given).success


@pytest.mark.parametrize("method", ["lbfgs", "proximal", "accelerated"])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_lasso_agrees_with_scikit_learn(method, l1_ratio):
    from sklearn.linear_model import ElasticNet

    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(40, 90)), rng.normal(size=40)
    peer = ElasticNet(0.05, l1_ratio=l1_ratio, fit_intercept=False, tol=1e-13, max_iter=10**5).fit(X, y).coef_
    penalty = penalties.ElasticNet(0.05, l1_ratio)
    result = minimize(objectives.LeastSquares(X, y), np.zeros(90), method=method, penalty=penalty)
    assert_allclose(result.x, peer, atol=1e-5)
    assert ((result.x == 0) == (peer == 0)).all()


@pytest.mark.parametrize("method", CURVATURE_METHODS)
def test_a_ridge_goes_with_the_smooth_methods(method):
    expected = np.linalg.solve(Q.A + 3 * np.eye(8), Q.A @ Q.solution)
    assert_allclose(Q.minimize(hess=Q.hessian, method=method, penalty=penalties.SquaredL2(3)).x, expected, atol=1e-6)
    built_in = objectives.LeastSquares(ROWS, np.ones(3))
    result = minimize(built_in, Q.start, method=method, penalty=penalties.SquaredL2(0.1))
    assert_allclose(result.x, np.linalg.solve(ROWS.T @ ROWS + 0.3 * np.eye(8), ROWS.sum(axis=0)), atol=1e-6)
    assert result.gap < 1e-10


@pytest.mark.parametrize(
    ("penalty", "constraint"),
    [(PENALTIES[p], CONSTRAINTS[c]) for p, c in [(0, 0), (2, 1), (4, 0), (3, 5), (3, 9), (2, 2), (6, 2), (4, 4)]]
    + [(PENALTIES[0], constraints.Box(0.1, 1))],
)
def test_pairs_agree_with_three_operator_splitting(penalty, constraint):
    z = np.zeros(8)
    for _ in range(600):  # Davis and Yin's, which never composes the two operators
        x = constraint.prox(z, 1.0)
        z += penalty.prox(2 * x - z - Q.gradient(x) / Q.beta, 1 / Q.beta) - x
    for method in (None, "accelerated"):
        assert_allclose(Q.minimize(method=method, penalty=penalty, constraint=constraint).x, x, atol=1e-5)


@pytest.mark.parametrize("method", ["proximal", "accelerated"])
def test_a_linear_objective_on_a_compact_set(method):
    c = np.array([3.0, -1.0, 2.0])
    problem = lambda x: c @ x, [0.2, 0.2, 0.6], lambda x: c
    assert_allclose(minimize(*problem, method=method, constraint=constraints.Simplex()).x, [0, 1, 0], atol=1e-9)
    assert_allclose(minimize(*problem, method=method, constraint=constraints.L2Ball()).x, -c / 14**0.5, atol=1e-6)
    assert_allclose(minimize(*problem, bounds=(-1, 1)).x, [-1, 1, -1])


@pytest.mark.parametrize(
    "bounds",
    [[(0, 1), (None, 1), (0, None)], ([0, None, 0], [1, 1, None]), optimize.Bounds([0, -np.inf, 0], [1, 1, np.inf])],
)
def test_forms_of_bounds(bounds):
    assert_allclose(minimize(lambda x: np.sum((x - [-2, 2, 2]) ** 2), [5, 5, 5], bounds=bounds).x, [0, 1, 2], atol=1e-7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "bfgs", "penalty": PENALTIES[0]}, r"cannot take the penalty L1.*'accelerated'.*'lbfgs'"),
        ({"method": "newton", "bounds": (0, 1)}, r"cannot take bounds.*'lbfgs'"),
        ({"method": "lbfgs", "constraint": CONSTRAINTS[4]}, r"cannot take the constraint L1Ball.*'proximal'"),
        ({"penalty": PENALTIES[6], "bounds": (0, 1)}, "No method takes the penalty GroupLasso with bounds"),
        ({"constraint": CONSTRAINTS[2], "bounds": (0, 1)}, "No method takes bounds together"),
        ({"constraint": CONSTRAINTS[1], "bounds": (-2, -1)}, "empty"),
        ({"bounds": [(0, 1)] * 3}, "bounds must be"),
        ({"bounds": (1, 0)}, "empty"),
        ({"bounds": optimize.Bounds([0, 0], [1, 1])}, "2 bounds, but x0 has 8"),
        ({"penalty": "l1"}, "penalty must be"),
        ({"penalty": penalties.L1(1, [1, 2])}, "weights has 2 entries"),
        ({"constraint": {"type": "eq"}}, "constraint must be"),
    ],
)
def test_refusals_come_before_any_evaluation(options, message):
    with pytest.raises(ValueError, match=message):
        minimize(lambda x: pytest.fail("evaluated"), np.zeros(8), **options)


@pytest.mark.parametrize("terms", [{}, {"penalty": PENALTIES[0]}, {"constraint": CONSTRAINTS[4]}])
@pytest.mark.parametrize("known", ["radius", "strong_convexity"])
def test_the_gap_is_a_bound_that_closes(terms, known):
    exact = Q.minimize(tol=1e-12, **terms)
    assert (exact.gap, exact.certificate) == (None, "stationarity")
    facts = {known: np.linalg.norm(Q.start - exact.x) * 1.01 if known == "radius" else 1.0}
    for steps in (0, 2, 8):
        early = quietly(Q.minimize, max_iter=steps, **terms, **facts)
        assert early.gap >= early.fun - exact.fun - 1e-12
    final = Q.minimize(**terms, **facts)
    assert final.gap < 1e-3 and final.certificate == known.replace("_", " ")


def test_bounds_that_can_be_read_two_ways_are_refused():
    def far(x):
        return ((x - 5) ** 2).sum()

    lower, upper = np.zeros(2), np.array([1.0, 2.0])
    with pytest.raises(ValueError, match=r"Box\(lower, upper\)"):
        minimize(far, lower, bounds=(lower, upper))
    for bounds in (constraints.Box(lower, upper), zip(lower, upper, strict=True), ((0, 1), (0, 2))):
        assert_allclose(minimize(far, lower, bounds=bounds).x, upper)
