"""The base of the built-in objectives, which `minimize` runs without the GIL."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from talweg._checks import Vector, as_array, as_floats
from talweg._core.objectives import objective as compiled
from talweg._threads import count_threads, serial_blas


class Objective(ABC):
    """A function with its derivatives, and with whatever is known about it.

    x may have any shape with the right number of entries; they are read in C order. Each constant is None where it does
    not exist or is not known. `minimize` reads one only when the method has a use for it.
    """

    _has_cheap_hessian: ClassVar[bool] = True  # so that Newton's method is the default for a few variables

    @abstractmethod
    def _compile(self, threads: int) -> compiled.Objective:
        """A new compiled objective, for one run. It may share the data, but no working memory."""

    @property
    def is_smooth(self) -> bool:
        """False if there are kinks at which a minimum is likely to lie, so that only subgradient methods apply."""
        return True

    @property
    def is_convex(self) -> bool:
        return False

    @property
    def gradient_bound(self) -> float | None:
        """G: no gradient is longer than this."""
        return None

    @property
    def smoothness(self) -> float | None:
        """β: the Lipschitz constant of the gradient, or a bound on it. A step of 1/β is safe."""
        return None

    @property
    def strong_convexity(self) -> float | None:
        """μ > 0 such that f − μ‖x‖²/2 is convex."""
        return None

    def _check_start(self, x: Vector) -> None:  # noqa: B027
        """Refuse a flat start from which no method could get anywhere."""

    @property
    def _diagonal(self) -> Vector | None:
        """Positive numbers in proportion to the Hessian's typical diagonal: a preconditioner for the methods."""
        return None

    def _gap(self, x: Vector, penalty: Any, threads: int) -> float | None:
        """A bound from duality on how far f(x) + penalty(x) is above its minimum. The penalty may be None."""
        return None

    def __call__(self, x: ArrayLike) -> float:
        return self.value(x)

    def value(self, x: ArrayLike) -> float:
        with serial_blas:
            return self._compile(count_threads(None)).value_at(flatten(x, "x"))

    def gradient(self, x: ArrayLike) -> Vector:
        """In the shape of x. At a kink it is a subgradient."""
        return self.value_and_gradient(x)[1]

    def value_and_gradient(self, x: ArrayLike) -> tuple[float, Vector]:
        with serial_blas:
            value, gradient = self._compile(count_threads(None)).evaluate_at(flatten(x, "x"))
        return value, gradient.reshape(np.shape(x))

    def hessian(self, x: ArrayLike) -> Vector:
        """A dense square matrix."""
        objective = self._compile(count_threads(None))
        if not objective.has_hessian:
            raise ValueError(f"This {type(self).__name__} has no Hessian matrix")
        with serial_blas:
            return objective.hessian_at(flatten(x, "x"))

    def hessian_product(self, x: ArrayLike, vector: ArrayLike) -> Vector:
        """The Hessian at x times the vector, in the shape of x."""
        objective = self._compile(count_threads(None))
        if not objective.has_hessian_product:
            raise ValueError(f"This {type(self).__name__} has no Hessian product")
        with serial_blas:
            return objective.hessian_product_at(flatten(x, "x"), flatten(vector, "vector")).reshape(np.shape(x))


def flatten(values: ArrayLike, name: str) -> Vector:
    return as_floats(as_array(values, name), name).ravel()
