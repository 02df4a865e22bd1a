"""The other losses, penalties and settings of the linear models, each on text and on a tiny input."""

import numpy as np

from talweg import LinearClassifier, LinearRegressor, LinearSVC, LogisticRegression, Ridge
from talweg.datasets import make_sparse_regression
from talweg.penalties import GroupLasso, SparseGroupLasso

from .common import make_dense

TARGETS = {
    "real": lambda y: y,
    "positive": lambda y: np.exp(y / 2),
    "counts": lambda y: np.random.default_rng(0).poisson(np.exp(y / 2)),
    "two classes": lambda y: y > 0,
    "four classes": lambda y: np.digitize(y, [-0.7, 0, 0.7]),
}
MODELS = {  # a target, and the model for these groups of features
    "huber": ("real", lambda _: LinearRegressor("huber")),
    "quantile": ("real", lambda _: LinearRegressor("quantile", alpha=1e-3)),
    "poisson": ("counts", lambda _: LinearRegressor("poisson", l1_ratio=0.5)),
    "gamma": ("positive", lambda _: LinearRegressor("gamma", l1_ratio=0)),
    "tweedie": ("counts", lambda _: LinearRegressor("tweedie", l1_ratio=0)),
    "multinomial-l1": ("four classes", lambda _: LinearClassifier(alpha=5e-4)),
    "multinomial-l2": ("four classes", lambda _: LogisticRegression()),
    "svm": ("two classes", lambda _: LinearSVC(loss="hinge")),
    "squared-hinge": ("two classes", lambda _: LinearSVC()),
    "group-lasso": ("real", lambda groups: LinearRegressor(penalty=GroupLasso(groups))),
    "sparse-group-lasso": ("real", lambda groups: LinearRegressor(penalty=SparseGroupLasso(groups))),
    "mcp": ("real", lambda _: LinearRegressor(penalty="mcp", alpha=0.05, standardize=True)),
    "non-negative": ("real", lambda _: LinearRegressor(lower=0)),
    "weights": ("real", lambda _: LinearRegressor()),
    "float32": ("real", lambda _: LinearRegressor()),
    "Ridge": ("real", lambda _: Ridge()),
}


class Models:
    param_names = ("model", "data")
    params = (list(MODELS), ["text", "tiny"])

    def setup(self, model, data):
        X, y = make_dense(100, 10) if data == "tiny" else make_sparse_regression(4000, 4000, n_words=30)[:2]
        target, make = MODELS[model]
        self.X, self.y = (
            X.astype(np.float32 if model == "float32" else float),
            TARGETS[target]((y - y.mean()) / y.std()),
        )
        self.model = make(np.arange(X.shape[1]) // 5)
        self.weights = np.linspace(0.2, 1.8, len(y)) if model == "weights" else None

    def time_fit(self, *_):
        self.model.fit(self.X, self.y, self.weights)
