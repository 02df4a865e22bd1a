"""Sets to which `minimize` can confine x. Each gives its nearest point through `project`."""

from talweg.constraints.base import Constraint
from talweg.constraints.linear import AffineSet, HalfSpace, Polyhedron, SumAtMost
from talweg.constraints.quadratic import Ellipsoid, QuadraticCone
from talweg.constraints.simple import Box, L1Ball, L2Ball, NonNegative, Simplex

__all__ = [
    "AffineSet",
    "Box",
    "Constraint",
    "Ellipsoid",
    "HalfSpace",
    "L1Ball",
    "L2Ball",
    "NonNegative",
    "Polyhedron",
    "QuadraticCone",
    "Simplex",
    "SumAtMost",
]
