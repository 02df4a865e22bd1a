"""Fits on Dask arrays, against those in memory and against NumPy's duality gap."""

import dask
import numpy as np
import pytest
from dask_problems import assert_same, estimator, in_blocks, make
from numpy.testing import assert_allclose
from reference import Objective, assert_certified, parameters
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import talweg
from talweg import losses, penalties
from talweg.distributed import steps
from talweg.distributed.subproblems import Columns

SMOOTH = ["squared", "huber", "squared_epsilon_insensitive", "poisson", "gamma", "tweedie"]
SMOOTH += ["logistic", "squared_hinge", "modified_huber"]


@pytest.fixture(params=["gram", "columns", "products"])
def route(request, monkeypatch):
    """Whatever it costs. Without kinks in the penalty, the last two are the same."""
    monkeypatch.setattr(steps, "SURE_PRODUCTS", np.inf if request.param == "gram" else -np.inf)
    monkeypatch.setattr(Columns, "bytes_for", lambda *_: 0 if request.param == "columns" else np.inf)
    with dask.config.set({"talweg.client-memory": 1 if request.param == "products" else "1 GB"}):
        yield


def both(X, y, loss="squared", weights=None, offset=None, **options):
    vectors = [None if vector is None else in_blocks(vector, (0.3, 0.8)) for vector in (y, weights, offset)]
    return estimator(loss, **options).fit(in_blocks(X), *vectors), estimator(loss, **options).fit(X, y, weights, offset)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("loss", SMOOTH)
def test_every_smooth_loss_with_weights_and_offsets(loss, l1_ratio, route):
    X, y = make(loss, density=0.5 if l1_ratio == 1 else 1)
    rng = np.random.default_rng(1)
    assert_same(*both(X, y, loss, rng.integers(0, 4, len(y)), rng.normal(1, 0.3, len(y)), l1_ratio=l1_ratio))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_the_gap_is_numpys(loss, l1_ratio, fit_intercept, route):
    X, y = make(loss, n=1500, p=400, density=0.05)
    for tol in (1e-2, 1e-7):
        model = estimator(loss, l1_ratio=l1_ratio, fit_intercept=fit_intercept, tol=tol).fit(in_blocks(X), y)
        objective = Objective.of(model, X, y)
        gap = objective.gap(*parameters(model))
        assert gap - 1e-11 <= model.gap_ <= min(1.001 * gap + 1e-11, tol)


@pytest.mark.parametrize("loss", ["huber", "squared_hinge", "poisson"])
def test_a_loose_gap_covers_the_distance_to_the_optimum(loss, route):
    X, y = make(loss, n=2000, p=15)
    target, compiled = (2.0 * (y == "b") - 1 if loss == "squared_hinge" else 1.0 * y), losses.resolve(loss)._compile()

    def objective(model):
        coef, intercept = parameters(model)
        penalty = model.alpha_ * (abs(coef).sum() / 2 + coef @ coef / 4)
        return compiled.total(target, X @ coef + intercept, np.full(len(y), 1 / len(y))) + penalty

    least = objective(estimator(loss, l1_ratio=0.5, tol=1e-12).fit(X, y))
    for tol in (0.3, 1e-2, 1e-4):
        model = estimator(loss, l1_ratio=0.5, tol=tol).fit(in_blocks(X), y)
        assert 1 - least / objective(model) - 1e-12 <= model.gap_ <= tol


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0}, {"l1_ratio": 0.5, "fit_intercept": False}, {"alpha": 0}])
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
def test_many_classes(loss, options, route):
    X, y = make(loss, p=6, classes=3, density=0.7 if options else 1)
    order = y.argsort()  # so that a block holds one class
    offset = np.random.default_rng(0).normal(0, 0.2, (len(y), 3))
    model, expected = both(X[order], y[order], loss, offset=offset, class_weight="balanced", **options)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert_same(model, expected)


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0},
        {"alpha": 1e3},
        {"standardize": True},
        {"standardize": True, "l1_ratio": 0, "fit_intercept": False},
        {"lower": 0},
        {"lower": 0.05, "upper": 0.3, "l1_ratio": 0},
        {"penalty_factor": np.arange(12) % 3},
        {"penalty_factor": np.arange(12) % 3, "l1_ratio": 0},
        {"penalty": penalties.L1(2, weights=np.arange(12) % 4)},
        {"penalty": penalties.ElasticNet(2, 0.3)},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_options(loss, options, route):
    X, y = make(loss)
    assert_same(*both(X * np.arange(1, 13), y, loss, **options))


class LogCosh(losses.Loss):
    def value(self, y, z):
        return np.logaddexp(z - y, y - z) - np.log(2)

    def derivative(self, y, z):
        return np.tanh(z - y)


def test_a_loss_of_the_users(route):
    assert_same(*both(*make(), LogCosh(), alpha=0.02))


@pytest.mark.parametrize("density", [1, 0.5])
@pytest.mark.parametrize("options", [{"alpha": 0.01}, {"l1_ratio": 0}, {"alpha": 0}, {"standardize": True}], ids=str)
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
def test_timestamps_rescaled_constant_and_empty_columns(loss, options, density, route):
    X, y = make(loss, p=6, density=density)
    X = sparse.csr_array(X).toarray() * [1, 1e7, 3000, 1e-5, 1, 1]
    X = np.column_stack([X, 1.7e9 + np.random.default_rng(2).normal(0, 100, len(y)), 0 * X[:, :2] + [0, 0.1]])
    X = X if density == 1 else sparse.csr_array(X)
    model, expected = both(X, y, loss, **options)
    assert model.gap_ <= 1e-6
    assert_allclose(model._scores(X, None), expected._scores(X, None), atol=2e-5)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units(unit, route):
    X, y = make()
    expected = estimator(alpha=0.05).fit(X, y).coef_
    assert_allclose(estimator(alpha=0.05 * unit).fit(in_blocks(X * unit), y).coef_ * unit, expected, atol=1e-7)
    assert_allclose(estimator(alpha=0.05 * unit).fit(in_blocks(X), y * unit).coef_ / unit, expected, atol=1e-7)


def test_float32_with_large_means():
    X, y = make(n=20_000, p=2)
    X = (X + 1000).astype(np.float32)
    model = estimator(alpha=0).fit(in_blocks(X), y)
    assert_allclose(model.coef_, np.linalg.lstsq(X - X.mean(axis=0, dtype=float), y, rcond=None)[0], rtol=1e-7)


@pytest.mark.parametrize("density", [1, 0.5])
@pytest.mark.parametrize(("loss", "l1_ratio"), [("squared", 1), ("poisson", 0), ("logistic", 0.5)])
def test_weights_are_repeated_or_dropped_rows(loss, l1_ratio, density, route):
    X, y = make(loss, density=density)
    weights = np.random.default_rng(3).choice([0, 1, 20], len(y), p=[0.2, 0.75, 0.05])
    weights[:30] = 0  # a whole block
    rows = np.arange(len(y)).repeat(weights)
    expected = estimator(loss, l1_ratio=l1_ratio, standardize=True).fit(X[rows], y[rows])
    X = sparse.diags_array(np.where(weights, 1, 1e300)) @ X
    y = np.where(weights, y, "z" if loss == "logistic" else -1e300)
    for target in (y, in_blocks(y)):
        model = estimator(loss, l1_ratio=l1_ratio, standardize=True).fit(in_blocks(X), target, weights)
        assert_same(model, expected)


def test_separable_classes_have_no_optimum(route):
    X, y = make("logistic")
    rare = (y == "a") & (np.arange(len(y)) < 40)
    for data, options in [
        ((X, X[:, 0] > 0), {"alpha": 0}),
        ((np.column_stack([X, rare]), y), {"alpha": 0}),
        ((np.column_stack([X, rare]), y), {"alpha": 0.01, "penalty_factor": [1] * 12 + [0]}),
    ]:
        with pytest.warns(ConvergenceWarning, match="No finite optimum"):
            estimator("logistic", **options).fit(in_blocks(data[0]), data[1])


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0}, {"alpha": 0}], ids=str)
def test_degenerate_problems(options, route):
    X, y = make(n=20, p=50)
    for rows, target in [(X[:1], y[:1]), (X, 0 * y + 5), (0 * X, y), (np.hstack([X[:, :3]] * 2), y), (X, y)]:
        model, expected = both(rows, target, **options)
        assert_allclose(model.predict(rows), expected.predict(rows), atol=1e-5)


def test_stopping_short_warns_with_a_true_gap():
    X, y = make("logistic", n=3000)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = estimator("logistic", max_iter=1).fit(in_blocks(X), y)
    assert 1e-6 < Objective.of(model, X, y).gap(*parameters(model)) <= model.gap_


def test_warm_start(route):
    X, y = make("logistic", n=3000)
    X[:, 0] += 1e6
    model = estimator("logistic", alpha=0.01, warm_start=True).fit(in_blocks(X), y)
    coef, passes = model.coef_, model.n_passes_
    assert_allclose(model.fit(in_blocks(X), y).coef_, coef, atol=1e-9)
    assert model.n_passes_ < passes


def test_a_working_set_larger_than_the_client(rounds):
    X, y = make(n=4000, p=60, density=0.3)
    with dask.config.set({"talweg.client-memory": "12 kB"}):
        model = estimator().fit(in_blocks(X), y)
    assert np.count_nonzero(model.coef_) > 30
    assert max(received for _, _, received in rounds()) < 12_000
    assert {"gram", "multiply_hessian"} <= {name for name, _, _ in rounds()}
    assert_certified(model, X, y)


@pytest.mark.parametrize(("shape", "task"), [((20_000, 50), "gram"), ((200, 5000), "take_columns")])
def test_the_smaller_form_travels_and_never_x(shape, task, rounds):
    X, y = make("squared", *shape)
    model = estimator(alpha=0.2).fit(in_blocks(X), in_blocks(y))
    assert_certified(model, X, y)
    assert task in [name for name, _, _ in rounds()]
    assert len(rounds()) <= 15
    assert sum(received for name, _, received in rounds() if name in ("gram", "take_columns")) < X.nbytes / 8


@pytest.mark.parametrize(("loss", "l1_ratio", "classes"), [("squared", 1, 2), ("poisson", 0, 2), ("logistic", 0.5, 3)])
def test_path(loss, l1_ratio, classes, route):
    X, y = make(loss, p=8, density=0.6, classes=classes)
    options = {"loss": loss, "l1_ratio": l1_ratio, "alphas": 6, "sample_weight": np.arange(len(y)) % 3}
    path, expected = talweg.fit_path(in_blocks(X), in_blocks(y), **options), talweg.fit_path(X, y, **options)
    assert_allclose(path.alphas, expected.alphas, rtol=1e-9)
    assert_allclose(path.coefs.toarray(), expected.coefs.toarray(), atol=1e-5)
    assert_allclose(path.intercepts, expected.intercepts, atol=1e-5)
    assert path.gaps.max() <= 1e-6
    assert l1_ratio == 0 or path.coefs[[0]].nnz == 0


@pytest.mark.parametrize(
    ("loss", "classes", "options"),
    [
        ("squared", 2, {"standardize": True, "l1_ratio": [1, 0]}),
        ("poisson", 2, {"scoring": "d2_absolute_error_score"}),
        ("logistic", 2, {"scoring": "roc_auc"}),
        ("logistic", 3, {"cv": [(np.arange(300)[::-2], np.arange(300)[-2::-2])]}),
    ],
)
def test_cross_validation(loss, classes, options):
    X, y = make(loss, p=6, density=0.7, classes=classes)
    weights, offset = np.arange(300) % 5, np.random.default_rng(0).normal(0, 0.1, (300, 3) if classes > 2 else 300)
    kind = talweg.LinearClassifierCV if loss == "logistic" else talweg.LinearRegressorCV
    options = {"alphas": 4, "cv": 3, **options}
    model = kind(loss, **options).fit(*(in_blocks(array, is_known=False) for array in (X, y, weights, offset)))
    expected = kind(loss, **options).fit(X, y, weights, offset)
    assert_allclose(model.scores_, expected.scores_, atol=1e-5)
    assert_same(model, expected)
