"""The direct solver, against exact arithmetic, scikit-learn and NIST's certified values."""

import csv
import os
import threading
import tracemalloc
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge

from talweg.linear import direct

pytestmark = pytest.mark.filterwarnings("error")

EPS = np.finfo(float).eps
TALL, WIDE = (24, 6), (6, 11)
shapes = pytest.mark.parametrize("shape", [TALL, WIDE], ids=["tall", "wide"])
layouts = pytest.mark.parametrize(
    "layout", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]
)
rational = np.vectorize(Fraction, otypes=[object])


def make_data(shape, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape)
    return X, X @ rng.normal(size=shape[1]) + rng.normal(size=shape[0]) + 3


def fit(X, y, alpha=0.0, weights=None, fit_intercept=True, n_threads=1):
    weights = np.ones(len(y)) if weights is None else weights
    (solution,) = direct.solve(X, y, weights / weights.sum(), [alpha], fit_intercept, n_threads)
    return solution


def eliminate(matrix, right_side):
    """Some solution of a consistent positive semidefinite system of fractions."""
    rows = np.column_stack([matrix, right_side])
    for i in range(len(rows)):
        if rows[i, i]:
            pivot_row = rows[i] / rows[i, i]
            rows -= np.outer(rows[:, i], pivot_row)
            rows[i] = pivot_row
    return rows[:, -1]


class Exact:
    """The minimum-norm minimiser in rational arithmetic."""

    def __init__(self, X, y, alpha=0.0, weights=None, fit_intercept=True):
        weights = rational(np.ones(len(y)) if weights is None else weights)
        self.weights = weights / weights.sum()
        X, y = rational(X), rational(y)
        x_mean, y_mean = fit_intercept * self.weights @ X, fit_intercept * self.weights @ y
        self.X, self.y = X - x_mean, y - y_mean
        hessian = self.X.T * self.weights @ self.X + Fraction(alpha) * np.eye(X.shape[1], dtype=object)
        right_side = self.X.T * self.weights @ self.y
        # The solution of least norm is the one in the range of the Hessian.
        self.coef = eliminate(hessian, right_side) if alpha else hessian @ eliminate(hessian @ hessian, right_side)
        self.intercept = y_mean - x_mean @ self.coef
        self.intercept_terms = abs(y_mean) + abs(x_mean) @ abs(self.coef)

    def loss(self, coef):
        return self.weights @ (self.y - self.X @ rational(coef)) ** 2 / 2


def assert_exact(X, y, layout=np.asarray, rtol=1e-8, **options):
    solution, exact = fit(layout(X), y, **options), Exact(X, y, **options)
    assert_allclose(solution.coef, exact.coef.astype(float), rtol=rtol, atol=1e-300)
    assert abs(solution.intercept - exact.intercept) <= rtol * exact.intercept_terms
    assert 0 <= solution.decrement < 1e-10


@pytest.fixture(params=["cheapest", "orthogonal"])
def either_method(request, monkeypatch):
    if request.param == "orthogonal":
        monkeypatch.setattr(direct.normal, "MAX_CONDITION", 0)


@pytest.fixture
def small_panels(monkeypatch):
    monkeypatch.setattr(direct.problem, "DENSE_PANEL_ENTRIES", 1)
    monkeypatch.setattr(direct.problem, "SPARSE_PANEL_ENTRIES", 1)
    monkeypatch.setattr(direct.orthogonal, "MAX_UPDATE_FLOPS", 5000)
    monkeypatch.setattr(direct.panels, "MAX_INLINE_SIDE", 0)
    monkeypatch.setattr(direct.normal, "MAX_INLINE_SIDE", 0)


@pytest.mark.usefixtures("either_method", "small_panels")
@layouts
@pytest.mark.parametrize("shape", [(70, 9), (12, 70)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_path_matches_scikit_learn(layout, shape, fit_intercept):
    X, y = make_data(shape)
    weights = np.arange(len(y)) % 4.0
    weights /= weights.sum()
    alphas = [10.0, 0.0, 0.01]
    for alpha, solution in zip(alphas, direct.solve(layout(X), y, weights, alphas, fit_intercept, 2), strict=True):
        model = Ridge(alpha) if alpha else LinearRegression()
        model.set_params(fit_intercept=fit_intercept).fit(X, y, sample_weight=weights)
        assert_allclose(solution.coef, model.coef_, atol=1e-11)
        assert_allclose(solution.intercept, model.intercept_, atol=1e-11)


@pytest.mark.usefixtures("either_method")
@shapes
@pytest.mark.parametrize("alpha", [0.0, 0.1])
def test_weights_repeat_and_drop_rows(shape, alpha):
    X, y = make_data(shape)
    counts = np.resize([0, 1, 200, 3], len(y))
    X[0], y[0] = 1e300, -1e300
    weighted = fit(X, y, alpha, counts.astype(float))
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts), alpha)
    assert_allclose(weighted.coef, repeated.coef, rtol=1e-9)
    assert_allclose(weighted.intercept, repeated.intercept, rtol=1e-9)


@shapes
@pytest.mark.parametrize("alpha", [0.0, 0.1])
@pytest.mark.parametrize("factor", [1e4, 1e7, 1e-12, 1e30])
def test_one_column_in_other_units(shape, alpha, factor):
    X, y = make_data(shape)
    X[:, 2] *= factor
    assert_exact(X, y, alpha=alpha)


@pytest.mark.usefixtures("either_method")
@shapes
@pytest.mark.parametrize("alpha", [0.0, 0.1])
def test_timestamps(shape, alpha):
    X, y = make_data(shape)
    X[:, 2] += 1.7e9
    assert_exact(X, y, alpha=alpha, rtol=1e-11)


@shapes
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e200, 1), (1e-200, 1), (1, 1e200), (1, 1e-200), (1e-200, 1e-200)])
def test_extreme_magnitudes(shape, x_unit, y_unit):
    X, y = make_data(shape)
    plain, scaled = fit(X, y), fit(X * x_unit, y * y_unit)
    assert_allclose(scaled.coef, plain.coef * (y_unit / x_unit), rtol=1e-10)
    assert_allclose(scaled.intercept, plain.intercept * y_unit, rtol=1e-10)
    assert scaled.decrement < 1e-10


@pytest.mark.parametrize("shape", [(6, 3), (3, 4)])
@pytest.mark.parametrize("alpha", [0.0, 0.5])
@pytest.mark.parametrize("units", [[1e200], [1e-200], [1e200, 1, 1e-200, 1e-200]])
def test_extreme_magnitudes_against_exact(shape, alpha, units):
    X, y = make_data(shape)
    assert_exact(X * np.resize(units, shape[1]), y, alpha=alpha)


@pytest.mark.parametrize("shape", [TALL, (5, 6)])
@pytest.mark.parametrize("alpha", [0.0, 1e-40, 1e-12])
@pytest.mark.parametrize("factor", [1, 1e7, 1e-12])
def test_dependent_columns_beside_one_in_other_units(shape, alpha, factor):
    X, y = make_data(shape)
    X[:, 1], X[:, 2], X[:, 3], X[:, 4] = X[:, 0], -2 * X[:, 0], 0.1, 0
    X[:, 5] *= factor
    assert_exact(X, y, alpha=alpha)


@layouts
def test_full_one_hot_sets(layout):
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(levels)[rng.integers(levels, size=30)] for levels in (2, 3, 4)])
    assert_exact(X, rng.normal(size=30), layout)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("X", [[[2.0]], [[1.0, -2.0, 3.0]], [[0.0], [0.0]], [[0.0] * 3] * 2, [[0.1, 7.0]] * 3])
def test_degenerate_shapes(X, fit_intercept):
    assert_exact(np.array(X), np.arange(len(X)) + 1.5, fit_intercept=fit_intercept)


@shapes
def test_constant_target(shape):
    X, y = make_data(shape)
    coef, intercept, decrement = fit(X, np.full_like(y, 0.1))
    assert (coef.any(), intercept, decrement) == (False, 0.1, 0)


def test_rounding_in_the_input_is_not_fitted():
    X, y = make_data((40, 1))
    column = X[:, 0]
    nearly_constant = np.resize([0.3, 0.1 + 0.2, 0.3], len(y))
    (slope,) = fit(X, y).coef
    solution = fit(np.column_stack([column, column + 27315.0, nearly_constant]), y)
    assert_allclose(solution.coef, [slope / 2, slope / 2, 0], rtol=1e-9)


def test_float32_with_large_means_gives_the_float64_answer():
    X, y = make_data((1_000_000, 2))
    X = (X + 1000).astype(np.float32)
    centred = X - X.mean(axis=0, dtype=float)
    assert_allclose(fit(X, y, n_threads=2).coef, np.linalg.lstsq(centred, y - y.mean(), rcond=None)[0], rtol=1e-10)


@pytest.mark.usefixtures("either_method")
@shapes
@pytest.mark.parametrize("dependent", [False, True])
def test_decrement_measures_a_planted_error(shape, dependent, monkeypatch):
    X, y = make_data(shape)
    if dependent:
        X[:, 1], X[1] = X[:, 0], X[0, 0]
    for method in direct.normal.NormalEquations, direct.orthogonal.OrthogonalFactors:

        def spoiled(self, alpha, solve=method.solve):
            coef = solve(self, alpha)
            return None if coef is None else 1.01 * coef

        monkeypatch.setattr(method, "solve", spoiled)
    solution, exact = fit(X, y), Exact(X, y)
    assert_allclose(solution.decrement, float(1 - exact.loss(exact.coef) / exact.loss(solution.coef)), rtol=1e-9)


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    shape=st.tuples(st.integers(1, 7), st.integers(1, 7)),
    rank=st.integers(1, 7),
    alpha=st.sampled_from([0.0, 0.0, 1e-14, 1.0]),
    fit_intercept=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_any_rank_and_units_reach_the_exact_minimum(shape, rank, alpha, fit_intercept, seed):
    rng = np.random.default_rng(seed)
    n, p = shape
    X = rng.integers(-3, 4, (n, rank)) @ rng.integers(-2, 3, (rank, p)) * 2.0 ** rng.choice([-40, 0, 0, 5, 30], p)
    y = rng.normal(size=n)
    weights = np.append(1.0, rng.integers(0, 4, n - 1))
    solution, exact = fit(X, y, alpha, weights, fit_intercept), Exact(X, y, alpha, weights, fit_intercept)
    coef = rational(solution.coef)
    excess = exact.loss(coef) - exact.loss(exact.coef) + Fraction(alpha) / 2 * (coef @ coef - exact.coef @ exact.coef)
    assert excess <= 1e-18 * exact.loss(np.zeros(p))
    assert coef @ coef <= (1 + 1e-8) * (exact.coef @ exact.coef) + 1e-20


@pytest.mark.usefixtures("either_method", "small_panels")
@pytest.mark.parametrize("shape", [(200, 7), (7, 200)])
def test_threads_give_the_same_bits_and_do_not_linger(shape):
    X, y = make_data(shape)
    before = threading.active_count()
    assert_array_equal(fit(X, y, n_threads=3).coef, fit(X, y, n_threads=1).coef)
    assert threading.active_count() == before


@pytest.mark.usefixtures("either_method")
@shapes
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
def test_read_only_and_unsorted_inputs(shape, layout):
    X, y = make_data(shape)
    weights = np.full(len(y), 1 / len(y))
    packed = layout(X)
    backwards = np.arange(packed.nnz).reshape(len(packed.indptr) - 1, -1)[:, ::-1].ravel()
    unsorted = layout((packed.data[backwards], packed.indices[backwards], packed.indptr), shape=shape)
    for array in X, y, weights, unsorted.data, unsorted.indices, unsorted.indptr:
        array.flags.writeable = False
    (from_dense,), (from_sparse,) = (direct.solve(matrix, y, weights, [0.0], True, 1) for matrix in (X, unsorted))
    assert_allclose(from_sparse.coef, from_dense.coef, rtol=1e-11)


@pytest.mark.usefixtures("either_method")
def test_wide_sparse_input_is_not_made_dense():
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.normal(size=4000), (rng.integers(100, size=4000), np.arange(4000))))
    y = rng.normal(size=100)
    assert direct.suits(X)
    tracemalloc.start()
    try:
        solution = fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.7 * 8 * 100 * 4000
    assert_allclose(X @ solution.coef + solution.intercept, y, atol=1e-10)


def test_path_forms_the_gram_matrix_once(monkeypatch):
    calls = []
    gram_system = direct.normal._gram_system
    monkeypatch.setattr(direct.normal, "_gram_system", lambda problem: calls.append(1) or gram_system(problem))
    X, y = make_data(TALL)
    assert len(list(direct.solve(X, y, np.full(len(y), 1 / len(y)), np.geomspace(1, 1e-4, 100), True, 1))) == 100
    assert len(calls) == 1


def test_suits():
    assert direct.suits(np.broadcast_to(0.0, (10**6, 784)))
    assert direct.suits(np.broadcast_to(0.0, (71, 10**6)))
    assert not direct.suits(np.broadcast_to(0.0, (5000, 5000)))
    assert direct.suits(sparse.csr_array((82, 10)))
    assert not direct.suits(sparse.eye_array(400, format="csr"))
    assert not direct.suits(sparse.csr_array((10**5, 200)))


def correct_digits(solution, certified, fit_intercept=True):
    estimates = np.append(solution.intercept, solution.coef) if fit_intercept else solution.coef
    return -np.log10(max(np.abs(estimates / certified - 1).max(), EPS))


@layouts
def test_wampler1_from_its_formula(layout):
    X = np.arange(21.0)[:, None] ** np.arange(1, 6)
    assert correct_digits(fit(layout(X), 1 + X.sum(axis=1)), np.ones(6)) >= 8


NIST_DIGITS = {
    "Filip": 6,
    "Longley": 10,
    "NoInt1": 14,
    "NoInt2": 14,
    "Norris": 10,
    "Pontius": 10,
    "Wampler1": 8,
    "Wampler2": 10,
    "Wampler3": 8,
    "Wampler4": 6,
    "Wampler5": 5,
}


def read_nist(name):
    folder = Path(os.environ["TALWEG_DATA"]) / "reference"
    with (folder / "optima.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["file"] == f"nist/{name}.dat"]
    certified = {int(row["term"][1:]): float(row["value"]) for row in rows if row["term"].startswith("B")}
    data = np.loadtxt(folder / "nist" / f"{name}.dat", skiprows=60)
    X = data[:, 1:] if data.shape[1] > 2 else data[:, 1:] ** np.arange(1, max(certified) + 1)
    return X, data[:, 0], np.array(list(certified.values())), 0 in certified


@pytest.mark.skipif("TALWEG_DATA" not in os.environ, reason="needs the data folder TALWEG_DATA")
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", NIST_DIGITS)
def test_nist_certified_values(name, layout):
    X, y, certified, fit_intercept = read_nist(name)
    solution = fit(layout(X), y, fit_intercept=fit_intercept)
    assert correct_digits(solution, certified, fit_intercept) >= NIST_DIGITS[name]
    assert solution.decrement < 1e-9
