"""Changes to a problem that must not change its solution, crossed with the models."""

import pickle
from functools import cache

import numpy as np
import pytest
from linear.cases import KINKED, add, make
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from talweg._core.runtime.native import instruction_sets

TOL = 1e-9
MODELS = [
    ("squared", "tall", "lasso"),
    ("squared", "wide", "ridge"),
    ("squared", "dense", "mcp standardize"),
    ("squared", "wide", "sparse_group offset"),
    ("squared", "small", "scad standardize"),
    ("huber", "tall", "enet standardize"),
    ("quantile", "small", "lasso"),
    ("quantile", "dense", "enet free"),
    ("poisson", "tall", "enet offset"),
    ("poisson", "small", "group"),
    ("gamma", "dense", "box"),
    ("tweedie", "tall", "ridge factors"),
    ("own", "dense", "own"),
    ("logistic", "wide", "free"),
    ("logistic", "wide", "ridge standardize"),
    ("logistic", "tall", "group standardize"),
    ("multinomial", "wide", "lasso"),
    ("multinomial", "dense", "ridge offset"),
    ("hinge", "wide", "ridge"),
    ("hinge", "small", "enet"),
    ("squared_hinge", "tall", "positive"),
]
models = pytest.mark.parametrize("key", MODELS, ids=" ".join)


@cache
def solved(key):
    case = make(*key)
    case = case.but(X=case.X.astype(np.float32).astype(float))  # so that narrowing and shifting round nothing
    return case, case.fit(alpha=0.01, tol=TOL)


def assert_same(case, model, other, coef=None, intercept=None):
    """`other`, with these coefficients in place of its own, solves the case as `model` does."""
    other.coef_ = other.coef_ if coef is None else coef
    other.intercept_ = other.intercept_ if intercept is None else intercept
    other.alpha_ = model.alpha_
    assert case.value(other) == pytest.approx(case.value(model), rel=2 * TOL)
    assert_allclose(other.coef_, model.coef_, rtol=0, atol=2e-3 * abs(model.coef_).max())


def with_columns(case, order):
    names = "groups", "penalty_factor", "lower", "upper"
    arrays = {name: getattr(case, name)[order] for name in names if getattr(case, name) is not None}
    return case.but(X=case.X[:, order], **arrays)


def scaled_limits(case, unit):
    return {name: getattr(case, name) * unit for name in ("lower", "upper") if getattr(case, name) is not None}


@models
@pytest.mark.parametrize("unit", [1e-40, 1e-5, 1e7])
def test_unit_of_x(key, unit):
    case, model = solved(key)
    l1, l2 = 0.01 * case.l1_ratio, 0.01 * (1 - case.l1_ratio)
    if not case.standardize:
        l1, l2 = l1 * unit, l2 * unit**2
    if 0 < l2 < 1e-6 * l1 or 0 < l1 < 1e-6 * l2:  # an l1 ratio cannot hold both
        case = case.but(l1_ratio=1.0)
        model, l1, l2 = case.fit(alpha=0.01, tol=TOL), 0.01 * unit, 0
    scaled = case.but(X=case.X * unit, l1_ratio=l1 / (l1 + l2), **scaled_limits(case, 1 / unit))
    other = scaled.fit(alpha=l1 + l2, tol=TOL)
    assert_same(case, model, other, other.coef_ * unit)


@pytest.mark.parametrize("key", [key for key in MODELS if "standardize" in key[2]], ids=" ".join)
def test_unit_of_each_standardized_column(key):
    case, model = solved(key)
    units = 10 ** np.random.default_rng(0).uniform(-8, 8, case.X.shape[1])
    other = case.but(X=case.X * units).fit(alpha=0.01, tol=TOL)
    assert_same(case, model, other, other.coef_ * units)


@pytest.mark.parametrize("unit", [1e-12, 1e-5, 1e9])
@pytest.mark.parametrize("shape", ["small", "tall"])
@pytest.mark.parametrize(
    ("loss", "features"),
    [("squared", features) for features in ["group", "box offset", "mcp standardize", "scad standardize", "own"]]
    + [("quantile", "lasso"), ("quantile", "group offset")],
)
def test_unit_of_y(loss, features, shape, unit):
    case, model = solved((loss, shape, features))
    scaled = case.but(y=case.y * unit, offset=None if case.offset is None else case.offset * unit)
    other = scaled.but(**scaled_limits(case, unit)).fit(alpha=0.01 * (unit if loss == "squared" else 1), tol=TOL)
    assert_same(case, model, other, other.coef_ / unit, other.intercept_ / unit)


@pytest.mark.parametrize("unit", [1e-12, 1e-5, 1e9])
@pytest.mark.parametrize("shape", ["small", "tall", "wide"])
@pytest.mark.parametrize("features", ["enet offset", "ridge"])
@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_unit_of_y_under_a_log_link(loss, power, features, shape, unit):
    """It scales the objective, and moves the intercept."""
    case, model = solved((loss, shape, features))
    other = case.but(y=case.y * unit).fit(alpha=0.01 * unit ** (2 - power), tol=TOL)
    assert_same(case, model, other, intercept=other.intercept_ - np.log(unit))


@models
@pytest.mark.parametrize("shift", [100, 2.0**22])
def test_origin_of_a_column(key, shift):
    case, model = solved(key)
    shifts = shift * np.eye(1, case.X.shape[1])[0]
    other = case.but(X=case.X + shifts).fit(alpha=0.01, tol=TOL)
    assert_same(case, model, other, intercept=other.intercept_ + other.coef_ @ shifts)


@models
def test_order_of_the_rows_and_columns(key):
    case, model = solved(key)
    rows, columns = map(np.random.default_rng(0).permutation, case.X.shape)
    other = with_columns(case.rows(rows), columns).fit(alpha=0.01, tol=TOL)
    assert_same(case, model, other, other.coef_[..., columns.argsort()])


@models
@pytest.mark.parametrize("is_heavy", [False, True], ids=["uneven", "heavy"])
def test_weights_are_repeats(key, is_heavy):
    """In the default alpha too. The rows without weight are wild."""
    case = add(solved(key)[0], "weights", np.random.default_rng(0))
    case.weights[:5] *= 1 + 199 * is_heavy
    repeated = case.but(weights=None).rows(np.arange(len(case.y)).repeat(case.weights))
    weighted = case.but(X=case.X * np.where(case.weights, 1, 1e12)[:, None])
    alpha = None if case.penalty not in ("mcp", "scad") else 0.01
    model, other = repeated.fit(alpha=alpha, tol=TOL), weighted.fit(alpha=alpha, tol=TOL)
    assert other.alpha_ == pytest.approx(model.alpha_, rel=1e-6 if case.loss in KINKED else 1e-9)
    assert_same(case, model, other)


def with_wide_indices(X):
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


FORMS = {
    "C": np.ascontiguousarray,
    "F float32": lambda X: np.asfortranarray(X, np.float32),
    "csr float32": lambda X: sparse.csr_array(X.astype(np.float32)),
    "csc int64": lambda X: with_wide_indices(sparse.csc_array(X)),
}


@models
@pytest.mark.parametrize("form", FORMS)
def test_storage_and_precision(key, form):
    case, model = solved(key)
    assert_same(case, model, case.but(store=FORMS[form]).fit(alpha=0.01, tol=TOL))


@pytest.mark.parametrize("key", [key for key in MODELS if "cp" not in key[2] and "scad" not in key[2]], ids=" ".join)
@pytest.mark.parametrize("start", ["larger alpha", "smaller alpha", "other rows", "path"])
def test_warm_against_cold(key, start):
    case, model = solved(key)
    if start == "path":
        return assert_same(case, model, case.path(alphas=np.geomspace(0.05, 0.01, 17), tol=TOL).model(-1))
    first = case.but(X=case.X[::-1]) if start == "other rows" else case
    other = first.fit(alpha={"larger alpha": 0.1, "smaller alpha": 0.003}.get(start, 0.01), warm_start=True)
    assert_same(case, model, case.fit(other.set_params(alpha=0.01, tol=TOL)))


@pytest.mark.parametrize("key", [key for key in MODELS if key[1] != "small"], ids=" ".join)
def test_one_thread_against_two(key):
    """With the rows repeated, so that there is work enough for both."""
    case, model = solved(key)
    longer = case.rows(np.tile(np.arange(len(case.y)), 4))
    one, two, again = (longer.fit(alpha=0.01, tol=TOL, n_threads=count) for count in (1, 2, 2))
    assert_array_equal(two.coef_, again.coef_)
    assert_same(case, model, one)
    assert_same(case, model, two)


EVERY_MODEL = """
import pickle
import numpy as np
import talweg

with open("problems", "rb") as file:
    problems = pickle.load(file)
paths = [talweg.fit_path(X, y, alphas=np.geomspace(0.02, 0.01, 16), **settings) for X, y, settings in problems]
with open("models", "wb") as file:
    pickle.dump([path.model(-1) for path in paths], file)
"""


@pytest.mark.parametrize("name", instruction_sets()[:-1])  # every other test runs on the last
def test_instruction_set(name, run_python, tmp_path):
    pairs = [solved(key) for key in MODELS if key[0] != "own"]
    problems = [(case.stored, case.y, {**case.settings(), "offset": case.offset, "tol": TOL}) for case, _ in pairs]
    (tmp_path / "problems").write_bytes(pickle.dumps(problems))
    run_python("-W", "error", "-c", EVERY_MODEL, TALWEG_SIMD=name, OPENBLAS_NUM_THREADS="1")
    for (case, model), other in zip(pairs, pickle.loads((tmp_path / "models").read_bytes()), strict=True):
        assert_same(case, model, other)
