"""Checks of parameters and of vectors. Each error names the argument and what is wrong with it."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Vector = NDArray[np.float64]


def check_number(value: Any, name: str, low: float = 0, high: float = math.inf) -> float:
    """A finite number from `low` to `high`."""
    is_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if not (is_number and math.isfinite(value) and low <= value <= high):
        bounds = f"from {low} to {high}" if high < math.inf else f"that is finite and at least {low}"
        raise ValueError(f"{name} must be a number {bounds}, not {value!r}")
    return float(value)


def check_positive(value: Any, name: str) -> float:
    if check_number(value, name) == 0:
        raise ValueError(f"{name} must be positive, not {value!r}")
    return float(value)


def check_count(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a positive integer, not {value!r}")
    return min(int(value), 2**31 - 1)


def check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def as_array(values: Any, name: str) -> NDArray[Any]:
    """Without dropping what `np.asarray` would drop in silence."""
    if sparse.issparse(values):
        raise ValueError(f"{name} must be dense, not a sparse {type(values).__name__}")
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        raise ValueError(f"{name} has masked entries; fill them in or drop their rows")
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from error


def as_floats(array: NDArray[Any], name: str, dtype: type[np.floating[Any]] = np.float64) -> NDArray[Any]:
    """Aligned and in the machine's byte order. Copies only if it must."""
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}")
    if array.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold numbers, not {array.dtype}")
    try:
        return array.astype(dtype, copy=not array.flags.aligned)
    except ValueError as error:
        raise ValueError(f"{name} must hold numbers: {error}") from error
    except TypeError as error:  # which scikit-learn's conventions ask for, unless the entry is pandas' NA
        if "NAType" in str(error):
            raise ValueError(f"{name} has a missing value (NA); fill it in, or drop the row") from error
        raise


def realigned(value: Any) -> Any:
    """An array that has travelled may start at any byte of its message, which compiled code cannot read."""
    if isinstance(value, np.ndarray):
        return value if value.flags.aligned else value.copy(order="K")
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(realigned, value))
    return value


def not_finite_error(values: NDArray[Any], name: str) -> ValueError:
    return ValueError(f"{name} contains {'NaN' if np.isnan(values).any() else 'infinity'}")


def check_point(values: Any, name: str) -> Vector:
    """Finite, and of any shape but an empty one. The result may be the caller's own array."""
    point = as_floats(as_array(values, name), name)
    if not point.size:
        raise ValueError(f"{name} is empty: it has shape {point.shape}")
    if not np.isfinite(point).all():
        raise not_finite_error(point, name)
    return point


def check_length(array: NDArray[Any], name: str, n_rows: int) -> None:
    if array.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, but has shape {array.shape}")
    if len(array) != n_rows:
        raise ValueError(f"Inconsistent numbers of samples: X has {n_rows} rows, but {name} has {len(array)}")


def check_vector(values: Any, name: str, n_rows: int) -> Vector:
    """A finite number for each row. The result may be the caller's own array."""
    vector = as_floats(as_array(values, name), name)
    check_length(vector, name, n_rows)
    if not np.isfinite(vector).all():
        raise not_finite_error(vector, name)
    return np.ascontiguousarray(vector)


def check_weights(sample_weight: Any, n_rows: int) -> Vector:
    """Weights that sum to 1."""
    if sample_weight is None:
        return np.full(n_rows, 1 / n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_vector(sample_weight, "sample_weight", n_rows)
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative, but row {weights.argmin()} has {weights.min()}")
    if (largest := weights.max()) == 0:
        raise ValueError("sample_weight is zero for every row; at least one weight must be non-zero")
    return normalized(weights / largest)  # so that the sum cannot overflow


def normalized(weights: Vector) -> Vector:
    return weights / float(weights.sum())


def is_dask(value: Any) -> bool:
    """Whether it is a Dask collection, of any kind."""
    return type(value).__module__.partition(".")[0] in ("dask", "dask_expr") and hasattr(value, "__dask_graph__")
