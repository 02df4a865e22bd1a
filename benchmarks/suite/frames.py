"""Fits and predictions on data frames, with the encoding that they include."""

from importlib import import_module

import numpy as np

from talweg import LinearRegressor

from .common import make_dense


class Frames:
    param_names = ("library", "frame")
    params = (["pandas", "polars"], ["strings", "tiny"])

    def setup(self, library, frame):
        X, self.y = make_dense(*((100, 10) if frame == "tiny" else (50_000, 4)))
        columns, rng = {f"x{j}": column for j, column in enumerate(X.T)}, np.random.default_rng(0)
        for count in (10, 100, 1000) if frame == "strings" else ():
            codes = rng.integers(count, size=len(X))
            columns[f"of_{count}"] = np.arange(count).astype(str)[codes].tolist()
            self.y += rng.normal(size=count)[codes]
        self.X = import_module(library).DataFrame(columns)  # imported here, so that no other peak of memory holds it
        self.model = LinearRegressor().fit(self.X, self.y)

    def time_fit(self, *_):
        self.model.fit(self.X, self.y)

    def time_predict(self, *_):
        self.model.predict(self.X)
