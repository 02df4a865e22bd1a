"""Bad input, convexity, and the cones on their own."""

import numpy as np
import planted_programs as planted
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from talweg import Program, cones, solve_lp, solve_qp
from talweg.programs.convexity import square_root

nan, inf = np.nan, np.inf
ROW = [[1, 1]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"c": []}, "c is empty"),
        ({"c": [1, nan]}, "c contains NaN"),
        ({"c": np.eye(2)}, "c must be a vector"),
        ({"c": [1j, 1]}, "Complex"),
        ({"A_ub": ROW}, "A_ub is given without b_ub"),
        ({"b_eq": [1]}, "b_eq is given without A_eq"),
        ({"A_ub": [[1, 1, 1]], "b_ub": [1]}, r"A_ub has shape \(1, 3\)"),
        ({"A_ub": [1, 1], "b_ub": [1]}, "must be 2D"),
        ({"A_ub": ROW, "b_ub": [1, 2]}, "b_ub has shape .* 1 rows in A_ub"),
        ({"A_ub": sparse.csr_array([[nan, 1]]), "b_ub": [1]}, "A_ub contains NaN"),
        ({"A_eq": [[inf, 1]], "b_eq": [1]}, "A_eq contains infinity"),
        ({"A_ub": ROW, "b_ub": [nan]}, "b_ub contains NaN"),
        ({"A_ub": ROW, "b_ub": [-inf]}, "b_ub contains an infinity"),
        ({"A_eq": ROW, "b_eq": [inf]}, "b_eq contains an infinity"),
        ({"lower": [0, nan]}, "lower contains NaN"),
        ({"lower": inf}, "lower contains an infinity"),
        ({"upper": [1, 2, 3]}, "upper has shape"),
        ({"H": np.eye(3)}, "H has shape"),
        ({"H": np.ones((2, 3))}, "H must be square"),
        ({"H": [[1, nan], [nan, 1]]}, "H contains NaN"),
        ({"H": [[2, 1], [0, 2]]}, "H must be symmetric"),
        ({"H": [[1, 2], [2, 1]]}, "H is not positive semidefinite"),
        ({"H": [[0, 1], [1, 0]]}, "non-convex"),
        ({"H": [1e8, -1]}, "non-convex"),
        ({"H": [-1e-20, 0]}, "non-convex"),
        ({"H": np.eye(2), "maximize": True}, "not negative semidefinite"),
        ({"quadratic": [([1, -1], 0, 1)]}, r"Q in quadratic\[0\] is not positive"),
        ({"quadratic": [np.eye(2)]}, r"must be a tuple \(Q, a, b\)"),
        ({"quadratic": np.eye(2)}, "quadratic must be a list"),
        ({"A": ROW, "b": [0]}, "A is given without cones"),
        ({"A": ROW, "b": [0], "cones": [cones.Zero(2)]}, "add up to 2, but there are 1 rows in A"),
        ({"x_cones": [("soc", 2)]}, "cones from talweg.cones"),
        ({"x_cones": [cones.Cone(2)]}, "cones from talweg.cones"),
        ({"x_cones": [cones.SecondOrder(2)], "backend": "piqp"}, "neither curved cones"),
        ({"H": [1, 1], "backend": "highs"}, "only linear programs"),
        ({"backend": "simplex"}, "backend must be"),
        ({"max_seconds": -1}, "max_seconds"),
        ({"tol": 0}, "tol"),
        ({"constant": nan}, "constant contains NaN"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        solve_lp(**{"c": [1, 1], **arguments})


def test_infinite_bounds_are_idle():
    assert solve_lp([1, -1], ROW * 2, [inf, 3], lower=[1, None], upper=[inf, None]).x == pytest.approx([1, 2])


@pytest.mark.parametrize("n", [30, 400])
def test_rounding_is_not_non_convexity(n):
    path = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))
    singular = path - (2 - 2 * np.cos(np.pi / (n + 1))) * sparse.eye_array(n)
    assert solve_qp(singular - 4e-6 * sparse.eye_array(n), np.ones(n), lower=-1, upper=1).status == "optimal"
    with pytest.raises(ValueError, match="non-convex"):
        solve_qp(singular - 4e-4 * sparse.eye_array(n), np.ones(n), lower=-1, upper=1)


def test_single_precision_is_not_non_convexity():
    F = np.random.default_rng(0).normal(size=(5, 40)).astype(np.float32)
    assert solve_qp(F.T @ F, np.ones(40), lower=-1, upper=1).status == "optimal"


@pytest.mark.parametrize(("rows", "n", "density"), [(3, 8, 1), (300, 200, 0.01), (100, 200, 0.01)])
def test_square_root(rows, n, density):
    F = sparse.random_array((rows, n), density=density, random_state=np.random.default_rng(0))
    Q = sparse.csr_array(F.T @ F)
    root = square_root(Q, "Q")
    assert_allclose((root.T @ root).toarray(), Q.toarray(), atol=1e-11)


def test_repr():
    assert repr(Program([1, 1], ROW, [1])) == "<linear program: 2 variables, 1 rows>"


@pytest.mark.parametrize(
    "cone", [cones.SecondOrder(4), cones.RotatedSecondOrder(4), cones.Exponential(), cones.Semidefinite(3)], ids=repr
)
def test_shortfall_is_zero_on_the_cone_and_grows_outside(cone):
    rng = np.random.default_rng(0)
    points, duals = map(np.array, zip(*(planted.complementary(cone, rng) for _ in range(50)), strict=True))
    ones = np.ones_like(points)
    for shortfall, inside, normals in [(cone.shortfall, points, duals), (cone.dual_shortfall, duals, points)]:
        assert shortfall(inside, ones).max() < 1e-13
        assert shortfall(inside / cone.divisors(rng.uniform(0.1, 10, ones.shape)), ones).max() < 1e-12
        outside = inside - 1e-3 * normals / np.linalg.norm(normals, axis=1, keepdims=True)
        assert 4e-4 < shortfall(outside, ones).min() <= shortfall(outside, ones).max() < 1.1e-3


def test_packing_keeps_inner_products():
    cone, (A, B) = cones.Semidefinite(3), (np.cov(M) for M in np.random.default_rng(0).normal(size=(2, 3, 5)))
    assert cone.pack(A) @ cone.pack(B) == pytest.approx(np.trace(A @ B))
    assert_allclose(cone.unpack(cone.pack([A, B])), [A, B])
    assert_allclose(cone.pack(A)[:4], [A[0, 0], 2**0.5 * A[1, 0], A[1, 1], 2**0.5 * A[2, 0]])


@pytest.mark.parametrize(
    "make",
    [
        lambda: cones.Zero(-1),
        lambda: cones.SecondOrder(2.0),
        lambda: cones.RotatedSecondOrder(1),
        lambda: cones.Exponential(6),
        lambda: cones.Semidefinite(2).pack(np.eye(3)),
        lambda: cones.Semidefinite(2).pack([[1, 1], [0, 1]]),
        lambda: cones.Semidefinite(2).unpack([1, 2]),
    ],
)
def test_bad_cones(make):
    with pytest.raises(ValueError, match=r"takes an integer|3 entries|packs"):
        make()
