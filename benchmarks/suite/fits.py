"""Single fits at the default alpha."""

from .common import DATA_SETS, ESTIMATORS, L1_RATIOS, OnDataSets, load, make_dense, target


class Fit(OnDataSets):
    param_names = ("data", "loss", "penalty")
    params = (DATA_SETS, list(ESTIMATORS), list(L1_RATIOS))

    def setup(self, data, loss, penalty):
        self.X, self.y = load(data, loss)
        self.model = ESTIMATORS[loss](l1_ratio=L1_RATIOS[penalty])

    def time_fit(self, *_):
        self.model.fit(self.X, self.y)

    def peakmem_fit(self, *_):
        self.model.fit(self.X, self.y)

    def track_passes(self, *_):
        return self.model.fit(self.X, self.y).n_passes_

    track_passes.unit = "passes over X"


class Tiny:
    """The fixed cost of a call, which is all that a loop over many small problems pays."""

    param_names = ("loss", "penalty")
    params = (list(ESTIMATORS), list(L1_RATIOS))

    def setup(self, loss, penalty):
        self.X, y = make_dense(50, 5)
        self.y = target(y, loss)
        self.model = ESTIMATORS[loss](l1_ratio=L1_RATIOS[penalty]).fit(self.X, self.y)

    def time_fit(self, *_):
        self.model.fit(self.X, self.y)

    def time_predict(self, *_):
        self.model.predict(self.X)
