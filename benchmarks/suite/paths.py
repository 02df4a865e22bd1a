"""Regularisation paths."""

from talweg import fit_path

from .common import ESTIMATORS, L1_RATIOS, OnDataSets, load


class Path(OnDataSets):
    param_names = ("data", "loss", "penalty")
    params = (["text-csr", "one-hot", "dense"], list(ESTIMATORS), ["lasso", "ridge"])

    def setup(self, data, loss, penalty):
        self.X, self.y = load(data, loss)
        self.options = {"loss": loss, "l1_ratio": L1_RATIOS[penalty], "alphas": 50 if penalty == "lasso" else 10}

    def time_path(self, *_):
        fit_path(self.X, self.y, **self.options)

    def peakmem_path(self, *_):
        fit_path(self.X, self.y, **self.options)

    def track_passes(self, *_):
        return fit_path(self.X, self.y, **self.options).n_passes

    track_passes.unit = "passes over X"
