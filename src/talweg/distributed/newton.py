"""The outer loop: propose a step on the client, try it on all the rows, and stop on a certificate."""

import numpy as np

from talweg._checks import Vector
from talweg.distributed import kernels, sums
from talweg.distributed.risk import Point, Risk
from talweg.distributed.rounds import greatest
from talweg.distributed.steps import Allowance, Smooth, WorkingSet, step_on_face
from talweg.distributed.subproblems import Aim, Penalty, Proposal
from talweg.linear.minimizing import ROUNDING, SMALL
from talweg.linear.model import Outcome
from talweg.losses import Logistic, Tweedie

IDLE_STEPS = 4  # that improve neither objective nor gap, before rounding is blamed
POLISHING_STEPS = 4  # that a goal beyond the tolerance may take
ESCAPING_STEPS = 6
HALVINGS = 60
SMALL_GOAL = 1e-13
SETTLED = 1e-22  # the decrement at which a gradient counts as zero


class Newton:
    def __init__(self, risk: Risk, coef: Vector) -> None:
        self.risk, self.damping, self.allowance = risk, 1.0, Allowance(risk)
        self.working_set, self.smooth = WorkingSet(risk, self.allowance), Smooth(risk, self.allowance)
        self.point = risk.expand(coef, risk.first_intercept - risk.means @ coef, self.damping)
        if not np.isfinite(self.point.value):
            raise ValueError("The loss is not finite for the model with no features; check y, the offset and the loss")
        risk.null_value = self.point.value

    def objective(self, penalty: Penalty, point: Point | None = None) -> float:
        point = point or self.point
        return point.value + penalty.whole.evaluate(point.coef.ravel())

    def minimize(self, penalty: Penalty, tol: float) -> Outcome:
        """The dual point is feasible for free columns only where their gradient is zero. So with those, or with no dual
        bound at all, the Newton decrement must vanish too."""
        risk, whole = self.risk, penalty.whole
        has_dual = whole.has_dual and risk.loss.is_native
        tolerance, goal = max(tol - ROUNDING, 4 * ROUNDING), max(tol - ROUNDING, ROUNDING)
        goal = min(goal, SMALL_GOAL) if risk.entries * risk.width <= SMALL else goal
        settled = max(1e-3 * goal, SETTLED) if tol else SETTLED
        is_settled = has_dual and not whole.has_free_columns
        steps = idle = polishing = escaping = 0
        decrement, best_gap, best_objective, trouble = 1.0, np.inf, np.inf, None
        while True:
            objective = self.objective(penalty)
            gap = risk.estimate_gap(self.point, whole) if has_dual else decrement
            idle = 0 if gap < 0.9 * best_gap or objective < (1 - 1e-13) * best_objective else idle + 1
            best_gap, best_objective = min(best_gap, gap), min(best_objective, objective)
            polishing += gap <= tolerance and is_settled
            if not trouble and (idle > IDLE_STEPS or steps >= risk.settings.max_iter):
                trouble = "stalled" if idle > IDLE_STEPS else "out of steps"
            if trouble or polishing > POLISHING_STEPS or (gap <= goal and is_settled):
                gap = self._certify(penalty, tolerance) if has_dual else gap
                if trouble or gap <= tolerance:
                    break

            before, proposal = self.point, self._propose(penalty, objective, min(gap, 1), goal, has_dual)
            steps += 1
            promise, has_moved = self._search_line(penalty, proposal)
            if not proposal.has_minimum:
                trouble = "no minimum"
            elif not has_moved and (proposal.is_sharp or idle):
                trouble = "stalled"
            if not has_dual or whole.has_free_columns:
                decrement = risk.relative(promise, objective)
                if risk.loss.is_native:  # no loss is negative, so a perfect fit is within its value of the least
                    decrement = min(decrement, risk.relative(objective, objective))
                is_settled = proposal.is_sharp and decrement <= settled
                if (promise <= 1e-6 * risk.null_value or is_settled) and self._has_escaped(before):
                    is_settled, escaping = False, escaping + 1
                    trouble = "no minimum" if escaping >= ESCAPING_STEPS or trouble else trouble
                else:
                    escaping = 0
        if gap <= tolerance and trouble != "no minimum" and (has_dual or trouble == "stalled"):
            trouble = None
        kind = "duality gap" if has_dual else "Newton decrement"
        return Outcome(min(gap + ROUNDING, 1.0), kind, max(steps, 1), trouble)

    def _certify(self, penalty: Penalty, tolerance: float) -> float:
        """Where the allowance for rounding could matter but is not needed, claim nothing from it."""
        gap_with = self.risk.certificate(self.point, penalty.whole)
        return strict if (strict := gap_with(0)) <= tolerance else gap_with(1)

    def _propose(self, penalty: Penalty, objective: float, gap: float, goal: float, has_dual: bool) -> Proposal:
        """A model is solved no further than it can be trusted, or than the goal needs."""
        is_last = (not has_dual or penalty.whole.has_free_columns) and gap <= max(goal, 1e-6)
        if penalty.whole.is_smooth:  # so that the gap is the square of the error
            trust = 0 if self.risk.loss.is_quadratic else min(np.sqrt(gap), 0.3)
            reduction = min(max(0.5 * np.sqrt(goal / max(gap, goal)), trust, 1e-6), 0.3)
            return self.smooth.propose(self.point, penalty, 1e-3 if is_last else reduction, goal)
        fine, rough = 0.3 * goal, max(0.3 * goal, min(gap, 0.01) * gap)
        aims = Aim(fine * objective, fine), Aim(rough * objective, rough)
        reduction = 1e-3 if is_last else min(max(np.sqrt(gap), 0.01), 0.2)
        proposal = self.working_set.propose(self.point, penalty, *aims)
        return proposal or step_on_face(self.risk, self.allowance, self.point, penalty, reduction, self.damping)

    def _search_line(self, penalty: Penalty, proposal: Proposal) -> tuple[float, bool]:
        """Halve the step until it keeps part of the gain that it promises. Return that gain, and whether it moved.

        The gain is the largest that any length promised, so a short step is not taken for convergence.
        """
        risk, start, features = self.risk, self.point, proposal.features
        old = start.coef[features]
        step = proposal.coef - old
        if not (step.any() or proposal.intercept_step.any()):
            return 0, False
        own = penalty.whole if isinstance(features, slice) or not len(features) else penalty.on(features)
        most, rounding = 0.0, risk.rounding(start)
        for length in (0.5**k for k in range(HALVINGS)):
            self.damping = min(max(self.damping * (0.2 if length == 1 else 6), 1e-12), 1.0)  # as in the engine
            new, shift = proposal.coef if length == 1 else old + length * step, length * proposal.intercept_step
            if proposal.bounds:
                new, aimed = new.clip(*proposal.bounds), new
                shift = shift + risk.means @ (aimed - new)
            move = new - old
            change = kernels.penalty_change(own, old.ravel(), move.ravel())
            promise = -float(np.vdot(start.gradient[features], move) + start.slopes @ shift) - change
            if proposal.bounds and promise < -rounding:
                continue
            coef, most = start.coef.copy(), max(most, promise)
            coef[features] = new
            point = risk.expand(coef, start.intercept + shift, self.damping)
            if point.value - start.value + change <= rounding - 1e-3 * max(promise, 0):
                self.point = point
                return most, True
        return most, False

    def _has_escaped(self, before: Point) -> bool:
        """A Newton step that moves no score far along an endless slope of its loss proves that a minimum exists."""
        risk, loss = self.risk, self.risk.settings.loss
        if not isinstance(loss, Logistic | Tweedie) or before is self.point:
            return False
        step = sums.Coefficients.of(self.point.coef - before.coef, self.point.intercept - before.intercept)
        return bool(risk.sum(sums.escape, risk.targets, step, loss, by=greatest) > 0.5)
