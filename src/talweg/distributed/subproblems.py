"""The problem on some of the features, brought to the client for the engine: as their columns or their Gram matrix."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from talweg import penalties
from talweg._checks import Vector
from talweg._core.engine.engine import Engine
from talweg._core.objectives.risk import Risk as LocalRisk
from talweg._core.penalties.penalty import ModelPenalty
from talweg._design import check_design
from talweg.distributed import blocks, kernels, sums, targets
from talweg.distributed.blocks import Features
from talweg.distributed.risk import EPS, TINY, Point, Risk
from talweg.linear.minimizing import ROUNDING, SMALL
from talweg.linear.model import Model
from talweg.losses import Squared

_ENGINE_STEPS = 100
_VECTORS_OF_ROWS = 10  # that the engine holds
_GRAM_COPIES = 3  # as it arrives, as a factor, and in the engine


@dataclass(frozen=True)
class Penalty:
    """At one alpha, in the engine's units."""

    kind: penalties.Penalty
    setting: penalties.Setting

    @cached_property
    def whole(self) -> ModelPenalty:
        return self.kind._in_model(self.setting)

    @cached_property
    def ridges(self) -> Vector:
        return kernels.ridges(self.whole, self.setting.size).reshape(-1, self.setting.width)

    def on(self, features: Features) -> ModelPenalty:
        kind = self.kind
        if isinstance(kind, penalties.L1) and kind.weights is not None:
            kind = replace(kind, weights=np.ravel(kind.weights)[features])
        return kind._in_model(self.setting.of_features(features, self.setting.width))


class Aim(NamedTuple):
    """How well to solve: in units of the objective, and relative to it."""

    absolute: float
    relative: float


class Proposal(NamedTuple):
    features: Features | slice
    coef: Vector  # their new coefficients
    intercept_step: Vector
    is_sharp: bool = True  # whether it solves the whole model, so that its decrement can be trusted
    has_minimum: bool = True
    bounds: tuple[Vector, Vector] | None = None  # at which coefficients stop along the way


def solve(engine: Engine, penalty: ModelPenalty, start: Vector, tol: float) -> tuple[Model, float, str]:
    """From coefficients of shape (features, width). Return the model, its gap and the engine's status."""
    engine.propose(penalty, *Model.from_dense(start.T, 0)[:2], must=True)
    goal = ROUNDING if engine.entries <= SMALL else max(tol, ROUNDING)
    gap, _, status = engine.solve(penalty, goal, max(tol, 4 * ROUNDING), _ENGINE_STEPS)
    return Model(*engine.solution()), gap, status


class Columns:
    """Holds the columns that it has been asked for, and solves the true problem on them."""

    def __init__(self, risk: Risk) -> None:
        self.risk, self.features = risk, np.zeros(0, np.int32)
        self.X: Any = None
        self.engine: Engine | None = None
        self.problem = risk.with_rows(targets.weighted_rows)

    @staticmethod
    def bytes_for(risk: Risk, features: Features) -> float:
        """Each entry is held three times: as it arrived, joined to the others, and packed."""
        entries = float(risk.column_entries[features].sum()) if len(features) else 0  # counting takes a round
        return 3 * (12 if risk.is_sparse else 8) * entries + 8.0 * _VECTORS_OF_ROWS * risk.n_rows * risk.width

    def propose(self, point: Point, penalty: Penalty, features: Features, aim: Aim) -> Proposal:
        risk = self.risk
        if len(new := np.setdiff1d(features, self.features)) or self.engine is None:
            self.engine = None
            self._fetch(new)
            matrix = check_design(self.X, risk.settings.threads).matrix
            self.engine = Engine(matrix, self.problem.risk(risk.settings.loss._compile()), trusts_scales=True)
        model, _, status = solve(self.engine, penalty.on(self.features), point.coef[self.features], aim.relative)
        coef, step = model.to_dense(len(self.features)).T, model.intercept - point.intercept
        return Proposal(self.features, coef, step, has_minimum=status != "no minimum")

    def _fetch(self, features: Features) -> None:
        risk = self.risk
        risk.passes += 1
        parts = risk.scheduler.collect(blocks.take_columns, risk.blocks, risk.targets, features)
        if risk.is_sparse:
            new = sparse.vstack(list(map(sparse.csc_array, parts)), format="csc")
            self.X = new if self.X is None else sparse.hstack([self.X, new], format="csc")
        else:
            new = np.hstack([part.T for part in parts])
            self.X = (new if self.X is None else np.vstack([self.X.T, new])).T
        self.features = np.concatenate([self.features, features])


class Gram:
    """Minimises the quadratic model. With the Hessian as RᵀR, that is least squares on the few rows of R.

    The intercepts come first in R, so what follows them is the factor for centred columns.
    """

    def __init__(self, risk: Risk) -> None:
        self.risk, self.head = risk, risk.width * risk.settings.fit_intercept
        self.features: Features | None = None
        self.triangles = self.factor = np.zeros(0)

    @staticmethod
    def bytes_for(risk: Risk, count: int) -> float:
        return 8.0 * _GRAM_COPIES * ((count + 1) * risk.width) ** 2

    @staticmethod
    def most_features(risk: Risk, memory: float) -> int:
        return max(int(np.sqrt(max(memory, 0) / Gram.bytes_for(risk, 0))) - 1, 0)

    def propose(self, point: Point, penalty: Penalty, features: Features, aim: Aim) -> Proposal:
        risk, head, coef = self.risk, self.head, point.coef[features]
        if not (risk.loss.is_quadratic and self.features is not None and np.array_equal(features, self.features)):
            self.triangles = self.factor = np.zeros(0)  # free them first
            self.features, self.triangles = features, risk.sum(sums.gram, point.rows, features)
        gradient, ridges = point.gradient[features], None
        if penalty.whole.is_smooth:
            ridges = penalty.ridges[features]
            gradient = gradient + ridges * coef
        factor = self.factor if ridges is None and self.factor.size else self._factor(len(features), ridges)
        self.factor = factor if ridges is None else np.zeros(0)
        right = np.concatenate([point.slopes[:head], gradient.ravel()])
        residual = linalg.solve_triangular(factor, right, trans="T", check_finite=False)
        if ridges is not None or not len(features):
            step = -linalg.solve_triangular(factor, residual, check_finite=False)
            return Proposal(features, coef + step[head:].reshape(coef.shape), self._padded(step[:head]))
        new = self._minimize(factor[head:, head:], residual[head:], coef.ravel(), penalty.on(features), aim.absolute)
        residual = residual[:head] + factor[:head, head:] @ (new - coef.ravel())
        step = -linalg.solve_triangular(factor[:head, :head], residual, check_finite=False) if head else residual
        return Proposal(features, new.reshape(coef.shape), self._padded(step))

    def _padded(self, step: Vector) -> Vector:
        return step if self.head else np.zeros(self.risk.width)

    def _minimize(self, factor: Vector, residual: Vector, coef: Vector, penalty: ModelPenalty, error: float) -> Vector:
        """|factor (w − coef) + residual|² / 2 + penalty(w), to within the error."""
        size, loss, threads = len(coef), Squared()._compile(), self.risk.settings.threads
        X = np.sqrt(size) * factor  # since the engine takes a mean
        risk = LocalRisk(loss, X @ coef - np.sqrt(size) * residual, np.full(size, 1 / size), None, False, threads)
        engine = Engine(check_design(X, threads).matrix, risk, trusts_scales=True)
        objective = float(residual @ residual) / 2 + penalty.evaluate(coef)
        tol = min(max(error / max(objective, TINY), EPS), 1e-2)
        return solve(engine, penalty, coef, tol)[0].to_dense(size).ravel()

    def _factor(self, count: int, ridges: Vector | None) -> Vector:
        """A singular Hessian has its diagonal raised a little. That shortens the step, and moves no optimum."""
        for lift in np.geomspace(1e-13, 1e3, 9):
            hessian = self._unpack(count + 1)
            diagonal = hessian.diagonal() * (1 + lift)
            if ridges is not None:
                diagonal[self.head :] += ridges.ravel()
            np.fill_diagonal(hessian, np.where(diagonal > 0, diagonal, 1))
            factor, fault = linalg.lapack.dpotrf(hessian, overwrite_a=True)
            if not fault:
                return np.asarray(factor)
        raise ValueError("The curvature of the loss is not finite; check the scales of y, the offset and the loss")

    def _unpack(self, size: int) -> Vector:
        """The upper triangle at least."""
        width = self.risk.width
        if width == 1:
            hessian = linalg.lapack.dtpttr(size, self.triangles[0])[0]
        else:
            hessian = np.empty((size, width, size, width))
            for (k, m), triangle in zip(sums.class_pairs(width), self.triangles, strict=True):
                upper = np.triu(linalg.lapack.dtpttr(size, triangle)[0])
                hessian[:, k, :, m] = hessian[:, m, :, k] = upper + np.triu(upper, 1).T
            hessian = hessian.reshape(size * width, -1).T
        return np.asfortranarray(hessian[width - self.head :, width - self.head :])
