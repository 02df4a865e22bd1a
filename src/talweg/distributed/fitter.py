"""A problem on Dask, fitted for one alpha after another. It offers what `linear.fitter.Fitter` does."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from talweg._checks import Vector
from talweg._threads import serial_blas
from talweg.distributed.newton import SETTLED, Newton
from talweg.distributed.problem import RemoteProblem
from talweg.distributed.risk import Risk
from talweg.distributed.subproblems import Penalty
from talweg.linear.fitting import Fractions, Result, is_one_against_the_rest, join_classes
from talweg.linear.model import Fit, Model
from talweg.linear.units import penalty_setting
from talweg.penalties import L1


class RemoteFitter:
    def __init__(self, problem: RemoteProblem, ridge: float) -> None:
        self.risk, self.settings = Risk(problem, ridge), problem.settings
        self.units, self.shape = self.risk.units, (problem.n_features, problem.width)
        plain = replace(problem, settings=replace(self.settings, standardize=False))
        self.setting = penalty_setting(plain, self.units)
        if self.settings.standardize:
            deviations = np.sqrt(self.risk.variances).repeat(problem.width)
            sizes = 1 if self.setting.units is None else self.setting.units
            self.setting = self.setting._replace(units=np.where(deviations > 0, deviations, sizes))
        self.newton = Newton(self.risk, self.setting.origin().reshape(self.shape))

    def largest_alpha(self) -> float:
        """The least that zeroes every penalised coefficient. No l2 penalty does: there, ten times X's variance."""
        if self.settings.is_ridge:
            sizes = 1 if self.setting.units is None else self.setting.units[:: self.shape[1]]
            with np.errstate(over="ignore"):
                largest = 10 * float(np.sum(self.risk.variances / sizes / sizes))
        else:
            self._fit_null_model()
            gradient = self.newton.point.centred_gradient.ravel()
            largest = self.settings.penalty._zeroing_scale(self.setting, self.setting.origin(), gradient)
            largest /= self.settings.l1_ratio
        if not largest < np.inf:
            raise ValueError("X and y are so large that the default alpha overflows; rescale them, or choose alpha")
        return largest or 1.0

    def fit(self, alphas: Vector, start: Model | None) -> Iterator[Fit]:
        if start is not None:
            self._start_from(start, self._penalty(alphas[0]))
        for alpha in alphas.tolist():
            outcome = self.newton.minimize(penalty := self._penalty(alpha), self.settings.tol)
            yield Fit(alpha, self.units.to_user(self._model(penalty)), outcome)

    def _penalty(self, alpha: float) -> Penalty:
        setting = self.setting.at(alpha, self.settings.l1_ratio)
        return Penalty(self.settings.penalty if setting.scale else L1(), setting)

    def _start_from(self, start: Model, penalty: Penalty) -> None:
        coef, features = np.zeros(self.setting.size), start.columns // start.width
        coef[start.columns] = self.units.to_engine(start.coef, features) * (self.risk.squares[features] > 0)
        if self.setting.is_limited:
            coef = np.clip(coef, self.setting.lower, self.setting.upper)
        newton, coef = self.newton, coef.reshape(self.shape)
        intercept = start.intercept + (
            0 if self.units.shifts is None else start.to_dense(len(coef)) @ self.units.shifts
        )
        intercept = (intercept - self.units.y_shift) / self.units.y_scale * self.settings.fit_intercept
        point = self.risk.expand(coef, intercept, newton.damping)
        if newton.objective(penalty, point) <= newton.objective(penalty):
            newton.point = point

    def _model(self, penalty: Penalty) -> Model:
        """Adding the same to every class changes no probability, so what the penalty leaves open is centred."""
        coef, intercept, width = self.newton.point.coef, self.newton.point.intercept, self.shape[1]
        if width > 1 and penalty.whole.has_free_columns and not self.setting.is_limited:
            coef = coef - coef.mean(axis=1, keepdims=True) * penalty.whole.free_columns(coef.size)[::width, None]
        return Model.from_dense(coef.T, intercept - intercept.mean() * (width > 1))

    def _fit_null_model(self) -> None:
        """With every penalised coefficient held."""
        whole, point, setting = self._penalty(1).whole, self.newton.point, self.setting
        if not whole.has_free_columns and point.intercept_gain <= SETTLED * point.value:
            return
        free, origin = whole.has_free_columns and whole.free_columns(setting.size), setting.origin()
        lower = np.where(free, -np.inf if setting.lower is None else setting.lower, origin)
        upper = np.where(free, np.inf if setting.upper is None else setting.upper, origin)
        self.newton.minimize(Penalty(L1(), setting.at(0, 1)._replace(lower=lower, upper=upper)), 0)


def largest_alpha(problem: RemoteProblem) -> float:
    with serial_blas:
        return max(RemoteFitter(part, 0).largest_alpha() for part in _parts(problem))


def fit_alphas(
    problem: RemoteProblem,
    alphas: Vector | Fractions,
    start: Model | None = None,
    on_progress: Callable[[float], object] | None = None,
) -> Result:
    """As in `linear.fitting`."""
    parts = _parts(problem)
    if isinstance(alphas, Fractions) and len(parts) > 1:
        alphas = alphas.values * largest_alpha(problem)
    ridge = 0.0 if isinstance(alphas, Fractions) else float(alphas[-1]) * (1 - problem.settings.l1_ratio)
    paths, passes = [list[Fit]() for _ in parts], 0.0
    with serial_blas:
        for k, (part, fits) in enumerate(zip(parts, paths, strict=True)):
            fitter = RemoteFitter(part, ridge)
            values = alphas.values * fitter.largest_alpha() if isinstance(alphas, Fractions) else alphas
            for fit in fitter.fit(values, start if start is None or len(parts) == 1 else start.of_class(k)):
                fits.append(fit)
                if on_progress:
                    on_progress((k + len(fits) / len(values)) / len(parts))
            passes += fitter.risk.passes
    return Result(paths[0] if len(parts) == 1 else list(map(join_classes, *paths)), passes)


def _parts(problem: RemoteProblem) -> list[RemoteProblem]:
    is_split = is_one_against_the_rest(problem)
    return list(map(problem.one_against_the_rest, range(problem.width))) if is_split else [problem]
