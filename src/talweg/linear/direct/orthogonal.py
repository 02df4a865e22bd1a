"""The stable way: Householder factorisations, for ill-conditioned, rank-deficient or extremely scaled problems.

Rank is decided on columns of unit length, so that it does not depend on their units. The norm of the coefficients does
depend on them, and is minimised afterwards, among the fits that this rank allows.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from .panels import interruptibly, panel_length, split
from .problem import ALL, EPS, INPUT_NOISE, Array, Indices, Problem

MAX_UPDATE_FLOPS = 5 * 10**8  # SciPy holds the GIL during an update
TIER_BITS = 8  # the lengths of the columns in one tier lie within this many powers of two
REFINEMENTS = 2


def triangularise(blocks: Iterable[Array], diagonal: Array) -> Array:
    """The factor R in the QR factorisation of ``diag(diagonal)`` stacked on the blocks."""
    width = len(diagonal)
    triangle: Array = np.diag(diagonal).T
    for block in blocks:
        for rows in split(len(block), max(1, MAX_UPDATE_FLOPS // (2 * width**2))):
            triangle = lapack.dtpqrt(0, min(width, 16), triangle, block[rows], overwrite_a=True)[0]
    return triangle


def _solve_triangular(triangle: Array, vector: Array, transposed: bool = False) -> Array:
    solution: Array = linalg.solve_triangular(triangle, vector, trans=int(transposed), check_finite=False)
    return solution


def _multiply(left: Array, right: Array) -> Array:
    return interruptibly(lambda: left @ right, max(left.shape))


class Core:
    """The problem with no more rows than it needs: ``|target - C @ (lengths * coef)|²``, plus a constant.

    C has columns of unit length, one for each of the `live` columns of A. It is the triangular factor of a tall A, and
    a wide A itself. `lengths` are in the user's units.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.live = np.flatnonzero(problem.spreads)
        self._units = np.ldexp(0.5, np.frexp(problem.spreads[self.live])[1])
        self._triangle: Array | None = None
        self.target = problem.target
        if problem.tall:
            blocks = problem.map(
                lambda block, rows, _: np.column_stack([block[:, self.live] / self._units, problem.target[rows]])
            )
            triangle = triangularise(blocks, np.zeros(len(self.live) + 1))
            self._triangle, self.target = triangle[:-1, :-1], triangle[:-1, -1]
        self.everything = np.arange(len(self.live))
        self._norms = np.ones(len(self.live))
        for columns, block in self.panels(self.everything):
            self._norms[columns] = np.maximum(np.linalg.norm(block, axis=0), 1e-150)
        self.lengths = self._norms * self._units
        self._tolerance = 16 * EPS * math.sqrt(max(problem.n_rows, problem.n_columns))
        # An entry was rounded relative to its size before centring, so a column far from 0 is known less well.
        noise = INPUT_NOISE * math.sqrt(problem.mass) * np.abs(problem.means[self.live] / self._units) / self._norms
        self.trust = self._tolerance / np.maximum(noise, self._tolerance)

    def panels(self, columns: Indices) -> Iterator[tuple[Indices, Array]]:
        """These columns of C, a few at a time, with their indices."""
        for part in split(len(columns), panel_length(len(self.target), self._problem.panel_entries)):
            some = columns[part]
            if self._triangle is None:
                yield some, self._problem.block(ALL, self.live[some]) / (self._units[some] * self._norms[some])
            else:
                yield some, self._triangle[:, some] / self._norms[some]

    def reveal_rank(self, columns: Indices, within: Array | None = None) -> tuple[Array, Array, Indices]:
        """Pivoted QR of these columns times their `trust`, projected on the orthonormal basis `within`.

        Returns the square Q, the leading triangle of R that stands above the noise, and its pivots. The pivots index
        `columns` only if these are no more than the rows.
        """
        blocks = (block * self.trust[some] for some, block in self.panels(columns))
        if within is not None:
            blocks = (_multiply(within.T, block) for block in blocks)
        height = len(self.target) if within is None else within.shape[1]
        if len(columns) > height:
            matrix = triangularise((block.T for block in blocks), np.zeros(height)).T
        else:
            matrix = np.hstack(list(blocks))
        q, r, pivots = interruptibly(lambda: linalg.qr(matrix, pivoting=True, check_finite=False), height)
        noise = self._tolerance * math.sqrt(max(1, len(columns) / len(self.target)))
        rank = np.count_nonzero(np.abs(r.diagonal()) > noise)
        return q, r[:rank, :rank], pivots[:rank]


class Determined:
    """Solves a core whose columns are independent."""

    def __init__(self, core: Core) -> None:
        self._lengths = core.lengths
        self._augmented = np.column_stack([*(block for _, block in core.panels(core.everything)), core.target])

    def solve(self, damping: float) -> Array:
        scales = np.hypot(self._lengths, damping)
        triangle = self._augmented
        if damping:
            shrunk = triangle * np.append(self._lengths / scales, 1)
            triangle = triangularise([shrunk], np.append(damping / scales, 0))[:-1]
        return _solve_triangular(triangle[:, :-1], triangle[:, -1]) / scales


class Underdetermined:
    """Solves a core whose columns are dependent, for the coefficients of least norm.

    Rounding noise in a long column can outweigh all of a short one, and a plain minimum-norm solve would use that noise
    to fit the data. So columns are sorted into tiers by length, and rows are rotated into a staircase: each tier adds
    the rows that it needs, and is exactly zero in later ones. With B for that staircase in the user's units,
    ``coef = Bᵀ dual`` and ``(BBᵀ + damping²) dual = target``. Each row is held in units of its own tier.
    """

    def __init__(self, core: Core, range_basis: Array) -> None:
        self._core = core
        exponents = np.frexp(core.lengths)[1]
        levels = (exponents.max() - exponents) // TIER_BITS
        tiers = [np.flatnonzero(levels == level) for level in np.unique(levels)]
        steps, unused = [], range_basis
        for tier in tiers[:-1]:
            rank = 0
            if unused.size:
                rotation, triangle, _ = core.reveal_rank(tier, within=unused)
                rank, unused = len(triangle), _multiply(unused, rotation)
            steps.append(unused[:, :rank].copy())
            unused = unused[:, rank:]
        steps.append(unused)
        heights = [step.shape[1] for step in steps]
        self._tiers = list(zip(tiers, np.cumsum(heights), strict=True))
        self._basis = np.hstack(steps)
        self._row_units = np.repeat([core.lengths[tier].max() for tier in tiers], heights)
        self._triangle = triangularise(self._transposed_panels(), np.zeros(sum(heights)))

    def _panels(self) -> Iterator[tuple[Indices, Array, int]]:
        """Columns of the core before rotation, with their indices and the number of rows that they reach after it."""
        for tier, depth in self._tiers:
            for columns, block in self._core.panels(tier):
                yield columns, block, depth

    def _transposed_panels(self) -> Iterator[Array]:
        for columns, block, depth in self._panels():
            panel = np.zeros((len(columns), len(self._row_units)))
            panel[:, :depth] = _multiply(block.T, self._basis[:, :depth])
            panel[:, :depth] *= self._core.lengths[columns, None] / self._row_units[:depth]
            yield panel

    def solve(self, damping: float) -> Array:
        scales = np.hypot(self._row_units, damping)
        triangle = self._triangle
        if damping:
            triangle = triangularise([triangle * (self._row_units / scales)], damping / scales)
        coef = np.zeros(len(self._core.lengths))
        residual = self._core.target @ self._basis
        for _ in range(1 + REFINEMENTS):
            dual = _solve_triangular(triangle, _solve_triangular(triangle, residual / scales, transposed=True))
            residual -= damping * (damping / scales * dual)
            for columns, block, depth in self._panels():
                basis, lengths = self._basis[:, :depth], self._core.lengths[columns]
                longest = lengths.max()  # factored out so that no intermediate overflows
                step = lengths / longest * (basis @ (longest / scales[:depth] * dual[:depth]) @ block)
                coef[columns] += step
                residual[:depth] -= block @ (lengths * step) @ basis
        return coef


class OrthogonalFactors:
    """Solves a problem of any rank and scale, after one reduction that serves every alpha."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._core = core = Core(problem)
        self._solver: Determined | Underdetermined | None = None
        if len(core.live) == 0:
            return
        q, self._leading, self._pivots = core.reveal_rank(core.everything)
        rank = len(self._leading)
        self._range_basis = q[:, :rank]
        if problem.tall and rank == len(core.live):
            self._solver = Determined(core)
        elif rank:
            self._solver = Underdetermined(core, self._range_basis)

    def solve(self, alpha: float) -> Array:
        coef = np.zeros(self._problem.n_columns)
        if self._solver:
            coef[self._core.live] = self._solver.solve(math.sqrt(alpha) * math.sqrt(self._problem.mass))
        return coef

    def explainable(self, residual: Array) -> float:
        """The squared norm of the part of `residual` in the numerical range of A."""
        if not self._solver:
            return 0.0
        if self._problem.tall:
            core = self._core
            gradient = self._problem.correlate(residual)[core.live] / core.lengths * core.trust
            part = _solve_triangular(self._leading, gradient[self._pivots], transposed=True)
        else:
            part = residual @ self._range_basis
        return float(part @ part)
