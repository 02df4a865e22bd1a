"""Derivatives by finite differences, and a check of a gradient that was written by hand."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from talweg._checks import Vector, check_count, check_point
from talweg._core.objectives.derived import Differenced
from talweg._threads import count_threads
from talweg.solvers.task import Function
from talweg.solvers.terms import Terms

__all__ = ["GradientCheck", "check_gradient", "directional_derivative", "gradient", "partial_derivative"]

EPS = float(np.finfo(np.float64).eps)


def gradient(fun: Any, x: ArrayLike, args: Any = (), bounds: Any = None) -> Vector:
    """Every partial derivative, in the shape of x, from about two evaluations each and none outside the bounds."""
    point, function = _prepare(fun, x, None, args)
    box = Terms(None, None, bounds, point.shape, point.size).box
    flat = point.ravel()
    if box is not None and ((flat < box[0]) | (flat > box[1])).any():
        raise ValueError("x lies outside the bounds")
    value, slopes = Differenced(function.compiled, flat, *(box or ())).evaluate_at(flat)
    _check_value(value)
    return slopes.reshape(point.shape)


def directional_derivative(fun: Any, x: ArrayLike, direction: ArrayLike, args: Any = ()) -> float:
    """The derivative of fun(x + t direction) at t = 0, which is ⟨direction, gradient⟩."""
    point, function = _prepare(fun, x, None, args)
    along = np.atleast_1d(check_point(direction, "direction"))
    if along.shape != point.shape:
        raise ValueError(f"direction has shape {along.shape}, but x has shape {point.shape}")
    return _slope(function.compiled.value_at, point.ravel(), along.ravel())[0]


def partial_derivative(fun: Any, x: ArrayLike, index: int | tuple[int, ...], args: Any = ()) -> float:
    """The derivative in x[index]."""
    direction = np.zeros(np.shape(x) or 1)
    try:
        direction[index] = 1
    except IndexError as error:
        raise ValueError(f"index {index!r} does not fit an x of shape {direction.shape}") from error
    if direction.sum() != 1:
        raise ValueError(f"index {index!r} must pick one entry of an x of shape {direction.shape}")
    return directional_derivative(fun, x, direction, args)


@dataclass(frozen=True)
class GradientCheck:
    """True if the gradient passed. It prints as its verdict."""

    ok: bool
    error: float  # the largest relative disagreement
    index: tuple[int, ...] | None  # of an entry that is wrong
    message: str

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.message


def check_gradient(
    fun: Any, x: ArrayLike, jac: Any = None, args: Any = (), n_directions: int = 4, seed: int = 0
) -> GradientCheck:
    """Compare ⟨v, gradient⟩ with the derivative along v.

    Each entry is checked if there are at most 100, and otherwise `n_directions` random directions are. A disagreement
    counts if it is above 1e-6 of the slope and above the error of the differences. It is then traced to one entry.
    `fun`, `jac` and `args` are as in `minimize`.
    """
    point, function = _prepare(fun, x, jac, args)
    if not function.has_gradient:
        raise ValueError("There is no gradient to check: give jac")
    flat, random, count = point.ravel(), np.random.default_rng(seed), check_count(n_directions, "n_directions")
    value, claimed = function.compiled.evaluate_at(flat)
    _check_value(value)

    def compare(direction: Vector) -> tuple[float, float, float]:
        """The disagreement over what is allowed, the relative disagreement, and the measured slope."""
        slope, uncertainty = _slope(function.compiled.value_at, flat, direction)
        terms = claimed * direction
        difference, size = abs(slope - terms.sum()), max(abs(slope), np.abs(terms).max())
        return (
            difference / (1e-6 * size + 10 * uncertainty + 1e-300),
            difference / (size + 10 * uncertainty + 1e-300),
            slope,
        )

    if not np.isfinite(claimed).all():
        return _failure(point, int(np.isfinite(claimed).argmin()), claimed, math.inf, "it is not finite")
    if flat.size <= 100:
        directions = iter(np.eye(flat.size))
    else:
        directions = (random.standard_normal(flat.size) * _scales(flat) for _ in range(count))
    (excess, error, slope), worst = max(((compare(v), v) for v in directions), key=lambda pair: pair[0])
    if excess <= 1:
        return GradientCheck(True, float(error), None, f"The gradient agrees with finite differences, to {error:.1e}")
    while len(entries := np.flatnonzero(worst)) > 1:
        half = np.where(np.arange(flat.size) < entries[len(entries) // 2], worst, 0)
        (_, error, slope), worst = max(((compare(v), v) for v in (half, worst - half)), key=lambda pair: pair[0])
    return _failure(point, int(entries[0]), claimed, error, f"differences give {slope / worst[entries[0]]:.8g}")


def _failure(point: Vector, entry: int, claimed: Vector, error: float, reason: str) -> GradientCheck:
    index = tuple(map(int, np.unravel_index(entry, point.shape)))
    message = f"The gradient is wrong: entry {list(index)} is {claimed[entry]:.8g}, but {reason}"
    return GradientCheck(False, float(error), index, message)


def _prepare(fun: Any, x: ArrayLike, jac: Any, args: Any) -> tuple[Vector, Function]:
    if callable(x):
        raise ValueError("x must be a point, not a function: it comes right after fun, as in minimize")
    point = np.atleast_1d(check_point(x, "x"))
    return point, Function(fun, jac, None, None, args, point.shape, count_threads(None))


def _check_value(value: float) -> None:
    if not math.isfinite(value):
        raise ValueError(f"The objective is {value} at x; pick a point where it is finite")


def _scales(x: Vector) -> Vector:
    return np.where(np.abs(x) > 1e-100, np.abs(x), 1.0)


def _slope(value_at: Callable[[Vector], float], x: Vector, direction: Vector) -> tuple[float, float]:
    """The derivative along a direction, and its likely error.

    Central differences are taken at ever shorter steps and extrapolated in pairs. The estimate that best agrees with
    the one before it wins, so no step size has to be right for the function's units.
    """
    if not direction.any():
        return 0.0, 0.0
    moving = direction != 0
    step = 0.02 * float((np.maximum(np.abs(x[moving]), 1.0) / np.abs(direction[moving])).min())
    centre, span = value_at(x), float(np.abs(x[moving]).max() / np.abs(direction).max())
    shortest = 1e-9 * float((_scales(x[moving]) / np.abs(direction[moving])).min())
    best, least_error, coarse, earlier = math.nan, math.inf, math.nan, math.nan
    while step > shortest:
        with np.errstate(all="ignore"):
            above, below = value_at(x + step * direction), value_at(x - step * direction)
        # Both the values and the points are rounded. The latter matters where the slope is zero.
        rounding = 4 * EPS * (max(abs(above), abs(below)) + abs(above + below - 2 * centre) * span / step) / step
        fine = (above - below) / (2 * step)
        estimate = fine + (fine - coarse) / 15
        if (error := abs(estimate - earlier) + rounding) < least_error:
            best, least_error = estimate, error
        if least_error <= 1e-11 * abs(best) or least_error <= rounding < math.inf:
            break
        coarse, earlier, step = fine, estimate, step / 4
    if math.isnan(best):
        raise ValueError("The objective is not finite on both sides of x; pick a point inside its domain")
    return best, least_error
