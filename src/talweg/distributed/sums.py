"""The tasks of a fit: one block's share of the loss, its derivatives and the duality gap."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._checks import Vector, realigned
from talweg._threads import serial_blas
from talweg.distributed import kernels
from talweg.distributed.blocks import Block, Features
from talweg.distributed.targets import Targets
from talweg.losses import Logistic, Loss

_PANEL_ENTRIES = 2**20


class Products(Protocol):
    """A block, or all of X in strips."""

    @property
    def shape(self) -> tuple[int, int]: ...
    def multiply(self, coef: Vector) -> Vector: ...
    def multiply_transposed(self, vectors: Vector) -> Vector: ...


class Coefficients(NamedTuple):
    """As they travel."""

    features: Features | None  # None for all of them
    coef: Vector  # (features, width)
    intercept: Vector

    @classmethod
    def of(cls, coef: Vector, intercept: Vector) -> "Coefficients":
        is_used = (coef != 0).any(axis=1)
        if 2 * np.count_nonzero(is_used) > len(coef):
            return cls(None, coef, intercept)
        features = np.flatnonzero(is_used).astype(np.int32)
        return cls(features, coef[features], intercept)

    def scores(self, block: Products) -> Vector:
        """Of shape (width, rows)."""
        (n, p), coef = block.shape, self.coef
        if self.features is not None:
            coef = np.zeros((p, len(self.intercept)))
            coef[self.features] = self.coef
        product = block.multiply(coef) if len(self.coef) else np.zeros((n, len(self.intercept)))
        return np.ascontiguousarray((product + self.intercept).T)


class Rows:
    """A block's loss, to second order at some scores."""

    def __init__(self, block: Products, targets: Targets, model: Coefficients, loss: Loss, damping: float) -> None:
        self.y, self.weights, offset = targets
        self.loss, self.scores = loss, model.scores(block)
        if offset is not None:
            self.scores += offset
        self.scores[:, self.weights == 0] = 0
        expansion = kernels.expand_rows(loss._compile(), self.y, self.weights, self.scores, damping)
        self.value, self.slope, self.curvature = expansion  # for the multinomial loss, the last has probabilities

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: realigned(value) for name, value in state.items()})

    def __sizeof__(self) -> int:
        return 3 * self.scores.nbytes

    def weigh(self, change: Vector) -> Vector:
        """Each row's Hessian times its change of scores."""
        if len(self.scores) == 1:
            return np.asarray(self.curvature * change)
        return np.asarray(self.weights * self.curvature * (change - (self.curvature * change).sum(axis=0)))

    def hessian_entry(self, k: int, m: int) -> Vector:
        if len(self.scores) == 1:
            return np.asarray(self.curvature[0])
        other = np.delete(self.curvature, k, axis=0).sum(axis=0) if k == m else -self.curvature[m]
        return np.asarray(self.weights * self.curvature[k] * other)

    def intercept_hessian(self) -> Vector:
        if len(self.scores) == 1:
            return np.asarray(self.curvature.sum(keepdims=True))
        edges = np.einsum("ki,mi->km", self.weights * self.curvature, self.curvature)
        np.fill_diagonal(edges, 0)
        return np.asarray(np.diag(edges.sum(axis=1)) - edges)


def differentiate(block: Products, rows: Rows) -> tuple[float, Vector, Vector, Vector, float]:
    """The loss, its gradient, its gradient and Hessian for the intercepts, and the sum of the slopes' sizes."""
    with np.errstate(all="ignore"):  # a line search may try wild scores
        slopes, sizes = rows.slope.sum(axis=1), float(abs(rows.slope).sum())
        return rows.value, _transposed(block, rows.slope), slopes, rows.intercept_hessian(), sizes


def multiply_hessian(block: Block, rows: Rows, direction: Coefficients) -> tuple[Vector, Vector]:
    change = rows.weigh(direction.scores(block))
    return _transposed(block, change), change.sum(axis=1)


def multiply_outer(block: Block, vectors: Vector) -> Vector:
    return block.multiply(block.multiply_transposed(vectors))


def certify(block: Products, rows: Rows, step: Vector, tilt: float, scales: Vector) -> tuple[Vector, Vector]:
    """Xᵀu for the dual point u, and the rows' share of the gap at each of these multiples of u.

    u must sum to zero if there is an intercept. It is the slope after the intercept's Newton `step`. Where the loss has
    straight parts that would leave the dual domain, so there the slopes of the prevailing sign shrink by `tilt`.
    """
    dual = rows.slope + rows.weigh(step[:, None])
    dual = (dual - tilt * abs(dual)) / (1 + abs(tilt))
    loss, scores = rows.loss._compile(), rows.scores if len(step) == 1 else rows.curvature
    gaps = [kernels.gap_of_rows(loss, rows.y, rows.weights, scores, dual, scale) for scale in scales]
    return _transposed(block, dual), np.array(gaps)


def score_rows(block: Block, rows: NDArray[np.intp], models: Coefficients) -> Vector:
    return models.scores(Block(block.array[rows]))


def escape(block: Block, targets: Targets, step: Coefficients, loss: Loss) -> float:
    """The farthest that a step takes a score in a direction in which its loss, logistic or Tweedie, falls for ever."""
    moves, y = step.scores(block), targets.y
    if len(moves) > 1:
        falls = moves[y.astype(np.intp), np.arange(len(y))] - moves.min(axis=0)
    else:
        falls = moves[0] * y if isinstance(loss, Logistic) else np.where(y == 0, -moves[0], 0)
    return float(falls[targets.weights > 0].max())


def gram(block: Block, rows: Rows, features: Features) -> Vector:
    """The Hessian for a column of ones and these features: a packed triangle for each pair of classes k >= m."""
    pairs, count = class_pairs(len(rows.scores)), len(features)
    triangles = np.zeros((len(pairs), (count + 1) * (count + 2) // 2))
    marks = np.zeros(block.array.shape[1], np.int32)
    marks[features] = np.arange(1, count + 1)
    for (k, m), triangle in zip(pairs, triangles, strict=True):
        weights = rows.hessian_entry(k, m)
        if sparse.issparse(block.array):
            kernels.add_sparse_gram(block.matrix, marks, count, weights, triangle)
        else:
            triangle += (1 if k == m else -1) * _dense_gram(block.array, features, np.sqrt(abs(weights)))
    return triangles


def class_pairs(width: int) -> Sequence[tuple[int, int]]:
    return [(k, m) for k in range(width) for m in range(k + 1)]


def _dense_gram(X: NDArray[np.floating], features: Features, roots: Vector) -> Vector:
    size = len(features) + 1
    total, height = np.zeros((size, size)), max(_PANEL_ENTRIES // size, 256)
    with serial_blas:
        for top in range(0, len(X), height):
            columns = X[top : top + height].take(features, axis=1)
            panel = np.column_stack([np.ones(len(columns)), columns])
            panel *= roots[top : top + height, None]
            total += panel.T @ panel
    return np.asarray(total[np.tri(size, dtype=bool)])


def _transposed(block: Products, vectors: Vector) -> Vector:
    return block.multiply_transposed(np.ascontiguousarray(vectors.T))
