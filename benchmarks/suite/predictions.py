"""Predictions of fitted models, with the checks of X that they include."""

from talweg import LinearRegressor

from .common import DATA_SETS, OnDataSets, load


class Predict(OnDataSets):
    param_names = ("data",)
    params = (DATA_SETS,)

    def setup(self, data):
        self.X, y = load(data)
        self.model = LinearRegressor().fit(self.X, y)

    def time_predict(self, _):
        self.model.predict(self.X)
