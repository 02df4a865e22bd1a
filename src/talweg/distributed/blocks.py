"""One block of rows, and the tasks that check, measure and convert it. Each uses one thread and changes no input."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._checks import Vector, as_array, realigned
from talweg._core.matrix.matrix import ArrayMatrix
from talweg._design import check_design
from talweg.distributed import kernels
from talweg.distributed.targets import Targets

Features = NDArray[np.int32]


class Block:
    """Rows of X, checked: dense or CSR."""

    def __init__(self, X: Any) -> None:
        self.array = X = _plain(X)
        if X.ndim != 2 or X.shape[0]:
            self.array, self.matrix = check_design(X, 1)
            if sparse.issparse(X) and self.array.format == "csc":
                self.array, self.matrix = check_design(self.array.tocsr(), 1)

    @cached_property
    def matrix(self) -> ArrayMatrix:
        return check_design(self.array, 1).matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape  # type: ignore[no-any-return]

    def multiply(self, coef: Vector) -> Vector:
        return self.matrix @ coef

    def multiply_transposed(self, vectors: Vector) -> Vector:
        return kernels.transposed_product(self.matrix, vectors)

    def __getstate__(self) -> dict[str, Any]:
        return {"array": self.array}

    def __sizeof__(self) -> int:
        """By which Dask decides what to move and what to spill."""
        X = self.array
        return int(X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes)


class Shape(NamedTuple):
    rows: int
    columns: int
    entries: int
    is_sparse: bool


def _plain(X: Any) -> Any:
    X = X.to_scipy_sparse() if hasattr(X, "to_scipy_sparse") else X  # from the package `sparse`
    return X if sparse.issparse(X) else as_array(X, "X")


def side_by_side(*chunks: Any) -> Any:
    parts = list(map(_plain, chunks))
    return sparse.hstack(parts, format="csr") if any(map(sparse.issparse, parts)) else np.hstack(parts)


def from_frame(frame: Any) -> NDArray[Any]:
    """Of a partition of a series or data frame. NumPy takes None for a missing number, but not pandas's NA."""
    array = np.asarray(frame)
    return np.where(frame.notna(), array, np.array(None)) if array.dtype == object else array


def count_rows(chunk: Any) -> int:
    return int(chunk.shape[0])


def cut(first: int, length: int, *chunks: Any) -> Any:
    return (np.concatenate(chunks) if len(chunks) > 1 else chunks[0])[first : first + length]


def measure(block: Block) -> Shape:
    X = block.array
    return Shape(X.shape[0], X.shape[1], int(X.size), sparse.issparse(X))


def survey_columns(block: Block, targets: Targets) -> tuple[Vector, bool]:
    """The weighted sum of each column and of its squares, and whether any of those squares has underflowed."""
    moments = block.matrix.moments(targets.weights)
    values = block.array.data if sparse.issparse(block.array) else block.array
    is_faint = moments[1] < 1e-200
    if not is_faint.any() or not values.size or values.min() > 1e-50:
        return moments, False
    return moments, bool(block.matrix.sizes(targets.weights)[is_faint].any())


def count_entries(block: Block) -> NDArray[np.int64]:
    """Of each column."""
    X = block.array
    return np.bincount(X.indices, minlength=X.shape[1]) if sparse.issparse(X) else np.full(X.shape[1], len(X))


def extremes(block: Block, targets: Targets) -> Vector:
    """Of each column, on the rows with weight: minus the least value, and the greatest."""
    X = _weighted_rows(block.array, targets)
    low, high = (np.ravel(side.toarray() if sparse.issparse(side) else side) for side in (X.min(axis=0), X.max(axis=0)))
    return np.array([-low, high], dtype=np.float64)


def convert_columns(block: Block, targets: Targets, scales: Vector, shifts: Vector) -> Block:
    """X / scales − shifts, with zeros in the rows without weight, whose values may be anything."""
    X, has_weight = block.array, (targets.weights > 0)[:, None]
    if not sparse.issparse(X):
        return Block(np.where(has_weight, X, 0) / scales - has_weight * shifts)
    values = np.where(has_weight.repeat(np.diff(X.indptr)), X.data, 0) / scales[X.indices]
    X = sparse.csr_array((values, X.indices.copy(), X.indptr.copy()), shape=X.shape)
    return Block(X - sparse.csr_array(has_weight.astype(float)) @ sparse.csr_array(shifts[None, :]))


def take_columns(block: Block, targets: Targets, features: Features) -> Any:
    """On the rows with weight, and stored by columns."""
    X = block.array
    if sparse.issparse(X):
        return _weighted_rows(sparse.csr_array(X)[:, features], targets).tocsc()
    return np.asfortranarray(_weighted_rows(X.take(features, axis=1), targets))


def deal_columns(block: Block, count: int) -> list[Any]:
    """X[:, s::count] for each s, in one go."""
    X = block.array
    values, columns = realigned((X.data.astype(np.float64, copy=False), X.indices.astype(np.int32, copy=False)))
    values, columns, starts = kernels.deal_columns(values, columns, X.indptr.astype(np.int64), count)
    pieces = []
    for s, own in enumerate(starts):
        entries, own = slice(own[0], own[-1]), (own - own[0]).astype(np.int32 if X.nnz < 2**31 else np.int64)
        shape = X.shape[0], len(range(s, X.shape[1], count))
        pieces.append(sparse.csr_array((values[entries], columns[entries], own), shape=shape))
    return pieces


def stack(*pieces: Any) -> Block:
    return Block(sparse.vstack(pieces, format="csr"))


def _weighted_rows(X: Any, targets: Targets) -> Any:
    return X if targets.weights.all() else X[np.flatnonzero(targets.weights)]
