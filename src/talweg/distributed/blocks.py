"""One block of rows, and the tasks that check, measure and convert it. Each uses one thread and changes no input."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._checks import Vector, as_array, as_floats, check_vector, not_finite_error
from talweg._core.matrix.matrix import ArrayMatrix
from talweg._design import check_design
from talweg.distributed import kernels
from talweg.losses import Loss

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

    def __getstate__(self) -> dict[str, Any]:
        return {"array": self.array}

    def __sizeof__(self) -> int:
        """By which Dask decides what to move and what to spill."""
        X = self.array
        return int(X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes)


class Targets(NamedTuple):
    """As in `Problem`; the weights of all the blocks sum to 1."""

    y: Vector
    weights: Vector
    offset: Vector | None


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


def count_rows(chunk: Any) -> int:
    return int(chunk.shape[0])


def cut(first: int, length: int, *chunks: Any) -> Any:
    return (np.concatenate(chunks) if len(chunks) > 1 else chunks[0])[first : first + length]


def measure(block: Block) -> Shape:
    X = block.array
    return Shape(X.shape[0], X.shape[1], int(X.size), sparse.issparse(X))


def check_targets(rows: range, y: Any, weights: Any, offset: Any, loss: Loss) -> Targets:
    """The labels, the weights and the offset's shape stay as they were given."""
    n = len(rows)
    weights = check_vector(np.full(n, weights) if np.ndim(weights) == 0 else weights, "sample_weight", n)
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative, but row {rows[weights.argmin()]} has {weights.min()}")
    y = as_array(y, "y")
    y = y[:, 0] if y.shape == (n, 1) else y
    if y.ndim != 1 or len(y) != n:
        raise ValueError(f"y should be a 1d array with an entry for each row, but has shape {y.shape} for {n} rows")
    if not loss.classifies or y.dtype.kind == "f":
        check_vector(y, "y", n)
    y = y if weights.all() else np.where(weights > 0, y, y[weights.argmax()])
    if not loss.classifies:
        y = check_vector(y, "y", n)
        try:
            if weights.any():
                loss.check_target(y)
        except ValueError as error:
            raise ValueError(f"{error}, counting from row {rows.start}") from None
    if offset is not None and not np.isfinite(offset := as_floats(as_array(offset, "offset"), "offset")).all():
        raise not_finite_error(offset, "offset")
    return Targets(y, weights, offset)


def tally(given: Targets, classifies: bool) -> tuple[float, NDArray[Any], Vector]:
    """The largest weight, each label, and its weight in units of that. Without classes, the top y stands for all."""
    if not (largest := float(given.weights.max())):
        return 0, given.y[:0], np.zeros(0)
    if not classifies:
        return largest, given.y.max(keepdims=True), (given.weights / largest).sum(keepdims=True)
    try:
        labels, numbers = np.unique(given.y, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of mixed types: {error}") from error
    sums: Any = np.bincount(numbers, given.weights / largest)
    if labels.dtype.kind == "f" and (labels % 1).any():  # three such labels are enough to be refused
        few = np.sort(np.argsort(labels % 1 == 0, kind="stable")[:3])
        labels, sums = labels[few], sums[few]
    return largest, labels, sums


def encode(given: Targets, key: tuple[float, NDArray[Any], Vector, Vector], classifies: bool) -> Targets:
    """The key has the largest weight, and for each label of the tally its code and the factor for its weights."""
    largest, labels, codes, factors = key
    numbers = labels.searchsorted(given.y) if classifies else 0
    offset = None if given.offset is None else np.ascontiguousarray(given.offset.reshape(len(given.y), -1).T)
    return Targets(codes[numbers] if classifies else given.y, given.weights / largest * factors[numbers], offset)


def beside(_: Block | None, targets: Targets) -> Targets:
    """Depending on the block brings the targets to its worker."""
    y, weights, offset = targets
    return Targets(y, weights, None if offset is None else np.ascontiguousarray(offset))


def against_the_rest(targets: Targets, k: int) -> Targets:
    y, weights, offset = targets
    return Targets(2.0 * (y == k) - 1, weights, None if offset is None else offset[k : k + 1])


def survey_targets(targets: Targets, is_of_difference: bool, width: int) -> tuple[float, float, Vector, Vector]:
    """The range of y; the weighted sum of y, or each class's share; the weighted sums of the offset and its square."""
    y, weights, offset = convert_targets(targets, 0, 1) if is_of_difference else targets
    sums: Any = np.bincount(y.astype(np.intp), weights, width) if width > 1 else (weights * y).sum(keepdims=True)
    offset = np.zeros((width, 1)) if offset is None else np.where(weights > 0, offset, 0)
    moments = np.array([(weights * offset).sum(axis=1), (weights * offset**2).sum(axis=1)])
    return float(y.min()), float(y.max()), sums, moments


def convert_targets(targets: Targets, shift: float, scale: float) -> Targets:
    """For a loss of y − z, which takes the offset into y."""
    y, weights, offset = targets
    y = y if offset is None else y - offset[0]
    y = np.where(weights > 0, y, y[weights.argmax()])
    return Targets(y / scale - shift / scale, weights, None)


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


def greatest(*arrays: Vector) -> Vector:
    return np.asarray(np.max(arrays, axis=0))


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
    arrays = X.data.astype(np.float64, copy=False), X.indices.astype(np.int32, copy=False), X.indptr.astype(np.int64)
    values, columns, starts = kernels.deal_columns(*arrays, count)
    pieces = []
    for s, own in enumerate(starts):
        entries, own = slice(own[0], own[-1]), (own - own[0]).astype(np.int32 if X.nnz < 2**31 else np.int64)
        shape = X.shape[0], len(range(s, X.shape[1], count))
        pieces.append(sparse.csr_array((values[entries], columns[entries], own), shape=shape))
    return pieces


def stack(*pieces: Any) -> Block:
    return Block(sparse.vstack(pieces, format="csr"))


def take_targets(targets: Targets) -> Targets:
    y, weights, offset = targets
    kept = weights > 0
    return Targets(y[kept], weights[kept], None if offset is None else offset[:, kept])


def _weighted_rows(X: Any, targets: Targets) -> Any:
    return X if targets.weights.all() else X[np.flatnonzero(targets.weights)]
