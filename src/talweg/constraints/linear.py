"""Sets given by linear equations or inequalities."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from talweg._checks import Vector, as_array
from talweg._core.constraints import polyhedron, sets
from talweg._core.penalties.standalone import Standalone
from talweg._operands import Operand, finite_copy, finite_number, one_for_each
from talweg._threads import serial_blas
from talweg.constraints.base import EPS, CompiledConstraint, check_factorable


class SumAtMost(CompiledConstraint):
    """``sum(x) <= bound``."""

    _shown = ("bound",)

    def __init__(self, bound: float) -> None:
        self.bound = finite_number(bound, "bound")

    def _projection(self, size: int) -> sets.Flat:
        root = math.sqrt(size)
        return sets.Flat(np.full((1, size), 1 / root), np.array([self.bound / root]), is_one_sided=True)


class HalfSpace(CompiledConstraint):
    """``sum(normal * x) <= bound``."""

    _shown = ("normal", "bound")

    def __init__(self, normal: ArrayLike, bound: float = 0.0) -> None:
        self.normal, self.bound = finite_copy(normal, "normal"), finite_number(bound, "bound")
        self.size = self.normal.size
        if not self.normal.any() and self.bound < 0:
            raise ValueError(f"The half-space is empty: normal is zero, and bound is {self.bound}")
        self._rows, self._levels = _unit_rows(self.normal.reshape(1, -1), np.array([self.bound]), is_one_sided=True)

    def _projection(self, size: int) -> sets.Flat:
        return sets.Flat(self._rows, self._levels, is_one_sided=True)


class AffineSet(CompiledConstraint):
    """``A @ x == b``. Rows may repeat or depend on each other, if b agrees. A is factorised once, as a dense matrix."""

    _shown = ("A", "b")

    def __init__(self, A: Any, b: ArrayLike) -> None:
        self.A, self.b = _system(A, b)
        self.size = self.A.shape[1]
        check_factorable(self.A.shape)
        rows, levels = _unit_rows(self.A.toarray() if sparse.issparse(self.A) else self.A, self.b)
        with serial_blas:
            U, s, Vt = np.linalg.svd(rows, full_matrices=False) if len(rows) else (np.eye(0), np.zeros(0), rows)
            kept = s > max(rows.shape) * EPS * s.max(initial=0)
            self._basis, self._levels = Vt[kept], (levels @ U[:, kept]) / s[kept]
            if not kept.all() or len(s) < len(rows):
                _check_consistent(rows, levels, self._levels @ self._basis)

    def _projection(self, size: int) -> sets.Flat:
        return sets.Flat(self._basis, self._levels, is_one_sided=False)


def _check_consistent(rows: Vector, levels: Vector, closest: Vector) -> None:
    if abs(rows @ closest - levels).max() > 1e-12 * abs(closest).sum():
        raise ValueError("The affine set is empty: no x satisfies A @ x == b")


class Polyhedron(CompiledConstraint):
    """``A @ x <= b``, for a dense or sparse A. The projection is exact, by a dual active-set method."""

    _shown = ("A", "b")

    def __init__(self, A: Any, b: ArrayLike) -> None:
        self.A, self.b = _system(A, b)
        self.size = self.A.shape[1]
        rows, self._levels = _unit_rows(self.A, self.b, is_one_sided=True)
        self._rows = Operand(rows, "A") if len(self._levels) else None
        self.project(np.zeros(self.size))  # which finds out whether the set is empty

    @property
    def _standalone(self) -> Standalone:
        """A new one, since a kept one would start from its last active rows, and round differently."""
        return Standalone()

    def _projection(self, size: int) -> polyhedron.Polyhedron | sets.Flat:
        if self._rows is None:
            return sets.Flat(np.empty((0, size)), self._levels, is_one_sided=True)
        return polyhedron.Polyhedron(self._rows.by_rows, self._levels)


def _system(A: Any, b: ArrayLike) -> tuple[Any, Vector]:
    """Checked copies. A may have no rows."""
    shape = A.shape if sparse.issparse(A) else as_array(A, "A").shape
    if len(shape) == 2 and shape[0] == 0 < shape[1] and not np.size(b):
        return np.empty(shape), np.empty(0)
    operand = Operand(A, "A")
    copy = sparse.csr_array(operand.array, dtype=np.float64, copy=True) if sparse.issparse(A) else operand.dense()
    return copy, one_for_each(b, "b", shape[0], "rows in A")


def _unit_rows(A: Any, b: Vector, is_one_sided: bool = False) -> tuple[Any, Vector]:
    """The same system with rows of length 1, so that their units do not matter, and without the rows of zeros."""
    largest = abs(A).max(axis=1).toarray().ravel() if sparse.issparse(A) else abs(A).max(axis=1)
    is_impossible = (largest == 0) & ((b < 0) if is_one_sided else (b != 0))
    if is_impossible.any():
        row = is_impossible.argmax()
        raise ValueError(f"The set is empty: row {row} of A is zero, but b[{row}] is {b[row]}")
    kept = np.flatnonzero(largest)
    A = _divide_rows(A[kept], largest[kept])
    lengths = np.sqrt((A * A).sum(axis=1))
    with np.errstate(over="ignore"):
        levels = b[kept] / lengths / largest[kept]
    if not np.isfinite(levels).all():
        raise ValueError("The boundary lies beyond the range of floating-point numbers; rescale x")
    return _divide_rows(A, lengths), levels


def _divide_rows(A: Any, divisors: Vector) -> Any:
    if sparse.issparse(A):
        return sparse.csr_array((A.data / np.repeat(divisors, np.diff(A.indptr)), A.indices, A.indptr), shape=A.shape)
    return np.ascontiguousarray(A / divisors[:, None])
