"""Checks the user's constraints, and turns each kind into rows of a `Form`."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from talweg._checks import Vector, as_array, as_floats
from talweg._operands import Operand, finite_number, one_for_each, symmetric
from talweg.cones import Curved, Free, Nonnegative, RotatedSecondOrder, Zero
from talweg.programs.convexity import square_root
from talweg.programs.form import Indices, Matrix


class Rows(NamedTuple):
    A: Matrix
    low: Vector
    high: Vector
    cones: tuple[tuple[Curved, int], ...] = ()  # each with its first row


def _compressed(array: Any) -> Matrix:
    matrix = sparse.csr_array(array, dtype=np.float64, copy=True)
    matrix.eliminate_zeros()
    return matrix


def check_matrix(values: Any, name: str, n: int) -> Matrix:
    if not sparse.issparse(values):
        values = as_array(values, name)
    if values.shape in ((0,), (0, 0), (0, n)):
        return sparse.csr_array((0, n))
    if values.shape[1:] != (n,):
        raise ValueError(f"{name} has shape {values.shape}, but must be 2D with a column for each of c's {n} entries")
    return _compressed(Operand(values, name).array)


def check_symmetric(values: Any, name: str, n: int) -> Matrix:
    matrix = _compressed(symmetric(values, name).array)
    if matrix.shape != (n, n):
        raise ValueError(f"{name} has shape {matrix.shape}, but c has {n} entries")
    return matrix


def check_bounds(values: Any, name: str, count: int, what: str, missing: float | None = None) -> Vector:
    """One number or `count` of them. None and the infinity `missing` stand for no bound."""
    array = as_array(values, name)
    if array.dtype == object and missing is not None:
        array = np.where(array == None, missing, array)  # noqa: E711  (entry by entry)
    array = as_floats(array, name)
    if array.ndim and (array.size != count or (count and max(array.shape) != count)):
        raise ValueError(f"{name} has shape {array.shape}, but there are {count} {what}")
    if np.isnan(array).any():
        raise ValueError(f"{name} contains NaN")
    if (wrong := array[np.isinf(array) & (array != missing)]).size:
        raise ValueError(f"{name} contains an infinity ({wrong[0]}) that no point can meet")
    return array.flatten() if array.ndim else np.full(count, array)


def are_given(**arguments: Any) -> bool:
    given = [name for name, value in arguments.items() if value is not None]
    if given and (missing := [name for name in arguments if name not in given]):
        raise ValueError(f"{given[0]} is given without {missing[0]}")
    return bool(given)


def _triple(value: Any, name: str, parts: str) -> tuple[Any, ...]:
    if not isinstance(value, tuple | list) or len(value) != 3:
        raise ValueError(f"{name} must be a tuple {parts}")
    return tuple(value)


def linear_rows(A: Any, b: Any, kind: str, n: int) -> Rows:
    matrix = check_matrix(A, f"A_{kind}", n)
    high = check_bounds(b, f"b_{kind}", matrix.shape[0], f"rows in A_{kind}", np.inf if kind == "ub" else None)
    return Rows(matrix, np.full(len(high), -np.inf) if kind == "ub" else high, high)


def range_rows(ranges: Any, n: int) -> Rows:
    low, A, high = _triple(ranges, "ranges", "(low, A, high)")
    matrix = check_matrix(A, "The matrix of ranges", n)
    m = matrix.shape[0]
    low, high = check_bounds(low, "low", m, "ranges", -np.inf), check_bounds(high, "high", m, "ranges", np.inf)
    return Rows(matrix, low, high)


def cone_rows(A: Matrix, b: Vector, cones: Any, name: str, what: str) -> Rows:
    cones = list(cones) if isinstance(cones, Iterable) and not isinstance(cones, str | dict) else [cones]
    for cone in cones:
        if not isinstance(cone, Curved | Free | Nonnegative | Zero):
            raise ValueError(f"{name} must hold cones from talweg.cones, such as SecondOrder(3), not {cone!r}")
    if (total := sum(cone.size for cone in cones)) != len(b):
        raise ValueError(f"The sizes of {name} add up to {total}, but there are {len(b)} {what}")
    low, high, curved, start = -b, np.full(len(b), np.inf), [], 0
    for cone in cones:
        rows = slice(start, start := start + cone.size)
        if isinstance(cone, Curved):
            curved.append((cone, rows.start))
        elif isinstance(cone, Zero):
            high[rows] = low[rows]
        elif isinstance(cone, Free):
            low[rows] = -np.inf
    return Rows(A, low, high, tuple(curved))


def quadratic_rows(constraint: Any, name: str, n: int) -> tuple[Rows, float]:
    """½‖Fx‖² + aᵀx ≤ b says that ((b − aᵀx) / r, r, Fx) lies in a rotated cone. Also gives r, which balances them."""
    Q, a, b = _triple(constraint, name, "(Q, a, b), for ½ xᵀQx + aᵀx ≤ b")
    Q, b = check_symmetric(Q, f"Q in {name}", n), finite_number(b, f"b in {name}")
    a = one_for_each(0 if a is None else a, f"a in {name}", n, "variables")
    F, curvature = square_root(Q, f"Q in {name}"), Q.diagonal()
    radius = math.sqrt(abs(b) + (a[curvature > 0] ** 2 / curvature[curvature > 0]).sum() / 2) or 1.0
    A = sparse.vstack([sparse.csr_array(np.array([-a / radius, 0 * a])), F], format="csr")
    low = np.r_[-b / radius, -radius, np.zeros(F.shape[0])]
    return Rows(A, low, np.full(len(low), np.inf), ((RotatedSecondOrder(len(low)), 0),)), radius


def stack(parts: list[Rows], n: int) -> tuple[Matrix, Vector, Vector, dict[Curved, Indices]]:
    if not parts:
        return sparse.csr_array((0, n)), np.zeros(0), np.zeros(0), {}
    firsts, start = defaultdict(list), 0
    for part in parts:
        for cone, first in part.cones:
            firsts[cone].append(start + first)
        start += len(part.low)
    cones = {cone: np.add.outer(rows, np.arange(cone.size)) for cone, rows in firsts.items()}
    A = sparse.vstack([part.A for part in parts], format="csr") if len(parts) > 1 else parts[0].A
    return A, np.concatenate([part.low for part in parts]), np.concatenate([part.high for part in parts]), cones
