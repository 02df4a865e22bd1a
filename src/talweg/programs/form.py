"""The one form that every program takes inside, and what a back end makes of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._checks import Vector
from talweg.cones import Curved, Semidefinite

Matrix = Any  # a CSR array of float64, without duplicates or stored zeros
Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Form:
    """Minimise ½xᵀHx + cᵀx + constant subject to low ≤ Ax ≤ high and lower ≤ x ≤ upper.

    `cones` gives, for each kind of curved cone, the rows of each copy. On those rows Ax − low lies in the cone, and
    `high` is infinite. Duals y and z of the rows and the bounds satisfy Hx + c = Aᵀy + z.
    """

    H: Matrix
    c: Vector
    A: Matrix
    low: Vector
    high: Vector
    lower: Vector
    upper: Vector
    cones: dict[Curved, Indices]
    constant: float = 0.0

    @cached_property
    def is_linear(self) -> NDArray[np.bool_]:
        """For each row."""
        is_linear = np.ones(len(self.low), dtype=bool)
        for rows in self.cones.values():
            is_linear[rows] = False
        return is_linear

    @cached_property
    def semidefinite_blocks(self) -> list[tuple[Semidefinite, Indices]]:
        return [
            (cone, rows) for cone, copies in self.cones.items() if isinstance(cone, Semidefinite) for rows in copies
        ]

    @cached_property
    def abs_A(self) -> Matrix:
        return with_values(self.A, abs(self.A.data))

    @cached_property
    def abs_H(self) -> Matrix:
        return with_values(self.H, abs(self.H.data))

    def recession(self) -> "Form":
        """The directions in which one can go for ever, while the objective changes at a constant rate."""
        flat = np.zeros(self.H.shape[0] if self.H.nnz else 0)
        return Form(
            H=sparse.csr_array(self.H.shape),
            c=self.c,
            A=sparse.vstack([self.A, self.H], format="csr") if self.H.nnz else self.A,
            low=np.r_[_zeroed(self.low), flat],
            high=np.r_[_zeroed(self.high), flat],
            lower=_zeroed(self.lower),
            upper=_zeroed(self.upper),
            cones=self.cones,
        )

    def elastic(self, units: Vector) -> "Form":
        """Minimises the linear rows' violations, in their `units`. If any is left, the duals prove infeasibility."""
        slacks = sparse.csc_array((units, np.arange(len(units)), np.arange(len(units) + 1)), shape=(len(units),) * 2)
        sides = [np.flatnonzero(np.isfinite(bound) & self.is_linear) for bound in (self.low, self.high)]
        A = sparse.hstack([self.A, slacks[:, sides[0]], -slacks[:, sides[1]]], format="csr")
        ones = np.ones(A.shape[1] - len(self.c))
        lower, upper = np.r_[self.lower, 0 * ones], np.r_[self.upper, np.inf * ones]
        H = sparse.csr_array((len(lower), len(lower)))
        return Form(H, np.r_[0 * self.c, ones], A, self.low, self.high, lower, upper, self.cones)


class Answer(NamedTuple):
    """What a back end says. Nothing in it is trusted."""

    claim: str  # "optimal", "infeasible", "unbounded", or its reason for stopping
    x: Vector | None = None  # a direction if the claim is "unbounded"
    y: Vector | None = None  # a certificate if the claim is "infeasible"


def _zeroed(bounds: Vector) -> Vector:
    return np.where(np.isfinite(bounds), 0, bounds)


def finite(bounds: Vector) -> Vector:
    """With zeros for the missing bounds."""
    return np.where(np.isfinite(bounds), bounds, 0)


def with_values(A: Matrix, values: Vector) -> Matrix:
    return sparse.csr_array((values, A.indices, A.indptr), shape=A.shape)


def row_of_each_entry(A: Matrix) -> Indices:
    return np.repeat(np.arange(A.shape[0]), np.diff(A.indptr))


def scaled(A: Matrix, rows: Vector, columns: Vector) -> Matrix:
    return with_values(A, A.data * rows[row_of_each_entry(A)] * columns[A.indices])
