"""Changes of origin and unit that keep the engine's arithmetic accurate and leave the objective as it is.

The engine centres columns implicitly, which cancels badly if a mean dwarfs its spread (timestamps), and it squares
them, which overflows or underflows beyond 1e±150. It says so when it meets such a column, and only then is X copied.
Scales are powers of two, so they round nothing.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._checks import Vector
from talweg._core.penalties.penalty import ElasticNet
from talweg._design import check_design
from talweg.linear.problem import Problem
from talweg.losses import Squared

SAFE_EXPONENT = 100  # magnitudes within 2^±100 are left alone
LOWEST_EXPONENT = -700  # the penalty must survive being divided by the scale


@dataclass(frozen=True)
class Units:
    """The engine sees (y − y_shift) / y_scale and (X − shifts) / scales."""

    y_shift: float = 0.0
    y_scale: float = 1.0
    shifts: Vector | None = None
    scales: Vector | None = None

    def penalty(self, alpha: float, l1_ratio: float) -> ElasticNet:
        factors = None if self.scales is None else 1 / self.scales
        return ElasticNet(min(alpha * l1_ratio / self.y_scale, 1e300), alpha * (1 - l1_ratio), factors)

    def largest_gradient(self, gradient: Vector) -> float:
        """In the user's units."""
        if self.scales is not None:
            gradient = gradient * self.scales
        return float(max(gradient.max(), -gradient.min())) * self.y_scale

    def to_user(self, columns: NDArray[np.int32], coef: Vector, intercept: float) -> tuple[Vector, float]:
        coef, intercept = coef * self.y_scale, intercept * self.y_scale + self.y_shift
        if self.shifts is not None and self.scales is not None:
            coef /= self.scales[columns]
            intercept -= float(self.shifts[columns] @ coef)
        return coef, intercept

    def to_engine(self, columns: NDArray[np.int32], coef: Vector, intercept: float) -> tuple[Vector, float]:
        if self.shifts is not None and self.scales is not None:
            coef, intercept = coef * self.scales[columns], intercept + float(self.shifts[columns] @ coef)
        return coef / self.y_scale, (intercept - self.y_shift) / self.y_scale


def convert_target(problem: Problem) -> tuple[Problem, Units]:
    if not isinstance(problem.settings.loss, Squared):
        return problem, Units()
    y, weights = problem.y, problem.weights
    if not weights.all():
        y = np.where(weights > 0, y, y[weights.argmax()])
    low, high = float(y.min()), float(y.max())
    shift = min(max(float(weights @ y), low), high) if problem.settings.fit_intercept else 0.0  # exact if y is constant
    scale = float(_power_of_two(max(high / 2 - shift / 2, shift / 2 - low / 2)))
    y = y - shift if scale == 1 else y / scale - shift / scale
    return replace(problem, y=y), Units(shift, scale)


def convert_columns(problem: Problem, units: Units) -> tuple[Problem, Units]:
    """Also drops the rows without weight, whose values must not set the units."""
    kept = np.flatnonzero(problem.weights)
    X, weights = problem.design.array[kept].astype(np.float64, copy=False), problem.weights[kept]
    low, high = (np.ravel(_dense(extreme)) for extreme in (X.min(axis=0), X.max(axis=0)))
    scales = _power_of_two(np.maximum(high, -low))
    if sparse.issparse(X):
        X = sparse.csc_array(X)
        X.data /= np.repeat(scales, np.diff(X.indptr))
    else:
        X /= scales
    shifts = np.zeros_like(scales)
    if problem.settings.fit_intercept:
        means, squares = check_design(X, problem.settings.threads).matrix.moments(weights)
        shifts = np.where(means**2 > 0.99 * squares, np.clip(means, low / scales, high / scales), 0)
        X -= _repeat_row(shifts, len(kept)) if sparse.issparse(X) else shifts
    problem = replace(problem, design=check_design(X, problem.settings.threads), y=problem.y[kept], weights=weights)
    return problem, replace(units, shifts=shifts * scales, scales=scales)


def _power_of_two(magnitude: Any) -> Any:
    exponent = np.frexp(magnitude)[1]
    return np.ldexp(1.0, np.where(abs(exponent) > SAFE_EXPONENT, np.maximum(exponent - 1, LOWEST_EXPONENT), 0))


def _dense(row: Any) -> Any:
    return row.toarray() if sparse.issparse(row) else row


def _repeat_row(row: Vector, n_rows: int) -> Any:
    """Sparse. The shifted columns hold nearly all the weight, so they were nearly full already."""
    return sparse.csc_array(np.ones((n_rows, 1))) @ sparse.csc_array(row[None, :])
