"""One problem in the engine's units, fitted for one alpha after another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from talweg._checks import Vector
from talweg._core.engine.engine import Engine
from talweg._core.engine.model import BadlyScaled
from talweg._core.objectives.multinomial import MultinomialRisk
from talweg._core.objectives.risk import Risk
from talweg._core.penalties.penalty import ModelPenalty
from talweg._core.penalties.separable import ElasticNet
from talweg._design import check_design
from talweg.linear import direct
from talweg.linear.minimizing import Minimizer
from talweg.linear.model import Fit, Model, Outcome
from talweg.linear.problem import Problem
from talweg.linear.units import Units, penalty_setting, variances
from talweg.losses import Squared
from talweg.penalties import L1


class Fitter:
    """Any method may raise BadlyScaled, unless the units have scales."""

    def __init__(self, problem: Problem, units: Units) -> None:
        self.problem, self.units, self.settings = problem, units, problem.settings
        self.setting = penalty_setting(problem, units)
        self.loss = self.settings.loss._compile()
        offset = None if problem.offset is None else problem.offset.ravel()
        data = problem.y, problem.weights, offset, self.settings.fit_intercept, self.settings.threads
        risk = MultinomialRisk(problem.width, *data) if problem.width > 1 else Risk(self.loss, *data)
        self.engine = Engine(problem.design.matrix, risk, trusts_scales=units.scales is not None)
        if not np.isfinite(risk.value):
            raise ValueError("The loss is not finite for the model with no features; check y, the offset and the loss")
        self.minimizer = Minimizer(self.engine, self.loss, self.settings.tol, self.settings.max_iter)
        self.origin = np.zeros(self.setting.size)  # the allowed coefficients nearest to zero
        if self.setting.lower is not None or self.setting.upper is not None:
            self.origin = self.origin.clip(self.setting.lower, self.setting.upper)
            if len(columns := np.flatnonzero(self.origin).astype(np.int32)):
                self.engine.propose(self._penalty(1), columns, self.origin[columns], must=True)

    def largest_alpha(self) -> float:
        """The least that zeroes every penalised coefficient. No l2 penalty does: there, ten times the total variance."""
        if self.settings.is_ridge:
            spreads = variances(self.problem, is_converted=self.units.scales is not None)
            with np.errstate(over="ignore"):
                sizes = 1 if self.setting.units is None else self.setting.units[:: self.problem.width]
                largest = 10 * float(np.sum(spreads / sizes / sizes))
        else:
            self._fit_null_model()
            largest = self.settings.penalty._zeroing_scale(self.setting, self.origin, self.engine.gradient())
            largest /= self.settings.l1_ratio
        if not largest < np.inf:
            if self.units.scales is None:
                raise BadlyScaled
            raise ValueError("X and y are so large that the default alpha overflows; rescale them, or choose alpha")
        return largest or 1.0  # with nothing to explain, any alpha gives the same model

    def fit(self, alphas: Vector, start: Model | None) -> Iterator[Fit]:
        if start is None and (kept := self._features_in_reach(alphas)) is not None:
            return self._fit_features(kept, alphas)
        return self._fit_each(alphas, start)

    def _fit_each(self, alphas: Vector, start: Model | None) -> Iterator[Fit]:
        solutions = self._solve_directly(alphas)
        for alpha in alphas.tolist():
            penalty = self._penalty(alpha)
            if solutions and (alpha == 0 or self.settings.l1_ratio == 0):
                solution = next(solutions)
                model = Model.from_dense(solution.coef, solution.intercept)
                if alpha == 0:
                    yield Fit(
                        alpha, self.units.to_user(model), Outcome(solution.decrement, "Newton decrement", 1, None)
                    )
                    continue
                self.engine.propose(penalty, model.columns, model.coef)
            elif start is not None:
                self._start_from(start, penalty)
            start, outcome = None, self.minimizer.minimize(penalty)
            yield Fit(alpha, self.units.to_user(self._solution(penalty)), outcome)

    def _penalty(self, alpha: float) -> ModelPenalty:
        scale = alpha * self.settings.l1_ratio
        setting = self.setting._replace(scale=scale, ridge=alpha * (1 - self.settings.l1_ratio))
        return (self.settings.penalty if scale else L1())._in_model(setting)

    def _start_from(self, start: Model, penalty: ModelPenalty) -> None:
        coef = np.zeros(self.setting.size)
        coef[start.columns] = self.units.to_engine(start.coef, start.columns // start.width)
        if self.setting.lower is not None or self.setting.upper is not None:
            coef = coef.clip(self.setting.lower, self.setting.upper)
        self.engine.propose(penalty, *Model.from_dense(coef, 0)[:2])

    def _solution(self, penalty: ModelPenalty) -> Model:
        model = Model(*self.engine.solution())
        if model.width == 1:
            return model
        # Adding the same to every class changes no probability, so what the penalty leaves open is centred.
        if penalty.has_free_columns and self.setting.lower is None and self.setting.upper is None:
            coef, free = (
                model.to_dense(self.problem.n_features),
                penalty.free_columns(self.setting.size)[:: model.width],
            )
            model = Model.from_dense(coef - coef.mean(axis=0) * free, model.intercept)
        return model._replace(intercept=model.intercept - model.intercept.mean())

    def _fit_null_model(self) -> None:
        """With every penalised coefficient held. The engine starts there, unless columns are free or the loss has kinks."""
        penalty = self._penalty(1)
        if self.loss.is_smooth and not penalty.has_free_columns:
            return
        free = penalty.free_columns(self.setting.size)
        lower = np.where(free, -np.inf if self.setting.lower is None else self.setting.lower, self.origin)
        upper = np.where(free, np.inf if self.setting.upper is None else self.setting.upper, self.origin)
        self.minimizer.minimize(ElasticNet(0, 0, lower=lower, upper=upper))

    def _solve_directly(self, alphas: Vector) -> Iterator[direct.Solution] | None:
        """Solutions for the alphas with a plain l2 penalty or none, if factoring suits the problem."""
        problem, settings, setting = self.problem, self.settings, self.setting
        is_limited = setting.lower is not None or setting.upper is not None
        if is_limited or not isinstance(settings.loss, Squared) or not direct.suits(problem.design.array):
            return None
        if settings.l1_ratio:
            alphas = alphas[alphas == 0]
        elif setting.factors is not None or (setting.units is not None and (setting.units != 1).any()):
            return None
        return direct.solve(
            problem.design.array, problem.y, problem.weights, alphas, settings.fit_intercept, settings.threads
        )

    def _features_in_reach(self, alphas: Vector) -> Vector | None:
        """With a bounded slope, a rare feature's gradient can never reach its l1 penalty. Return the others, if
        dropping the rare ones would repay a copy of X over the passes to come."""
        problem, settings, X = self.problem, self.settings, self.problem.design.array
        is_plain = type(settings.penalty) is L1 and settings.penalty.weights is None
        if not (is_plain and sparse.issparse(X) and self.loss.max_slope < np.inf and len(alphas) * problem.width >= 16):
            return None
        if any(array is not None for array in self.setting[5:]) or problem.n_features * problem.width < 2**19:
            return None
        least = alphas[-1] * settings.l1_ratio * getattr(settings.penalty, "strength", 1)
        kept = np.flatnonzero(self.loss.max_slope * (problem.weights @ abs(X)) >= (1 - 1e-9) * least)
        return kept if 0 < len(kept) < problem.n_features / 2 else None

    def _fit_features(self, kept: Vector, alphas: Vector) -> Iterator[Fit]:
        design = check_design(self.problem.design.array[:, kept], self.settings.threads)
        for fit in Fitter(replace(self.problem, design=design), self.units)._fit_each(alphas, None):
            features, classes = np.divmod(fit.model.columns, fit.model.width)
            columns = (kept[features] * fit.model.width + classes).astype(np.int32)
            yield fit._replace(model=fit.model._replace(columns=columns))
