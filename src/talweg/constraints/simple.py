"""Boxes, balls and the simplex. Each projection takes time in proportion to the size of x."""

import numpy as np
from numpy.typing import ArrayLike

from talweg._checks import Vector, as_array, as_floats, check_number
from talweg._core.constraints import sets
from talweg._core.penalties.standalone import Form
from talweg._operands import finite_copy
from talweg.constraints.base import CompiledConstraint


class Box(CompiledConstraint):
    """``lower <= x <= upper``. Each bound is one number, or one for each entry of x; it may be infinite, or None."""

    _shown: tuple[str, ...] = ("lower", "upper")

    def __init__(self, lower: ArrayLike | None = None, upper: ArrayLike | None = None) -> None:
        low, high = _bound(lower, "lower", -np.inf), _bound(upper, "upper", np.inf)
        if low.ndim and high.ndim and low.shape != high.shape:
            raise ValueError(f"lower has shape {low.shape}, but upper has shape {high.shape}")
        self.lower, self.upper = (bound.copy() for bound in np.broadcast_arrays(low, high))
        self.lower.flags.writeable = self.upper.flags.writeable = False
        self.size = self.lower.size if self.lower.ndim else None
        is_empty = (self.lower > self.upper) | (self.lower == np.inf) | (self.upper == -np.inf)
        if is_empty.any():
            j = is_empty.argmax()
            raise ValueError(f"The box is empty: entry {j} must lie from {self.lower.flat[j]} to {self.upper.flat[j]}")

    @property
    def _form(self) -> Form:
        return Form.ENTRYWISE if self.size is None else Form.GENERAL

    def _projection(self, size: int) -> sets.Box:
        return sets.Box(self.lower.ravel(), self.upper.ravel())


def _bound(values: ArrayLike | None, name: str, default: float) -> Vector:
    array = as_array(values, name)
    if array.dtype == object:
        array = np.array([default if entry is None else entry for entry in array.flat]).reshape(array.shape)
    bound = as_floats(array, name)
    if not bound.size:
        raise ValueError(f"{name} is empty: it has shape {bound.shape}")
    if np.isnan(bound).any():
        raise ValueError(f"{name} contains NaN; for no bound, use None or infinity")
    return bound


class NonNegative(Box):
    """``x >= 0``."""

    _shown = ()

    def __init__(self) -> None:
        super().__init__(0.0)


class L2Ball(CompiledConstraint):
    """``|x - center|₂ <= radius``."""

    _shown = ("radius", "center")

    def __init__(self, radius: float = 1.0, center: ArrayLike | None = None) -> None:
        self.radius = check_number(radius, "radius")
        self.center = None if center is None else finite_copy(center, "center")
        self.size = self.center.size if self.center is not None and self.center.ndim else None

    @property
    def _form(self) -> Form:
        return Form.RADIAL if self.center is None else Form.GENERAL

    def _projection(self, size: int) -> sets.L2Ball:
        return sets.L2Ball(self.radius, None if self.center is None else np.full(size, self.center.ravel()))


class L1Ball(CompiledConstraint):
    """``sum(|x|) <= radius``."""

    _shown = ("radius",)

    def __init__(self, radius: float = 1.0) -> None:
        self.radius = check_number(radius, "radius")

    def _projection(self, size: int) -> sets.Simplex:
        return sets.Simplex(self.radius, is_ball=True)


class Simplex(CompiledConstraint):
    """``x >= 0`` and ``sum(x) == total``."""

    _shown = ("total",)

    def __init__(self, total: float = 1.0) -> None:
        self.total = check_number(total, "total")

    def _projection(self, size: int) -> sets.Simplex:
        return sets.Simplex(self.total, is_ball=False)
