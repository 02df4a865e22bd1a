"""An objective whose columns are in very different units, under each kind of term."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from solvers.problems import quietly

from talweg import constraints, minimize, penalties
from talweg.objectives import LeastSquares, Quadratic
from talweg.solvers import ConvergenceWarning

RNG = np.random.default_rng(2)
X = RNG.normal(size=(100, 8)) + 0.5 * RNG.normal(size=(100, 1))
Y = X @ RNG.normal(size=8) + RNG.normal(size=100)
ROWS, GROUPS = RNG.normal(size=(3, 8)), np.arange(8) // 2
OTHERS = np.arange(8) != 3
TERMS = [
    {},
    {"penalty": penalties.ElasticNet(0.1)},
    {"penalty": penalties.L2Norm(0.1)},
    {"penalty": penalties.SparseGroupLasso(GROUPS, 0.1)},
    {"penalty": penalties.MCP(0.1)},
    {"constraint": constraints.Box(-0.3, 0.3)},
    {"constraint": constraints.L2Ball(1.0)},
    {"constraint": constraints.L1Ball(1.0)},
    {"constraint": constraints.Simplex()},
    {"constraint": constraints.Simplex(), "penalty": penalties.SquaredL2(0.1)},
    {"constraint": constraints.SumAtMost(-9.0)},
    {"constraint": constraints.AffineSet(ROWS, 1.0)},
    {"constraint": constraints.Polyhedron(ROWS, -1.0)},
    {"constraint": constraints.Ellipsoid(np.arange(1.0, 9))},
]


def stretched(unit):
    return LeastSquares(X * np.where(OTHERS, 1, unit), Y)


def plain_minimum(terms):
    """By Davis and Yin's splitting, with the huge column eliminated: the terms hardly feel its tiny coefficient."""
    column = X[:, 3] / np.linalg.norm(X[:, 3])
    rest, target = (X - np.outer(column, column @ X)) * OTHERS, Y - column * (column @ Y)
    z, step = np.zeros(8), 0.2
    for _ in range(1000):
        x = z
        for name in ("penalty", "constraint"):
            x = terms[name].prox(x, step) if name in terms else x
        z = z + (2 * x - z - step * rest.T @ (rest @ x - target) / 100) * OTHERS - x
    return np.mean((rest @ x - target) ** 2) / 2 + (terms["penalty"].value(x) if "penalty" in terms else 0)


@pytest.mark.parametrize("unit", [1e5, 1e8])
@pytest.mark.parametrize("terms", TERMS, ids=lambda terms: "-".join(type(term).__name__ for term in terms.values()))
def test_a_huge_column_costs_few_steps(terms, unit):
    least = plain_minimum(terms)
    for method in ("accelerated", "proximal"):
        result = minimize(stretched(unit), np.zeros(8), method=method, max_iter=300, **terms)
        assert result.success and ("constraint" not in terms or terms["constraint"].contains(result.x))
        assert_allclose(result.fun, least, rtol=1e-4)


@pytest.mark.parametrize("method", ["lbfgs", "accelerated", "proximal"])
def test_a_distant_start_within_bounds(method):
    limits = 0.3 * np.where(OTHERS, 1, 1e8)
    least = optimize.lsq_linear(X, Y, (-limits, limits), "bvls").cost / 100
    for start in np.random.default_rng(0).normal(size=(20, 8)):
        result = minimize(stretched(1e8), start, method=method, bounds=(-0.3, 0.3))
        assert result.success
        assert_allclose(result.fun, least, rtol=1e-5)


@pytest.mark.parametrize("method", ["lbfgs", "accelerated", "proximal"])
@pytest.mark.parametrize("terms", [{}, {"bounds": (-0.3, 0.3)}, {"penalty": penalties.L1(0.02)}], ids=str)
def test_a_stiff_variable_of_a_python_function_does_not_hide_the_others(terms, method):
    objective = stretched(1e8)
    least = minimize(objective, np.zeros(8), **terms).fun
    for start in np.random.default_rng(0).normal(size=(3, 8)):
        result = quietly(minimize, objective.value_and_gradient, start, True, method=method, max_iter=200, **terms)
        assert not result.success or result.fun <= least * (1 + 1e-4)


def test_a_term_that_cannot_allow_for_the_units_names_them():
    with pytest.warns(ConvergenceWarning, match=r"units differ by a factor of 1e\+05"):
        minimize(stretched(1e5), np.zeros(8), constraint=constraints.Ellipsoid(X.T @ X), max_iter=100)


def test_the_value_is_that_of_the_point_after_a_steep_fall():
    objective = Quadratic([1.0, 1e12])
    result = minimize(objective, [-1.2, 1], method="lbfgs")
    assert_allclose(result.fun, objective(result.x), atol=1e-15)
