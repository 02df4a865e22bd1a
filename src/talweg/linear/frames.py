"""Data frames, of any library that narwhals knows, as matrices.

A numeric column is one feature. A categorical or string column is an indicator for each level seen in training.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._checks import Vector, as_array, as_floats, is_dask, not_finite_error
from talweg.penalties import L1, GroupLasso

Frame = nw.DataFrame[Any]
Column = nw.Series[Any]

_CATEGORICAL = (nw.String, nw.Categorical, nw.Enum)


@dataclass(frozen=True)
class Encoding:
    """How the columns of a training frame became features."""

    columns: list[Any]  # their names
    levels: dict[Any, list[Any]]  # of each categorical column, sorted

    @property
    def sizes(self) -> list[int]:
        """The number of features that each column became."""
        return [len(self.levels[name]) if name in self.levels else 1 for name in self.columns]

    @property
    def feature_names(self) -> NDArray[np.object_]:
        """Such as ``age`` and ``region=north``."""
        names: list[str] = []
        for name in self.columns:
            names += [f"{name}={level}" for level in self.levels[name]] if name in self.levels else [str(name)]
        return np.array(names, dtype=object)

    def transform(self, X: Any, ignores_unknown: bool = False) -> Any:
        """The features of new rows. An array will do if no column was categorical."""
        if (frame := as_frame(X)) is None:
            if self.levels:
                raise ValueError(
                    f"The model was fitted on a data frame with the categorical columns {_some(list(self.levels))}, "
                    f"so X must be a data frame too, not {type(X).__name__}"
                )
            return X
        if frame.columns != self.columns:
            raise ValueError(_mismatch(frame.columns, self.columns))
        if (not self.levels or not len(frame)) and (array := _as_array(frame)) is not None:
            return array
        if others := [name for name in _categorical(frame) if name not in self.levels]:
            raise ValueError(f"The columns {_some(others)} are categorical, but the model was fitted on numbers there")
        codes = {name: self._codes(frame.get_column(name), ignores_unknown) for name in self.levels}
        return self._assemble(frame, codes)

    def for_each_feature(self, values: Any, name: str, default: float | None = None) -> Any:
        """Spread a setting that is given for each column, or by name, over the features."""
        if (labelled := by_name(values, self.columns)) is not None:
            return self._spread_names(labelled, name, default)
        if (array := as_array(values, name)).ndim != 1:
            return values
        sizes = self.sizes
        if len(array) == len(sizes):
            return array.repeat(sizes)
        if len(array) != sum(sizes):
            encoded = f", which become {sum(sizes)} features" if self.levels else ""
            raise ValueError(f"{name} has {len(array)} entries, but X has {len(sizes)} columns{encoded}")
        return array

    def spread_penalty(self, penalty: Any) -> Any:
        """The same for the settings that a penalty holds."""
        if isinstance(penalty, GroupLasso):
            groups = penalty.groups
            if by_name(groups, self.columns) is None:
                groups = vars(penalty)["_layout"][0]
            return replace(penalty, groups=self.for_each_feature(groups, "groups"))
        if isinstance(penalty, L1) and penalty.weights is not None:
            return replace(penalty, weights=self.for_each_feature(penalty.weights, "weights", 1))
        return penalty

    def _spread_names(self, values: Mapping[Any, Any], name: str, default: float | None) -> NDArray[Any]:
        owners = [column for column, size in zip(self.columns, self.sizes, strict=True) for _ in range(size)]
        features = self.feature_names.tolist()
        known = {*self.columns, *features}
        if unknown := [key for key in values if key not in known]:
            raise ValueError(f"{name} names {_some(unknown)}, but the columns of X are {_some(self.columns)}")
        spread = [values.get(own, values.get(column, default)) for own, column in zip(features, owners, strict=True)]
        if None in spread:
            raise ValueError(f"{name} has no entry for the column {owners[spread.index(None)]!r}")
        return as_array(spread, name)

    def _codes(self, column: Column, ignores_unknown: bool) -> NDArray[np.int32]:
        """Each row's number among the training levels, or −1."""
        codes, found = _factorize(column)
        numbers = {level: number for number, level in enumerate(self.levels[column.name])}
        plain = list(map(_plain, found))
        unknown = [level for level in plain if level not in numbers]
        if unknown and not ignores_unknown:
            raise ValueError(
                f"The column {column.name!r} has levels that were not seen in training: {_some(unknown)}. Replace "
                "them, or give them no effect with handle_unknown='ignore' in LinearRegressor or LinearClassifier."
            )
        if unknown and isinstance(unknown[0], str) not in {isinstance(level, str) for level in numbers}:
            raise ValueError(
                f"The column {column.name!r} has changed its type: it holds {_some(unknown)}, and its levels in "
                f"training were {_some(list(numbers))}"
            )
        return np.take(np.array([numbers.get(level, -1) for level in plain], dtype=np.int32), codes)

    def _assemble(self, frame: Frame, codes: dict[Any, NDArray[np.int32]]) -> Any:
        """Dense if every column is dense and numeric, and otherwise CSR."""
        n_rows, starts = len(frame), np.cumsum([0, *self.sizes])
        full: list[tuple[Any, Any]] = []
        compressed = []
        for name, start in zip(self.columns, starts.tolist(), strict=False):
            column = frame.get_column(name)
            if name in codes:
                full.append((start + codes[name].clip(0), codes[name] >= 0))
            elif hasattr(column.to_native(), "sparse"):
                values, rows = _entries(column)
                compressed.append((values, rows, np.full(len(rows), start)))
            else:
                full.append((start, _numbers(column)))
        if not codes and not compressed:
            return np.array([values for _, values in full]).T
        X = _from_full_columns(full, (n_rows, int(starts[-1])))
        if compressed:
            values, rows, features = map(np.concatenate, zip(*compressed, strict=True))
            X = X + sparse.csr_array((values, (rows, features)), shape=X.shape)
        return X


def encode(X: Any) -> tuple[Any, Encoding | None]:
    """The features of a training frame, and how to make them again. Any other X is returned as it is."""
    if is_dask(X):
        raise ValueError("This estimator cannot be fitted to Dask arrays. LinearRegressor and LinearClassifier can.")
    if (frame := as_frame(X)) is None:
        return X, None
    if (array := _as_array(frame)) is not None:
        return array, Encoding(frame.columns, {})
    levels, codes = {}, {}
    for name in _categorical(frame):
        numbers, found = _factorize(frame.get_column(name))
        order = sorted(range(len(found)), key=lambda k: (isinstance(found[k], str), found[k]))
        levels[name] = [_plain(found[k]) for k in order]
        codes[name] = np.argsort(order).astype(np.int32)[numbers]
    encoding = Encoding(frame.columns, levels)
    return encoding._assemble(frame, codes), encoding


def transform(X: Any, encoding: Encoding | None, ignores_unknown: bool = False) -> Any:
    """The features of new rows, for a model that was fitted on a frame with this encoding, or on an array."""
    if encoding is None and (frame := as_frame(X)) is not None:
        encoding = Encoding(frame.columns, {})
    return X if encoding is None else encoding.transform(X, ignores_unknown)


def as_frame(X: Any) -> Frame | None:
    if isinstance(X, np.ndarray | list) or sparse.issparse(X):
        return None
    frame = X if isinstance(X, nw.DataFrame) else nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame; collect it first")
    return frame if isinstance(frame, nw.DataFrame) else None


def _as_array(frame: Frame) -> NDArray[Any] | None:
    """The quick way, for a pandas or Polars frame of plain, finite numbers. Their own dtypes cost far less than a
    schema. Other frames are taken column by column, which names any that is at fault.
    """
    if 0 in frame.shape:
        return np.empty(frame.shape)  # which `check_design` refuses
    native, array = frame.to_native(), None
    if frame.implementation.is_pandas():
        dtypes = set(native.dtypes.to_numpy())
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            array = native.to_numpy(np.result_type(*dtypes))
    elif frame.implementation.is_polars():
        one_of_each = {type(dtype): dtype for dtype in native.dtypes}.values()
        if all(dtype.is_numeric() or str(dtype) == "Boolean" for dtype in one_of_each):
            array = native.to_numpy()
    return array if array is not None and array.dtype.kind in "biuf" and np.isfinite(array).all() else None


def _categorical(frame: Frame) -> list[Any]:
    return [name for name, dtype in frame.schema.items() if isinstance(dtype, _CATEGORICAL)]


def _factorize(column: Column) -> tuple[NDArray[Any], list[Any]]:
    """The values that occur, and each row's number among them."""
    native = column.to_native()
    if hasattr(native, "factorize"):  # pandas: several times faster than the join that narwhals would make
        codes, found = native.factorize()
        if (codes < 0).any():
            _check_complete(column)
        return codes, found.tolist()
    _check_complete(column)
    found = column.unique().to_list()
    return column.replace_strict(found, list(range(len(found))), return_dtype=nw.Int32).to_numpy(), found


def _plain(level: Any) -> Any:
    """Intervals, dates and the like are known by how they print, so that every level can be saved."""
    if isinstance(level, np.number | np.bool_ | np.str_):
        return level.item()
    return level if isinstance(level, str | int | float) else str(level)


def _check_complete(column: Column) -> None:
    if column.null_count():
        raise ValueError(
            f"The column {column.name!r} of X has a missing value (NaN or null) in row {column.is_null().arg_true()[0]}"
            "; fill it in, or drop the row"
        )


def _numbers(column: Column) -> Vector:
    name = f"The column {column.name!r} of X"
    if column.dtype.is_temporal() or column.dtype.is_nested():
        raise ValueError(f"{name} has the type {column.dtype}; make it numeric or categorical")
    array = column.to_numpy()
    if array.dtype.kind == "O":
        _check_complete(column)
    try:
        values: Vector = as_floats(array, name)
    except TypeError as error:
        raise ValueError(f"{name} must hold numbers or strings: {error}") from error
    if not np.isfinite(values).all():
        _check_complete(column)
        raise not_finite_error(values, name)
    return values


def _entries(column: Column) -> tuple[Vector, NDArray[Any]]:
    """The values that a sparse pandas column stores, and their rows."""
    array = column.to_native().array
    if array.fill_value == 0 and array.sp_values.dtype.kind in "biuf" and np.isfinite(array.sp_values).all():
        return array.sp_values.astype(np.float64), array.sp_index.to_int_index().indices
    return _numbers(column), np.arange(len(column))


def _from_full_columns(columns: list[tuple[Any, Any]], shape: tuple[int, int]) -> Any:
    """CSR. Each pair gives every row an entry: its feature and its value."""
    index = np.int32 if max(shape[0] * len(columns), shape[1]) < 2**31 else np.int64
    features, values = np.empty((shape[0], len(columns)), index), np.empty((shape[0], len(columns)))
    for first in range(0, shape[0], 8192):  # a block of rows stays in cache while its columns are filled
        rows = slice(first, first + 8192)
        for k, (feature, value) in enumerate(columns):
            features[rows, k], values[rows, k] = feature if isinstance(feature, int) else feature[rows], value[rows]
    starts = np.arange(shape[0] + 1, dtype=index) * len(columns)
    X = sparse.csr_array((values.ravel(), features.ravel(), starts), shape=shape)
    X.eliminate_zeros()
    return X


def by_name(values: Any, columns: Sequence[Any] = ()) -> Mapping[Any, Any] | None:
    """A dictionary, or a pandas Series with names for its index, which must not be read by position."""
    if isinstance(values, Mapping):
        return values
    if nw.dependencies.is_pandas_series(values):
        labels = values.index.tolist()
        if any(isinstance(label, str) for label in labels) or set(labels) == set(columns):
            return dict(values.items())
    return None


def _mismatch(given: list[Any], fitted: list[Any]) -> str:
    for first, second, fault in ((fitted, given, "lacks the columns"), (given, fitted, "has the new columns")):
        present = set(second)
        if absent := [name for name in first if name not in present]:
            return f"X {fault} {_some(absent)}; it needs just those that the model was fitted on"
    return f"The columns of X must be in the same order as they were in the fit: {_some(fitted)}"


def _some(items: Sequence[Any]) -> str:
    return ", ".join(map(repr, items[:8])) + (f" and {len(items) - 8} more" if len(items) > 8 else "")
