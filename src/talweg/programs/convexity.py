"""Whether a symmetric matrix is positive semidefinite, and its square root if it is."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from talweg._checks import Vector
from talweg.programs.form import Matrix, scaled

ROUNDING = 1e-5  # the share of the largest eigenvalue by which entries of five or six digits can move the least


def factorize(matrix: Any) -> Any:
    """LDLᵀ without pivoting, as an LU factorisation."""
    matrix = matrix.tocsc()
    has_hubs = int(np.diff(matrix.indptr).max()) * matrix.shape[0] > 3e7  # on which minimum degree takes quadratic time
    return splu(matrix, "COLAMD" if has_hubs else "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


def is_dominant(H: Matrix) -> bool:
    """A quick test that suffices for convexity."""
    return bool((abs(H).sum(axis=1) <= (2 + 1e-12) * H.diagonal()).all())


def _normalized(H: Matrix) -> tuple[Matrix, Vector]:
    """With ones on the diagonal, so that the units of a variable hide no negative curvature, and the divisors."""
    roots = np.sqrt(np.maximum(H.diagonal(), 0) + 1e-5 * abs(H.data).max())
    return scaled(H, 1 / roots, 1 / roots), roots


def _is_full(H: Matrix) -> bool:
    return bool(H.shape[0] <= 100 or H.nnz > 0.1 * H.shape[0] ** 2)


def _allowance(H: Matrix) -> float:
    vector = np.random.default_rng(0).random(H.shape[0])
    for _ in range(6):
        vector = H @ (vector / (np.linalg.norm(vector) or 1))
    return ROUNDING * max(float(np.linalg.norm(vector)), 1)


def _definite_factors(H: Matrix, shift: float) -> Any:
    try:
        factors = factorize(H + shift * sparse.eye_array(H.shape[0]))
    except RuntimeError:  # a pivot is zero
        return None
    return factors if (factors.perm_r == factors.perm_c).all() and factors.U.diagonal().min() > 0 else None


def is_convex(H: Matrix) -> bool:
    H, _ = _normalized(H)
    if not _is_full(H):
        return _definite_factors(H, _allowance(H)) is not None
    try:
        np.linalg.cholesky(H.toarray() + _allowance(H) * np.eye(H.shape[0]))
    except np.linalg.LinAlgError:
        return False
    return True


def not_convex_error(name: str, maximize: bool = False) -> ValueError:
    kind, sign, shape = ("negative", "positive", "concave") if maximize else ("positive", "negative", "convex")
    return ValueError(
        f"{name} is not {kind} semidefinite: it has a {sign} eigenvalue beyond rounding, so the function is not "
        f"{shape} and the program is non-convex. talweg.minimize can look for a local solution"
    )


def square_root(Q: Matrix, name: str) -> Matrix:
    """F with FᵀF = Q, as sparse as a Cholesky factor."""
    if not Q.nnz:
        return Q[:0]
    if not is_convex(Q):
        raise not_convex_error(name)
    used = np.flatnonzero(Q.diagonal() > 0)
    roots = np.sqrt(Q.diagonal()[used])
    core = scaled(Q[used][:, used], 1 / roots, 1 / roots)
    if core.nnz == len(used):
        root = core
    elif not _is_full(core) and (factors := _definite_factors(core, 1e-13)):
        root = (sparse.diags_array(factors.U.diagonal() ** -0.5) @ factors.U)[:, factors.perm_c]
    else:
        values, vectors = np.linalg.eigh(core.toarray())
        kept = values > 1e-14 * values[-1]
        root = sparse.csr_array((vectors[:, kept] * np.sqrt(values[kept])).T)
    return (root @ sparse.csr_array((roots, (np.arange(len(used)), used)), shape=(len(used), Q.shape[0]))).tocsr()
