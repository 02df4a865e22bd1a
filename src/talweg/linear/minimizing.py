"""Drives the engine to the tolerance for one penalty or a batch of them, and says how that went."""

from collections.abc import Callable, Iterator

import numpy as np

from talweg._core.engine.engine import BATCH_SIZE, Engine
from talweg._core.losses.loss import Loss
from talweg._core.penalties.penalty import ModelPenalty
from talweg.linear.model import Model, Outcome
from talweg.linear.settings import Settings

ROUNDING = 16 * float(np.finfo(np.float64).eps)  # of a relative gap
SMALL = 20_000  # entries, up to which a problem is finished to machine precision
TRIAL_STEPS = 12
CLOSER_LOOKS = 20
BATCH_REACH = 2.5  # the first alpha of a batch over its last, beyond which its columns are hard to foresee


class Minimizer:
    """`require_centred` is called when rounding is in the way, and may raise BadlyScaled."""

    def __init__(self, engine: Engine, loss: Loss, settings: Settings, require_centred: Callable[[], None]) -> None:
        tol, classifies = settings.tol, settings.loss.classifies
        self.engine, self.loss, self.max_steps = engine, loss, settings.max_iter
        self.require_centred = require_centred
        self.tolerance = max(tol - ROUNDING, 4 * ROUNDING)
        self.is_cold, self.has_dual_point = True, False
        self.is_small = engine.entries <= SMALL
        self.goal = ROUNDING if self.is_small else max(tol - ROUNDING, ROUNDING)
        self.softness = self.widest = (None if classifies else engine.risk.null_value) or 1.0  # a typical residual

    def solve(self, alpha: float, penalty_at: Callable[[float], ModelPenalty]) -> tuple[Model, Outcome]:
        penalty, steps = penalty_at(alpha), 0
        if self.is_cold and self.loss.has_straight_parts and penalty.has_dual and self.max_steps > 4 * TRIAL_STEPS:
            steps = self._approach(alpha, penalty_at)
        self.is_cold, outcome = False, self.minimize(penalty, self.max_steps - steps)
        return Model(*self.engine.solution()), outcome._replace(steps=outcome.steps + steps)

    def _approach(self, alpha: float, penalty_at: Callable[[float], ModelPenalty]) -> int:
        """Under a slight penalty, Newton's method finds the rows that bend one at a time. So raise alpha until the
        problem is easy, and come down a decade at a time. Return the steps taken."""
        if not self.loss.is_smooth:
            self.engine.smooth(self.widest, centres=False)
        steps = decade = 0

        def solves(budget: int) -> bool:
            nonlocal steps
            budget = min(budget, (self.max_steps - steps) // 2)
            _, taken, status = self.engine.solve(penalty_at(alpha * 10.0**decade), 0.01, 0.01, budget)
            steps += taken
            return status != "out of steps"

        while not solves(TRIAL_STEPS) and decade < 24:
            decade += 3
        while decade > 0:
            decade -= 1
            solves(4 * TRIAL_STEPS)
        return steps

    def minimize(self, penalty: ModelPenalty, max_steps: int) -> Outcome:
        status: str
        trouble: str | None
        has_dual = self.loss.is_native and (penalty.has_dual or not self.loss.is_smooth)
        if self.loss.is_smooth:
            gap, steps, status = self._minimize_smooth(penalty, max_steps, has_dual)
        else:
            gap, steps, status = self._minimize_smoothed(penalty, max_steps)
        if status == "no minimum" or (status == "out of steps" and gap > self.tolerance * (1 if has_dual else 1e-3)):
            trouble = status
        else:
            trouble = None if gap <= self.tolerance else "stalled"
        if trouble in ("out of steps", "stalled") and self.engine.is_cancelling:
            trouble = "near twins"
        gap = min(gap + ROUNDING, 1.0)  # zero is always a lower bound
        return Outcome(gap, "duality gap" if has_dual else "Newton decrement", max(steps, 1), trouble)

    def finish(self, penalty: ModelPenalty) -> bool:
        """Whether a few steps reach machine precision, with no allowance for rounding."""
        self.engine.solve(penalty, ROUNDING, 4 * ROUNDING, TRIAL_STEPS // 2)
        return self.engine.gap(lenience=0) <= 4 * ROUNDING

    def can_draft(self) -> bool:
        return self.goal > 1e-11 and self.loss.is_smooth and self.loss.is_native and self.engine.width == 1

    def draft(self, penalty: ModelPenalty, start: Model | None) -> tuple[Model, Outcome] | None:
        if start is not None:
            self.engine.propose(penalty, start.columns, start.coef)
        if (result := self.engine.draft(penalty, self.goal, self.max_steps, predicts=start is None)) is None:
            return None
        return Model(*self.engine.solution()), Outcome(result[0] + ROUNDING, "duality gap", max(result[1], 1), None)

    def _minimize_smooth(self, penalty: ModelPenalty, max_steps: int, has_dual: bool) -> tuple[float, int, str]:
        steps = 0
        while True:  # in stretches, since steps may crawl for the sake of rounding
            budget = min(max_steps - steps, 3 * TRIAL_STEPS + steps)
            gap, taken, status = self.engine.solve(penalty, self.goal, self.tolerance, budget)
            steps += taken
            is_proven = has_dual and gap <= self.tolerance and not penalty.has_free_columns
            is_stuck = status == "stalled" and gap > max(self.tolerance, 1e-9)
            if (self.engine.is_cancelling or is_stuck) and not (is_proven or status == "no minimum"):
                return self._look_closer(penalty, steps, max_steps)
            if status != "out of steps" or steps >= max_steps:
                break
            self.require_centred()
        # Where the allowance for rounding could matter but is not needed, claim nothing from it.
        if has_dual and gap < 1e-7 and (strict := self.engine.gap(lenience=0)) <= self.tolerance:
            gap = max(gap, strict)
        return gap, steps, status

    def _look_closer(self, penalty: ModelPenalty, steps: int, max_steps: int) -> tuple[float, int, str]:
        """Rounding may hide a slope along the difference of near twins. Follow any that products with X reveal, and add
        what is left of it to the gap, which may then forgive all the rounding."""
        self.require_centred()
        for look in range(1, CLOSER_LOOKS + 1):
            budget = min(max_steps - steps, look * TRIAL_STEPS)
            hidden = self.engine.look_closer(penalty, self.goal / 10 if budget > 0 else np.inf)
            gap, taken, status = self.engine.solve(penalty, self.goal / 2, self.tolerance / 2, budget, is_vetted=True)
            steps += taken
            if budget <= 0 or (hidden <= self.tolerance / 10 and status != "out of steps"):
                break
        return gap + hidden, steps, status

    def _minimize_smoothed(self, penalty: ModelPenalty, max_steps: int) -> tuple[float, int, str]:
        """The augmented Lagrangian method. Each smoothed optimum is a dual point for the true loss, and centres the
        next smoothing. A sharper one gains more in a round, but is harder for Newton's method."""
        widest = self.widest
        softness, gap, best, steps, idle = min(100 * self.softness, widest), 1.0, np.inf, 0, 0
        owed = 2 * self.is_small  # rounds after the goal is met, since the gap is the square of the error
        while True:
            self.engine.smooth(softness, centres=self.has_dual_point)
            self.has_dual_point = True
            goal = max(0.1 * min(gap, 0.1), 0.3 * self.goal) if penalty.has_dual else ROUNDING
            tolerance = max(goal, 1e-12 * self.is_small)  # above the goal, it asks for exact coefficients too
            _, taken, _ = self.engine.solve(penalty, goal, tolerance, min(max_steps - steps, 50))
            self.engine.sharpen()
            # A sharp smoothing magnifies rounding, which is no excuse under the true loss.
            steps, before, gap = steps + max(taken, 1), gap, self.engine.gap(lenience=softness / widest)
            idle, best = 0 if gap < 0.5 * best else idle + 1, min(best, gap)
            owed -= gap <= self.goal
            if (gap <= self.goal and owed < 0) or (idle > 2 and gap <= self.tolerance) or (idle > 30 and gap < 1e-9):
                self.softness = softness
                return gap, steps, "converged"
            if steps >= max_steps:
                return gap, steps, "out of steps"
            if gap < 1e-4 and self.engine.gap(lenience=1) < gap / 4:
                softness = min(5 * softness, widest)
            elif gap > before / 100 and gap > self.goal:
                softness = max(softness / (5 if taken <= 8 else 2 if taken <= 20 else 1), 1e-8 * widest)


def in_batches(
    minimizer: Minimizer,
    alphas: list[float],
    penalty_at: Callable[[float], ModelPenalty],
    solve_alone: Callable[[float], tuple[Model, Outcome]],
) -> Iterator[tuple[Model, Outcome]]:
    """Solve for each alpha. Close ones share a pass over X; one that is spoilt twice, or is far away, goes alone."""
    if not minimizer.can_draft():
        yield from map(solve_alone, alphas)
        return
    done, spoilt, is_stuck = 0, list[Model](), False
    while done < len(alphas):
        batch = [alpha for alpha in alphas[done : done + BATCH_SIZE] if 0 < alphas[done] < BATCH_REACH * alpha]
        if is_stuck or len(batch) < 3 or (last := penalty_at(batch[-1])).is_smooth or not last.has_dual:
            yield solve_alone(alphas[done])
            done, spoilt, is_stuck = done + 1, spoilt[1:], False
            continue
        minimizer.engine.open_batch(last, len(alphas) - done, minimizer.goal)
        drafts = []
        for alpha, start in zip(batch, spoilt + [None] * len(batch), strict=False):
            if (draft := minimizer.draft(penalty_at(alpha), start)) is None:
                break
            drafts.append(draft)
        held = minimizer.engine.review()
        yield from drafts[:held]
        is_stuck = held == len(drafts) < len(batch) or (held == 0 and bool(spoilt))
        done, spoilt = done + held, [model for model, _ in drafts[held:]]
