"""Each projection against its optimality conditions or a naive twin."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

from talweg import constraints as sets

N = 6
QUICK = settings(max_examples=60, derandomize=True, deadline=None, database=None)
SEEDS = st.integers(0, 10**6)


def convex_sets():
    """Each set, with a function that is positive by as much as x violates it."""
    rng = np.random.default_rng(0)
    a, A, b = rng.normal(size=N), rng.normal(size=(3, N)), rng.normal(size=3)
    tall, root = rng.normal(size=(20, N)), rng.normal(size=(N, N))
    diagonal = np.arange(N) / 2
    return {
        "box": (sets.Box(-abs(a), 0.5), lambda x: max((-abs(a) - x).max(), x.max() - 0.5)),
        "non-negative": (sets.NonNegative(), lambda x: -x.min()),
        "l2": (sets.L2Ball(2), lambda x: np.linalg.norm(x) - 2),
        "shifted l2": (sets.L2Ball(0.5, a), lambda x: np.linalg.norm(x - a) - 0.5),
        "l1": (sets.L1Ball(2), lambda x: abs(x).sum() - 2),
        "simplex": (sets.Simplex(3), lambda x: max(-x.min(), abs(x.sum() - 3))),
        "sum": (sets.SumAtMost(-1), lambda x: x.sum() + 1),
        "half-space": (sets.HalfSpace(a, -1), lambda x: a @ x + 1),
        "affine": (sets.AffineSet(A, b), lambda x: abs(A @ x - b).max()),
        "polyhedron": (sets.Polyhedron(tall, 1), lambda x: (tall @ x).max() - 1),
        "sparse polyhedron": (sets.Polyhedron(sparse.csc_matrix(A), b), lambda x: (A @ x - b).max()),
        "ellipsoid": (sets.Ellipsoid(root.T @ root, 2, a), lambda x: np.linalg.norm(root @ (x - a)) - 2**0.5),
        "cylinder": (sets.Ellipsoid(A.T @ A), lambda x: np.linalg.norm(A @ x) - 1),
        "flat ellipsoid": (sets.Ellipsoid(A.T @ A, 0, a), lambda x: np.linalg.norm(A @ (x - a))),
        "diagonal ellipsoid": (sets.Ellipsoid(diagonal), lambda x: np.linalg.norm(np.sqrt(diagonal) * x) - 1),
        "null space": (sets.QuadraticCone(-A.T @ A), lambda x: np.linalg.norm(A @ x)),
    }


CONVEX = convex_sets()


@pytest.mark.parametrize("name", CONVEX)
def test_projection_is_feasible_and_makes_an_obtuse_angle_with_the_set(name):
    constraint, violation = CONVEX[name]
    points = np.random.default_rng(1).normal(size=(60, N)) * np.geomspace(0.05, 30, 60)[:, None]
    before = points.copy()
    nearest = np.array([constraint.project(x) for x in points])
    assert_array_equal(points, before)
    assert constraint.is_convex
    for x, z in zip(points, nearest, strict=True):
        assert violation(z) < 1e-12
        assert ((nearest - z) @ (x - z)).max() < 1e-10
        assert_allclose(constraint.project(z), z, atol=1e-12)
        assert_array_equal(constraint.prox(x, 0.3), z)
        assert constraint.value(z) == 0
        assert constraint.value(x) == (0 if violation(x) <= 0 else np.inf)
        if violation(x) < 0:
            assert_array_equal(z, x)


@pytest.mark.parametrize("name", CONVEX)
@pytest.mark.parametrize("scale", [1e-200, 1e12, 1e200])
def test_extreme_points_land_in_the_set(name, scale):
    constraint, violation = CONVEX[name]
    z = constraint.project(scale * np.random.default_rng(2).normal(size=N))
    with np.errstate(over="ignore"):
        excess = violation(z)
    assert excess < 1e-11 * max(abs(z).max(), 1) or (excess == np.inf and 1e150 < abs(z).max() < np.inf)


@pytest.mark.parametrize("name", CONVEX)
def test_shapes_pickles_and_bad_points(name):
    constraint, x = CONVEX[name][0], np.arange(6.0) - 2
    copy = pickle.loads(pickle.dumps(constraint))
    assert_array_equal(copy.project(x.reshape(2, 3)), constraint.project(list(x)).reshape(2, 3))
    assert repr(copy).startswith(type(constraint).__name__)
    with pytest.raises(ValueError, match="x contains NaN"):
        constraint.project(x * np.nan)
    with pytest.raises(ValueError, match="x is empty"):
        constraint.project([])
    if constraint.size is not None:
        with pytest.raises(ValueError, match="6 variables, but x has 5"):
            constraint.project(x[:5])


def simplex_by_sorting(x, total):
    ordered = np.sort(x)[::-1]
    return np.maximum(x - ((ordered.cumsum() - total) / np.arange(1, len(x) + 1)).max(), 0)


@QUICK
@given(st.lists(st.floats(-50, 50) | st.sampled_from([0.0, 1.0]), min_size=1, max_size=40), st.floats(0, 100))
def test_simplex_and_l1_ball_match_sorting(x, total):
    x = np.array(x)
    assert_allclose(sets.Simplex(total).project(x), simplex_by_sorting(x, total), atol=1e-12)
    expected = x if abs(x).sum() <= total else np.sign(x) * simplex_by_sorting(abs(x), total)
    assert_allclose(sets.L1Ball(total).project(x), expected, atol=1e-12)


def test_a_small_total_survives_huge_entries():
    assert_array_equal(sets.Simplex(1).project([1e20, 1e20, 0]), [0.5, 0.5, 0])
    assert_array_equal(sets.L1Ball(1).project([-1e20, 3]), [-1, 0])


@settings(QUICK, max_examples=200)
@given(SEEDS, st.integers(1, 25), st.integers(1, 8), st.booleans())
def test_polyhedron_meets_the_kkt_conditions_or_is_empty(seed, rows, columns, is_degenerate):
    rng = np.random.default_rng(seed)
    if is_degenerate:  # many rows meet in a point, repeat, or oppose each other
        A = rng.integers(-1, 2, (rows, columns)).astype(float)
        b = A @ rng.integers(-2, 3, columns) + rng.choice([0, 0, 0, 1, -0.1], rows)
    else:
        A, b = rng.normal(size=(rows, columns)), rng.normal(size=rows) + 0.5
    units = 10.0 ** rng.integers(-8, 9, rows)
    if optimize.linprog(np.zeros(columns), A, b, bounds=(None, None)).status == 2:
        with pytest.raises(ValueError, match="empty"):
            sets.Polyhedron(A * units[:, None], b * units)
        return
    compiled = sets.Polyhedron(A * units[:, None], b * units)._compile(columns)
    for x in 5 * rng.normal(size=(4, columns)):  # each starts from the last one's active set
        z = x.copy()
        compiled.apply_prox(z, 1)
        slack = (b - A @ z) / (1 + abs(z).max())
        assert slack.min() > -1e-11
        normals = np.vstack([A[slack < 1e-9], np.zeros(columns)])
        assert optimize.nnls(normals.T, x - z, maxiter=1000)[1] < 1e-9 * (1 + abs(z).max())


def test_systems_with_no_rows_or_dependent_ones():
    x = np.array([3.0, 1.0])
    for kind in (sets.Polyhedron, sets.AffineSet):
        assert_array_equal(kind(np.empty((0, 2)), []).project(x), x)
        assert_array_equal(kind([[0, 0]], 0).project(x), x)
    assert_allclose(sets.AffineSet([[1, 1], [2e9, 2e9]], [2, 4e9]).project(x), [2, 0], atol=1e-14)
    assert_allclose(sets.Polyhedron([[1], [-1]], [2, 1]).project([-7]), [-1])
    assert_array_equal(sets.HalfSpace([0, 0], 1).project(x), x)


@QUICK
@given(SEEDS, st.integers(2, 7), st.booleans())
def test_cone_projection_is_globally_nearest(seed, size, is_hard):
    """By the S-lemma, x - z = -mu A z with I - mu A semidefinite proves it."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(size, size)))[0]
    values = np.r_[1, -rng.exponential(3), rng.uniform(-3, 1, size - 2) * rng.integers(0, 2, size - 2)]
    A = axes * values @ axes.T
    x = axes @ (rng.normal(size=size) * np.r_[not is_hard, 3, np.ones(size - 2)])
    cone = sets.QuadraticCone(A)
    z = cone.project(x)
    assert not cone.is_convex
    if x @ A @ x >= 0:
        assert_array_equal(z, x)
        return
    mu = (z - x) @ A @ z / np.square(A @ z).sum()
    assert abs(z @ A @ z) < 1e-11
    assert_allclose(z - x, mu * A @ z, atol=1e-10)
    assert 0 <= mu <= 1 + 1e-9


def test_cone_picks_one_of_two_nearest_points():
    assert_allclose(abs(sets.QuadraticCone([1, -1]).project([0, 2])), [1, 1])
    assert_array_equal(sets.QuadraticCone([1, -1]).project([0, 0]), [0, 0])
    assert_array_equal(sets.QuadraticCone([1, 2]).project([3, -4]), [3, -4])


def test_ill_conditioned_ellipsoid_meets_its_multiplier_equation():
    weights, x = np.geomspace(1e-12, 1e12, 25), np.full(25, 1e3)
    z = sets.Ellipsoid(weights).project(x)
    assert_allclose(weights @ z**2, 1, rtol=1e-13)
    assert_allclose(z, x / (1 + (x[-1] / z[-1] - 1) * weights / weights[-1]), rtol=1e-12)


def test_box_bounds():
    box = sets.Box([None, 0, 1], [2, np.inf, 1])
    assert_array_equal(box.lower, [-np.inf, 0, 1])
    assert_array_equal(box.project([5, -5, 5]), [2, 0, 1])
    assert sets.Box(upper=3).upper == 3


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (sets.Box, ([0, 2], [1, 1]), "empty: entry 1"),
        (sets.Box, (np.inf, np.inf), "empty"),
        (sets.Box, ([0, np.nan], 1), "lower contains NaN"),
        (sets.Box, ([0, 0], [1, 1, 1]), "shape"),
        (sets.L1Ball, (-1,), "radius"),
        (sets.L2Ball, (np.nan,), "radius"),
        (sets.L2Ball, (1, [np.inf]), "center contains infinity"),
        (sets.Simplex, (-1,), "total"),
        (sets.SumAtMost, ([1, 2],), "one number"),
        (sets.HalfSpace, ([0, 0], -1), "empty"),
        (sets.AffineSet, ([[1, 1], [2, 2]], [1, 3]), "empty"),
        (sets.AffineSet, ([[0, 0]], [1]), "row 0 of A is zero"),
        (sets.AffineSet, ([[1, 1]], [1, 2]), "b has 2 entries"),
        (sets.AffineSet, (sparse.eye_array(10**5), 0), "limit"),
        (sets.Polyhedron, ([[1, 0], [-1, 0], [0, -1]], [0, -1, -1e5]), "empty"),
        (sets.Polyhedron, ([[np.nan, 1]], [1]), "A contains NaN"),
        (sets.Polyhedron, ([1, 1], [1]), "A must be a 2D array"),
        (sets.Ellipsoid, ([[1, 2], [2, 1]],), "semidefinite"),
        (sets.Ellipsoid, ([[1, 1], [0, 1]],), "symmetric"),
        (sets.Ellipsoid, (np.eye(2), -1), "bound"),
        (sets.QuadraticCone, (np.ones((2, 3)),), "square"),
    ],
)
def test_bad_sets_are_refused(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        kind(*arguments)


class Sphere(sets.Constraint):
    is_convex = False

    def project(self, x):
        return x / np.linalg.norm(x)


def test_a_users_set_needs_only_project():
    x = np.array([3.0, 4.0])
    assert_allclose(Sphere().prox(x, 2), [0.6, 0.8])
    assert Sphere().contains([0.6, 0.8])
    assert Sphere().value(x) == np.inf
    Sphere()._compile(2).apply_prox(x, 1)
    assert_allclose(x, [0.6, 0.8])
