"""Two ways to gain digits from a nearly optimal point. Both expect a program in its natural units."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse

from talweg._checks import Vector
from talweg.cones import Semidefinite
from talweg.programs.backends import clarabel
from talweg.programs.convexity import factorize
from talweg.programs.form import Answer, Form, row_of_each_entry

PROXIMITY = 1e-7  # makes singular systems solvable, and picks the solution near the given point


def _solve_active(form: Form, is_free: Any, is_active: Any, x: Vector, y: Vector, targets: Vector) -> Vector:
    """The free variables and the active rows' negated duals, for which these rows are equations."""
    n, H, A = len(x), form.H, form.A
    kept = np.r_[is_free, is_active]
    places, rows, diagonal = np.cumsum(kept) - 1, n + row_of_each_entry(A), np.arange(len(kept))
    i, j = np.r_[row_of_each_entry(H), rows, A.indices, diagonal], np.r_[H.indices, A.indices, rows, diagonal]
    values, inside = np.r_[H.data, A.data, A.data, np.where(diagonal < n, PROXIMITY, -PROXIMITY)], kept[i] & kept[j]
    point: Vector = np.r_[x, -y * is_active]
    if not kept.any():
        return point
    factors = factorize(sparse.csc_array((values[inside], (places[i[inside]], places[j[inside]]))))
    transposed, last = A.T, np.inf
    for _ in range(20):
        residual = np.r_[H @ point[:n] + form.c + transposed @ point[n:], A @ point[:n] - targets][kept]
        if not (error := abs(residual).max()) < 0.7 * last:
            break
        point[kept] -= factors.solve(residual)
        last = error
    return point


@np.errstate(all="ignore")
def polish(form: Form, seconds: float, x: Vector, y: Vector) -> Answer:
    """Guesses which linear constraints are active, solves their equations, and corrects the guess a few times."""
    n, guess = len(x), None
    low, high = np.r_[form.lower, form.low], np.r_[form.upper, form.high]
    for _ in range(4):
        values, duals = np.r_[x, form.A @ x], np.r_[form.H @ x + form.c - form.A.T @ y, y]
        noise = 0 if guess is None else np.where(guess, -1e-12, 1e-12)  # changes no guess
        sides = np.where((low == high) | (values - duals + noise < low), -1, values - duals - noise > high)
        if guess is not None and np.array_equal(sides, guess):
            break
        guess, targets = sides, np.where(sides < 0, low, np.where(sides > 0, high, values))
        try:
            point = _solve_active(form, sides[:n] == 0, sides[n:] != 0, targets[:n], y, targets[n:])
        except RuntimeError:
            return Answer("singular")
        x, y = point[:n], -point[n:]
    return Answer("optimal", x, y)


def _matrix_function(matrix: Vector, power: float) -> Vector:
    """A power of the absolute value."""
    values, vectors = np.linalg.eigh(matrix)
    sizes = np.maximum(abs(values), 1e-15 * abs(values).max() + 1e-100)
    return np.asarray((vectors * sizes**power) @ vectors.T)


def _congruence(cone: Semidefinite, slack: Vector, dual: Vector) -> Callable[[Vector], Vector]:
    """A self-adjoint map of the cone onto itself, halfway to the Nesterov–Todd one that makes slack and dual equal.

    Going all the way amplifies rounding more than it helps.
    """
    S, Y = cone.unpack(slack), _matrix_function(cone.unpack(dual), 1)
    root, inverse = _matrix_function(S, 0.5), _matrix_function(S, -0.5)
    factor = _matrix_function(inverse @ _matrix_function(root @ Y @ root, 0.5) @ inverse, 0.25)

    def apply(columns: Vector) -> Vector:
        matrices = factor @ cone.unpack(columns.T) @ factor
        return cone.pack(matrices + matrices.swapaxes(-1, -2)).T / 2

    return apply


def precondition(form: Form, seconds: float, x: Vector, y: Vector) -> Answer:
    """Solves for a correction to a semidefinite program's point, in dense coordinates where it is well conditioned."""
    m, n = form.A.shape
    values = form.A @ x
    bounded = np.isfinite(form.lower) | np.isfinite(form.upper)
    low, high = (
        np.r_[form.low - values, (form.lower - x)[bounded]],
        np.r_[form.high - values, (form.upper - x)[bounded]],
    )
    A = np.vstack([form.A.toarray(), np.eye(n)[bounded]])
    maps = [(rows, _congruence(cone, -low[rows], y[rows])) for cone, rows in form.semidefinite_blocks]
    size = max(abs(apply(low[rows])).max() for rows, apply in maps) or 1.0
    for rows, apply in maps:
        A[rows], low[rows] = apply(A[rows]) / size, apply(low[rows]) / size
    triangle = np.linalg.qr(np.vstack([A, 1e-15 * abs(A).max() * np.eye(n)]), mode="r")

    def transform(matrix: Vector) -> Any:
        return linalg.solve_triangular(triangle, matrix.T, trans="T", check_finite=False).T

    c, H = transform(form.c + form.H @ x), transform(transform(form.H.toarray()).T)
    cost, free = abs(c).max() or 1.0, np.full(n, np.inf)
    local = Form(
        sparse.csr_array(H / cost), c / cost, sparse.csr_array(transform(A)), low, high, -free, free, form.cones
    )
    claim, step, duals = clarabel(
        local, seconds, tol_gap_abs=1e-4, tol_gap_rel=1e-4, chordal_decomposition_enable=False
    )
    if step is None or duals is None or claim in ("infeasible", "unbounded"):
        return Answer("no correction")
    y = duals[:m] * cost
    for rows, apply in maps:
        y[rows] = apply(y[rows]) / size
    return Answer(claim, x + linalg.solve_triangular(triangle, step, check_finite=False), y)
