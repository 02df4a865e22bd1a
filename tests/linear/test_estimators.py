"""The estimators, against scikit-learn's models and conventions, and NIST's certified values."""

import os
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import LARGE, assert_same_model, dense, estimator, losses, penalties, storages, text, uneven_weights
from reference import assert_certified, parameters
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge

from talweg import LinearClassifier, LinearRegressor

intercepts = pytest.mark.parametrize("fit_intercept", [True, False])


@storages
@intercepts
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0.05, 1), (0.05, 0.5), (0.05, 0), (0, 1)])
def test_regressor_agrees_with_scikit_learn(store, fit_intercept, alpha, l1_ratio):
    X, y = dense(shape=LARGE)
    weights = uneven_weights(len(y))
    if alpha == 0:
        peer = LinearRegression()
    elif l1_ratio == 0:
        peer = Ridge(alpha * weights.sum())
    else:
        peer = ElasticNet(alpha, l1_ratio=l1_ratio, tol=1e-13)
    peer.set_params(fit_intercept=fit_intercept).fit(X, y, weights)
    model = LinearRegressor(alpha=alpha, l1_ratio=l1_ratio, fit_intercept=fit_intercept, tol=1e-12)
    assert_same_model(model.fit(store(X), y, weights), peer)
    assert_allclose(model.predict(store(X)), peer.predict(X), atol=1e-5)


@storages
@intercepts
@penalties
@pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")  # in the peer, from scikit-learn 1.10
def test_classifier_agrees_with_scikit_learn(store, fit_intercept, l1_ratio):
    X, y = dense("logistic", (200, 10))
    peer = LogisticRegression(C=1 / (0.02 * len(y)), l1_ratio=l1_ratio, solver="saga", tol=1e-10, max_iter=10_000)
    if peer.get_params().get("penalty") == "l2":  # before scikit-learn 1.8, l1_ratio needs this
        peer.set_params(penalty="elasticnet")
    peer.set_params(fit_intercept=fit_intercept, random_state=0).fit(X, y)
    model = LinearClassifier(alpha=0.02, l1_ratio=l1_ratio, fit_intercept=fit_intercept).fit(store(X), y)
    assert (model.coef_.shape, model.intercept_.shape) == (peer.coef_.shape, peer.intercept_.shape)
    assert_same_model(model, peer)
    for method in ("predict", "decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(model, method)(store(X)), getattr(peer, method)(X), atol=1e-6)


def test_extreme_scores_keep_their_probabilities():
    X, y = dense("logistic")
    model = LinearClassifier().fit(X, y)
    assert_allclose(model.predict_proba(1e6 * X).sum(axis=1), 1)
    assert_allclose(model.predict_log_proba(1e6 * X).min(axis=1), -abs(model.decision_function(1e6 * X)))


@losses
@penalties
def test_default_alpha(loss, l1_ratio):
    X, y = dense(loss)
    expected = abs(X.T @ (y - y.mean())).max() / l1_ratio / 100 if l1_ratio else 1
    assert estimator(loss, l1_ratio=l1_ratio).fit(X, y).alpha_ == pytest.approx(expected / len(y))


@losses
@penalties
def test_warm_start_from_the_answer_has_little_to_do(loss, l1_ratio):
    X, y = text(loss)
    model = estimator(loss, l1_ratio=l1_ratio, warm_start=True).fit(X, y)
    cold_passes = model.n_passes_
    assert_certified(model.fit(X, y), X, y)
    assert model.n_iter_ == 1
    assert model.n_passes_ < cold_passes


@losses
@storages
def test_warm_start_follows_changes_of_penalty_and_data(loss, store):
    X, y = dense(loss, LARGE)
    model = estimator(loss, warm_start=True)
    for change in [{"alpha": 0.01}, {"alpha": 10}, {"l1_ratio": 0}, {"alpha": 1e-3}, {"l1_ratio": 0.5}]:
        assert_certified(model.set_params(**change).fit(store(X), y), X, y)
    assert_certified(model.set_params(fit_intercept=False).fit(store(X), y), X, y)
    assert model.intercept_ == 0
    X, y = dense(loss, (300, LARGE[1]), seed=1)
    assert_certified(model.fit(store(X), y), X, y)


@losses
@penalties
@pytest.mark.parametrize("wild", [1e3, 1e300, np.nan])
def test_wild_warm_start_does_no_harm(loss, l1_ratio, wild):
    X, y = text(loss)
    model = estimator(loss, l1_ratio=l1_ratio, warm_start=True).fit(X, y)
    model.coef_[:] = wild
    assert_certified(model.fit(X, y), X, y)


def test_refit_without_warm_start_forgets_the_last():
    X, y = text()
    assert_array_equal(LinearRegressor().fit(X, -y).fit(X, y).coef_, LinearRegressor().fit(X, y).coef_)


@losses
def test_other_widths_are_refused_and_the_last_fit_stands(loss):
    X, y = dense(loss)
    with pytest.raises(NotFittedError):
        estimator(loss).predict(X)
    model = estimator(loss, warm_start=True).fit(X, y)
    before = pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match="X has 7 features"):
        model.predict(X[:, 1:])
    with pytest.raises(ValueError, match="warm_start needs the 8 features"):
        model.fit(X[:, 1:], y)
    assert_array_equal(model.predict(X), before.predict(X))


def test_predictions_use_the_fitted_loss():
    X, y = dense("logistic")
    counts = LinearRegressor("poisson").fit(X, y).set_params(loss="squared")
    assert_allclose(counts.predict(X), np.exp(X @ counts.coef_ + counts.intercept_))
    assert hasattr(LinearClassifier().fit(X, y).set_params(loss="hinge"), "predict_proba")
    assert not hasattr(LinearClassifier("squared_hinge").fit(X, y).set_params(loss="logistic"), "predict_proba")
    assert not hasattr(LinearClassifier("hinge"), "predict_proba")


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_model_with_an_offset_needs_one_to_predict(loss):
    X, y = dense(loss)
    offset = np.linspace(-1, 1, len(y))
    model = estimator(loss).fit(X, y, offset=offset)
    methods = ["predict"] if loss == "squared" else ["decision_function", "predict", "predict_proba"]
    assert_allclose(getattr(model, methods[0])(X, offset), X @ model.coef_.ravel() + model.intercept_ + offset)
    for call in (*(getattr(model, method) for method in methods), lambda X: model.score(X, y)):
        with pytest.raises(ValueError, match="fitted with an offset"):
            call(X)
    assert model.fit(X, y).predict(X).shape == y.shape


@storages
@losses
def test_heavy_weights_are_repeats(store, loss):
    X, y = dense(loss, (100, 8))
    weights = np.where(np.arange(100) < 5, 200, 1)
    repeated = estimator(loss).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_same_model(estimator(loss).fit(store(X), y, weights), repeated)


@storages
def test_a_penalty_factor_of_zero_frees_the_column(store):
    X, y = dense()
    model = LinearRegressor(alpha=100, penalty_factor=[0, 0, 1, 1, 1, 1, 1, 1]).fit(store(X), y)
    assert_allclose(model.coef_, [*LinearRegression().fit(X[:, :2], y).coef_, *[0] * 6])
    assert (model.gap_kind_, model.gap_ <= 1e-6) == ("duality gap", True)


@pytest.mark.parametrize(("loss", "value"), [("poisson", -1.0), ("gamma", 0.0), ("tweedie", -2.5)])
def test_a_target_outside_the_domain_is_named(loss, value):
    X, y = dense()[0], np.where(np.arange(60) == 7, value, 1)
    with pytest.raises(ValueError, match=rf"{loss.title()} loss needs.*y\[7\] is {value}"):
        LinearRegressor(loss).fit(X, y)


def test_coef_table():
    model = LinearRegressor().fit(*dense(shape=(60, 4)))
    model.coef_ = np.array([0.5, 0, -12.25, 1])
    assert repr(model.coef_table()) == "feature    coef\nx2       -12.25\nx3            1\nx0          0.5"
    table = model.coef_table(["a", "b", "c", "d"], top=2)
    assert pd.DataFrame(table).to_dict("list") == {"feature": ["c", "d"], "coef": [-12.25, 1]}
    assert pl.DataFrame(table).rows() == [("c", -12.25), ("d", 1)]
    with pytest.raises(ValueError, match="names has 1 entries"):
        model.coef_table(["a"])
    model.coef_ = np.zeros(4)
    assert repr(model.coef_table()) == "feature  coef"


def test_coef_table_of_several_classes():
    X, _ = dense(shape=(60, 30))
    model = LinearClassifier(l1_ratio=0).fit(X, np.resize([*"abc"], 60))
    table = model.coef_table(np.arange(30))
    assert_array_equal(
        model.coef_[model.classes_.searchsorted(table["class"]), table["feature"].astype(int)], table["coef"]
    )
    assert repr(table).endswith("and 30 more")


def read_nist(name):
    lines = (Path(os.environ["TALWEG_DATA"]) / "reference" / "nist" / f"{name}.dat").read_text().splitlines()
    certified = [float(line.split()[1]) for line in lines[:60] if re.match(r"\s*B\d+\s", line)]
    y, X = np.hsplit(np.loadtxt(lines[60:]), [1])
    return X if X.shape[1] > 1 else X ** np.arange(1, len(certified)), y.ravel(), certified


@pytest.mark.skipif("TALWEG_DATA" not in os.environ, reason="needs the data folder TALWEG_DATA")
@storages
@pytest.mark.parametrize(
    ("name", "digits"), {"Longley": 10, "Norris": 10, "Pontius": 10, "Wampler1": 8, "Filip": 6, "Wampler4": 6}.items()
)
def test_nist_certified_values(store, name, digits):
    X, y, certified = read_nist(name)
    coef, intercept = parameters(LinearRegressor(alpha=0).fit(store(X), y))
    assert_allclose([intercept, *coef], certified, rtol=10.0**-digits)
