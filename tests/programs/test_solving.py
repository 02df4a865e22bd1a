"""Answers against planted solutions, with the optimality conditions and certificates recomputed here."""

import itertools
import pickle

import numpy as np
import planted_programs as planted
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import softmax

from talweg import Program, cones, solve_cone, solve_lp, solve_qp

SEEDS = range(8)
UNITS = {
    "plain": {},
    "tiny objective": {"cost": 1e-9},
    "huge objective": {"cost": 1e12},
    "tiny x": {"length": 1e-9},
    "huge x": {"length": 1e9},
    "rows": {"rows": 8},
    "columns": {"columns": 6},
}
kinds = pytest.mark.parametrize("quadratic", [False, True], ids=["lp", "qp"])
units = pytest.mark.parametrize("units", UNITS.values(), ids=UNITS)
backends = pytest.mark.parametrize("backend", [None, "piqp", "clarabel"])
pairs = pytest.mark.parametrize(
    ("quadratic", "backend"), [(False, "highs"), *itertools.product([False, True], [None, "piqp", "clarabel"])]
)


def combination(program, duals):
    return program["A_ub"].T @ duals.ub + program["A_eq"].T @ duals.eq + duals.bounds


@pairs
def test_every_backend_gives_the_solution_with_the_same_signs(quadratic, backend):
    for seed in SEEDS:
        program, x = planted.polyhedral(seed, quadratic)
        result = Program(**program).solve(backend=backend)
        assert result.status == "optimal" and result.success and max(result.residuals) <= 1e-6
        assert_allclose(result.x, x, atol=1e-9)
        assert result.fun == pytest.approx(program["c"] @ x + x @ program["H"] @ x / 2)
        assert_allclose(combination(program, result.duals), program["H"] @ x + program["c"], atol=1e-8)
        assert result.duals.ub.max() <= 0
        assert_allclose(result.duals.ub * (program["A_ub"] @ x - program["b_ub"]), 0, atol=1e-8)
        assert backend is None or {attempt.backend for attempt in result.attempts} <= {backend, "polish"}


def test_duals_are_scipys_marginals():
    program, _ = planted.polyhedral(3, False)
    del program["H"]
    ours = solve_lp(**program).duals
    bounds = np.c_[program.pop("lower"), program.pop("upper")]
    theirs = linprog(**program, bounds=bounds)
    assert_allclose(ours.ub, theirs.ineqlin.marginals, atol=1e-9)
    assert_allclose(ours.eq, theirs.eqlin.marginals, atol=1e-9)
    assert_allclose(ours.bounds, theirs.lower.marginals + theirs.upper.marginals, atol=1e-9)


@kinds
@units
def test_units_change_no_answer(quadratic, units):
    for seed in SEEDS:
        program, x = planted.polyhedral(seed, quadratic)
        program, unit = planted.in_other_units(program, seed, **units)
        result = Program(**program).solve()
        assert result.status == "optimal"
        assert_allclose(result.x * unit, x, atol=1e-6)
        for make in (planted.infeasible, planted.unbounded):
            assert (
                Program(**planted.in_other_units(make(seed, quadratic), seed, **units)[0]).solve().status
                == make.__name__
            )


@pairs
def test_certificates(quadratic, backend):
    for seed in range(4):
        program = planted.infeasible(seed, quadratic)
        result = Program(**program).solve(backend=backend)
        assert (result.status, result.fun, result.x, result.success) == ("infeasible", np.inf, None, False)
        y, z = result.duals, result.duals.bounds
        assert_allclose(combination(program, y), 0, atol=1e-8)
        bounds = z[z > 0] @ program["lower"][z > 0] + z[z < 0] @ program["upper"][z < 0]
        assert y.ub.max() <= 0 and y.ub @ program["b_ub"] + y.eq @ program["b_eq"] + bounds > 1e-5

        program = planted.unbounded(seed, quadratic)
        result = Program(**program).solve(backend=backend)
        assert (result.status, result.fun) == ("unbounded", -np.inf)
        for x in (result.x, result.x + 100 * result.ray):
            assert (program["A_ub"] @ x <= program["b_ub"] + 1e-6).all()
            assert_allclose(program["A_eq"] @ x, program["b_eq"], atol=1e-6)
        assert_allclose(program["H"] @ result.ray, 0, atol=1e-7)
        assert program["c"] @ result.ray < -1e-3


@kinds
@pytest.mark.parametrize("size", [1e9, 1e15, 1e30])
def test_huge_bounds_count_only_where_they_are_met(quadratic, size, capfd):
    for seed in range(4):
        program, x = planted.polyhedral(seed, quadratic)
        assert_allclose(Program(**planted.with_idle_bounds(program, size)).solve().x, x, atol=1e-9)
        assert (
            Program(**planted.with_idle_bounds(planted.infeasible(seed, quadratic), size)).solve().status
            == "infeasible"
        )
    H = np.diag([0, quadratic])
    result = solve_qp(H, [-1, 1], lower=[0, 2], upper=size)
    assert result.status == "optimal" and result.x[0] == pytest.approx(size)
    assert solve_qp(H, [-1, 1], lower=[0, 2], upper=[None, size]).status == "unbounded"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("size", [1e-300, 1e-160, 1e160])
def test_numbers_whose_squares_overflow(size):
    assert solve_lp([-1, -2], [[size, size], [1, 3]], [4 * size, 6], lower=0).fun == pytest.approx(-5)
    assert solve_lp([-size, -2], [[size, 1], [size, 3]], [4, 6], lower=0).fun == pytest.approx(-5)
    largest = np.finfo(float).max
    assert solve_qp([1, 1], [-1, -2], [[1, 1]], [1], lower=-largest, upper=largest).x == pytest.approx([0, 1])


@backends
@pytest.mark.parametrize("large", [1e5, 1e15])
def test_a_large_bound_hides_no_contradiction(backend, large):
    A, b = [[1, 0], [-1, 0], [0, -1]], [0, -1, -large]
    assert solve_lp([0, 1], A, b, backend=backend).status == "infeasible"
    assert solve_qp(np.eye(2), [0, 0], A, b, backend=backend).status == "infeasible"


def test_large_terms_hide_no_contradiction():
    A, b = [[1, -1], [-1, 1]], [0, -1]
    assert solve_qp(np.eye(2), [0, 0], A, b, lower=1e9).status == "infeasible"
    assert solve_qp(np.eye(2), [-1e9, -1e9], A, b).status == "infeasible"


def test_far_solutions_are_not_taken_for_none():
    growth = sparse.diags_array([[10.0] * 12, [-1.0] * 12], offsets=[0, 1], shape=(12, 13))
    assert solve_lp(np.eye(13)[-1], growth, np.zeros(12), lower=[1] + [None] * 12).fun == pytest.approx(1e12)
    assert solve_qp([1, 1e-12], [0, -1]).x == pytest.approx([0, 1e12])
    assert solve_qp([1, 0], [0, -1], quadratic=[([0, 1], None, 1e12)]).x[1] == pytest.approx(2e12**0.5)
    result = solve_cone([1], [[0], [0], [1]], [30, 1, 0], [cones.Exponential()])
    assert result.status not in ("infeasible", "unbounded")
    assert not result.success or result.fun == pytest.approx(np.exp(30))


@pytest.mark.parametrize("tiny", [1e-9, 1e-13, 1e-30])
def test_a_tiny_cost_still_counts(tiny):
    c = [1, 1, -tiny]
    assert solve_lp(c, lower=0).status == "unbounded"
    assert solve_qp([1, 0, 0], c, lower=0).status == "unbounded"
    assert solve_lp(c, lower=0, x_cones=[cones.SecondOrder(2), cones.Free(1)]).status == "unbounded"
    assert solve_lp(c, [[0, 1, 1]], [5], lower=0).x == pytest.approx([0, 0, 5])
    assert solve_lp(c, lower=0, upper=1 / tiny).fun == pytest.approx(-1)
    assert solve_lp([1, 1, 1, -tiny, 0], [[0, 0, 0, 1, -1]], [0], lower=0).status == "unbounded"


@kinds
@pytest.mark.parametrize("penalty", [1e6, 1e14])
def test_heavy_penalties_hide_no_other_cost(quadratic, penalty):
    """Each inequality gets a slack, which is too dear to use."""
    for seed in SEEDS:
        program, x = planted.polyhedral(seed, quadratic)
        m = len(program["b_ub"])
        program = planted.with_variables(program, np.full(m, penalty), -np.eye(m), lower=0)
        result = Program(**program).solve()
        assert result.status == "optimal"
        assert_allclose(result.x[: len(x)], x, atol=1e-5)


@kinds
def test_rounding_in_place_of_a_zero_cost_does_no_harm(quadratic):
    for seed in SEEDS:
        program, x = planted.polyhedral(seed, quadratic)
        program = planted.with_variables(program, [1e-17, -3e-17, 0], np.zeros((len(program["b_ub"]), 3)), -np.inf)
        result = Program(**program, ranges=(-99, np.random.default_rng(seed).normal(size=(8, len(x) + 3)), 99)).solve()
        assert result.status == "optimal"
        assert_allclose(result.x[: len(x)], x, atol=1e-5)


@pytest.mark.parametrize("huge", [1e8, 1e11, 1e14])
def test_a_huge_coefficient_of_a_variable_on_its_bound_excuses_no_error(huge):
    """x₂ = 0 is best, and then the first row binds."""
    A, b = [[-0.8, huge, -1.1], [0, 0.1, -0.7]], [0, 0.52]
    result = solve_lp([0, -0.4, 1], A, b, lower=[None, 0, None], upper=[1, None, None])
    assert result.status == "optimal" and result.x == pytest.approx([1, 0, -0.8 / 1.1], abs=1e-6)


def test_huge_coefficients_of_a_tiny_variable_excuse_no_error():
    A, b = np.array([[8.6e7, -1e-3, 0.05], [-6e8, -0.66, -1e6], [-1.8, -0.48, -0.44]]), [-0.8, 0, 0]
    result = solve_lp([-0.3, 0.9, 1.4], A, b, lower=[-0.5, None, 0], upper=[2, None, None])
    assert result.status == "optimal" and result.x == pytest.approx(np.linalg.solve(A, b), rel=1e-4)


@pytest.mark.parametrize("unit", [1e-15, 1e-9, 1, 1e9])
@backends
def test_a_variable_that_shares_no_row_has_units_of_its_own(unit, backend):
    A, b = [[1 / unit, 0], [0, 1]], [0, 5]
    assert solve_lp([-1 / unit, -1], A, b, lower=0, upper=[unit, None], backend=backend).fun == pytest.approx(-5)
    result = solve_qp([1, unit**2], [-9, -3 * unit], [[1, 0]], [1], backend=backend)
    assert result.status == "optimal" and result.x * [1, unit] == pytest.approx([1, 3])


@kinds
def test_a_tiny_part_of_a_program_is_not_taken_for_rounding(quadratic):
    for seed in range(6):
        (large, x), (small, z) = planted.polyhedral(seed, quadratic), planted.polyhedral(seed + 100, quadratic)
        optimum = sum(part["c"] @ at + at @ part["H"] @ at / 2 for part, at in [(large, x), (small, z)])
        small, _ = planted.in_other_units(small, seed, length=1e-13)
        result = Program(**planted.side_by_side(large, small)).solve()
        assert result.status in ("inaccurate", "failed") or result.fun == pytest.approx(optimum)


@pytest.mark.parametrize("none", [np.zeros((0, 2)), sparse.csr_array((0, 2)), []], ids=["dense", "sparse", "list"])
@backends
def test_no_rows(none, backend):
    assert solve_lp([1, -1], none, [], none, [], -2, [3, 4], backend=backend).x == pytest.approx([-2, 4])
    assert solve_lp([1, 0], none, [], backend=backend).status == "unbounded"  # variables are free
    assert solve_lp([0, 0], none, [], backend=backend).fun == 0
    assert solve_qp([[2, 1], [1, 2]], [-3, -3], none, [], backend=backend).x == pytest.approx([1, 1])
    assert solve_cone([1, 1], none, [], [], lower=1, backend=backend).fun == pytest.approx(2)


@backends
def test_empty_and_repeated_rows(backend):
    assert solve_qp(
        [1, 1], [0, 0], [[0, 0]], [1], [[1, 1]] * 3 + [[0, 0]], [2, 2, 2, 0], backend=backend
    ).x == pytest.approx(1)
    assert solve_qp([1, 1], [0, 0], [[0, 0]], [-1], backend=backend).status == "infeasible"
    assert solve_qp([1, 1], [0, 0], A_eq=[[1, 1]] * 2, b_eq=[1, 2], backend=backend).status == "infeasible"
    assert solve_lp([-1, 0], [[0, 1], [0, -1]], [0, -1], backend=backend).status == "infeasible"  # as is its dual


def test_crossed_bounds_are_named():
    result = solve_lp([1, 1], lower=[0, 2], upper=1)
    assert result.status == "infeasible" and "variable 1" in result.message
    assert "range 0" in solve_lp([1], [[1]], [1], ranges=(2, [[1]], 1)).message


def test_a_degenerate_solution_is_exact():
    assert_allclose(solve_qp(np.eye(3), [0, 0, -1], lower=0).x, [0, 0, 1], atol=1e-13)


def test_maximum_with_constant_and_ranges():
    result = solve_qp([-1, -1], [3, 3], ranges=(0, [[1, 1]], 2), constant=10, maximize=True)
    assert (*result.x, result.fun, *result.duals.ranges) == pytest.approx((1, 1, 15, 2))
    assert solve_lp([1], maximize=True).fun == np.inf
    assert solve_lp([1], [[0]], [-1], maximize=True).fun == -np.inf


@pytest.mark.parametrize("layout", [np.asfortranarray, sparse.csc_matrix, sparse.coo_array, np.ndarray.tolist])
def test_layouts_agree_and_stay_unchanged(layout):
    program, x = planted.polyhedral(1, True)
    program |= {name: layout(program[name]) for name in ("H", "A_ub", "A_eq")}
    before = pickle.dumps(program)
    result = solve_qp(**program)
    assert_allclose(result.x, x, atol=1e-9)
    assert pickle.dumps(program) == before
    assert_array_equal(pickle.loads(pickle.dumps(Program(**program))).solve().x, result.x)


def test_dense_program():
    rng = np.random.default_rng(0)
    F, E, c = rng.normal(size=(80, 60)), rng.normal(size=(5, 60)), rng.normal(size=60)
    expected = np.linalg.solve(np.block([[F.T @ F, E.T], [E, np.zeros((5, 5))]]), np.r_[-c, np.ones(5)])
    result = solve_qp(F.T @ F, c, np.ones((1, 60)), 100, E, 1)
    assert_allclose(np.r_[result.x, -result.duals.eq], expected, atol=1e-9)


@pytest.mark.parametrize(("cost", "length"), [(1, 1), (1e-8, 1), (1, 1e8), (1e8, 1e-8)])
def test_planted_cone_programs(cost, length):
    for seed in SEEDS:
        (c, A, b, product), x, _ = planted.conic(seed)
        result = solve_cone(c * cost, A, b * length, product)
        assert result.status == "optimal"
        assert result.fun / (cost * length) == pytest.approx(c @ x, rel=1e-6)
        assert_allclose(A.T @ result.duals.cones / cost, c, atol=1e-6)
        assert -b @ result.duals.cones / cost == pytest.approx(c @ x, rel=1e-6)

        c, A, b, product = planted.conic_infeasible(seed)
        result = solve_cone(c * cost, A, b * length, product)
        assert result.status == "infeasible" and b @ result.duals.cones < -1e-3
        assert_allclose(A.T @ result.duals.cones, 0, atol=1e-7)

        c, A, b, product = planted.conic_unbounded(seed)
        result = solve_cone(c * cost, A, b * length, product)
        assert result.status == "unbounded" and c @ result.ray < 0


def test_least_eigenvalue_both_ways():
    cone, M = cones.Semidefinite(5), np.cov(np.random.default_rng(0).normal(size=(5, 9)))
    values, vectors = np.linalg.eigh(M)
    projector, identity = np.outer(vectors[:, 0], vectors[:, 0]), cone.pack(np.eye(5))
    shifted = solve_cone([-1], -identity[:, None], cone.pack(M), [cone])
    assert shifted.x == pytest.approx(values[0])
    assert_allclose(cone.unpack(shifted.duals.cones), projector, atol=1e-6)
    on_x = solve_cone(cone.pack(M), [identity], [-1], [cones.Zero(1)], x_cones=[cone])
    assert_allclose(cone.unpack(on_x.x), projector, atol=1e-6)
    assert_allclose(cone.unpack(on_x.duals.x_cones), M - values[0] * np.eye(5), atol=1e-6)


def test_entropy_gives_the_softmax():
    scores = np.array([0.3, -1.0, 2.0])
    A = np.kron(np.eye(3), [[1, 0], [0, 1], [0, 0]])  # (t, p, 1) says that t ≤ −p log p
    c = -np.c_[np.ones(3), scores].ravel()
    result = solve_cone(c, A, [0, 0, 1] * 3, [cones.Exponential()] * 3, A_eq=[[0, 1] * 3], b_eq=[1])
    assert_allclose(result.x[1::2], softmax(scores), atol=1e-5)


def test_cones_on_x_with_free_entries():
    product = [cones.Free(1), cones.RotatedSecondOrder(3), cones.Nonnegative(1)]
    result = solve_qp([1, 0, 0, 0, 0], [1, 1, 4, 0, 1], A_eq=[[0, 0, 0, 1, 0]], b_eq=[8**0.5], x_cones=product)
    assert_allclose(result.x, [-1, 4, 1, 8**0.5, 0], atol=1e-4)


def test_flat_cones_make_a_linear_program():
    result = solve_cone([1, 2], [[1, 1], [1, 0], [0, 1]], [-1, 0, 0], [cones.Zero(1), cones.Nonnegative(2)])
    assert result.attempts[0].backend == "highs"
    assert_allclose([*result.x, *result.duals.cones], [1, 0, 1, 0, 1])


@pytest.mark.parametrize("shape", ["diagonal", "dense", "banded"])
@pytest.mark.parametrize("b", [1e-8, 1, 1e10])
def test_an_ellipsoid_has_its_support_point(shape, b):
    rng = np.random.default_rng(0)
    n = 200 if shape == "banded" else 6
    Q = sparse.diags_array([-1.0, 3.0, -1.0], offsets=[-1, 0, 1], shape=(n, n)).toarray()
    Q = {"diagonal": np.diag(rng.uniform(1, 9, n)), "dense": np.cov(rng.normal(size=(n, 2 * n))), "banded": Q}[shape]
    c = rng.normal(size=n)
    direction = np.linalg.solve(Q, c)
    step = np.sqrt(2 * b / (c @ direction))
    result = solve_lp(c, quadratic=[(Q, None, b), (np.eye(n), 0, 1e4 * b)])
    assert_allclose(result.x / step, -direction, atol=1e-4)
    assert_allclose(result.duals.quadratic * step, [-1, 0], atol=1e-4)


def test_singular_quadratic_constraints():
    parabola = (np.ones((2, 2)), [-1, 1], 0)  # (x + y)² / 2 ≤ x − y
    assert_allclose(solve_lp([0, -2], quadratic=[parabola]).x, [0.75, 0.25], atol=1e-4)
    assert solve_lp([-1, 1], quadratic=[parabola]).status == "unbounded"
    assert solve_lp([1, 1], lower=2, quadratic=[(np.eye(2), None, 1)]).status == "infeasible"
    assert solve_lp([-1], quadratic=[([[0]], [2], 6)]).x == pytest.approx([3])


def test_a_semidefinite_program_without_an_attained_optimum():
    """min x + 1 with xy ≥ 1."""
    cone = cones.Semidefinite(2)
    result = solve_cone([1, 0], [[1, 0], [0, 0], [0, 1]], cone.pack([[0, 1], [1, 0]]), [cone], constant=1)
    assert result.status in ("optimal", "inaccurate") and result.fun == pytest.approx(1, abs=1e-6)
