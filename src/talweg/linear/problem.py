"""A linear model's data, checked."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning

from talweg._checks import (
    Vector,
    as_array,
    as_floats,
    check_length,
    check_number,
    check_vector,
    check_weights,
    normalized,
    not_finite_error,
)
from talweg._core.losses.loss import Loss
from talweg._core.objectives.multinomial import MultinomialRisk
from talweg._core.objectives.risk import Risk
from talweg._design import MAX_SIDE, Design, check_design
from talweg.linear.settings import Settings
from talweg.losses import Tweedie


@dataclass(frozen=True)
class Problem:
    design: Design
    y: Vector  # for two classes -1 or 1; for more, the number of the class
    weights: Vector  # they sum to 1
    row_weight: float  # that of a row whose weight was given as 1
    offset: Vector | None  # of shape (width, rows)
    classes: NDArray[Any] | None
    settings: Settings  # with an entry for each feature in each of its arrays

    @property
    def n_features(self) -> int:
        return self.design.matrix.shape[1]

    @property
    def width(self) -> int:
        """The number of scores for each row."""
        return 1 if self.classes is None or len(self.classes) == 2 else len(self.classes)

    def of_rows(self, rows: NDArray[np.intp], design: Design) -> "Problem":
        """Without some rows that have no weight."""
        offset = None if self.offset is None else np.ascontiguousarray(self.offset[:, rows])
        return replace(self, design=design, y=self.y[rows], weights=self.weights[rows], offset=offset)

    def risk(self, loss: Loss) -> Risk:
        offset = None if self.offset is None else self.offset.ravel()
        data = self.y, self.weights, offset, self.settings.fit_intercept, self.settings.threads
        return MultinomialRisk(self.width, *data) if self.width > 1 else Risk(loss, *data)

    def one_against_the_rest(self, k: int) -> "Problem":
        offset = None if self.offset is None else self.offset[k : k + 1]
        return replace(self, y=2.0 * (self.y == k) - 1, offset=offset, classes=np.array([False, True]))


def check_problem(
    X: Any, y: Any, settings: Settings, sample_weight: Any = None, offset: Any = None, class_weight: Any = None
) -> Problem:
    if y is None:
        raise ValueError("A linear model requires y to be passed, but the target y is None")
    design = check_design(X, settings.threads)
    n_rows, n_features = design.matrix.shape
    weights = check_weights(sample_weight, n_rows)
    # One over the sum of the given weights, which could itself overflow.
    row_weight = float(weights.max() / (1 if sample_weight is None else np.asarray(sample_weight, float).max()))
    y, classes = as_array(y, "y"), None
    if y.shape == (n_rows, 1):
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel() to silence this."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        y = y[:, 0]
    if settings.loss.classifies:
        check_length(y, "y", n_rows)
        classes, y = number_classes(y, weights)
        if class_weight is not None:
            weights = weights * class_weights(class_weight, classes, np.bincount(y, weights))[y]
            if not weights.any():
                raise ValueError("class_weight is zero for every class")
            weights, row_weight = normalized(weights), row_weight / float(weights.sum())
            if not np.bincount(y, weights).all():  # a class without weight is dropped, as its rows are
                classes, y = number_classes(classes[y], weights)
        y = 2.0 * y - 1 if len(classes) == 2 else y.astype(np.float64)
    else:
        y = _check_target(y, weights, settings)
    problem = Problem(design, y, weights, row_weight, None, classes, _for_each_feature(settings, n_features))
    if n_features * problem.width > MAX_SIDE:
        raise ValueError(
            f"{n_features} features by {problem.width} classes is above the limit of {MAX_SIDE} coefficients"
        )
    return problem if offset is None else replace(problem, offset=check_offset(offset, n_rows, problem.width))


def check_offset(offset: Any, n_rows: int, width: int) -> Vector:
    """Of shape (width, rows)."""
    if width == 1:
        return check_vector(offset, "offset", n_rows)[None, :]
    values = as_floats(as_array(offset, "offset"), "offset")
    if values.shape != (n_rows, width):
        raise ValueError(f"offset needs a column for each class, shape {(n_rows, width)}, but has shape {values.shape}")
    if not np.isfinite(values).all():
        raise not_finite_error(values, "offset")
    return np.ascontiguousarray(values.T)


def _check_target(y: NDArray[Any], weights: Vector, settings: Settings) -> Vector:
    y = check_vector(y, "y", len(weights))
    if not weights.all():  # a row without weight is dropped, whatever its target
        y = np.where(weights > 0, y, y[weights.argmax()])
    settings.loss.check_target(y)
    if isinstance(settings.loss, Tweedie) and settings.fit_intercept and not y.any():
        raise ValueError(f"y is zero in every row, so the {type(settings.loss).__name__} loss has no finite optimum")
    return y


def number_classes(y: NDArray[Any], weights: Vector) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The classes of the rows that have weight, and each row's number among them."""
    if y.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: y has dtype {y.dtype}")
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise not_finite_error(y, "y")
    try:
        if y.dtype.kind == "O" and (y != y).any():
            raise ValueError("y contains NaN")
        classes = np.unique(y if weights.all() else y[weights > 0])
        numbers = y == classes[1] if len(classes) == 2 else np.minimum(classes.searchsorted(y), len(classes) - 1)
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of mixed types: {error}") from error
    if len(classes) == 1:
        among = "" if weights.all() else " among the rows with non-zero weight"
        raise ValueError(f"y has only one class{among}, {classes.tolist()[0]!r}; a classifier needs two")
    if len(classes) > 2 and y.dtype.kind == "f" and (classes % 1).any():
        raise ValueError("Unknown label type: y is continuous. A classifier needs classes; try LinearRegressor.")
    return classes, numbers.astype(np.intp)


def class_weights(class_weight: Any, classes: NDArray[Any], shares: NDArray[Any]) -> Vector:
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.asarray(1 / (len(classes) * shares))
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict from class to weight, not {class_weight!r}")
    labels = classes.tolist()
    # A fold may lack a class that the dict names, but then the dict should name all that it has.
    if (unknown := [key for key in class_weight if key not in labels]) and not set(labels) <= set(class_weight):
        raise ValueError(f"class_weight names {unknown}, but the classes are {labels}")
    return np.array([check_number(class_weight.get(c, 1), f"class_weight[{c!r}]") for c in labels])


def _for_each_feature(settings: Settings, n_features: int) -> Settings:
    arrays: dict[str, Any] = {}
    for name in ("penalty_factor", "lower", "upper"):
        if (values := getattr(settings, name)) is not None:
            if values.shape not in ((), (n_features,)):
                raise ValueError(f"{name} has {values.size} entries, but X has {n_features} features")
            arrays[name] = np.full(n_features, values)
    if "lower" in arrays and "upper" in arrays and (crossed := arrays["lower"] > arrays["upper"]).any():
        raise ValueError(f"lower is above upper for feature {crossed.argmax()}")
    return replace(settings, **arrays) if arrays else settings
