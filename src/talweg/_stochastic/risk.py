"""The problem that a pass works on, and the order in which it meets the rows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from talweg._checks import Vector
from talweg._core.losses.loss import Loss
from talweg._core.matrix.matrix import ArrayMatrix
from talweg._core.stochastic.visits import shuffle

Order = NDArray[np.int64]


@dataclass(frozen=True)
class Risk:
    """mean(weights * loss(y, X w + b + offset)) + l1 |w|₁ + l2 |w|² / 2, over the visits of a pass."""

    matrix: ArrayMatrix  # stored by rows
    loss: Loss
    y: Vector
    weights: Vector | None  # their mean over the visits is 1
    offset: Vector | None
    l1: float
    l2: float
    fit_intercept: bool
    classifies: bool
    intercept_penalty: tuple[float, float] = (0.0, 0.0)  # an l1 and an l2 of its own
    repeats: Order | None = None  # each row's visits; by default one, if it has weight

    def rows(self) -> Order:
        if self.repeats is not None:
            return np.repeat(np.arange(len(self.y), dtype=np.int64), self.repeats)
        return np.arange(len(self.y), dtype=np.int64) if self.weights is None else np.flatnonzero(self.weights)

    def count(self) -> int:
        """Of the visits in a pass."""
        return len(self.y) if self.weights is None else len(self.rows())

    def evened(self) -> "Risk":
        """The same objective, with a heavy row split into light visits. A pass is at most twice as long."""
        if self.weights is None or self.weights.max() < 2 * (mean := self.weights[self.weights > 0].mean()):
            return self
        repeats = np.maximum(np.floor(self.weights / mean + 1e-6), self.weights > 0).astype(np.int64)
        growth = repeats.sum() / np.count_nonzero(repeats)
        return replace(self, weights=growth * self.weights / np.maximum(repeats, 1), repeats=repeats)

    def sample(self, count: int) -> Order:
        """At least that many visits if there are as many, evenly spread."""
        if self.weights is None:
            return np.arange(0, len(self.y), max(len(self.y) // count, 1), dtype=np.int64)
        rows = self.rows()
        return rows[:: max(len(rows) // count, 1)].copy()

    def all_weights(self) -> Vector:
        """Of each row, over all its visits."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        return weights if self.repeats is None else weights * self.repeats

    def weights_of(self, rows: Order) -> Vector:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def mean_loss(self, rows: Order, scores: Vector) -> float:
        return float(self.loss.total(self.y[rows], scores, self.weights_of(rows))) / len(rows)


class Shuffler:
    """The rows in a new order for each pass. A seed of None keeps them as they are.

    If it `retraces`, every second pass is the one before it backwards, which cancels much of the error that an order
    leaves (Rajput, Lee and Papailiopoulos 2022).
    """

    def __init__(self, rows: Order, seed: int | None, retraces: bool = False) -> None:
        self.rows, self.seed, self.retraces, self.turns_back = rows, seed, retraces, False

    def next(self, passes: int = 1) -> Order:
        """It lasts until the next call."""
        if passes > 1:
            return np.concatenate([self.next().copy() for _ in range(passes)])
        if self.turns_back:
            self.rows, self.turns_back = self.rows[::-1].copy(), False
        elif self.seed is not None:
            self.seed, self.turns_back = shuffle(self.rows, self.seed), self.retraces
        return self.rows
