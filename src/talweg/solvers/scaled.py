"""Proximal operators for steps in proportion to a scale for each variable, so that the units of columns do not matter.

Each gives the z that minimises Σ (z − v)² / (2 step scales) plus the terms.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from talweg import constraints, penalties
from talweg._checks import Vector
from talweg._core.methods.problem import Entrywise
from talweg._core.penalties.penalty import Penalty, PythonPenalty
from talweg._core.penalties.separable import ElasticNet
from talweg.solvers.terms import Terms

UNEVEN = 1e4  # the spread of scales from which the steps that are saved repay a dearer prox


def scaled_prox(terms: Terms, scales: Vector) -> Penalty | None:
    """For terms without a ridge. None if they have no such prox, or if it is not worth its cost."""
    if terms.is_smooth_on_boxes:
        l1 = 0 * scales if terms.l1 is None else terms.l1
        return ElasticNet(1, 0, l1 * scales, None, None, *(terms.box or ()))
    if type(terms.penalty) in (penalties.MCP, penalties.SCAD):
        return Entrywise(terms.penalty._compile(1), scales)
    if scales.max() < UNEVEN * scales.min() or not (terms.penalty is None or (terms.is_norm and not terms.constraint)):
        return None
    prox = _of_norms(terms.penalty, scales) if terms.is_norm else _of_set(terms.constraint, scales)
    return None if prox is None else PythonPenalty(lambda x: 0.0, prox, terms.size)


def _of_set(constraint: Any, scales: Vector) -> Callable[[Vector, float], Vector] | None:
    if type(constraint) is constraints.Simplex:
        return lambda v, _: _lower_to(constraint.total, v, scales)
    if type(constraint) is constraints.L1Ball:
        radius = constraint.radius
        return lambda v, _: v if abs(v).sum() <= radius else np.sign(v) * _lower_to(radius, abs(v), scales)
    units = np.sqrt(scales / scales.max())
    converted = _in_units(constraint, units)
    # The second projection removes what rounding in the other units has left outside the set.
    return None if converted is None else lambda v, _: constraint.project(units * converted.project(v / units))


def _in_units(constraint: Any, units: Vector) -> constraints.Constraint | None:
    """The set of x / units."""
    kind = type(constraint)
    if kind is constraints.L2Ball:
        center = 0 if constraint.center is None else constraint.center.ravel()
        return constraints.Ellipsoid(units**2, constraint.radius**2, center / units)
    if kind is constraints.SumAtMost:
        return constraints.HalfSpace(units, constraint.bound)
    if kind is constraints.HalfSpace:
        return constraints.HalfSpace(units * constraint.normal.ravel(), constraint.bound)
    if kind in (constraints.AffineSet, constraints.Polyhedron) and len(constraint.b):
        converted: constraints.Constraint = kind(constraint.A @ sparse.diags_array(units), constraint.b)
        return converted
    # A matrix that is not diagonal would lose its small eigenvalues to rounding, and with them the set's shape.
    if kind is constraints.Ellipsoid and constraint._axes is None:
        return constraints.Ellipsoid(units**2 * constraint._values, constraint.bound, constraint.center / units)
    if kind is constraints.QuadraticCone and constraint._axes is None:
        return constraints.QuadraticCone(units**2 * constraint._values)
    return None


def _lower_to(total: float, v: Vector, scales: Vector) -> Vector:
    """max(v − t scales, 0), with the t that gives it this sum. Dropping what falls below zero only raises t."""
    kept = np.arange(len(v))
    while True:
        heights = v[kept] - (v[kept].sum() - total) / scales[kept].sum() * scales[kept]
        if heights.min() >= 0 or heights.max() < 0:
            return np.asarray(np.bincount(kept, np.maximum(heights, 0), len(v)), np.float64)
        kept = kept[heights >= 0]


def _of_norms(penalty: Any, scales: Vector) -> Callable[[Vector, float], Vector]:
    if type(penalty) is penalties.L2Norm:
        groups, weights = np.zeros(len(scales), np.int32), np.ones(1)
    else:
        groups, weights = vars(penalty)["_layout"]
    share = getattr(penalty, "l1_share", 0)
    radii = penalty.strength * (1 - share) * weights[groups]
    return partial(_shrink_groups, groups, radii * scales, penalty.strength * share * scales)


def _shrink_groups(groups: Any, radii: Vector, l1: Vector, v: Vector, step: float) -> Vector:
    """z = v t / (t + step radii), where t is the length of z's group. Newton's method finds each t from below."""
    v, radii = v - v.clip(-step * l1, step * l1), step * radii
    is_free, lengths = radii == 0, np.zeros(groups.max() + 1)
    radii = radii + is_free
    with np.errstate(all="ignore"):
        for _ in range(100):
            divisors = lengths[groups] + radii
            shares = (v / divisors) ** 2
            square = np.bincount(groups, shares)
            growth = np.fmax(square * (np.sqrt(square) - 1) / np.bincount(groups, shares / divisors), 0)
            lengths += growth
            if (growth <= 1e-15 * lengths).all():
                break
    shrunk: Vector = np.where(is_free, v, v * (lengths[groups] / (lengths[groups] + radii)))
    return shrunk
