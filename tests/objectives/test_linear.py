import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from objectives import twins
from scipy import sparse

from talweg import losses, penalties
from talweg.objectives import EmpiricalRisk, Hinge, LeastSquares, Logistic, Quadratic, Ridge


def check_against_twin(loss, layout, rows, columns, has_intercept, seed):
    X, y, weights = twins.problem(loss, rows, columns, seed)
    rng = np.random.default_rng(seed)
    offset, (x, direction) = rng.normal(size=rows), rng.normal(size=(2, columns + has_intercept)) / columns
    objective = EmpiricalRisk(
        twins.LAYOUTS[layout](X), y, loss, alpha=0.3, fit_intercept=has_intercept, sample_weight=weights, offset=offset
    )

    def twin(x, chosen=slice(None)):
        terms = weights / weights.mean() * twins.LOSSES[loss](y, X @ x[:columns] + x[columns:].sum() + offset)
        return terms[chosen].mean() + 0.15 * x[:columns] @ x[:columns]

    assert_allclose(objective(x), twin(x), rtol=1e-12)
    assert_allclose(objective.gradient(x), twins.gradient(twin, x), atol=1e-12)
    assert_allclose(objective.scores(x), X @ x[:columns] + x[columns:].sum(), atol=1e-13)
    chosen = rng.integers(0, rows, 70)
    value, gradient = objective.minibatch(x, chosen)
    assert_allclose(value, twin(x, chosen), rtol=1e-12)
    assert_allclose(gradient, twins.gradient(lambda x: twin(x, chosen), x), atol=1e-12)
    if objective.is_smooth:
        product = objective.hessian_product(x, direction)
        assert_allclose(product, twins.gradient_change(objective, x, direction), atol=1e-7)
        assert_allclose(objective.hessian(x) @ direction, product, atol=1e-12)
    else:
        with pytest.raises(ValueError, match="no Hessian"):
            objective.hessian(x)


@pytest.mark.parametrize("layout", twins.LAYOUTS)
@pytest.mark.parametrize("loss", twins.LOSSES)
def test_values_and_derivatives(loss, layout):
    check_against_twin(loss, layout, 40, 5, True, 0)


@pytest.mark.parametrize("layout", ["C", "csr"])
def test_many_blocks_and_threads(layout):
    check_against_twin("logistic", layout, 3100, 101, True, 0)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(twins.LAYOUTS)), st.integers(1, 9), st.integers(1, 9), st.booleans(), st.integers(0, 999))
def test_any_small_shape(layout, rows, columns, has_intercept, seed):
    check_against_twin("logistic", layout, rows, columns, has_intercept, seed)


@pytest.mark.parametrize("has_intercept", [False, True])
def test_constants(has_intercept):
    X, y, weights = twins.problem("logistic", 60, 8)
    options = {"fit_intercept": has_intercept, "sample_weight": weights}
    A = np.c_[X, np.ones((60, int(has_intercept)))]
    norm = np.linalg.eigvalsh(A.T * weights @ A / weights.sum())[-1]
    assert norm <= LeastSquares(X, y, **options).smoothness <= 1.1 * norm
    assert norm / 4 + 2 <= Logistic(X, y, 2, **options).smoothness <= 1.1 * norm / 4 + 2
    assert Ridge(X, y, 2, **options).strong_convexity == (None if has_intercept else 2)
    hinge = Hinge(X, y, **options)
    assert hinge.smoothness is LeastSquares(X, y).gradient_bound is Hinge(X, y, 1).gradient_bound is None
    points = np.random.default_rng(0).normal(size=(50, hinge.size))
    assert max(np.linalg.norm(hinge.gradient(x)) for x in points) <= hinge.gradient_bound <= 1.1 * norm**0.5
    tight = Hinge([[3.0, 4.0]], [1])
    assert_allclose(np.linalg.norm(tight.gradient([0, 0])), tight.gradient_bound)


@pytest.mark.parametrize("layout", twins.LAYOUTS)
@pytest.mark.parametrize("shape", [(30, 4), (4, 30)])
def test_direct_solves(layout, shape):
    X, y, weights = twins.problem("squared", *shape)
    given = twins.LAYOUTS[layout](X)
    ridge = Ridge(given, y, 0.1, fit_intercept=True, sample_weight=weights, offset=X[:, 0] ** 2)
    assert_allclose(ridge.gradient(ridge.solve()), 0, atol=1e-13)
    assert_allclose(LeastSquares(given, y).solve(), np.linalg.pinv(X) @ y, atol=1e-12)


def test_labels_and_pickles():
    X, y, _ = twins.problem("logistic", 20, 3)
    expected = Logistic(X, y).gradient(np.ones(3))
    for labels in (y > 0, (y + 1) / 2, np.where(y > 0, "yes", "no")):
        assert_array_equal(pickle.loads(pickle.dumps(Logistic(X, labels))).gradient(np.ones(3)), expected)
    assert Logistic(X, np.zeros(20))(np.ones(3)) == Logistic(X, -np.ones(20))(np.ones(3))


class OwnSquared(losses.Loss):
    def value(self, y, z):
        if abs(z).max() > 1e6:
            raise KeyError("too far")
        return (y - z) ** 2 / 2

    def derivative(self, y, z):
        return z - y


def test_a_loss_in_python():
    X, y, _ = twins.problem("squared", 2500, 3)
    objective = EmpiricalRisk(X, y, OwnSquared())
    assert_allclose(objective.gradient(np.ones(3)), LeastSquares(X, y).gradient(np.ones(3)))
    with pytest.raises(KeyError, match="too far"):
        objective(np.full(3, 1e9))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: LeastSquares(X * np.nan, y), "X contains NaN"),
        (lambda X, y: LeastSquares(X, y[1:]), "Inconsistent"),
        (lambda X, y: LeastSquares(X, np.c_[y, y]), "1d"),
        (lambda X, y: LeastSquares(X, y * np.inf), "y contains infinity"),
        (lambda X, y: LeastSquares(X, y, sample_weight=-y), "negative"),
        (lambda X, y: LeastSquares(X, y)(np.ones(4)), "takes 3 variables"),
        (lambda X, y: LeastSquares(X, y).minibatch(np.ones(3), [20]), "from 0 to 19"),
        (lambda X, y: LeastSquares(X, y).minibatch(np.ones(3), []), "rows must"),
        (lambda X, y: LeastSquares(X, y).scores(np.ones(3), X[:, :2]), "2 columns"),
        (lambda X, y: Ridge(X, y, -1), "alpha"),
        (lambda X, y: Ridge(sparse.eye_array(6000), np.ones(6000)).solve(), "at most 5000"),
        (lambda X, y: Logistic(X, y), "continuous"),
        (lambda X, y: Logistic(X, np.arange(20) % 3), "two classes"),
        (lambda X, y: Logistic(X, ["a"] * 20), "one class"),
        (lambda X, y: EmpiricalRisk(X, -y, "poisson"), "y >= 0"),
        (lambda X, y: Quadratic(X), "square"),
        (lambda X, y: Quadratic(np.triu(np.ones((3, 3)))), "symmetric"),
        (lambda X, y: Quadratic(np.eye(3), y), "c has 20 entries"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(*twins.problem("squared", 20, 3)[:2])


@pytest.mark.parametrize("layout", twins.LAYOUTS)
@pytest.mark.parametrize("size", [1, 7])
def test_quadratic(layout, size):
    root, c, _ = twins.problem("squared", size, size)
    H, x = root + root.T - np.eye(size) * 3, np.arange(size) - 2.5
    objective = Quadratic(twins.LAYOUTS[layout](H), c, 4)
    assert_allclose(objective(x), x @ H @ x / 2 + c @ x + 4)
    assert_allclose(objective.gradient(x), H @ x + c)
    assert_allclose(objective.hessian_product(x, c), H @ c)
    assert_array_equal(objective.hessian(x), H)
    assert_allclose(objective.smoothness, np.linalg.norm(H, 2))
    assert not objective.is_convex
    assert objective.strong_convexity is None


def test_constants_of_a_large_quadratic_are_safe():
    objective = Quadratic(sparse.diags_array([-1.0, 2.5, -1.0], offsets=[-1, 0, 1], shape=(900, 900)))
    spread = 2 * np.cos(np.pi / 901)
    assert objective.is_convex
    assert 2.5 + spread <= objective.smoothness <= 4.5
    assert 0.49 < objective.strong_convexity <= 2.5 - spread


@pytest.mark.parametrize("penalty", [penalties.L1(0.02), penalties.ElasticNet(0.05), penalties.L2Norm(0.05)])
@pytest.mark.parametrize(("loss", "alpha"), [("squared", 0), ("logistic", 0.1), ("huber", 0.1)])
def test_the_gap_bounds_the_excess_and_vanishes_at_the_minimum(loss, alpha, penalty):
    X, y, weights = twins.problem(loss, 50, 4)
    objective = EmpiricalRisk(X, y, loss, alpha=alpha, sample_weight=weights)
    step, path = 1 / objective.smoothness, [np.ones(4)]
    for _ in range(150):
        path.append(penalty.prox(path[-1] - step * objective.gradient(path[-1]), step))
    values = [objective(x) + penalty.value(x) for x in path]
    for x, value in zip(path[:20], values, strict=False):
        assert objective._gap(x, penalty, 1) >= value - values[-1] - 1e-15
    assert objective._gap(path[-1], penalty, 1) < 1e-9
    assert objective._gap(path[-1], penalties.MCP(), 1) is None
