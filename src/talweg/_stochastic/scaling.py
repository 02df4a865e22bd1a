"""What the automatic steps know about the columns and the loss, which frees them from the units of X and y.

Both are sums over the rows seen so far, so they serve a stream as they do a matrix.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from talweg._checks import Vector
from talweg._core.stochastic.passes import best_constant, expand
from talweg._core.stochastic.visits import Rows, measure_columns
from talweg._stochastic.risk import Order, Risk

_LEAST_STIFFNESS = 1e-200  # of an empty or constant column
_INTERCEPT_SHARE = 128  # the intercept makes at least one part in this many of a step's effect on the score
_WIDE = 2**15  # columns, from which a table with a row for each falls out of the cache
_EVEN_CONDITION = 4  # times the rows: up to this condition number, one step size does for all columns


class Scaling(NamedTuple):
    """With steps of 1 / stiffness, a step on a typical row moves that row's score by about its slope."""

    stiffness: Vector | float  # of each column, or of all
    entries: float  # non-zeros in a typical row
    square: float  # its squared length
    centred: Order
    centres: Vector

    @property
    def intercept_stiffness(self) -> float:
        return min(self.entries + 1, _INTERCEPT_SHARE)

    def rows(self, risk: Risk) -> Rows:
        return Rows(risk.matrix, self.centred, self.centres)

    def lift(self, coef: Vector) -> float:
        """How far centring raises the intercept."""
        with np.errstate(all="ignore"):
            return float((self.centres * coef[self.centred]).sum())

    def batch_gain(self, risk: Risk, batch_size: int) -> float:
        """How many times longer a step on a batch can be than one on a row: from 1, for parallel rows, to its size."""
        if batch_size == 1:
            return 1.0
        rows, sample = self.rows(risk), risk.sample(max(batch_size, 256))
        vector, top = np.cos(np.arange(risk.matrix.shape[1])) / np.sqrt(self.stiffness), 1.0
        for _ in range(8):  # the power method, on the Hessian in units of the stiffness, whose trace is 1
            product = rows.gram_product(sample, vector) / len(sample)
            if not (top := math.sqrt((product / self.stiffness * product).sum())):
                break
            vector = product / self.stiffness / top
        top = min(max(top, risk.fit_intercept / self.intercept_stiffness), 1)
        return 1 / (top + (1 - top) / batch_size)


class ColumnSums(NamedTuple):
    """Weighted sums over the rows of X."""

    rows: int = 0
    weight: float = 0.0
    square: float = 0.0
    entries: float = 0.0
    table: Vector | None = None  # see `Rows.tally`; only of the rows that came while steps differed between columns
    table_weight: float = 0.0

    def plus(self, risk: Risk, curvature: float, may_centre: bool = True) -> tuple["ColumnSums", Scaling]:
        """With the rows of this risk, whose loss has about this curvature. They take over the table."""
        rows, weights = Rows(risk.matrix), risk.all_weights()
        square, entries = rows.totals(weights)
        new = self._replace(
            rows=self.rows + risk.count(),
            weight=self.weight + weights.sum(),
            square=self.square + square,
            entries=self.entries + entries,
        )
        if not new.square < 1e290:
            raise ValueError("X holds values so large that their squares overflow; rescale it")
        square, entries = new.square / new.weight, new.entries / new.weight
        if square < 1e10 * _LEAST_STIFFNESS * entries and max(risk.l2, risk.l1**2) < 1e10 * _LEAST_STIFFNESS:
            raise ValueError("X holds values so small that their squares underflow; rescale it")
        is_easy = curvature * square < _EVEN_CONDITION * risk.l2 * new.rows
        if is_easy or (self.table is None and _looks_even(risk, rows, square, entries, 1000 if self.rows else 100)):
            return new, new._replace(table=None).scaling(may_centre=False)
        table = np.zeros((risk.matrix.shape[1], 4)) if self.table is None else np.require(self.table, requirements="W")
        new = new._replace(table=table, table_weight=rows.tally(weights, table, self.table_weight))
        return new, new.scaling(may_centre and risk.fit_intercept)

    def scaling(self, may_centre: bool) -> Scaling:
        square, entries = self.square / self.weight, self.entries / self.weight
        if self.table is None:
            return Scaling(square + _LEAST_STIFFNESS, entries, square, np.empty(0, np.int64), np.empty(0))
        return _scale_columns(self.table, self.table_weight, entries, square, may_centre)

    @contextmanager
    def restored_on_error(self, risk: Risk) -> Iterator[None]:
        """Takes these rows out of the table again if the block fails, without copying more of it than they touch."""
        table = self.table
        if table is None or not table.flags.writeable:
            yield
            return
        is_wide = risk.matrix.shape[1] > 8 * risk.matrix.shape[0] * self.entries / self.weight
        touched = Rows(risk.matrix).entries(risk.rows())[0] if is_wide else np.arange(len(table))
        earlier = table.take(touched, axis=0)
        try:
            yield
        except BaseException:
            table[touched] = earlier
            raise


def _looks_even(risk: Risk, rows: Rows, square: float, entries: float, slack: float) -> bool:
    """Whether a sample shows the columns of a wide, sparse X to be in like units. Steps of their own would be slow.

    A column's mean square may be off by the factor `slack`. A stream needs more, as each batch is a chance to fail.
    """
    if (
        risk.matrix.shape[1] < max(_WIDE, 64 * entries)
        or len(sample := risk.sample(64 + int(4096 / (entries + 1)))) < 64
    ):
        return False
    columns, values = rows.entries(sample)
    _, places, counts = np.unique(columns, return_inverse=True, return_counts=True)
    if not 0 < square < 2 * (values**2).sum() / len(sample):  # the sample has missed the largest values
        return False
    squares = np.bincount(places, values**2)
    ratios = (squares / counts)[counts >= 4] * (entries / square)
    return bool(squares.max() < squares.sum() / 8 and ((1 / slack < ratios) & (ratios < slack)).all())


def _scale_columns(table: Vector, all_weight: float, entries: float, square: float, may_centre: bool) -> Scaling:
    """Each column in units of its non-zeros or, if it is centred, of its spread."""
    factor = max(entries + may_centre, 1)
    stiffness, full = measure_columns(table, all_weight, factor, _LEAST_STIFFNESS)
    weight, first, total, squares = table[full].T
    share, nonzero_mean = weight / all_weight, first + total / weight
    means = share * nonzero_mean
    variances = share * (np.maximum(squares / weight - (total / weight) ** 2, 0) + (1 - share) * nonzero_mean**2)
    is_offset = means**2 > variances
    # Centring slows sparse rows, so it is not worth it for a few columns that are mildly off centre.
    is_offset &= may_centre and ((means**2 > 16 * variances).any() or 8 * is_offset.sum() > entries)
    stiffness[full[is_offset]] = np.maximum(factor * variances[is_offset], _LEAST_STIFFNESS)
    square = max(square - (means[is_offset] ** 2).sum(), variances.sum())
    return Scaling(stiffness, entries, square, full[is_offset], means[is_offset])


class LossSums(NamedTuple):
    """Weighted sums for a model without features."""

    weight: float = 0.0
    target: float = 0.0
    value: float = 0.0
    square_slope: float = 0.0
    value_at_zero: float = 0.0

    def constant(self, risk: Risk) -> float:
        """That model's score. The first rows of a stream may all be of one class, so classifiers start from 0."""
        if risk.classifies or not risk.fit_intercept or risk.offset is not None:
            return 0.0
        score = best_constant(risk.loss, self.target / self.weight)
        return score if math.isfinite(score) else 0.0

    def plus(self, risk: Risk) -> "LossSums":
        y, weights = risk.y, risk.all_weights()
        offset = np.zeros(len(y)) if risk.offset is None else risk.offset
        with np.errstate(all="ignore"):
            new = self._replace(weight=self.weight + weights.sum(), target=self.target + (weights * y).sum())
            value, square_slope = expand(risk.loss, y, offset + new.constant(risk), weights)
        if not math.isfinite(value + square_slope):
            raise ValueError("y holds values so large that the loss overflows; rescale it")
        return new._replace(
            value=self.value + value,
            square_slope=self.square_slope + square_slope,
            value_at_zero=self.value_at_zero + risk.loss.total(y, offset, weights),
        )

    def curvature(self, risk: Risk) -> float:
        """That of the parabola with the same values and slopes, which has the right units even for a kinked loss."""
        if self.value > 0 and self.square_slope > 0:
            return self.square_slope / (2 * self.value)
        return risk.loss.max_curvature if risk.loss.max_curvature < math.inf else 1.0
