"""What a fit produces."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg._checks import Vector


class Model(NamedTuple):
    """Sparse coefficients. That of feature j for class k has the number j × width + k."""

    columns: NDArray[np.int32]  # the numbers of those that are not zero, in order
    coef: Vector
    intercept: Vector  # one for each score

    @property
    def width(self) -> int:
        return len(self.intercept)

    @classmethod
    def from_dense(cls, coef: Any, intercept: Any) -> "Model":
        """From coefficients of shape (features,) or (width, features)."""
        flat = np.asarray(coef, dtype=np.float64).T.ravel()
        if flat.all():
            return cls(np.arange(len(flat), dtype=np.int32), flat.copy(), np.array(intercept, float, ndmin=1))
        columns = np.flatnonzero(flat != 0).astype(np.int32)
        return cls(columns, flat[columns], np.array(intercept, dtype=np.float64, ndmin=1))

    def to_dense(self, n_features: int) -> Vector:
        """The coefficients, of shape (width, features), in Fortran order. A view, if none is zero."""
        flat = self.coef
        if len(flat) < n_features * self.width:
            flat = np.zeros(n_features * self.width)
            flat[self.columns] = self.coef
        return flat.reshape(n_features, self.width).T

    def to_whole(self, kept: NDArray[np.int32] | None) -> "Model":
        """From a model of only the kept features, which are in order. None stands for all."""
        if kept is None:
            return self
        features, classes = np.divmod(self.columns, self.width)
        return self._replace(columns=kept[features] * self.width + classes)

    def to_part(self, kept: NDArray[np.int32] | None) -> "Model":
        if kept is None:
            return self
        features, classes = np.divmod(self.columns, self.width)
        stays = np.isin(features, kept)
        columns = kept.searchsorted(features[stays]) * self.width + classes[stays]
        return Model(columns.astype(np.int32), self.coef[stays], self.intercept)

    def of_class(self, k: int) -> "Model":
        own = self.columns % self.width == k
        return Model(self.columns[own] // self.width, self.coef[own], self.intercept[k : k + 1])

    @classmethod
    def from_classes(cls, models: Sequence["Model"]) -> "Model":
        columns = np.concatenate([model.columns * len(models) + k for k, model in enumerate(models)])
        order = columns.argsort()
        coef = np.concatenate([model.coef for model in models])
        return cls(columns[order], coef[order], np.concatenate([model.intercept for model in models]))


class Outcome(NamedTuple):
    gap: float
    gap_kind: str  # "duality gap" or "Newton decrement"
    steps: int
    trouble: str | None  # "out of steps", "stalled", "near twins" or "no minimum"


class Fit(NamedTuple):
    alpha: float
    model: Model
    outcome: Outcome
