"""One problem in the engine's units, fitted for one alpha after another."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from talweg._checks import Vector
from talweg._core.engine.engine import Engine
from talweg._core.engine.model import BadlyScaled
from talweg._core.penalties.penalty import ModelPenalty
from talweg._core.penalties.separable import ElasticNet
from talweg.linear.layout import Layout
from talweg.linear.minimizing import Minimizer, in_batches
from talweg.linear.model import Fit, Model, Outcome
from talweg.linear.problem import Problem
from talweg.linear.ridge import RidgeSolvers
from talweg.linear.units import Units, penalty_setting, require_centred, variances
from talweg.penalties import L1

LONG_PATH = 16  # fits, times classes, that repay a copy of X


class Fitter:
    """Any method may raise BadlyScaled, unless the units have scales."""

    def __init__(self, problem: Problem, units: Units, layout: Layout | None = None) -> None:
        self.problem, self.units, self.settings = problem, units, problem.settings
        self.layout = layout or Layout(problem.design.matrix, penalty_setting(problem, units))
        self.setting, self.loss = self.layout.setting, self.settings.loss._compile()
        check_centring = partial(require_centred, problem, units)
        if not self.loss.is_smooth:
            check_centring()  # smoothing would magnify the rounding of implicit centring
        self.engine = Engine(self.layout.matrix, problem.risk(self.loss), trusts_scales=units.scales is not None)
        if not np.isfinite(self.engine.risk.value):
            raise ValueError("The loss is not finite for the model with no features; check y, the offset and the loss")
        self.minimizer = Minimizer(self.engine, self.loss, self.settings, check_centring)
        if self.setting.is_limited and len(columns := np.flatnonzero(origin := self.setting.origin())):
            self.engine.propose(self._penalty(1), columns.astype(np.int32), origin[columns], must=True)
            if not self.engine.risk.value < 1e100 * (1 + self.engine.risk.null_value):
                raise ValueError("The loss overflows even at the smallest coefficients that lower and upper allow")

    def largest_alpha(self) -> float:
        """The least that zeroes every penalised coefficient. No l2 penalty does: there, ten times X's variance."""
        if self.settings.is_ridge:
            spreads = variances(self.problem, is_converted=self.units.scales is not None)
            with np.errstate(over="ignore"):
                sizes = 1 if self.setting.units is None else self.setting.units[:: self.problem.width]
                largest = 10 * float(np.sum(spreads / sizes / sizes))
        else:
            # If the free columns leave nothing to explain, what remains of the gradient is rounding.
            before = self._zeroing_scale() if self._penalty(1).has_free_columns else 0
            self._fit_null_model()
            after = self._zeroing_scale()
            largest = (before if after < 1e-12 * before else after) / self.settings.l1_ratio
        if not largest < np.inf:
            if self.units.scales is None:
                raise BadlyScaled
            raise ValueError("X and y are so large that the default alpha overflows; rescale them, or choose alpha")
        return largest or 1.0  # with nothing to explain, any alpha gives the same model

    def fit(self, alphas: Vector, start: Model | None) -> Iterator[Fit]:
        if len(alphas) * self.problem.width < LONG_PATH or self.minimizer.is_small or self.settings.is_ridge:
            return self._fit_each(alphas, start)
        return self._fit_relaid(alphas, start)

    def _fit_relaid(self, alphas: Vector, start: Model | None) -> Iterator[Fit]:
        """A layout leaves out features on the strength of a bound on the slopes. If that fails, make another."""
        steepest = self.loss.max_slope if self.loss.max_slope < np.inf else 2 * self.engine.risk.steepest()
        while len(alphas):
            layout = self.layout.for_path(self.problem, alphas[-1], steepest, start)
            fitter = self if layout is self.layout else Fitter(self.problem, self.units, layout)
            if layout.kept is not None and steepest < self.loss.max_slope:
                fitter.engine.watch_slopes()
            for fit in fitter._fit_each(alphas, start):
                if fitter.engine.steepest > steepest:
                    steepest = 2 * fitter.engine.steepest
                    break
                alphas, start = alphas[1:], fit.model
                yield fit
            if fitter is not self:
                self.layout.matrix.entries_read += layout.matrix.entries_read

    def _fit_each(self, alphas: Vector, start: Model | None) -> Iterator[Fit]:
        ridge = RidgeSolvers(self.problem, self.setting, self.minimizer, alphas, is_warm=start is not None)
        if start is not None:
            self._start_from(start, self._penalty(alphas[0]))
            self.minimizer.is_cold = False

        def fit_one(alpha: float) -> tuple[Model, Outcome]:
            model, outcome = ridge.solve(alpha, self._penalty)
            if model is None or outcome is None:
                if model is not None:
                    self.engine.propose(self._penalty(alpha), model.columns, model.coef)
                return self.minimizer.solve(alpha, self._penalty)
            return model, outcome

        results = in_batches(self.minimizer, alphas.tolist(), self._penalty, fit_one)
        for alpha, (model, outcome) in zip(alphas.tolist(), results, strict=True):
            yield Fit(alpha, self.units.to_user(self._centred(model, alpha).to_whole(self.layout.kept)), outcome)

    def _zeroing_scale(self) -> float:
        return self.settings.penalty._zeroing_scale(self.setting, self.setting.origin(), self.engine.gradient())

    def _penalty(self, alpha: float) -> ModelPenalty:
        setting = self.setting.at(alpha, self.settings.l1_ratio)
        return (self.settings.penalty if setting.scale else L1())._in_model(setting)

    def _start_from(self, start: Model, penalty: ModelPenalty) -> None:
        start = start._replace(coef=self.units.to_engine(start.coef, start.columns // start.width))
        start, coef = start.to_part(self.layout.kept), np.zeros(self.setting.size)
        coef[start.columns] = start.coef
        self.engine.propose(penalty, *Model.from_dense(self.setting.confine(coef), 0)[:2])

    def _centred(self, model: Model, alpha: float) -> Model:
        """Adding the same to every class changes no probability, so what the penalty leaves open is centred."""
        if model.width == 1:
            return model
        if (penalty := self._penalty(alpha)).has_free_columns and not self.setting.is_limited:
            free = penalty.free_columns(self.setting.size)[:: model.width]
            coef = model.to_dense(len(free))
            model = Model.from_dense(coef - coef.mean(axis=0) * free, model.intercept)
        return model._replace(intercept=model.intercept - model.intercept.mean())

    def _fit_null_model(self) -> None:
        """With every penalised coefficient held. The engine starts there, but for free columns and kinks."""
        penalty = self._penalty(1)
        if self.loss.is_smooth and not penalty.has_free_columns:
            return
        free, origin = penalty.free_columns(self.setting.size), self.setting.origin()
        lower = np.where(free, -np.inf if self.setting.lower is None else self.setting.lower, origin)
        upper = np.where(free, np.inf if self.setting.upper is None else self.setting.upper, origin)
        self.minimizer.minimize(ElasticNet(0, 0, lower=lower, upper=upper), self.settings.max_iter)
