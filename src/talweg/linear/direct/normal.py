"""The fast way: Cholesky on the Gram matrix of a tall problem, or on the kernel matrix of a wide one."""

from functools import reduce
from operator import iadd

import numpy as np
from scipy.linalg import lapack

from .panels import MAX_INLINE_SIDE, interruptibly
from .problem import Array, Problem

# The error of a solve is about eps * condition, and a step of refinement squares it. So one step is always enough.
MAX_CONDITION = 1e10
REFINE_RIDGE_ABOVE = 1e6
REFINE_LEAST_SQUARES_ABOVE = 1e2  # unpenalised coefficients are read digit by digit, and there is no path to slow down
MIN_DIAGONAL = 1e-250  # below this, terms of the sum may have underflowed


class Cholesky:
    """The factor of ``matrix + shift * I`` scaled to a unit diagonal, so that `condition` has no units.

    `condition` is infinite if there is no factor.
    """

    def __init__(self, matrix: Array, shift: float) -> None:
        self.condition = np.inf
        diagonal = matrix.diagonal() + shift
        if diagonal.min() < MIN_DIAGONAL or shift == np.inf:
            return
        self._scales = diagonal**-0.5
        scaled = matrix * self._scales
        scaled *= self._scales[:, None]
        scaled.flat[:: len(scaled) + 1] = 1
        norm = np.abs(scaled).sum(axis=0).max()
        self._upper = _factorise(scaled)
        if self._upper is not None and (reciprocal := lapack.dpocon(self._upper, norm)[0]) > 0:
            self.condition = 1 / reciprocal

    def solve(self, vector: Array) -> Array:
        solution: Array = self._scales * lapack.dpotrs(self._upper, self._scales * vector)[0]
        return solution


def _factorise(matrix: Array) -> Array | None:
    if len(matrix) <= 2 * MAX_INLINE_SIDE:
        upper, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
        return None if failed else upper
    try:  # NumPy's routine is slower than SciPy's, but it releases the GIL
        return interruptibly(lambda: np.asarray(np.linalg.cholesky(matrix.T).T), len(matrix))
    except np.linalg.LinAlgError:
        return None


class NormalEquations:
    """``(AᵀA + shift) coef = Aᵀ target`` when A is tall; ``(AAᵀ + shift) dual = target, coef = Aᵀ dual`` when wide."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._matrix, self._right_side = _gram_system(problem) if problem.tall else _kernel_system(problem)

    def solve(self, alpha: float) -> Array | None:
        """The coefficients, or None if these equations are too ill-conditioned to give them."""
        problem = self._problem
        shift = alpha * problem.mass
        self._factor = factor = Cholesky(self._matrix, shift)
        if factor.condition > MAX_CONDITION:
            return None
        solution = factor.solve(self._right_side)
        coef = solution if problem.tall else problem.correlate(solution)
        if factor.condition > (REFINE_RIDGE_ABOVE if alpha else REFINE_LEAST_SQUARES_ABOVE):
            residual = problem.residual(coef)
            if problem.tall:
                coef += factor.solve(problem.correlate(residual) - shift * coef)
            else:
                coef += problem.correlate(factor.solve(residual - shift * solution))
        return coef

    def explainable(self, residual: Array) -> float:
        """The squared norm of the part of `residual` in the range of A. Valid after a successful ``solve(0)``."""
        if not self._problem.tall:
            return float(residual @ residual)
        gradient = self._problem.correlate(residual)
        return float(gradient @ self._factor.solve(gradient))


def _gram_system(problem: Problem) -> tuple[Array, Array]:
    products = problem.map(lambda block, rows, _: (block.T @ block, problem.target[rows] @ block))
    gram, right_side = next(products)
    for panel_gram, panel_right_side in products:
        gram += panel_gram
        right_side += panel_right_side
    if problem.any_constant:
        gram[problem.constant, problem.constant] = 1  # these equations now read coef = 0
    return gram, right_side


def _kernel_system(problem: Problem) -> tuple[Array, Array]:
    kernel = reduce(iadd, problem.map(lambda block, *_: block @ block.T))
    if problem.fit_intercept:
        # Centring makes `roots` a null vector. The target has no part along it, so any eigenvalue will do there.
        eigenvalue = kernel.trace() / problem.n_rows
        kernel += np.outer(problem.roots, problem.roots * (eigenvalue / problem.mass))
    return kernel, problem.target
