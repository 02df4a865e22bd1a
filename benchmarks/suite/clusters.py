"""Fits on Dask arrays. They use the local scheduler, so the rounds are counted beside the time."""

import logging

from talweg.datasets import make_sparse_regression

from .common import ESTIMATORS, L1_RATIOS, target


class DaskFit:
    param_names = ("loss", "penalty")
    params = (list(ESTIMATORS), ["lasso", "ridge"])

    def setup(self, loss, penalty):
        try:
            import dask.array as da
        except ImportError:
            raise NotImplementedError from None  # which asv takes as a skip
        X, y, _ = make_sparse_regression(4000, 20_000)
        self.data = da.from_array(X, (1000, -1), asarray=False), da.from_array(target(y, loss), 1000)
        self.model = ESTIMATORS[loss](l1_ratio=L1_RATIOS[penalty])

    def time_fit(self, *_):
        self.model.fit(*self.data)

    def track_rounds(self, *_):
        rounds, logger = [], logging.getLogger("talweg.distributed")
        logger.setLevel(logging.DEBUG)
        logger.addFilter(rounds.append)
        self.model.fit(*self.data)
        logger.removeFilter(rounds.append)
        return len(rounds)

    track_rounds.unit = "rounds"
