"""A quadratic function of x."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from talweg._checks import Vector
from talweg._core.objectives import linear as compiled
from talweg._operands import finite_number, one_for_each, symmetric
from talweg._threads import count_threads, serial_blas
from talweg.objectives.base import Objective
from talweg.objectives.spectrum import bound_hessian

MAX_EXACT_SPECTRUM = 500  # variables; its eigenvalues then take some milliseconds


class Quadratic(Objective):
    """``x @ H @ x / 2 + c @ x + constant``.

    H is symmetric, dense or sparse, or a vector that holds its diagonal. It need not be definite. Above 500 variables
    it is known to be convex only if its diagonal dominates.
    """

    def __init__(self, H: Any, c: ArrayLike = 0.0, constant: float = 0.0) -> None:
        self._H = symmetric(H, "H")
        self.size = self._H.shape[0]
        self.c = one_for_each(c, "c", self.size, "rows in H")
        self.constant = finite_number(constant, "constant")

    def __repr__(self) -> str:
        return f"Quadratic(<{self.size} x {self.size}>)"

    def _compile(self, threads: int) -> compiled.Quadratic:
        return compiled.Quadratic(self._H.by_rows, self.c, self.constant, threads)

    @cached_property
    def _spectrum(self) -> tuple[float, float, float]:
        """A lower bound on the eigenvalues, an upper bound on their magnitudes, and the rounding in both."""
        if self.size <= MAX_EXACT_SPECTRUM:
            with serial_blas:
                values = np.linalg.eigvalsh(self._H.dense())
            least, largest = values[0], abs(values).max()
        else:  # Gershgorin's discs
            sums, diagonal = np.ravel(abs(self._H.array).sum(axis=1)), self._H.array.diagonal()
            least, largest = (diagonal + abs(diagonal) - sums).min(), sums.max()
        return float(least), float(largest), 1e-14 * float(largest)

    @property
    def is_convex(self) -> bool:
        least, _, rounding = self._spectrum
        return least >= -rounding

    @property
    def strong_convexity(self) -> float | None:
        least, _, rounding = self._spectrum
        return least - rounding if least > rounding else None

    @cached_property
    def smoothness(self) -> float:
        largest = self._spectrum[1]
        return (
            largest if self.size <= MAX_EXACT_SPECTRUM else bound_hessian(self._compile(count_threads(None)), largest)
        )

    @property
    def _diagonal(self) -> Vector | None:
        diagonal = np.array(self._H.array.diagonal())
        return diagonal if diagonal.min() > 1e-300 else None
