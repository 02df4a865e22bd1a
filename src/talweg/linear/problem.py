"""A linear model's data and settings, checked."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning

from talweg import losses
from talweg._checks import (
    Vector,
    as_array,
    check_count,
    check_flag,
    check_length,
    check_number,
    check_vector,
    check_weights,
    not_finite_error,
)
from talweg._design import Design, check_design
from talweg._threads import count_threads


@dataclass(frozen=True)
class Settings:
    loss: losses.Loss
    l1_ratio: float
    fit_intercept: bool
    tol: float
    max_iter: int
    threads: int


@dataclass(frozen=True)
class Problem:
    design: Design
    y: Vector  # -1 or 1 for classes
    weights: Vector  # they sum to 1
    classes: NDArray[Any] | None
    settings: Settings


def check_settings(loss: Any, l1_ratio: Any, fit_intercept: Any, tol: Any, max_iter: Any, n_threads: Any) -> Settings:
    return Settings(
        losses.resolve(loss),
        check_number(l1_ratio, "l1_ratio", high=1),
        check_flag(fit_intercept, "fit_intercept"),
        check_number(tol, "tol"),
        check_count(max_iter, "max_iter"),
        count_threads(n_threads),
    )


def check_problem(X: Any, y: Any, sample_weight: Any, settings: Settings) -> Problem:
    if y is None:
        raise ValueError("A linear model requires y to be passed, but the target y is None")
    design = check_design(X, settings.threads)
    n_rows = design.matrix.shape[0]
    weights = check_weights(sample_weight, n_rows)
    y = as_array(y, "y")
    if y.shape == (n_rows, 1):
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel() to silence this."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        y = y[:, 0]
    if not settings.loss.classifies:
        return Problem(design, check_vector(y, "y", n_rows), weights, None, settings)
    check_length(y, "y", n_rows)
    classes = _two_classes(y, weights)
    return Problem(design, 2.0 * (y == classes[1]) - 1, weights, classes, settings)


def _two_classes(y: NDArray[Any], weights: Vector) -> NDArray[Any]:
    """Those of the rows that have weight."""
    if y.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: y has dtype {y.dtype}")
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise not_finite_error(y, "y")
    try:
        if y.dtype.kind == "O" and (y != y).any():
            raise ValueError("y contains NaN")
        classes = np.unique(y if weights.all() else y[weights > 0])
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of mixed types: {error}") from error
    if len(classes) == 1:
        among = "" if weights.all() else " among the rows with non-zero sample_weight"
        raise ValueError(f"y has only one class{among}, {classes.tolist()[0]!r}; a classifier needs two")
    if len(classes) > 2:
        if y.dtype.kind == "f" and (classes % 1).any():
            raise ValueError("Unknown label type: y is continuous. A classifier needs classes; try LinearRegressor.")
        raise ValueError(f"Only binary classification is supported. y has {len(classes)} classes.")
    return classes
