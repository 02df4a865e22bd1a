"""Sets given by one quadratic form. Each is projected in the axes of its matrix, by a root in one variable."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from talweg._checks import Vector, check_number
from talweg._core.constraints import sets
from talweg._operands import one_for_each, symmetric
from talweg._threads import serial_blas
from talweg.constraints.base import EPS, CompiledConstraint, check_factorable


class _QuadraticForm(CompiledConstraint):
    """Keeps the eigenvalues of A that are not zero, with their vectors as rows, or None if A is a full diagonal."""

    size: int

    def __init__(self, A: Any) -> None:
        operand = symmetric(A, "A")
        self.A, self.size = operand.array, operand.shape[0]
        values = np.array(self.A.diagonal())
        entries = self.A.data if sparse.issparse(self.A) else self.A
        self._axes: Vector | None = None
        if np.count_nonzero(entries) > np.count_nonzero(values):
            check_factorable(operand.shape)
            with serial_blas:
                values, vectors = np.linalg.eigh(operand.dense())
            kept = abs(values) > 4 * self.size * EPS * abs(values).max()
            values, self._axes = values[kept], np.ascontiguousarray(vectors.T[kept])
        self._values = values

    def _null_space(self, center: Vector) -> sets.Box | sets.Flat:
        """The set where A (x - center) = 0."""
        if self._axes is None:
            is_free = self._values == 0
            return sets.Box(np.where(is_free, -np.inf, center), np.where(is_free, np.inf, center))
        return sets.Flat(self._axes, (self._axes * center).sum(axis=1), is_one_sided=False)


class Ellipsoid(_QuadraticForm):
    """``(x - center) @ A @ (x - center) <= bound``.

    A is positive semidefinite, so the set may be a cylinder. It is dense or sparse, or the vector of its diagonal.
    """

    _shown = ("A", "bound", "center")

    def __init__(self, A: Any, bound: float = 1.0, center: ArrayLike = 0.0) -> None:
        self.bound = check_number(bound, "bound")
        super().__init__(A)
        self.center = one_for_each(center, "center", self.size, "rows in A")
        if self._values.min() < -1e-10 * self._values.max():
            raise ValueError(f"A must be positive semidefinite, but has the eigenvalue {self._values.min():.3g}")
        if self._axes is None:
            self._values = np.maximum(self._values, 0)
        else:
            self._values, self._axes = self._values[self._values > 0], self._axes[self._values > 0]

    def _projection(self, size: int) -> sets.Box | sets.Flat | sets.Quadric:
        top = float(self._values.max())
        if top == 0 or self.bound == 0:
            return self._null_space(self.center)
        return sets.Quadric(self._axes, self._values / top, self.center, math.sqrt(self.bound) / math.sqrt(top))


class QuadraticCone(_QuadraticForm):
    """``x @ A @ x >= 0``, for any symmetric A: dense or sparse, or a vector that holds its diagonal.

    If A is indefinite the set is not convex. The projection is still a nearest point, though there may be several,
    and `minimize` finds only a stationary point.
    """

    _shown = ("A",)

    def __init__(self, A: Any) -> None:
        super().__init__(A)
        self.is_convex = bool(self._values.min() >= 0 or self._values.max() <= 0)

    def _projection(self, size: int) -> sets.Box | sets.Flat | sets.Quadric:
        top = self._values.max()
        if top <= 0:
            return self._null_space(np.zeros(size))
        return sets.Quadric(self._axes, self._values / top, np.zeros(size), 0)
