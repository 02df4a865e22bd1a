"""Top singular vectors, and the bounds on a Hessian that give safe steps."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from talweg._checks import Vector, check_count, check_number
from talweg._core.losses.loss import SquaredLoss
from talweg._core.objectives.linear import LinearImage, LinearRisk
from talweg._operands import Operand
from talweg._threads import count_threads, serial_blas


class SingularVectors(NamedTuple):
    """In the layout of `numpy.linalg.svd`, largest first. Each row of `Vt` has its largest entry positive."""

    U: Vector
    s: Vector
    Vt: Vector


def gram(X: Operand, weights: Vector, has_intercept: bool, n_threads: int | None = None) -> LinearRisk:
    """An objective whose Hessian is Xᵀ diag(weights) X."""
    y, threads = np.zeros(len(weights)), count_threads(n_threads)
    return LinearRisk(X.matrix, lambda: X.by_rows, SquaredLoss(), y, weights, None, 0, has_intercept, threads)


def bound_hessian(objective: LinearImage, ceiling: float) -> float:
    """The norm of a constant Hessian, a little too high, but no higher than a ceiling that is known to hold."""
    norm, residual = objective.power_method(_random_direction(objective.size, 0), 1e-6, 100)
    # The power method rises towards the norm. If it is still moving, the top eigenvalues lie close together.
    bound = norm * (1.001 if residual <= 1e-6 else 1.1)
    return bound if bound < ceiling else ceiling


def _random_direction(size: int, seed: Any) -> Vector:
    vector = np.random.default_rng(seed).standard_normal(size)
    return np.asarray(vector / math.sqrt(np.square(vector).sum()))


def top_singular_vectors(
    X: Any,
    k: int = 1,
    *,
    method: str | None = None,
    tol: float = 1e-8,
    max_iter: int = 10_000,
    seed: Any = 0,
    n_threads: int | None = None,
) -> SingularVectors:
    """The k largest singular values of a dense or sparse X, with their vectors.

    The first right vector maximises ``|X @ v|`` over ``|v| <= 1``.

    Parameters
    ----------
    method : ``"power"`` repeats v ← XᵀXv in compiled code, and finds one vector. ``"block"`` and ``"krylov"`` are
        SciPy's LOBPCG and ARPACK, on compiled products. None takes the power method for one vector, and hands over to
        the Krylov method if that is slow, as it is when the top values lie close together.
    tol : on ``|XᵀXv - s²v|``, relative to the largest s². Falling short of it gives a `RuntimeWarning`.
    seed : for the random start.
    """
    operand, scale = _in_safe_range(Operand(X, "X"))
    k, tol, max_iter = check_count(k, "k"), check_number(tol, "tol"), check_count(max_iter, "max_iter")
    if method not in (None, "power", "block", "krylov"):
        raise ValueError(f"method must be 'power', 'block', 'krylov' or None, not {method!r}")
    if k > min(operand.shape):
        raise ValueError(f"k is {k}, but X has shape {operand.shape} and so only {min(operand.shape)} singular values")
    if method == "power" and k > 1:
        raise ValueError("The power method finds one vector; for several, use method='block' or 'krylov'")
    objective = gram(operand, np.ones(operand.shape[0]), False, n_threads)
    vector = _random_direction(objective.size, seed)
    square, residual = objective.power_method(vector, tol, max_iter if method == "power" else min(max_iter, 12))
    with serial_blas:
        if method == "power" or (method is None and k == 1 and residual <= tol):
            basis = vector[:, None]
        else:
            basis, residual = _top_subspace(objective, square, vector, k, method == "block", tol, max_iter, seed)
        images = np.column_stack([operand.matrix @ np.ascontiguousarray(column) for column in basis.T])
        U, s, rotation = np.linalg.svd(images, full_matrices=False)
        U, s, Vt = U[:, :k], s[:k], rotation[:k] @ basis.T
    if not residual <= max(tol, 1e-14):
        message = f"The residual is still {residual:.1e}, above tol={tol}; raise max_iter or use method='krylov'"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    signs = np.sign(Vt[np.arange(k), abs(Vt).argmax(axis=1)])
    return SingularVectors(U * signs, s * scale, Vt * signs[:, None])


def _in_safe_range(X: Operand) -> tuple[Operand, float]:
    """X over a scale at which its squares neither overflow nor vanish, and that scale."""
    entries = X.array.data if sparse.issparse(X.array) else X.array
    largest = float(max(entries.max(initial=0), -entries.min(initial=0)))
    return (X, 1.0) if largest == 0 or 1e-100 < largest < 1e100 else (Operand(X.array / largest, "X"), largest)


def _top_subspace(
    objective: LinearImage, square: float, start: Vector, k: int, by_block: bool, tol: float, max_iter: int, seed: Any
) -> tuple[Vector, float]:
    """Orthonormal columns that span the top k eigenvectors of the Hessian, whose norm is about `square`."""
    from scipy.sparse import linalg

    size = objective.size
    if size <= k + 1 or square == 0:
        return np.eye(size, k if square == 0 else size), 0.0

    def multiply(vector: Vector) -> Vector:
        return objective.constant_product(np.array(vector.ravel(), dtype=np.float64)) / square

    operator = linalg.LinearOperator((size, size), multiply, dtype=np.float64)
    noise = np.random.default_rng(seed).standard_normal((size, k))
    if by_block:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the residual is checked below
            values, basis = linalg.lobpcg(operator, noise, tol=tol / 2, maxiter=max_iter)
    else:
        try:
            values, basis = linalg.eigsh(
                operator, k, v0=start if k == 1 else noise[:, 0], tol=tol / 2, maxiter=max_iter
            )
        except linalg.ArpackNoConvergence as error:
            raise ValueError(f"max_iter={max_iter} is too few for the Krylov method: {error}") from error
    residual = np.linalg.norm(operator @ basis - basis * values, axis=0).max() / values.max()
    return np.linalg.qr(basis)[0], float(residual)
