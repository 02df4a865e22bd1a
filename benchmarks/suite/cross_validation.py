"""Five folds and the final fit, and what they cost beside one path."""

from timeit import repeat

from talweg import LinearClassifierCV, LinearRegressorCV, fit_path
from talweg.datasets import make_one_hot_regression, make_sparse_regression

from .common import make_dense, target

CASES = {
    "text-auc": (lambda: make_sparse_regression(3_000, 30_000, n_words=60)[:2], "logistic", "roc_auc"),
    "one-hot": (lambda: make_one_hot_regression(20_000, (12, 24, 50))[:2], "squared", None),
    "dense": (lambda: make_dense(2_000, 200), "squared", None),
    "tiny": (lambda: make_dense(100, 10), "squared", None),
}


class CrossValidation:
    param_names = ("case",)
    params = (list(CASES),)

    def setup(self, case):
        make, self.loss, scoring = CASES[case]
        self.X, y = make()
        self.y = target(y, self.loss)
        kind = LinearClassifierCV if self.loss == "logistic" else LinearRegressorCV
        self.model = kind(self.loss, alphas=30, scoring=scoring)

    def time_fit(self, _):
        self.model.fit(self.X, self.y)

    def track_cost(self, _):
        path = min(repeat(lambda: fit_path(self.X, self.y, loss=self.loss, alphas=30), number=1, repeat=3))
        return min(repeat(lambda: self.model.fit(self.X, self.y), number=1, repeat=2)) / path

    track_cost.unit = "paths"
