"""Inputs that other libraries get wrong, for the estimators and losses that the engine's own tests leave out."""

import pickle

import numpy as np
import pytest
from linear.cases import SMOOTH, Case, check, design, make, target
from linear.oracle import LOSSES
from numpy.testing import assert_allclose
from problems import sizes, storages
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

import talweg

PATH = {"alphas": 16, "cv": 3}
ESTIMATORS = [
    talweg.Lasso(0.01),
    talweg.ElasticNet(0.01),
    talweg.Ridge(),
    talweg.LassoCV(**PATH),
    talweg.ElasticNetCV(**PATH),
    talweg.LinearRegressorCV(**PATH),
    talweg.LogisticRegression(),
    talweg.LinearSVC(),
    talweg.LinearSVC(loss="hinge"),
    talweg.LogisticRegressionCV(Cs=[0.01, 1], cv=3, scoring="neg_log_loss"),
    talweg.LinearClassifierCV(**PATH),
]
estimators = pytest.mark.parametrize("model", ESTIMATORS, ids=lambda model: type(model).__name__)
losses = pytest.mark.parametrize("loss", LOSSES)


def data(model, shape):
    rng = np.random.default_rng(0)
    X = design(rng, shape, 0.8).astype(np.float32).astype(float)
    return X, target(rng, X, "logistic" if is_classifier(model) else "squared", noise=0.5)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_same_scores(actual, desired):
    assert_allclose(actual, desired, rtol=0, atol=0.003 * abs(desired).max())


@estimators
@storages
@sizes
@pytest.mark.parametrize("shift", [100, 1.7e9])
def test_origin_of_a_column(model, store, shape, shift):
    X, y = data(model, shape)
    shifted = store(X + shift * np.eye(1, shape[1]))
    assert_same_scores(scores(clone(model).fit(shifted, y), shifted), scores(clone(model).fit(X, y), X))


@estimators
@storages
@sizes
@pytest.mark.parametrize("change", ["timestamps", 1e5, 1e7])
def test_a_large_column_does_no_harm(model, store, shape, change):
    """It would set a default grid of alphas, so that comes from the plain data."""
    X, y = data(model, shape)
    plain = clone(model).fit(X, y)
    stamps = 1.7e9 + np.random.default_rng(1).uniform(0, 3e7, len(y))
    other = np.column_stack([X, stamps] if change == "timestamps" else [X[:, 1:], change * X[:, 0]])
    model = clone(model).set_params(**({"alphas": [plain.alpha_]} if hasattr(plain, "alphas_") else {}))
    assert model.fit(store(other), y).score(other, y) > plain.score(X, y) - 0.04


@pytest.mark.parametrize("model", [talweg.Lasso(0.01), ESTIMATORS[3]], ids=["Lasso", "LassoCV"])
@sizes
def test_small_y(model, shape):
    X, y = data(model, shape)
    small = clone(model).set_params(**({"alpha": 1e-7} if hasattr(model, "alpha") else {})).fit(X, 1e-5 * y)
    assert_same_scores(1e5 * small.predict(X), clone(model).fit(X, y).predict(X))


@estimators
@storages
@sizes
def test_heavy_weights_are_repeats(model, store, shape):
    X, y = data(model, shape)
    weights = np.where(np.arange(len(y)) < 5, 200, np.arange(len(y)) % 7 > 0)
    rows = np.arange(len(y)).repeat(weights)
    weighted, repeated = clone(model), clone(model)
    for each, origins in [(weighted, np.arange(len(y))), (repeated, rows)] if hasattr(model, "cv") else []:
        each.cv = [(np.flatnonzero(origins % 3 != k), np.flatnonzero(origins % 3 == k)) for k in range(3)]
    assert_same_scores(scores(weighted.fit(store(X), y, weights), X), scores(repeated.fit(X[rows], y[rows]), X))


def untidy(kind, X):
    """Each entry twice, out of order, with 64-bit indices, and read-only."""
    X = kind(X)
    lines = np.repeat(np.arange(len(X.indptr) - 1), 2 * np.diff(X.indptr))
    order = np.lexsort((np.random.default_rng(0).random(len(lines)), lines))
    X.data, X.indices = np.outer(X.data, [2, -1]).ravel()[order], X.indices.repeat(2)[order].astype(np.int64)
    X = kind((X.data, X.indices, 2 * X.indptr.astype(np.int64)), shape=X.shape)
    X.data.flags.writeable = X.indices.flags.writeable = X.indptr.flags.writeable = False
    return X


@estimators
@sizes
def test_storage(model, shape):
    X, y = data(model, shape)
    expected = scores(clone(model).fit(X, y), X)
    for stored in untidy(sparse.csr_array, X), untidy(sparse.csc_matrix, X), sparse.coo_array(X), X.astype(np.float32):
        before = pickle.dumps(stored)
        assert_same_scores(scores(clone(model).fit(stored, y), stored), expected)
        assert pickle.dumps(stored) == before


@estimators
def test_empty_columns_take_no_room(model):
    X, y = data(model, (700, 60))
    padded = sparse.hstack([X, sparse.csr_array((700, 30_000)), np.ones((700, 1))], format="csr")
    assert_same_scores(scores(clone(model).fit(padded, y), padded), scores(clone(model).fit(X, y), X))


@estimators
def test_iteration_limit_warns(model):
    case = make("logistic" if is_classifier(model) else "squared", "wide")
    model = clone(model).set_params(max_iter=1, tol=1e-14)
    if isinstance(model, talweg.Ridge):
        model.positive = True  # or it is solved in one step
    with pytest.warns(ConvergenceWarning, match="gap of .* max_iter=1 "):
        model.fit(case.stored * 100, case.y)


@losses
@storages
@sizes
@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_useless_columns(loss, store, shape, l1_ratio):
    """Empty, constant, duplicated, tiny, and timestamps."""
    rng = np.random.default_rng(0)
    X = design(rng, (shape[0], min(shape[1], 30)))
    ones, stamps = np.ones(len(X)), 1.7e9 + rng.uniform(0, 3e7, len(X))
    plain = Case(X, target(rng, X, loss), loss, store, l1_ratio=l1_ratio)
    padded = plain.but(X=np.column_stack([X, 0 * ones, 0.1 * ones, X[:, 0], 1e-200 * X[:, 1], stamps]))
    assert padded.value(padded.fit(alpha=0.01)) <= plain.value(plain.fit(alpha=0.01)) * (1 + 1e-6)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
@storages
@pytest.mark.parametrize("n_rows", [100, 25_000])
@pytest.mark.parametrize("alpha", [None, 0])
def test_log_link_against_a_column_that_spans_thousands(loss, store, n_rows, alpha):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (n_rows, 1))
    plain = Case(X, rng.poisson(np.exp(1 + 3 * X[:, 0])) + (loss == "gamma"), loss, store)
    model = plain.but(X=3000 * X).fit(alpha=alpha)
    assert_allclose(3000 * model.coef_, plain.fit(alpha=alpha).coef_, rtol=1e-3)
    assert check(plain.but(X=3000 * X), model) == "bound"


@pytest.mark.parametrize(
    "model", [talweg.Lasso(1e-5), talweg.Ridge(), talweg.LassoCV(alphas=3, eps=1e-5, cv=2)], ids=repr
)
def test_float32_with_a_million_rows_and_large_means(model):
    rng = np.random.default_rng(0)
    X = 1000 + rng.standard_normal((1_000_000, 2), np.float32)
    assert_allclose(clone(model).fit(X, X @ [1.0, -2.0] + rng.normal(0, 0.1, len(X))).coef_, [1, -2], atol=1e-3)


@sizes
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("settings", [{"C": np.inf}, {"penalty": None}], ids=str)
def test_separable_classes_have_no_optimum(shape, n_classes, settings):
    X = design(np.random.default_rng(0), shape)
    with pytest.warns(ConvergenceWarning, match="No finite optimum"):
        talweg.LogisticRegression(**settings).fit(X, X[:, :n_classes].argmax(axis=1))


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
@pytest.mark.parametrize("shape", ["small", "tall"])
@pytest.mark.parametrize("features", ["", "free", "ridge free"])
def test_an_unpenalised_level_with_no_counts_has_no_optimum(loss, shape, features):
    case = make(loss, shape, features)
    case.X[:, 0] = (case.y == 0) & (np.arange(len(case.y)) < 30)
    with pytest.warns(ConvergenceWarning, match="No finite optimum"):
        case.fit(alpha=0.01 if features else 0)


@pytest.mark.parametrize("loss", SMOOTH)
@pytest.mark.parametrize("shape", ["small", "tall"])
def test_a_wild_warm_start_does_no_harm(loss, shape):
    case = make(loss, shape)
    model = case.fit(warm_start=True)
    model.coef_ *= -1e4
    assert check(case, case.fit(model)) != "unchecked"


@pytest.mark.parametrize("model", [model for model in ESTIMATORS if hasattr(model, "alphas")], ids=repr)
def test_every_alpha_that_is_asked_for_is_tried(model):
    X, y = data(model, (60, 8))
    alphas = [1e3, 1e2, 1e-3, 1e-3]
    assert_allclose(clone(model).set_params(alphas=alphas).fit(X, y).alphas_, alphas)


@pytest.mark.parametrize("kind", [talweg.LinearRegressorCV, talweg.LinearClassifierCV])
def test_a_cross_validated_model_needs_its_offset(kind):
    X, y = data(kind(), (60, 8))
    with pytest.raises(ValueError, match="offset"):
        kind(**PATH).fit(X, y, offset=X[:, 0]).predict(X)
