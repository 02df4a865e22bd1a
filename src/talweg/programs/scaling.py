"""The natural units of a program, and changes of units."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from talweg._checks import Vector
from talweg.programs.form import Answer, Form, Indices, finite, row_of_each_entry, scaled

NOISE = 1e-11  # the share of its neighbours below which a number may be what rounding left of a zero
FAR = 1e7  # a bound this many units out is first left out,
GAP = 1e3  # if it is also this many times further out than the nearer ones


class Scaling(NamedTuple):
    """The size of a unit of each variable, of each row and of the objective."""

    x: Vector
    rows: Vector
    cost: float

    def apply(self, form: Form) -> Form:
        return Form(
            scaled(form.H, self.x / self.cost, self.x),
            form.c * self.x / self.cost,
            scaled(form.A, 1 / self.rows, self.x),
            form.low / self.rows,
            form.high / self.rows,
            form.lower / self.x,
            form.upper / self.x,
            form.cones,
        )

    def undo(self, answer: Answer) -> Answer:
        claim, x, y = answer
        return Answer(claim, None if x is None else x * self.x, None if y is None else y * self.cost / self.rows)


def typical(values: Vector, default: float = 1.0) -> float:
    """The lower median of the magnitudes, without zeros and what rounding has left in place of zeros."""
    sizes = abs(values)
    sizes = np.sort(sizes[sizes > NOISE * min(sizes.max(initial=0), 1)])
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else default


def power_of_two(values: Vector) -> Vector:
    """Scaling by these loses no digit."""
    return np.exp2(np.round(np.log2(values)))


def _largest(logs: Vector, groups: Indices, count: int) -> Vector:
    largest = np.full(count, -np.inf)
    np.maximum.at(largest, groups, logs)
    return finite(largest)


def equilibrate(form: Form) -> tuple[Vector, Vector]:
    """Units of the variables and rows in which each row and column of A has its largest entry near 1."""
    m, n = form.A.shape
    leaders = np.arange(m)
    for block in form.cones.values():  # the rows of a cone share one unit
        leaders[block] = block[:, :1]
    logs, rows, columns = np.log2(form.abs_A.data), leaders[row_of_each_entry(form.A)], form.A.indices.astype(np.intp)
    # Geometric means undo the user's units, which the largest entries alone do not where A is sparse.
    row_counts, column_counts = np.bincount(rows, minlength=m).clip(1), np.bincount(columns, minlength=n).clip(1)
    column_logs = np.zeros(n)
    for _ in range(3):
        row_logs = np.bincount(rows, logs - column_logs[columns], m) / row_counts
        column_logs = np.bincount(columns, logs - row_logs[rows], n) / column_counts
    row_logs = _largest(logs - column_logs[columns], rows, m)
    column_logs = _largest(logs - row_logs[rows], columns, n)
    curvature = form.H.diagonal()
    if (curved := curvature > 0).any():  # a variable that barely enters A still enters the objective
        root_logs = np.log2(curvature[curved]) / 2
        column_logs[curved] = np.maximum(
            column_logs[curved], root_logs - np.median(root_logs - column_logs[curved]) - 4
        )
        row_logs = _largest(logs - column_logs[columns], rows, m)
    return np.exp2(-column_logs.round()), np.exp2(row_logs.round())[leaders]


def natural_scaling(form: Form) -> Scaling:
    x, rows = equilibrate(form)
    entries = row_of_each_entry(form.A)
    squares = np.bincount(entries, (form.A.data * x[form.A.indices] / rows[entries]) ** 2, len(rows))
    norms = rows * np.sqrt(np.maximum(squares, 1))  # a long row needs less of each
    low, high = np.concatenate([form.low / norms, form.lower / x]), np.concatenate([form.high / norms, form.upper / x])
    bounds = np.concatenate([low, high])
    # A bound that admits 0 may be idle, and then its size means nothing.
    telling = np.concatenate([low > 0, high < 0]) | (abs(bounds) < FAR)
    telling[: len(rows)] |= ~form.is_linear
    curvature = form.H.diagonal()
    curved = curvature > 0
    length = typical(bounds[telling], typical(form.c[curved] / (curvature * x)[curved]))
    length = float(power_of_two(np.array(length)))
    x, rows = x * length, rows * length
    return Scaling(x, rows, float(power_of_two(np.array(typical(abs(form.c) * x + curvature * x * x)))))


def is_moderate(natural: Scaling) -> bool:
    """Whether the user's units are like those that the back ends' absolute tolerances were tuned for."""
    units = np.concatenate([natural.x, natural.rows])
    return bool(units.min() >= 1e-5 and units.max() <= 1e9 and 1e-3 <= natural.cost <= 1e10)


def scaling_around(form: Form, natural: Scaling, x: Vector) -> Scaling:
    """Units in which the point, the terms of each row and the objective are all near 1."""
    sizes = abs(x) + natural.x
    rows = form.abs_A @ sizes + np.where(form.is_linear, 0, abs(finite(form.low)))
    rows = np.where(rows > 0, rows, natural.rows)
    for cone, block in form.cones.items():
        rows[block] = cone.divisors(rows[block])
    return Scaling(sizes, rows, max(abs(form.c @ x + x @ (form.H @ x) / 2), natural.cost))


def descents(form: Form, x: Vector, y: Vector) -> Vector:
    """Where each variable would go alone, if the rows only charged their duals; x where nothing would stop it."""
    ends = np.clip(x - (form.H @ x + form.c - form.A.T @ y) / form.H.diagonal(), form.lower, form.upper)
    return np.where(abs(ends) < 1e100, ends, x)


def relaxations(form: Form, natural: Scaling) -> Iterator[tuple[Form, float]]:
    """The program without its far bounds, such as 1e15, and then with more and more of them.

    They spoil the back ends' arithmetic even where they are idle. With each comes how far out the latest ones lie.
    """
    bounds = np.concatenate([form.low, form.high, form.lower, form.upper])
    units = np.concatenate([-natural.rows, natural.rows, -natural.x, natural.x])
    lengths = np.minimum(finite(bounds) / units, 1e300)  # how many units each lets one go
    lengths[: len(form.low)] *= form.is_linear
    far, reach = np.sort(lengths[lengths > FAR / GAP]), 1.0
    for nearest in far[far > GAP * np.concatenate([[FAR / GAP], far])[:-1]]:
        kept = np.where(lengths >= nearest, units * np.inf, bounds)
        low, high, lower, upper = np.split(kept, np.cumsum([len(form.low), len(form.low), len(form.c)]))
        yield replace(form, low=low, high=high, lower=lower, upper=upper), reach
        reach = min(nearest, 1e200)
    yield form, reach
