"""Stochastic passes, and reading and writing LIBSVM text."""

import io
import warnings

import numpy as np

from talweg import SGDClassifier, minimize, objectives
from talweg.datasets import make_one_hot_regression, make_sparse_regression
from talweg.io import iter_libsvm, read_libsvm, write_libsvm

from .common import make_dense, target

PROBLEMS = {
    "text": lambda: make_sparse_regression(5000, 50_000, n_words=100),
    "one-hot": lambda: make_one_hot_regression(30_000),
    "dense": lambda: make_dense(5000, 100),
    "tiny": lambda: make_dense(50, 5),
}


def make(data):
    X, y = PROBLEMS[data]()[:2]
    return X, target(y, "logistic")


class Estimator:
    param_names = ("data", "penalty")
    params = (list(PROBLEMS), ["l2", "elasticnet"])

    def setup(self, data, penalty):
        self.X, self.y = make(data)
        self.model = SGDClassifier("log_loss", penalty=penalty, max_iter=10, tol=None, random_state=0)

    def time_ten_passes(self, *_):
        self.model.fit(self.X, self.y)

    def time_partial_fit(self, *_):
        self.model.partial_fit(self.X, self.y, classes=[False, True])


class Solvers:
    param_names = ("method",)
    params = (["sgd", "adagrad", "adam", "saga"],)

    def setup(self, method):
        self.objective = objectives.Logistic(*make("text"), 1e-4, fit_intercept=True)

    def time_five_passes(self, method):
        with warnings.catch_warnings(action="ignore"):
            return minimize(self.objective, np.zeros(self.objective.size), method=method, max_iter=5)

    def track_objective(self, method):
        return self.time_five_passes(method).fun

    track_objective.unit = "objective"


class Libsvm:
    def setup(self):
        self.X, self.y = make("text")
        self.text = self.time_write().getvalue()

    def time_write(self):
        write_libsvm(file := io.BytesIO(), self.X, self.y)
        return file

    def time_read(self):
        read_libsvm(io.BytesIO(self.text))

    def time_batches(self):
        for _ in iter_libsvm(io.BytesIO(self.text), 500, n_features=self.X.shape[1], zero_based=False):
            pass
