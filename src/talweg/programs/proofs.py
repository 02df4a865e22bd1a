"""The checks of infeasibility and unboundedness.

Each error is relative to the terms of its own sum, so a proof is exact for a matrix whose entries differ from A's by
that share. Errors relative to a norm would condemn programs whose solutions are merely far away.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import lsqr

from talweg._checks import Vector
from talweg.programs.check import paired_bounds, ratios, row_bounds, row_violations, signed, worst
from talweg.programs.form import Form, Matrix, finite, scaled
from talweg.programs.scaling import Scaling

PROOF_ERROR = 1e-9  # the most that a certificate may be off
NEAR = 1e-5  # the most that is worth correcting


class Proof(NamedTuple):
    vector: Vector  # the duals of the rows, or a ray
    z: Vector
    error: float


def _sharpened(A: Matrix, vector: Vector) -> Vector | None:
    """Makes the sums in A @ vector that nearly cancel do so exactly, by the least relative changes."""
    sizes = abs(A) @ abs(vector)
    errors = ratios(A @ vector, sizes)
    near = (abs(errors) < NEAR) & (sizes > 0)
    if worst(abs(errors[near])) <= PROOF_ERROR:
        return None
    changes = lsqr(scaled(A[near], 1 / sizes[near], vector), errors[near], atol=1e-9, btol=1e-9, iter_lim=200)[0]
    return np.asarray(vector * (1 - np.clip(changes, -0.5, 0.5)))


def _variants(A: Matrix, vector: Vector, units: Vector) -> Iterator[Vector]:
    """The vector, and then the same with more and more of its small entries taken for noise."""
    if not np.isfinite(vector).all() or not vector.any():
        return
    vector = vector / abs(vector).max()
    sizes, count = abs(vector) / units, -1
    for threshold in (0, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2):
        kept = sizes > threshold * sizes.max()
        if count != (count := int(kept.sum())):
            yield (cleaned := np.where(kept, vector, 0.0))
            if (sharpened := _sharpened(A.tocsr(), cleaned)) is not None:
                yield sharpened


def _is_proof(error: float, terms: Vector) -> bool:
    """Whether the terms have a positive sum, by a margin that neither rounding nor the error explains."""
    return bool(error <= PROOF_ERROR and terms.sum() > max(10 * error, 1e-12) * abs(terms).sum())


def prove_infeasible(form: Form, natural: Scaling, candidate: Vector) -> Proof | None:
    """Looks for duals with Aᵀy + z = 0, whose sum of the constraints says that 0 is at least a positive number."""
    for y in _variants(form.A.T, signed(form, candidate), 1 / natural.rows):
        reduced, sizes = -(form.A.T @ y), form.abs_A.T @ abs(y)
        bounds = paired_bounds(reduced, form.lower, form.upper)
        is_noise = (abs(reduced) <= 1e-14 * sizes) & (reduced * bounds < 0)  # which a large bound would amplify
        z = np.where(np.isfinite(bounds) & ~is_noise, reduced, 0.0)
        error = worst(ratios(abs(reduced - z), sizes))
        for cone, rows in form.cones.items():
            error = max(error, worst(cone.dual_shortfall(y[rows], abs(y[rows]))))
        if _is_proof(error, np.concatenate([y * row_bounds(form, y), z * finite(bounds)])):
            return Proof(y, z + 0.0, error)
    return None


def prove_unbounded(recession: Form, natural: Scaling, candidate: Vector) -> Proof | None:
    """Looks for a direction that no constraint stops, and in which the objective falls."""
    for ray in _variants(recession.A, np.clip(candidate, recession.lower, recession.upper), natural.x):
        error = worst(row_violations(recession, recession.A @ ray, recession.abs_A @ abs(ray)))
        if _is_proof(error, -recession.c * ray):
            return Proof(ray, np.zeros(0), error)
    return None
