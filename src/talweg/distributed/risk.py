"""The mean loss over all the blocks, in the engine's units: its expansion at a point, and the duality gap there."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from talweg._checks import Vector
from talweg._core.penalties.penalty import ModelPenalty
from talweg.distributed import blocks, kernels, sums
from talweg.distributed.dealt import Dealt
from talweg.distributed.problem import RemoteProblem
from talweg.distributed.rounds import Parts, for_each, greatest
from talweg.distributed.targets import convert_targets, survey_targets
from talweg.linear.units import DOMINANT, Units, convert_target, safe_scale

EPS, TINY = float(np.finfo(np.float64).eps), float(np.finfo(np.float64).tiny)
_BRACKETS = np.array([0, 0.9, 1, 1.1, 4, 1000])


@dataclass(frozen=True)
class Point:
    coef: Vector  # (features, width)
    intercept: Vector
    keep_rows: Callable[[], Parts]  # which computes them once
    all_rows: sums.Rows | None  # on the client, if X is dealt out in strips
    value: float
    gradient: Vector
    slopes: Vector  # the intercepts' gradient; zeros if there are none
    hessian: Vector  # the intercepts'
    slope_sizes: float
    means: Vector

    @property
    def rows(self) -> Parts:
        """Each block's `sums.Rows`."""
        return self.keep_rows()

    @cached_property
    def centred_gradient(self) -> Vector:
        """For centred columns. It is what the gradient would be at the best intercept, if curvature were even."""
        return self.gradient - self.means[:, None] * self.slopes

    @cached_property
    def intercept_step(self) -> Vector:
        level = self.curvature * (len(self.slopes) > 1)  # shifting all the classes alike changes no loss
        return np.asarray(-np.linalg.lstsq(self.hessian + level, self.slopes, rcond=None)[0])

    @property
    def intercept_gain(self) -> float:
        return abs(float(self.slopes @ self.intercept_step)) / 2

    @property
    def curvature(self) -> float:
        return max(float(self.hessian.diagonal().mean()), TINY)


class Risk:
    """`ridge` is the least l2 strength that it will meet, which decides how far a tiny column may be scaled."""

    def __init__(self, problem: RemoteProblem, ridge: float) -> None:
        self.problem, self.targets = problem.with_targets()
        self.scheduler, self.blocks, self.settings = problem.scheduler, self.problem.blocks, problem.settings
        self.loss, self.width = self.settings.loss._compile(), problem.width
        self.n_rows, self.n_features = int(self.problem.edges[-1]), problem.n_features
        self.entries = sum(shape.entries for shape in self.problem.shapes)
        self.is_sparse = any(shape.is_sparse for shape in self.problem.shapes)
        self.passes, self.null_value, self.units = 1.0, 0.0, Units()
        self.dealt: Dealt | None = None
        self.first_intercept = self._survey_targets()
        self._survey_columns(ridge)

    def sum(self, task: Callable[..., Any], *arguments: Any, passes: int = 1, **options: Any) -> Any:
        """One round, of a task whose first argument is a block."""
        self.passes += passes
        return self.scheduler.reduce(task, self.blocks, *arguments, **options)

    @cached_property
    def column_entries(self) -> Any:
        return self.sum(blocks.count_entries) if self.is_sparse else np.full(self.n_features, self.n_rows)

    def with_rows(self, fetch: Callable[..., Any]) -> RemoteProblem:
        """The problem, with the targets that this task fetches from each block in place of its stand-ins."""
        y, weights, offsets = zip(*self.scheduler.collect(fetch, self.targets), strict=True)
        offset = None if offsets[0] is None else np.hstack(offsets)
        return replace(self.problem, y=np.concatenate(y), weights=np.concatenate(weights), offset=offset)

    def expand(self, coef: Vector, intercept: Vector, damping: float) -> Point:
        at = sums.Coefficients.of(coef, intercept), self.settings.loss, damping
        keep_rows = cache(partial(self.scheduler.keep, sums.Rows, self.blocks, self.targets, *at))
        with np.errstate(all="ignore"):
            all_rows = sums.Rows(self.dealt, self.dealt.targets, *at) if self.dealt else None
            value, gradient, slopes, hessian, sizes = self._sum_rows(sums.differentiate, keep_rows, all_rows, passes=2)
        slopes = slopes if self.settings.fit_intercept else np.zeros(self.width)
        return Point(coef, intercept, keep_rows, all_rows, value, gradient, slopes, hessian, sizes, self.means)

    def relative(self, amount: float, objective: float) -> float:
        """As a share of the objective or, if the fit is perfect, of what rounding leaves of the null model's."""
        return amount / max(abs(objective), EPS * abs(self.null_value), TINY)

    def rounding(self, point: Point) -> float:
        """Of the value."""
        terms = point.curvature * float(np.einsum("j,jk,jk", self.squares, point.coef, point.coef))
        return 32 * EPS * float(np.sqrt(abs(point.value) * (2 * abs(point.value) + terms + self._fixed_squares(point))))

    def estimate_gap(self, point: Point, penalty: ModelPenalty, lenience: float = 1) -> float:
        """At no cost in rounds, as if the loss were quadratic."""
        gain = point.intercept_gain
        rest = max(point.value - gain, 0)
        return self._gap(point, penalty, point.centred_gradient, lambda s: (1 - s) ** 2 * rest + gain, lenience)

    def certificate(self, point: Point, penalty: ModelPenalty) -> Callable[[float], float]:
        """The duality gap on all of X, as a function of the share of the allowance for rounding to take."""
        if self.loss.is_quadratic:
            return lambda lenience: self.estimate_gap(point, penalty, lenience)
        step, tilt = point.intercept_step, 0.0
        if kernels.has_straight_parts(self.loss):
            step, tilt = np.zeros(1), float(point.slopes[0]) / max(point.slope_sizes, TINY)
        # The scale that makes the dual point feasible is known only after the round, but can be foreseen closely.
        pressure = (
            1 if penalty.is_smooth else penalty.largest_pressure(point.coef.ravel(), point.centred_gradient.ravel())
        )
        scales = np.unique(np.append((1 - max(1 - 1 / max(pressure, 1), 1e-12) * _BRACKETS).clip(0), 0))
        gradient, gaps = self._sum_rows(sums.certify, point.keep_rows, point.all_rows, step, tilt, scales)

        def of_rows(scale: float) -> float:
            """It is convex in the scale, so a chord bounds it from above."""
            bound = float(np.interp(scale, scales, gaps))
            return max(bound, 0) if bound == bound else np.inf

        return lambda lenience: self._gap(point, penalty, gradient, of_rows, lenience)

    def _sum_rows(
        self,
        task: Callable[..., Any],
        keep_rows: Callable[[], Parts],
        all_rows: sums.Rows | None,
        *arguments: Any,
        passes: int = 1,
    ) -> Any:
        """As `sum`, but with strips the client does the work on the rows, and only the products take a round."""
        if not (self.dealt and all_rows):
            return self.sum(task, keep_rows(), *arguments, passes=passes)
        self.passes += passes
        return task(self.dealt, all_rows, *arguments)

    def _gap(
        self, point: Point, penalty: ModelPenalty, gradient: Vector, of_rows: Callable[[float], float], lenience: float
    ) -> float:
        coef, gradient, numbers = point.coef.ravel(), gradient.ravel(), None
        if penalty.is_smooth:
            moments = [moment.repeat(self.width) if self.width > 1 else moment for moment in (self.means, self.squares)]
        else:
            matters = penalty.would_move(gradient) | (coef != 0)
            matters[0] = True  # never none
            numbers = np.flatnonzero(matters).astype(np.int32)
            coef, gradient = coef[numbers], gradient[numbers]
            moments = [moment[numbers // self.width] for moment in (self.means, self.squares)]
        totals = point.value, self.null_value, point.curvature, self._fixed_squares(point)
        risk = kernels.RemoteRisk(self.loss, self.settings.fit_intercept, *totals, of_rows)
        totals_of_columns, squares = (point.curvature * moment for moment in moments)
        return risk.relative_gap(penalty, numbers, coef, gradient, totals_of_columns, squares, lenience)

    def _fixed_squares(self, point: Point) -> float:
        return point.curvature * (float(point.intercept @ point.intercept) + self.offset_squares)

    def _survey_targets(self) -> Vector:
        """Convert y as in memory, and return a guess at the intercept."""
        is_of_difference = self.settings.loss._is_of_difference
        found = self.scheduler.collect(survey_targets, self.targets, is_of_difference, self.width)
        lows, highs, totals, offsets = map(np.array, zip(*found, strict=True))
        means, (offset_means, offset_squares) = totals.sum(axis=0), offsets.sum(axis=0)
        self.offset_squares = float(offset_squares.sum())
        if is_of_difference:
            y, weights = np.array([means[0], lows.min(), highs.max()]), np.array([1.0, 0, 0])
            y[0] = y[0].clip(y[1], y[2])
            self.units = convert_target(replace(self.problem, y=y, weights=weights, offset=None))[1]
            self.targets = self.scheduler.keep(convert_targets, self.targets, self.units.y_shift, self.units.y_scale)
        if is_of_difference or not self.settings.fit_intercept:
            return np.zeros(self.width)
        best = np.log(means) if self.width > 1 else kernels.best_constant(self.loss, means[0])
        return np.asarray(best - offset_means)

    def _survey_columns(self, ridge: float) -> None:
        """Find each column's moments. Blocks are copied, in other units, only if a variance cannot be trusted."""
        with np.errstate(all="ignore"):
            (means, squares), underflows = self.sum(blocks.survey_columns, self.targets, passes=2)
            self.variances = squares - means**2
            is_trusted = not (underflows or ((self.variances < 1e-4 * squares) | ~(squares < 1e200)).any())
        if not is_trusted:
            means, squares = self._convert_columns(ridge)
        self.means, self.squares = means if self.settings.fit_intercept else np.zeros_like(means), squares

    def _convert_columns(self, ridge: float) -> tuple[Vector, Vector]:
        settings, sides = self.settings, self.sum(blocks.extremes, self.targets, by=greatest)
        ridges = (
            ridge * (not settings.standardize) * (1 if settings.penalty_factor is None else settings.penalty_factor)
        )
        scales, zeros = safe_scale(np.maximum(sides.max(axis=0), np.sqrt(ridges))), np.zeros(self.n_features)

        def moments(shifts: Vector) -> tuple[Vector, Vector]:
            self.passes += 3
            converted = for_each(blocks.convert_columns, self.blocks, self.targets, scales, shifts)
            means, squares = self.scheduler.reduce(blocks.survey_columns, converted, self.targets)[0]
            return means, squares

        means, squares = moments(zeros)
        shifts = np.where(means**2 > DOMINANT * squares, means.clip(-sides[0] / scales, sides[1] / scales), 0)
        shifted = moments(shifts) if shifts.any() else (means, squares)
        self.variances = np.maximum(shifted[1] - shifted[0] ** 2, 0)
        shifts = shifts if settings.fit_intercept else zeros
        self.blocks = self.scheduler.keep(blocks.convert_columns, self.blocks, self.targets, scales, shifts)
        self.units = replace(self.units, shifts=shifts * scales, scales=scales)
        return shifted if settings.fit_intercept else (means, squares)
