"""The check of optimality, on the program as the user gave it."""

import math
from typing import NamedTuple

import numpy as np

from talweg._checks import Vector
from talweg.programs.form import Form, finite
from talweg.programs.scaling import NOISE, Scaling, typical

CANCELLATION = 1e-2  # terms that cancel in a sum count for this share of their size
FLOOR = 1e-1  # the share of a unit against which a sum is measured if all its terms vanish
DEAR = 1e4  # the most that a unit of a variable may cost, in typical costs, when it excuses a row's error
LEAST = 1e-6  # the least share of a unit that still counts there, so that rounding is always excused
SUSPECT = 1e-4  # an error relative to the data alone, above which a point may hide that there is no solution


class Residuals(NamedTuple):
    """Relative errors of a point and its duals. The point is optimal if none exceeds `tol`."""

    primal: float
    dual: float
    gap: float


class Point(NamedTuple):
    x: Vector
    y: Vector
    z: Vector
    objective: float
    residuals: Residuals
    is_suspect: bool  # an error is small only beside terms that cancel, as when x or y has run off to infinity

    @property
    def error(self) -> float:
        return max(self.residuals)


def ratios(errors: Vector, sizes: Vector) -> Vector:
    return errors / np.maximum(sizes, 1e-300)


def worst(values: Vector) -> float:
    return math.inf if math.isnan(worst := float(values.max(initial=0))) else worst


def paired_bounds(duals: Vector, low: Vector, high: Vector) -> Vector:
    """The bound that each dual presses on."""
    return np.where(duals > 0, low, np.where(duals < 0, high, 0))


def row_bounds(form: Form, y: Vector) -> Vector:
    return np.where(form.is_linear, paired_bounds(y, form.low, form.high), form.low)


def row_violations(form: Form, values: Vector, sizes: Vector) -> Vector:
    """How far each entry of Ax must move to be feasible, as a share of its size."""
    errors = ratios(np.maximum(np.maximum(form.low - values, values - form.high), 0), sizes)
    for cone, rows in form.cones.items():
        errors[rows] = cone.shortfall(values[rows] - form.low[rows], sizes[rows])[:, None]
    return errors


def signed(form: Form, y: Vector) -> Vector:
    """Without the duals that press on a missing bound."""
    return np.where(form.is_linear & np.isinf(paired_bounds(y, form.low, form.high)), 0, y)


def _below_data(floors: Vector, data: Vector) -> Vector:
    """A small number in the data is still meant, unless it is so small that it must be the noise of rounding."""
    return np.where(abs(data) > NOISE * floors, np.minimum(floors, 1e4 * abs(data)), floors)


class Checker:
    def __init__(self, form: Form, natural: Scaling) -> None:
        self.form = form
        # Large numbers elsewhere in the program must not excuse an error, so no unit is larger than the user's own.
        self.units = np.minimum(natural.x, 1)
        self.curvature = form.H.diagonal()
        costs = abs(form.c) * self.units + self.curvature * self.units**2
        self.least_cost = float(costs[costs > 0].min(initial=math.inf))
        self.cost = cost = min(typical(costs), natural.cost)
        widths = np.where(form.lower < form.upper, form.upper / 2 - form.lower / 2, np.inf)
        self.leeways = np.minimum(self.units / np.maximum(costs / (DEAR * cost), 1), widths)
        self.row_units = natural.rows
        self.column_floors = _below_data(FLOOR * cost / self.units, form.c)
        self.cost_floor = FLOOR * CANCELLATION * cost

    def _row_floors(self, x: Vector) -> Vector:
        """Bounds hold exactly, so a variable that is on one excuses no error, however large its coefficient.

        Nor does a linear row count in units larger than the user's own.
        """
        room = np.minimum(x - self.form.lower, self.form.upper - x)
        leeways = np.clip(1e9 * room, LEAST * self.leeways, self.leeways)
        units = np.minimum(self.form.abs_A @ leeways, self.row_units)
        return FLOOR * np.where(self.form.is_linear, np.clip(1, LEAST * units, units), units)  # type: ignore[no-any-return]

    def measure(self, x: Vector, y: Vector) -> Point:
        form = self.form
        x, y = np.clip(x, form.lower, form.upper) + 0.0, signed(form, y) + 0.0
        values, Hx = form.A @ x, form.H @ x
        nearest = finite(np.where(form.is_linear & (form.high - values < values - form.low), form.high, form.low))
        row_data = _below_data(self._row_floors(x), nearest) + CANCELLATION * abs(nearest)
        sizes = row_data + CANCELLATION * (form.abs_A @ abs(x))
        row_errors = row_violations(form, values, sizes)

        # What the rows leave of the gradient is a bound's dual, or else an error.
        reduced, abs_Hx = Hx + form.c - form.A.T @ y, form.abs_H @ abs(x)
        column_data = self.column_floors + abs(form.c)
        column_terms = abs_Hx + form.abs_A.T @ abs(y)
        column_sizes = column_data + CANCELLATION * column_terms
        distances = abs(x - paired_bounds(reduced, form.lower, form.upper))
        is_near = distances <= abs(x) + self.units
        z = np.where(is_near | (np.isfinite(distances) & (abs(reduced) > 1e-8 * column_sizes)), reduced, 0)
        dual = worst(ratios(abs(reduced - z), column_sizes))
        for cone, rows in form.cones.items():
            block = abs(y[rows])
            dual = max(dual, worst(cone.dual_shortfall(y[rows], block + 1e-6 * block.max(axis=1, keepdims=True))))

        # The objective minus the dual's, with no credit for what is gained by missing a constraint.
        products = y * (values - row_bounds(form, y))
        gap = abs(products[form.is_linear]).sum() + abs(z) @ finite(distances) + abs((reduced - z) @ x)
        gap += sum(abs(products[rows].sum(axis=1)).sum() for rows in form.cones.values())
        # A slope below the floor still gains much where the curvature is as slight. This needs no units.
        slopes = np.maximum(abs(reduced - z) - 1e-6 * column_terms, 0)
        gap += slopes @ np.where(self.curvature > 0, np.minimum(slopes / self.curvature, distances), 0) / 2
        varying = form.c @ x + Hx @ x / 2
        size = min(abs(varying), abs(varying + form.constant)) + self.cost_floor
        size += CANCELLATION**2 * ((abs(form.c) + abs_Hx) @ abs(x))
        residuals = Residuals(worst(row_errors), dual, worst(np.array(gap / size)))
        bare_errors = np.concatenate([ratios(row_errors * sizes, row_data), ratios(abs(reduced - z), column_data)])
        return Point(x, y, z + 0.0, float(varying + form.constant), residuals, worst(bare_errors) > SUSPECT)
