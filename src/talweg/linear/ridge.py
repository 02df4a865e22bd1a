"""The two solvers that are quicker than the engine for some l2 penalties: factoring, and dual ascent."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from talweg._checks import Vector
from talweg._core.engine.dual import DualAscent
from talweg._core.penalties.penalty import ModelPenalty
from talweg.linear import direct
from talweg.linear.minimizing import ROUNDING, Minimizer
from talweg.linear.model import Model, Outcome
from talweg.linear.problem import Problem
from talweg.penalties import Setting

EPOCHS = 10  # that dual ascent takes where it works well
NEWTON_PASSES = 50  # that truncated Newton is likely to take, on threads
ROW_WORK = 40  # of a visit out of order, apart from the entries


class RidgeSolvers:
    def __init__(self, problem: Problem, setting: Setting, minimizer: Minimizer, alphas: Vector, is_warm: bool) -> None:
        self.problem, self.setting, self.minimizer, self.loss = problem, setting, minimizer, minimizer.loss
        self.is_ridge = problem.settings.l1_ratio == 0
        self.factored, self.is_path = self._factor(alphas), len(alphas) > 1
        self.ascent: DualAscent | None = None
        # Dual ascent cannot make use of a primal start, as Newton's method can.
        self.may_ascend = self.is_ridge and not (is_warm and self.loss.is_smooth)

    def solve(self, alpha: float, penalty_at: Callable[[float], ModelPenalty]) -> tuple[Model | None, Outcome | None]:
        """A solution and its outcome; or a model for the engine to start from; or nothing."""
        if self.factored and (alpha == 0 or self.is_ridge):
            if alpha and self._suits_engine() and self.minimizer.finish(penalty_at(alpha)):
                return None, None
            solution = next(self.factored)
            outcome = None if alpha else Outcome(solution.decrement, "Newton decrement", 1, None)
            return Model.from_dense(solution.coef, solution.intercept), outcome
        self.may_ascend = self.may_ascend and alpha > 0 and (self.ascent is not None or self._begin_ascent(alpha))
        if not (self.may_ascend and self.ascent):
            return None, None
        patience = NEWTON_PASSES / 2 if self.loss.is_smooth else min(100 + self.problem.n_features / 8, 2000)
        gap = self.ascent.maximize(alpha, self.minimizer.goal, min(patience, 5 * self.minimizer.max_steps))
        model = Model.from_dense(*self.ascent.solution()) if gap < 1 else None
        if gap <= self.minimizer.tolerance:
            return model, Outcome(gap + ROUNDING, "duality gap", 1, None)
        self.may_ascend, self.ascent = False, None
        return model, None

    def _factor(self, alphas: Vector) -> Iterator[direct.Solution] | None:
        """Solutions for the alphas with a plain l2 penalty or none, if factoring suits the problem."""
        problem, setting, X = self.problem, self.setting, self.problem.design.array
        if setting.is_limited or not self.loss.is_quadratic or not direct.suits(X):
            return None
        if not self.is_ridge:
            alphas = alphas[alphas == 0]
        elif setting.factors is not None or (setting.units is not None and (setting.units != 1).any()):
            return None
        settings = problem.settings
        return direct.solve(X, problem.y, problem.weights, alphas, settings.fit_intercept, settings.threads)

    def _suits_engine(self) -> bool:
        """For one alpha it factors a tall, dense X faster than `direct` does."""
        X = self.problem.design.array
        return not (self.is_path or sparse.issparse(X)) and len(X) > 2 * X.shape[1]

    def _begin_ascent(self, alpha: float) -> bool:
        problem, setting = self.problem, self.setting
        if setting.is_limited or self.minimizer.is_small or problem.width > 1 or not self.loss.is_native:
            return False
        ease: Vector | None = None
        if setting.units is not None or setting.factors is not None:
            with np.errstate(all="ignore"):
                ease = np.ones(setting.size) if setting.units is None else setting.units**-2.0
                ease /= 1.0 if setting.factors is None else setting.factors
            if not 1e-100 < np.min(ease) <= np.max(ease) < 1e100:
                return False
        if self.loss.is_smooth and not self._beats_newton(alpha, ease):
            return False
        self.ascent = DualAscent(problem.design.matrix, problem.risk(problem.settings.loss._compile()), ease)
        return True

    def _beats_newton(self, alpha: float, ease: Vector | None) -> bool:
        X, threads = self.problem.design.array, self.problem.settings.threads
        values = X.data if sparse.issparse(X) else X.ravel("K")
        (n, p), entries = X.shape, len(values)
        if EPOCHS * (entries + ROW_WORK * n) > NEWTON_PASSES * (entries + 3 * p) / min(threads, 4):
            return False
        if p > n:
            return True
        # With rows to spare, each epoch gains less the more that one row's step moves its own score.
        with np.errstate(all="ignore"):
            square = np.mean(np.square(values[:: 1 + entries // 997], dtype=np.float64)) * entries / n
            stiffness = square * (1 if ease is None else ease.mean()) / (n * alpha)
        return bool(stiffness * self.minimizer.engine.risk.total_curvature < 3)
