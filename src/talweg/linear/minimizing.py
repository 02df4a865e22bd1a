"""Drives the engine to the tolerance for one penalty, and says how that went."""

import numpy as np

from talweg._core.engine.engine import Engine
from talweg._core.losses.loss import Loss
from talweg._core.penalties.penalty import ModelPenalty
from talweg._core.penalties.separable import ElasticNet
from talweg.linear.model import Outcome

ROUNDING = 16 * float(np.finfo(np.float64).eps)  # of a relative gap
SMALL = 20_000  # entries, up to which a problem is finished to machine precision
DUAL_PASSES = 300  # by which dual ascent has either converged or shown that it suits the problem badly


class Minimizer:
    def __init__(self, engine: Engine, loss: Loss, tol: float, max_steps: int) -> None:
        self.engine, self.loss, self.max_steps = engine, loss, max_steps
        self.tolerance = max(tol - ROUNDING, 4 * ROUNDING)
        self.is_small = engine.entries <= SMALL
        self.goal = ROUNDING if self.is_small else max(tol - ROUNDING, ROUNDING)
        self.tries_dual = not self.is_small
        self.softness = engine.risk.null_value  # the residual that is typical

    def minimize(self, penalty: ModelPenalty) -> Outcome:
        has_dual = self.loss.is_native and (penalty.has_dual or not self.loss.is_smooth)
        if (gap := self._ascend(penalty)) is not None:
            steps, status = 1, "converged"
        elif self.loss.is_smooth:
            gap, steps, status = self.engine.solve(penalty, self.goal, self.tolerance, self.max_steps)
            # Where the allowance for rounding could matter but is not needed, claim nothing from it.
            if has_dual and gap < 1e-7 and (strict := self.engine.strict_gap()) <= self.tolerance:
                gap = max(gap, strict)
        else:
            gap, steps, status = self._minimize_smoothed(penalty)
        if status == "no minimum" or (status == "out of steps" and (gap > self.tolerance or not has_dual)):
            trouble = status
        else:
            trouble = None if gap <= self.tolerance else "stalled"
        gap = min(gap + ROUNDING, 1.0)  # zero is always a lower bound
        return Outcome(gap, "duality gap" if has_dual else "Newton decrement", max(steps, 1), trouble)

    def _ascend(self, penalty: ModelPenalty) -> float | None:
        """The gap, if dual ascent applies and succeeds."""
        if not (self.tries_dual and isinstance(penalty, ElasticNet)):
            return None
        gap = self.engine.ascend(penalty, self.goal, min(DUAL_PASSES, 10 * self.max_steps))
        if gap is None or gap <= self.tolerance:
            return gap
        self.tries_dual = False
        self.engine.restart()
        return None

    def _minimize_smoothed(self, penalty: ModelPenalty) -> tuple[float, int, str]:
        """The augmented Lagrangian method. Each smoothed optimum is a dual point for the true loss, and centres the
        next smoothing. A sharper one gains more in a round, but is harder for Newton's method."""
        widest = self.engine.risk.null_value or 1.0
        softness, gap, best, steps, idle = min(100 * self.softness, widest) or widest, 1.0, np.inf, 0, 0
        while True:
            self.engine.smooth(softness)
            goal = max(0.1 * min(gap, 0.1), 0.3 * self.goal) if penalty.has_dual else ROUNDING
            _, taken, _ = self.engine.solve(penalty, goal, goal, min(self.max_steps - steps, 50))
            steps, gap = steps + max(taken, 1), self.engine.sharp_gap()
            idle, best = 0 if gap < 0.5 * best else idle + 1, min(best, gap)
            if gap <= self.goal or (idle > 2 and gap <= self.tolerance) or (idle > 30 and gap < 1e-9):
                self.softness = softness
                return gap, steps, "converged"
            if steps >= self.max_steps:
                return gap, steps, "out of steps"
            softness = max(softness / (5 if taken <= 8 else 2 if taken <= 20 else 1), 1e-8 * widest)
