"""Changes of origin and unit that keep the engine's arithmetic accurate and leave the objective as it is.

The engine centres columns implicitly, which cancels badly if a mean dwarfs its spread (timestamps), and it squares
them, which overflows or underflows beyond 1e±150. It says so when it meets such a column, and only then is X copied.
Scales are powers of two, so they round nothing.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from talweg._checks import Vector
from talweg._core.engine.model import BadlyScaled
from talweg._design import check_design
from talweg.linear.model import Model
from talweg.linear.problem import Problem
from talweg.losses import Squared
from talweg.penalties import CompiledPenalty, Setting

DOMINANT = 0.99  # the share of a column's mean square that its squared mean must have, for it to be shifted
SAFE_EXPONENT = 100  # magnitudes within 2^±100 are left alone
LOWEST_EXPONENT = -700  # the penalty must survive being divided by the scale


@dataclass(frozen=True)
class Units:
    """The engine sees (y − y_shift) / y_scale and (X − shifts) / scales."""

    y_shift: float = 0.0
    y_scale: float = 1.0
    shifts: Vector | None = None
    scales: Vector | None = None

    def to_user(self, model: Model) -> Model:
        coef = model.coef if self.y_scale == 1 else model.coef * self.y_scale
        intercept = model.intercept * self.y_scale + self.y_shift
        if self.shifts is not None and self.scales is not None:
            features, classes = np.divmod(model.columns, model.width)
            coef = coef / self.scales[features]
            intercept -= np.bincount(classes, self.shifts[features] * coef, model.width)
        return Model(model.columns, coef, intercept)

    def to_engine(self, coef: Vector, features: Any) -> Vector:
        return coef / self.y_scale if self.scales is None else coef * (self.scales[features] / self.y_scale)


def convert_target(problem: Problem) -> tuple[Problem, Units]:
    y, offset, settings = problem.y, problem.offset, problem.settings
    if not settings.loss._is_of_difference:
        return problem, Units()
    if offset is not None:
        y = y - offset[0]
        y = np.where(problem.weights > 0, y, y[problem.weights.argmax()])
    low, high = float(y.min()), float(y.max())
    shift = min(max(float(problem.weights @ y), low), high) if settings.fit_intercept else 0.0  # exact for a constant y
    scale = 1.0
    if isinstance(settings.loss, Squared) and isinstance(settings.penalty, CompiledPenalty):
        reach = max(high / 2 - shift / 2, shift / 2 - low / 2)
        scale = 1.0 if 1e-9 < reach < 1e9 else float(safe_scale(reach))  # the test is only for speed
    y = y - shift if scale == 1 else y / scale - shift / scale
    return replace(problem, y=y, offset=None), Units(shift, scale)


def convert_columns(problem: Problem, units: Units, ridge: float) -> tuple[Problem, Units]:
    """Also drops the rows without weight, whose values must not set the units.

    A column that is tiny beside the root of its ridge penalty needs no scale, and its penalty could not take one.
    """
    kept, settings = np.flatnonzero(problem.weights), problem.settings
    X, weights = _copy_rows(problem.design.array, kept), problem.weights[kept]
    low, high = (np.ravel(_dense(extreme)) for extreme in (X.min(axis=0), X.max(axis=0)))
    ridges = ridge * (not settings.standardize) * (1 if settings.penalty_factor is None else settings.penalty_factor)
    scales = safe_scale(np.maximum(np.maximum(high, -low), np.sqrt(ridges)))
    if sparse.issparse(X):
        X = sparse.csc_array(X)
        X.data /= np.repeat(scales, np.diff(X.indptr))
    else:
        X /= scales
    shifts = np.zeros_like(scales)
    if settings.fit_intercept:
        shifts = _dominant_means(X, weights, low / scales, high / scales, settings.threads)
        X -= _repeat_row(shifts, len(kept)) if sparse.issparse(X) else shifts
    problem = problem.of_rows(kept, check_design(X, settings.threads))
    return problem, replace(units, shifts=shifts * scales, scales=scales)


def penalty_setting(problem: Problem, units: Units) -> Setting:
    """How the penalty applies to the engine's coefficients, given the problem as the engine sees it."""
    settings, width = problem.settings, problem.width
    sizes = None if units.scales is None else 1 / units.scales
    if settings.standardize:
        deviations = np.sqrt(variances(problem, is_converted=units.scales is not None))
        sizes = np.where(deviations > 0, deviations, 1 if sizes is None else sizes)
    limits = [
        None if limit is None else units.to_engine(limit, slice(None)) for limit in (settings.lower, settings.upper)
    ]
    arrays = [None if array is None else array.repeat(width) for array in (sizes, settings.penalty_factor, *limits)]
    return Setting(problem.n_features * width, width, 1, 0, units.y_scale, *arrays)


def variances(problem: Problem, is_converted: bool) -> Vector:
    """Of the columns, weighted. Raises BadlyScaled if converting the columns would make them more accurate."""
    means, squares = problem.design.matrix.moments(problem.weights)
    with np.errstate(all="ignore"):
        result: Vector = squares - means**2
    cancels = result < 1e-4 * squares
    if not is_converted and (cancels | ~(squares < 1e200) | ((squares < 1e-200) & (means != 0))).any():
        raise BadlyScaled
    if cancels.any():  # with no intercept, they were not shifted
        columns = _dense(problem.design.array[:, np.flatnonzero(cancels)])
        columns = columns - columns[0]
        result[cancels] = problem.weights @ (columns - problem.weights @ columns) ** 2
    return result


def require_centred(problem: Problem, units: Units) -> None:
    """Raise BadlyScaled if a column's mean dwarfs its spread, and converting would shift it."""
    if units.scales is not None or not problem.settings.fit_intercept:
        return
    means, squares = problem.design.matrix.moments(problem.weights)
    with np.errstate(all="ignore"):
        if (means**2 > DOMINANT * squares).any():
            raise BadlyScaled


def _dominant_means(X: Any, weights: Vector, low: Vector, high: Vector, threads: int) -> Vector:
    """0 for a column whose mean is not large beside its spread. Exact for a constant column."""
    means, squares = check_design(X, threads).matrix.moments(weights)
    return np.where(means**2 > DOMINANT * squares, np.clip(means, low, high), 0)


def safe_scale(magnitude: Any) -> Any:
    """A power of two near each magnitude that is extreme, and 1 for the others."""
    exponent = np.frexp(magnitude)[1]
    return np.ldexp(1.0, np.where(abs(exponent) > SAFE_EXPONENT, np.maximum(exponent - 1, LOWEST_EXPONENT), 0))


def _copy_rows(X: Any, rows: Any) -> Any:
    """In double precision. Dense ones go a block at a time, since Ctrl-C waits for each of NumPy's calls."""
    if sparse.issparse(X):
        return X[rows].astype(np.float64, copy=False)
    copy, step = np.empty((len(rows), X.shape[1])), 1 + 2**20 // X.shape[1]
    for first in range(0, len(rows), step):
        copy[first : first + step] = X[rows[first : first + step]]
    return copy


def _dense(block: Any) -> Any:
    return block.toarray() if sparse.issparse(block) else block


def _repeat_row(row: Vector, n_rows: int) -> Any:
    """Sparse. The shifted columns hold nearly all the weight, so they were nearly full already."""
    return sparse.csc_array(np.ones((n_rows, 1))) @ sparse.csc_array(row[None, :])
