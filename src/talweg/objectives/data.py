"""What the objectives on data have in common: X, the targets, their weights, a loss and an l2 term."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from talweg import losses
from talweg._checks import Vector, as_array, check_number, check_weights, not_finite_error
from talweg._operands import Operand, finite_copy
from talweg._threads import count_threads, serial_blas
from talweg.objectives.base import Objective, flatten


class ObjectiveOnData(Objective):
    """X is not copied, so it must not change while the objective is in use."""

    def __init__(self, X: Any, y: ArrayLike, loss: Any, alpha: float, sample_weight: ArrayLike | None) -> None:
        self.loss = losses.resolve(loss)
        self.alpha = check_number(alpha, "alpha")
        self._X = Operand(X, "X")
        n_rows = self._X.shape[0]
        given = as_array(y, "y")
        if given.ndim not in (1, 2):
            raise ValueError(f"y should be a 1d or 2d array, but has shape {given.shape}")
        if len(given) != n_rows:
            raise ValueError(f"Inconsistent numbers of samples: X has {n_rows} rows, but y has {len(given)}")
        self.classes: NDArray[Any] | None
        self.classes, self._y = _signs(given) if self.loss.classifies else (None, finite_copy(given, "y"))
        self.loss.check_target(self._y.ravel())
        self._weights = check_weights(sample_weight, n_rows)

    @property
    def is_smooth(self) -> bool:
        return self.loss._compile().is_smooth

    def __repr__(self) -> str:
        rows, columns = self._X.shape
        return f"{type(self).__name__}(<{rows} x {columns}>, loss={self.loss!r}, alpha={self.alpha})"

    def minibatch(self, x: ArrayLike, rows: ArrayLike) -> tuple[float, Vector]:
        """The value and gradient from the rows with these indices. For rows drawn uniformly, both are unbiased."""
        chosen, last = as_array(rows, "rows"), self._X.shape[0] - 1
        is_list = chosen.ndim == 1 and chosen.size > 0 and chosen.dtype.kind in "iu"
        if not (is_list and chosen.min() >= 0 and chosen.max() <= last):
            raise ValueError(f"rows must be a list of one or more integers from 0 to {last}")
        with serial_blas:
            objective = self._compile(count_threads(None))
            value, gradient = objective.batch_at(flatten(x, "x"), chosen.astype(np.int64))
        return value, gradient.reshape(np.shape(x))

    def _features(self, X: Any) -> Operand:
        """Other rows to predict, or by default the objective's own."""
        features = self._X if X is None else Operand(X, "X")
        if features.shape[1] != self._X.shape[1]:
            raise ValueError(f"X has {features.shape[1]} columns, but the objective was built on {self._X.shape[1]}")
        return features


def _signs(labels: NDArray[Any]) -> tuple[NDArray[Any], Vector]:
    """The classes, and −1 for the first and 1 for the second; above two, a column for each class against the rest."""
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise not_finite_error(labels, "y")
    try:
        classes = np.unique(labels)
    except TypeError as error:
        raise ValueError(f"The labels in y cannot be sorted; is one missing? {error}") from error
    if len(classes) == 1 and classes[0] in (-1, 0, 1):
        classes = np.array([-1 if classes[0] else 0, 1])
    if len(classes) < 2:
        raise ValueError(f"y has the one class {classes.tolist()}; give it as -1 or 1")
    if len(classes) == 2:
        return classes, np.where(labels == classes[1], 1.0, -1.0)
    if labels.dtype.kind == "f" and (classes != classes.round()).any():
        raise ValueError("y is continuous, but the loss is one of classes")
    if labels.size != len(labels):
        raise ValueError(f"A y of several columns must hold two labels, not {len(classes)}")
    return classes, np.where(labels.reshape(-1, 1) == classes, 1.0, -1.0)
