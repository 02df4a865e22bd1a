"""A constraint is the penalty that is 0 on a set and infinite elsewhere, so its proximal operator is a projection."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from talweg._checks import Vector, check_number
from talweg._core.penalties import penalty as compiled
from talweg._core.penalties.standalone import Form, Standalone
from talweg._operands import finite_copy
from talweg.penalties import Penalty, Setting

EPS = float(np.finfo(np.float64).eps)
MAX_FACTORED_SIDE = 5000
MAX_FACTORED_ENTRIES = 10**8


class Constraint(Penalty, ABC):
    """The base of all constraints. For one of your own, define `project`, which `minimize` calls with a flat x.

    Attributes
    ----------
    is_convex : set it to False if the set is not convex, so that only a stationary point is claimed.
    size : the number of variables, or None if any will do.
    """

    is_convex: bool = True
    size: int | None = None

    @abstractmethod
    def project(self, x: ArrayLike) -> Vector:
        """The point of the set that is nearest to x."""

    def contains(self, x: ArrayLike, tol: float = 1e-12) -> bool:
        """Whether projecting moves no entry by more than `tol` times the largest."""
        point = finite_copy(x, "x")
        return bool(abs(self.project(point.copy()) - point).max() <= check_number(tol, "tol") * abs(point).max())

    def value(self, x: ArrayLike) -> float:
        """0 in the set, and infinity outside."""
        return 0.0 if self.contains(x) else math.inf

    def prox(self, x: ArrayLike, step: float = 1.0) -> Vector:
        """The projection, whatever the step."""
        return self.project(x)

    def _compile(self, size: int) -> compiled.Penalty:
        if self.size not in (None, size):
            raise ValueError(f"This {type(self).__name__} is a set of {self.size} variables, but x has {size}")
        return self._projection(size)

    def _projection(self, size: int) -> compiled.Penalty:
        # Solvers ask for the value only at points that they have projected.
        return compiled.PythonPenalty(lambda x: 0.0, self.prox, size)

    def _in_model(self, setting: Setting) -> NoReturn:
        raise ValueError(f"{type(self).__name__} is a constraint, not a penalty of a linear model; use talweg.minimize")


class CompiledConstraint(Constraint):
    """One whose `_projection` is compiled. It takes an x of any shape, whose entries it reads in C order."""

    _shown: tuple[str, ...] = ()

    def project(self, x: ArrayLike) -> Vector:
        """The point of the set that is nearest to x, as a new array of the same shape."""
        return self._standalone.apply(self, x, 1.0)

    @cached_property
    def _standalone(self) -> Standalone:
        return Standalone()

    @property
    def _form(self) -> Form:
        return Form.GENERAL

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self).pop("_standalone", None)  # which was compiled with the old value
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={_brief(getattr(self, name))}' for name in self._shown)})"


def _brief(value: Any) -> Any:
    shape = np.shape(value)
    return value if not shape or (len(shape) == 1 and shape[0] <= 6) else f"<{' x '.join(map(str, shape))}>"


def check_factorable(shape: tuple[int, int]) -> None:
    if min(shape) > MAX_FACTORED_SIDE or math.prod(shape) > MAX_FACTORED_ENTRIES:
        raise ValueError(
            f"A has shape {shape}, but the limit for factorising it is {MAX_FACTORED_SIDE} on the short side and "
            f"{MAX_FACTORED_ENTRIES:.0e} entries; subclass Constraint with a projection that uses its structure"
        )
