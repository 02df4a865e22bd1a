"""Targets, weights and settings: what they mean, and the errors that name their faults."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from problems import assert_same_model, dense, estimator, losses, penalties, sizes, storages, uneven_weights
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from talweg import LinearClassifier, LinearRegressor, fit_path
from talweg.losses import Logistic, Squared


@losses
@penalties
@storages
@sizes
@pytest.mark.parametrize("is_heavy", [False, True])
def test_weights_are_repeats(loss, l1_ratio, store, shape, is_heavy):
    X, y = dense(loss, shape)
    weights = np.where(np.arange(len(y)) < 5, 200, 1) if is_heavy else uneven_weights(len(y))
    weighted = estimator(loss, l1_ratio=l1_ratio, tol=1e-12).fit(store(X), y, weights)
    repeated = estimator(loss, l1_ratio=l1_ratio, tol=1e-12).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert weighted.alpha_ == pytest.approx(repeated.alpha_)
    assert_same_model(weighted, repeated, 1e-5)


@losses
@penalties
@storages
@pytest.mark.parametrize("wild", [1e6, 1e200])
def test_rows_without_weight_are_dropped_however_wild(loss, l1_ratio, store, wild):
    X, y = dense(loss)
    weights = np.arange(len(y)) >= 5
    X[:5] *= wild
    if loss == "squared":
        y[:5] *= wild
    weighted = estimator(loss, l1_ratio=l1_ratio).fit(store(X), y, weights)
    assert_same_model(weighted, estimator(loss, l1_ratio=l1_ratio).fit(X[5:], y[5:]))


@losses
@pytest.mark.parametrize("unit", [1e-300, 1e307])
def test_weights_have_no_unit(loss, unit):
    X, y = dense(loss)
    weights = uneven_weights(len(y))
    assert_same_model(estimator(loss).fit(X, y, unit * weights), estimator(loss).fit(X, y, weights))


@pytest.mark.parametrize("labels", [[0, 1], [-1, 1], [3.0, 7.0], ["no", "yes"], np.array(["a", "b"], object)])
def test_any_two_labels(labels):
    X, y = dense("logistic")
    labels, plain = np.asarray(labels), LinearClassifier().fit(X, y)
    model = LinearClassifier().fit(X, labels[y.astype(int)])
    assert_array_equal(model.classes_, labels)
    assert_array_equal(model.predict(X), labels[plain.predict(X).astype(int)])


@losses
def test_column_of_targets_is_accepted_with_a_warning(loss):
    X, y = dense(loss)
    with pytest.warns(DataConversionWarning):
        assert_same_model(estimator(loss).fit(X, y[:, None]), estimator(loss).fit(X, y))


def test_losses_as_objects():
    X, y = dense("logistic")
    assert_same_model(LinearRegressor(Squared()).fit(X, y), LinearRegressor("squared").fit(X, y))
    assert_same_model(LinearClassifier(Logistic()).fit(X, y), LinearClassifier("logistic").fit(X, y))


def assert_refused(message, loss, y, sample_weight=None, **settings):
    X = dense()[0]
    with pytest.raises(ValueError, match=message):
        estimator(loss, **settings).fit(X, y, sample_weight)
    with pytest.raises(ValueError, match=message):
        fit_path(X, y, loss=loss, sample_weight=sample_weight, **settings)


def ending_in(value):
    return np.append(np.arange(59) % 2, value)


@losses
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (ending_in(np.nan), "y contains NaN"),
        (ending_in(np.nan).astype(object), "y contains NaN"),
        (ending_in(np.inf), "y contains infinity"),
        (ending_in(1j), "Complex"),
        (ending_in([]), "60 rows, but y has 59"),
        ([], "60 rows, but y has 0"),
        (np.eye(60, 2), "1d"),
        (sparse.csr_array(np.eye(60, 1)), "dense"),
        (None, "y is None"),
    ],
)
def test_bad_target(loss, y, message):
    assert_refused(message, loss, y)


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (np.ones(60), None, "only one class"),
        (ending_in(1), ending_in(1), "only one class among the rows with non-zero weight"),
        (np.linspace(0, 1, 60), None, "continuous"),
        (ending_in(None), None, "missing labels"),
    ],
)
def test_bad_classes(y, weights, message):
    assert_refused(message, "logistic", y, weights)


@losses
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (ending_in(-1e-9), "sample_weight must not be negative"),
        (ending_in(np.nan), "sample_weight contains NaN"),
        (ending_in(np.inf), "sample_weight contains infinity"),
        (np.zeros(60), "sample_weight is zero"),
        (np.ones(61), "sample_weight has 61"),
        (np.ones((60, 2)), "sample_weight should be a 1d"),
    ],
)
def test_bad_weights(loss, weights, message):
    assert_refused(message, loss, ending_in(1), weights)


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "l1_ratio": [-0.1, 1.1, np.nan, "1", None],
        "tol": [-1e-9, np.nan, np.inf, None],
        "max_iter": [0, -1, 2.5, True],
        "n_threads": [0, -1, 1.5, "all"],
        "fit_intercept": ["no", None],
    }.items(),
)
def test_bad_settings(name, values):
    for value in values:
        assert_refused(name, "squared", ending_in(1), **{name: value})


@pytest.mark.parametrize(
    ("model", "message"),
    [
        *((LinearRegressor(alpha=alpha), "alpha") for alpha in (-1e-9, np.nan, np.inf, "1", [1])),
        (LinearRegressor(warm_start="yes"), "warm_start"),
        (LinearRegressor("cubed"), "loss must be one of"),
        (LinearRegressor("logistic"), "belongs to LinearClassifier"),
        (LinearClassifier("squared"), "belongs to LinearRegressor"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*dense("logistic"))


def test_a_missing_value_of_pandas_is_named():
    with pytest.raises(ValueError, match=r"y has a missing value \(NA\)"):
        LinearRegressor().fit(np.eye(3), pd.Series([1, pd.NA, 2], dtype=object))
