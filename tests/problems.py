"""Seeded problems, and the parameters that tests cross them with."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import parameters
from scipy import sparse

from talweg import LinearClassifier, LinearRegressor
from talweg.datasets import make_one_hot_regression, make_sparse_regression

SMALL, LARGE = (60, 8), (700, 60)  # either side of 20,000 stored entries, up to which fits ignore a loose tol

losses = pytest.mark.parametrize("loss", ["squared", "logistic"])
penalties = pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0], ids=["lasso", "enet", "ridge"])
sizes = pytest.mark.parametrize("shape", [SMALL, LARGE], ids=["small", "large"])
storages = pytest.mark.parametrize("store", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
layouts = pytest.mark.parametrize(
    "store", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array, sparse.csc_array], ids=["C", "F", "csr", "csc"]
)


def estimator(loss, **settings):
    return (LinearClassifier if loss == "logistic" else LinearRegressor)(loss, **settings)


def target(y, loss):
    return y > np.quantile(y, 0.6) if loss == "logistic" else y


def dense(loss="squared", shape=SMALL, correlation=0.3, zeros=0.3, seed=0):
    """Columns that share a factor and are not centred. A quarter of them matter."""
    rng = np.random.default_rng(seed)
    X = 0.5 + np.sqrt(1 - correlation) * rng.normal(size=shape) + np.sqrt(correlation) * rng.normal(size=(shape[0], 1))
    X *= rng.random(shape) >= zeros
    signal = X[:, ::4] @ rng.normal(size=X[:, ::4].shape[1])
    return X, target(signal + rng.normal(1, 0.7 * signal.std() + 0.1, shape[0]), loss)


def text(loss="squared", shape=(1000, 5000), n_words=40):
    X, y, _ = make_sparse_regression(*shape, n_words=n_words, n_informative=100)
    return X, target(y, loss)


def one_hot(loss="squared", n_samples=8000, levels=(5, 12, 30)):
    X, y, _ = make_one_hot_regression(n_samples, levels)
    return X, target(y, loss)


def uneven_weights(n_samples):
    """Whole numbers, some of them zero."""
    return np.random.default_rng(1).integers(4, size=n_samples)


def assert_same_model(model, other, tolerance=1e-6):
    actual, desired = np.append(*parameters(model)), np.append(*parameters(other))
    assert_allclose(actual, desired, rtol=0, atol=tolerance * abs(desired).max())
