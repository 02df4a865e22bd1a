"""The regression with its weights and intercept eliminated."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import iadd
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from talweg._threads import map_in_threads

from .panels import Result, panel_length, split

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Matrix: TypeAlias = Any  # an ndarray, or a SciPy CSR or CSC array

ALL = slice(None)
EPS = float(np.finfo(np.float64).eps)
INPUT_NOISE = 4 * EPS  # the relative error of an entry that took a few operations to compute
DENSE_PANEL_ENTRIES = 2**19
SPARSE_PANEL_ENTRIES = 2**14
NARROW = 32  # NumPy is slow along rows shorter than this


class Problem:
    """``min |target - A @ coef|² + alpha * mass * |coef|²``, where A is X centred and weighted.

    A is only ever formed a panel at a time. Panels cut the long side: they hold whole rows of a tall matrix and whole
    columns of a wide one. Rows of weight 0 are left out, and the rest are weighted relative to the heaviest.

    Attributes
    ----------
    mass : the sum of the relative weights.
    roots : their square roots.
    means : what is subtracted from each column.
    spreads : the size of each column's entries after that; 0 for a constant column.
    constant : marks the columns that are constant to within rounding. They are exactly zero in A.
    """

    def __init__(self, X: Matrix, y: Array, weights: Array, fit_intercept: bool, n_threads: int) -> None:
        self.fit_intercept = fit_intercept
        self._n_threads = n_threads
        lightest, heaviest = weights.min(), weights.max()
        self._kept = None
        if lightest == 0:
            self._kept = np.flatnonzero(weights)
            y, weights = y[self._kept], weights[self._kept]
        self._weighted = lightest < heaviest
        self.mass = 1 / float(heaviest)
        self.roots = np.sqrt(weights / heaviest) if self._weighted else np.ones(len(y))
        self.n_rows, self.n_columns = len(y), int(X.shape[1])
        self.tall = self.n_rows >= self.n_columns
        self._lay_out_panels(X)
        # Means are kept in two parts, a row of the data and the way from there. Subtracting them in turn loses
        # nothing when a mean dwarfs the spread, and leaves exact zeros in a constant column.
        origin = int(weights.argmax())
        self._centre_columns(weights, origin)
        self._centre_target(y, weights, origin)

    def _lay_out_panels(self, X: Matrix) -> None:
        self._sparse = sparse.issparse(X)
        self._X = X.asformat("csr" if self.tall else "csc") if self._sparse else X
        self.panel_entries = SPARSE_PANEL_ENTRIES if self._sparse else DENSE_PANEL_ENTRIES
        short, long = sorted((self.n_rows, self.n_columns))
        parts = split(long, panel_length(short, self.panel_entries))
        self.panels = [(part, ALL) if self.tall else (ALL, part) for part in parts]
        self._only_panel: Array | None = None

    def _centre_columns(self, weights: Array, origin: int) -> None:
        self._origin, self._offsets, self.spreads = np.zeros((3, self.n_columns))
        if self.fit_intercept:
            self._origin[:] = self._read(slice(origin, origin + 1), ALL)[0]

        def summarise(rows: slice, columns: slice) -> tuple[slice, Array, Array]:
            block = self._shifted(rows, columns)
            return columns, weights[rows] @ block, np.abs(block, out=block).max(axis=0)

        for columns, offsets, spreads in self._each_panel(summarise):
            if self.fit_intercept:
                self._offsets[columns] += offsets
            np.maximum(self.spreads[columns], spreads, out=self.spreads[columns])
        self.means = self._origin + self._offsets
        self.constant = self.spreads <= INPUT_NOISE * np.abs(self.means)
        self.any_constant = bool(self.constant.any())
        self.spreads[self.constant] = 0
        if len(self.panels) == 1:
            self._only_panel = self.block(ALL, ALL)

    def _centre_target(self, y: Array, weights: Array, origin: int) -> None:
        self._y_mean = 0.0
        if self.fit_intercept:
            shifted = y - y[origin]
            offset = weights @ shifted
            self._y_mean, y = y[origin] + offset, shifted - offset
        target = y * self.roots
        self._y_unit = math.ldexp(0.5, math.frexp(np.abs(target).max())[1])
        self.target: Array = target / self._y_unit

    def _read(self, rows: slice, columns: slice | Indices) -> NDArray[np.floating[Any]]:
        source = rows if self._kept is None else self._kept[rows]
        if self._sparse:
            part = self._X[source] if columns is ALL else self._X[:, columns][source]
            return np.asarray(part.toarray())
        return np.asarray(self._X[:, columns][source])

    def _shifted(self, rows: slice, columns: slice | Indices) -> Array:
        entries = self._read(rows, columns)
        shifted: Array = np.subtract(entries, self._origin[columns], order="F" if self.n_columns < NARROW else "K")
        return shifted

    def _each_panel(self, function: Callable[[slice, slice], Result]) -> Iterable[Result]:
        if self._n_threads == 1 or len(self.panels) == 1 or self._sparse:
            return (function(*panel) for panel in self.panels)
        return map_in_threads(lambda panel: function(*panel), self.panels, self._n_threads)

    def block(self, rows: slice, columns: slice | Indices) -> Array:
        """``A[rows, columns]``, not to be written to."""
        if self._only_panel is not None:
            return self._only_panel[rows, columns]
        block = self._shifted(rows, columns)
        if self.fit_intercept:
            block -= self._offsets[columns]
        if self._weighted:
            block *= self.roots[rows, None]
        if self.any_constant:
            block[:, self.constant[columns]] = 0
        return block

    def map(self, function: Callable[[Array, slice, slice], Result]) -> Iterator[Result]:
        """``function(A[rows, columns], rows, columns)`` for each panel, in order."""
        return iter(self._each_panel(lambda rows, columns: function(self.block(rows, columns), rows, columns)))

    def residual(self, coef: Array) -> Array:
        """``target - A @ coef``."""
        parts = self.map(lambda block, _, columns: block @ coef[columns])
        return self.target - (np.concatenate(list(parts)) if self.tall else reduce(iadd, parts))

    def correlate(self, vector: Array) -> Array:
        """``A.T @ vector``."""
        parts = self.map(lambda block, rows, _: vector[rows] @ block)
        return reduce(iadd, parts) if self.tall else np.concatenate(list(parts))

    def is_safe_to_square(self) -> bool:
        """Whether products of A's entries stay well clear of overflow and underflow."""
        return bool(np.abs(np.frexp(self.spreads)[1]).max() < 300)

    def in_user_units(self, coef: Array) -> tuple[Array, float]:
        """The coefficients and intercept for the caller's X and y."""
        coef = coef * self._y_unit
        return coef, float(self._y_mean - self.means @ coef)
