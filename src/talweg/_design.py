"""From whatever the caller passes as X to a matrix that is safe for the kernels. The caller's arrays are only read."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._checks import as_array, as_floats, not_finite_error
from talweg._core.matrix.matrix import ArrayMatrix

MAX_SIDE = 2**31 - 1  # packed columns number their rows in 32 bits


class Design(NamedTuple):
    """Two views of the same memory."""

    array: Any  # float32 or float64: contiguous and dense, or CSR or CSC without duplicates
    matrix: ArrayMatrix


def check_design(X: Any, threads: int) -> Design:
    """Floats that are dense, CSR or CSC are not copied, unless they are strided or hold duplicates."""
    if sparse.issparse(X):
        _check_shape(X.shape)
        design = _compressed(X if X.format in ("csr", "csc") else _compress(X), threads)
    else:
        design = _dense(as_array(X, "X"), threads)
    if not design.matrix.is_finite:
        raise not_finite_error(design.array.data if sparse.issparse(X) else design.array, "X")
    return design


def multiply(X: Any, coef: NDArray[np.float64], threads: int, owner: str) -> NDArray[np.float64]:
    """X @ coef, with the checks of `check_design`. Dense rows are read once: a value that is not finite will show."""
    is_rows = isinstance(X, np.ndarray) and X.ndim == 2 and X.flags.c_contiguous and X.shape[1] > 1
    matrix = (_dense(as_array(X, "X"), threads, trusts_values=True) if is_rows else check_design(X, threads)).matrix
    if matrix.shape[1] != len(coef):
        raise ValueError(f"X has {matrix.shape[1]} features, but {owner} is expecting {len(coef)} features as input")
    product = matrix @ coef
    if is_rows and not np.isfinite(product).all():
        check_design(X, threads)
    return product


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a 2D array, but has shape {shape}. Reshape your data with X.reshape(-1, 1) if it is one "
            "feature, or X.reshape(1, -1) if it is one sample."
        )
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(f"X is empty: it has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
        if size > MAX_SIDE:
            raise ValueError(f"X has {size} {what}s, but the limit is {MAX_SIDE}; drop or hash some of them")


def _floats(values: NDArray[Any]) -> NDArray[Any]:
    """In the narrower type if that loses nothing."""
    return as_floats(values, "X", np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)


def _dense(X: NDArray[Any], threads: int, trusts_values: bool = False) -> Design:
    _check_shape(X.shape)
    X = _floats(X)
    if not X.flags.forc:
        X = X.copy(order="K")
    by_rows = X.flags.c_contiguous and X.shape[1] > 1
    length = X.shape[1 if by_rows else 0]
    starts = np.arange(0, X.size + 1, length, dtype=np.int64)
    return Design(X, ArrayMatrix(X, None, starts, length, by_rows, threads, trusts_values))


def _compress(X: Any) -> Any:
    """SciPy converts with unchecked indices, but checks those of a new COO array."""
    try:
        X = X.tocoo(copy=False)
        X = sparse.coo_array((X.data, X.coords), shape=X.shape)
    except (ValueError, IndexError) as error:
        raise ValueError(f"X has corrupt index arrays: {error}") from error
    X.data = as_floats(X.data, "X")  # duplicates are about to be summed
    return X.tocsr()


def _compressed(X: Any, threads: int) -> Design:
    by_rows = X.format == "csr"
    count, length = X.shape if by_rows else X.shape[::-1]
    starts = _check_starts(X, count)
    values = np.ascontiguousarray(_floats(X.data))
    positions = np.require(X.indices, np.int32 if X.indices.dtype == np.int32 else np.int64, ["C", "A"])
    matrix = ArrayMatrix(values, positions, starts, length, by_rows, threads)
    if not matrix.is_in_range:
        used = positions[: starts[-1]]
        raise ValueError(
            f"X has corrupt index arrays: its indices run from {used.min()} to {used.max()}, "
            f"but it has {length} {'columns' if by_rows else 'rows'}"
        )
    kind = sparse.csr_array if by_rows else sparse.csc_array
    if matrix.has_duplicates():
        summed = kind((values, positions, starts), shape=X.shape, dtype=np.float64, copy=True)
        summed.sum_duplicates()
        return _compressed(summed, threads)
    if values is not X.data or len(values) != starts[-1]:
        X = kind((values[: starts[-1]], positions[: starts[-1]], X.indptr), shape=X.shape)
    return Design(X, matrix)


def _check_starts(X: Any, count: int) -> NDArray[np.int64]:
    """Always a copy, so that nothing can change it once it is checked."""
    if any(part.ndim != 1 for part in (X.data, X.indices, X.indptr)):
        fault = "data, indices and indptr must be 1D"
    elif X.indices.dtype.kind not in "iu" or X.indptr.dtype.kind not in "iu":
        fault = "indices and indptr must be integers"
    elif len(X.indices) != len(X.data):
        fault = f"there are {len(X.indices)} indices for {len(X.data)} values"
    elif len(starts := X.indptr.astype(np.int64)) != count + 1:
        fault = f"indptr has {len(starts)} entries, but shape {X.shape} needs {count + 1}"
    elif starts[0] != 0 or starts[-1] > len(X.data) or (starts[1:] < starts[:-1]).any():
        fault = f"indptr must rise from 0 to at most the number of values, {len(X.data)}"
    else:
        return np.asarray(starts)
    raise ValueError(f"X has corrupt index arrays: {fault}")
