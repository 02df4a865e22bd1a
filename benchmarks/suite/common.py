"""The generated data sets, and the models fitted to them."""

import pickle
from pathlib import Path

import numpy as np

from talweg import LinearClassifier, LinearRegressor
from talweg.datasets import make_one_hot_regression, make_sparse_regression

ESTIMATORS = {"squared": LinearRegressor, "logistic": LinearClassifier}
L1_RATIOS = {"lasso": 1.0, "enet": 0.5, "ridge": 0.0}
DATA_SETS = ["text-csr", "text-csc", "one-hot", "dense"]


def make_dense(n_samples, n_features):
    """Each column is correlated with its neighbour, and one in ten matters."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_samples, n_features))
    X += np.roll(X, 1, axis=1)
    signal = X[:, ::10] @ rng.normal(size=X[:, ::10].shape[1])
    return X, signal + rng.normal(scale=signal.std() / 2, size=n_samples)


def target(y, loss):
    return y > np.median(y) if loss == "logistic" else y


def load(name, loss="squared"):
    with open(f"{name}.pickle", "rb") as file:  # streamed, so that X is never in memory twice
        X, y = pickle.load(file)
    return X, target(y, loss)


class OnDataSets:
    """A base for benchmarks that call `load`."""

    def setup_cache(self):
        """Runs once, in a process of its own, so that generating the data adds nothing to a peak of memory."""
        X, y, _ = make_sparse_regression(20_000, 200_000)
        problems = [(X, y), (X.tocsc(), y), make_one_hot_regression(100_000)[:2], make_dense(10_000, 500)]
        for name, problem in zip(DATA_SETS, problems, strict=True):
            Path(f"{name}.pickle").write_bytes(pickle.dumps(problem, protocol=5))
