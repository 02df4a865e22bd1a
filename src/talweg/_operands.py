"""The vectors and matrices that define an objective or a constraint, checked once and kept."""

import re
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from talweg._checks import Vector, as_array, check_point, is_dask
from talweg._core.matrix.matrix import ArrayMatrix
from talweg._design import check_design
from talweg._threads import count_threads


def finite_copy(values: Any, name: str) -> Vector:
    """A read-only copy, of any shape but an empty one."""
    array = np.array(check_point(values, name), order="C")
    array.flags.writeable = False
    return array


def finite_number(value: Any, name: str) -> float:
    array = finite_copy(value, name)
    if array.ndim:
        raise ValueError(f"{name} must be one number, not an array of shape {array.shape}")
    return float(array)


def one_for_each(values: Any, name: str, count: int, what: str) -> Vector:
    """A finite vector, from one number or from `count` of them."""
    array = finite_copy(values, name)
    if array.ndim and array.size != count:
        raise ValueError(f"{name} has {array.size} entries, but there are {count} {what}")
    return array.ravel() if array.ndim else np.full(count, array)


class Operand:
    """A dense or sparse matrix that is safe for the kernels. It shares the caller's memory where it can."""

    def __init__(self, values: Any, name: str, threads: int | None = None) -> None:
        if is_dask(values):
            raise ValueError(
                f"{name} is a Dask collection, which only the linear estimators and fit_path take; "
                f"if it fits in memory, pass {name}.compute()"
            )
        try:
            self.array, self.matrix = check_design(values, count_threads(threads))
        except ValueError as error:
            if name == "X":
                raise
            message = str(error).partition(" Reshape your data")[0]
            raise ValueError(re.sub(r"\bX\b", name, message)) from None
        self.name = name
        self.shape: tuple[int, int] = self.matrix.shape

    def __reduce__(self) -> tuple[Any, ...]:
        return Operand, (self.array, self.name)

    @cached_property
    def by_rows(self) -> ArrayMatrix:
        """The same matrix stored by rows, which may take a copy."""
        X = self.array
        if sparse.issparse(X):
            return self.matrix if X.format == "csr" else check_design(X.tocsr(), 1).matrix
        if X.flags.c_contiguous and X.shape[1] > 1:
            return self.matrix
        starts = np.arange(0, X.size + 1, X.shape[1], dtype=np.int64)
        return ArrayMatrix(np.ascontiguousarray(X), None, starts, X.shape[1], True, 1)

    def dense(self) -> Vector:
        """A copy."""
        return np.array(self.array.toarray() if sparse.issparse(self.array) else self.array, dtype=np.float64)


def symmetric(values: Any, name: str) -> Operand:
    """A copy without the asymmetry that rounding leaves. A vector stands for a diagonal matrix."""
    if not sparse.issparse(values) and as_array(values, name).ndim == 1:
        values = sparse.diags_array(finite_copy(values, name), format="csr")
    A = Operand(values, name).array
    if A.shape[0] != A.shape[1]:
        raise ValueError(f"{name} must be square, but has shape {A.shape}")
    rounding = np.sqrt(np.finfo(A.dtype).eps)
    half = A.astype(np.float64, copy=False) / 2
    if abs(half - half.T).max() > rounding * abs(half).max():
        raise ValueError(f"{name} must be symmetric; ({name} + {name}.T) / 2 has the same quadratic form")
    return Operand(half + half.T, name)
