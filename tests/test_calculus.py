import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

from talweg import calculus, check_gradient, objectives

X = np.array([-1.2, 0.0, 0.7, 2.0])


def test_derivatives_agree_with_the_formula():
    assert_allclose(calculus.gradient(rosen, X), rosen_der(X), rtol=1e-8)
    assert calculus.partial_derivative(rosen, X, 2) == pytest.approx(rosen_der(X)[2], rel=1e-10)
    assert calculus.directional_derivative(rosen, X, [1, 2, 0, -3]) == pytest.approx(rosen_der(X) @ [1, 2, 0, -3])
    square = X.reshape(2, 2)
    assert_allclose(calculus.gradient(lambda x, k: k * np.sin(x).sum(), square, args=2), 2 * np.cos(square), rtol=1e-8)
    assert calculus.partial_derivative(np.linalg.det, square, (0, 1)) == pytest.approx(-0.7)


def test_steps_suit_the_units_and_the_domain():
    assert_allclose(calculus.gradient(lambda x: np.log(x).sum(), [1e-9, 1e9]), [1e9, 1e-9], rtol=1e-7)
    assert_allclose(calculus.gradient(lambda x: np.exp(x).sum(), [1e-14, 1]), [1, np.e], rtol=1e-7)
    assert_allclose(calculus.gradient(lambda x: rosen(x) + 1e9, X), rosen_der(X), atol=1e-2)
    one_sided = lambda x: np.exp(x[0]) if x[0] <= 1 else np.nan  # noqa: E731
    assert_allclose(calculus.gradient(one_sided, [1]), np.e, rtol=1e-8)
    assert_allclose(calculus.gradient(one_sided, [1], bounds=(0, 1)), np.e, rtol=1e-8)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([2, 7, 300]), st.integers(0, 999), st.integers(-12, 12), st.integers(-6, 6))
def test_the_verdict_does_not_depend_on_units(size, seed, value_exponent, x_exponent):
    rng, scale, unit = np.random.default_rng(seed), 10.0**value_exponent, 10.0**x_exponent
    x, wrong = unit * rng.uniform(0.5, 2, size), rng.integers(size)
    value, gradient = lambda x: scale * rosen(x / unit), lambda x: scale / unit * rosen_der(x / unit)
    assert check_gradient(value, x, gradient)
    verdict = check_gradient(value, x, lambda x: gradient(x) * np.where(np.arange(size) == wrong, 1.1, 1))
    assert not verdict and verdict.index == (wrong,) and f"entry [{wrong}]" in str(verdict)


def test_verdicts_in_corners():
    assert check_gradient(rosen, np.ones(3), rosen_der)
    assert check_gradient(lambda x: (rosen(x) + 1e9, rosen_der(x)), X, True)
    assert check_gradient(objectives.Logistic(np.eye(4), [0, 1, 1, 0]), X)
    assert "not finite" in str(check_gradient(rosen, X, lambda x: x * np.nan))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: check_gradient(rosen, X), "give jac"),
        (lambda: check_gradient(lambda x: np.inf, X, rosen_der), "objective is inf"),
        (lambda: calculus.gradient(rosen, X, bounds=(0, 1)), "outside the bounds"),
        (lambda: calculus.partial_derivative(rosen, X, 4), "does not fit"),
        (lambda: calculus.directional_derivative(rosen, X, [1]), "direction has shape"),
        (lambda: calculus.directional_derivative(lambda x: np.sqrt(x[0]), [0], [1]), "both sides"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
