"""Ridge and least squares by factorisation.

Minimises ``sum(weights * (y - X @ w - b) ** 2) / 2 + alpha / 2 * |w|²``. Each alpha is tried on the normal equations
first, and goes to an orthogonal factorisation if they are too ill-conditioned. Both are built once for all alphas.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from scipy import sparse

from .normal import NormalEquations
from .orthogonal import OrthogonalFactors
from .problem import EPS, Array, Matrix, Problem

__all__ = ["Solution", "solve", "suits"]

MAX_SHORT_SIDE = 2000
MAX_SPARSE_FLOPS = 1e8  # a few milliseconds: beyond that, skipping the zeros pays
FREE_GRAM_ENTRIES = 2**16  # a Gram matrix this small is allowed however few entries X stores


class Solution(NamedTuple):
    """A minimiser for one alpha.

    For ``alpha == 0``, `decrement` is Newton's estimate of how far the objective lies above its minimum, relative to
    the objective. For other alphas it is 0.
    """

    coef: Array
    intercept: float
    decrement: float


def suits(X: Matrix) -> bool:
    """Whether a direct solve is the right tool for X, by cost and memory."""
    short, long = sorted(map(int, X.shape))
    if sparse.issparse(X):
        return long * short**2 <= MAX_SPARSE_FLOPS and short**2 <= max(FREE_GRAM_ENTRIES, int(X.nnz))
    return short <= MAX_SHORT_SIDE


def solve(
    X: Matrix, y: Array, weights: Array, alphas: Iterable[float], fit_intercept: bool, n_threads: int
) -> Iterator[Solution]:
    """Yield the minimiser for each alpha; where there are many, the one with the least ``|w|``.

    X is finite, dense or CSR or CSC without duplicates; `weights` are non-negative and sum to 1.
    """
    problem = Problem(X, y, weights, fit_intercept, n_threads)
    normal = NormalEquations(problem) if problem.is_safe_to_square() else None
    orthogonal = None
    for alpha in map(float, alphas):
        if normal and (coef := normal.solve(alpha)) is not None:
            method: NormalEquations | OrthogonalFactors = normal
        else:
            method = orthogonal = orthogonal or OrthogonalFactors(problem)
            coef = orthogonal.solve(alpha)
        decrement = _relative_decrement(problem, method, coef) if alpha == 0 else 0.0
        yield Solution(*problem.in_user_units(coef), decrement)


def _relative_decrement(problem: Problem, method: NormalEquations | OrthogonalFactors, coef: Array) -> float:
    residual = problem.residual(coef)
    reference = max(residual @ residual, EPS * (problem.target @ problem.target))
    return float(method.explainable(residual) / reference) if reference else 0.0
