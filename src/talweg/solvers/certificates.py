"""Bounds on how far a value is above the minimum."""

import numpy as np

from talweg._checks import Vector
from talweg.solvers.task import Task


def bound_gap(task: Task, x: Vector, gradient: Vector) -> tuple[float | None, str]:
    """The least bound that is to be had at a flat x, and what it rests on."""
    function, terms, bounds = task.function, task.terms, []
    convexity = task.strong_convexity or function.constant("strong_convexity")
    is_convex = convexity or function.constant("is_convex")
    if function.built_in is not None and terms.constraint is None:
        bounds.append((function.built_in._gap(x, terms.penalty, function.threads), "duality"))
    if (is_convex or task.radius is not None) and (terms.is_empty or terms.is_convex):
        with np.errstate(all="ignore"):
            if convexity:
                bounds.append((_drop(task, x, gradient, x, convexity), "strong convexity"))
            elif is_convex and terms.ridge and terms.l1 is not None:
                bounds.append((_drop_with_ridge(task, x, gradient, terms.l1), "strong convexity"))
            if task.radius is not None:
                bounds.append((_drop_within(task, x, gradient, task.radius), "radius"))
    known = [(max(float(gap), 0.0), basis) for gap, basis in bounds if gap is not None and np.isfinite(gap)]
    return min(known) if known else (None, "stationarity")


def _drop_to(task: Task, x: Vector, gradient: Vector, z: Vector) -> float:
    """Of the tangent plus the penalty, from x to z."""
    penalty = task.terms.penalty
    return float(np.sum(gradient * (x - z)) + (0 if penalty is None else penalty.value(x) - penalty.value(z)))


def _drop(task: Task, x: Vector, gradient: Vector, centre: Vector, weight: float) -> float:
    """From the objective at x to the minimum of its tangent, plus the terms, plus weight |z - centre|² / 2."""
    target = centre - gradient / weight
    if not (0 < 1 / weight < np.inf and np.isfinite(target).all()):
        return np.inf
    z = task.terms.prox(target, 1 / weight)
    return _drop_to(task, x, gradient, z) - weight * float(np.sum((z - centre) ** 2)) / 2


def _drop_with_ridge(task: Task, x: Vector, gradient: Vector, l1: Vector) -> float:
    """The ridge alone gives the tangent a minimum."""
    z = (np.clip(gradient, -l1, l1) - gradient) / task.terms.ridge
    if not np.isfinite(z).all():
        return np.inf
    return _drop_to(task, x, gradient, z if task.terms.constraint is None else task.terms.constraint.prox(z, 1.0))


def _drop_within(task: Task, x: Vector, gradient: Vector, radius: float) -> float:
    """A minimiser lies within the radius of the start. Every multiplier for that ball gives a bound."""
    pull = float(np.sqrt(np.sum(gradient**2)))
    if task.terms.is_empty:
        return float(np.sum(gradient * (x - task.start))) + pull * radius
    weights = (pull or 1.0) / (radius or 1.0) * 10.0 ** np.arange(-9, 2)
    return float(min(_drop(task, x, gradient, task.start, w) + w * radius**2 / 2 for w in weights.tolist()))
